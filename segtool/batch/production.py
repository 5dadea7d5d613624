"""One image from file to finished outputs, and what that will cost. Nothing is published here."""

import contextlib
import dataclasses
import functools
import os
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from segtool.batch import stacks
from segtool.errors import ImageError
from segtool.images.image import ArrayImage, Header, Image
from segtool.images.limits import (
    check_size,
    has_too_many_bands_to_stream,
    is_worth_streaming,
    memory_if_held,
)
from segtool.images.read import Origin, open_image, read_header, read_image, reading_settings
from segtool.outputs.kinds import WHOLE_IMAGE_KINDS, Output, check_extras
from segtool.pipelines.ranges.bands import check_band_count
from segtool.pipelines.runner import StageRunner
from segtool.profiles.models import is_deep
from segtool.profiles.schema import InputSettings, Profile, WatershedProfile
from segtool.store import files
from segtool.store.destination import Destination
from segtool.store.publish import Outputs

if TYPE_CHECKING:
    from segtool.pipelines.segmentation import Segmentation

MOST_STREAMED_MEGAPIXELS = 2000  # keeps every count of pixels within 32 bits

# A streamed image needs room for its windows, and for a region graph that grows with its area.
# The graph grows fastest until it is thinned, which the fixed part has to cover.
_WINDOW_BYTES = 13 * 10**8
_GRAPH_BYTES_PER_PIXEL = 7
_PRETRAINED_BYTES = 10**9  # PyTorch and DINOv2, in each worker of `deep`


# Hears how many are done, of how many, and whether they are each a "tile" or a "frame".
# Any thread may call it.
type Progress = Callable[[int, int, str], None]


class ImageOutputs(NamedTuple):
    outputs: Outputs
    facts: dict[str, Any]  # the fields of the record that describe the result


class Cost(NamedTuple):
    pixels: int
    memory: int


def estimate(origin: Origin, profiles: list[Profile], kinds: Collection[str] = ()) -> Cost:
    """The pixels to segment for all the profiles, and the peak memory in bytes, from the header.

    Raises ImageError if no profile could take the image.
    """
    header_for = functools.cache(functools.partial(read_header, origin))
    costs, refusals = [], []
    for profile in profiles:
        try:
            header = header_for(reading_settings(profile.input))
            is_streamed = _is_streamed(header, profile, kinds)
        except ImageError as error:
            refusals.append(error)
        else:
            pixels = header.planes * header.height * header.width
            memory = _memory(header, is_streamed, is_shared=len(profiles) > 1)
            costs.append(Cost(pixels, memory + _PRETRAINED_BYTES * is_deep(profile)))
    if not costs:
        raise refusals[0]
    return Cost(sum(cost.pixels for cost in costs), max(cost.memory for cost in costs))


def _memory(header: Header, is_streamed: bool, is_shared: bool) -> int:
    if is_streamed:
        return _WINDOW_BYTES + _GRAPH_BYTES_PER_PIXEL * header.height * header.width
    in_flight = stacks.planes_at_once(header, os.cpu_count() or 1) * stacks.plane_memory(header)
    is_held = is_shared and stacks.is_worth_sharing(header)
    return max(in_flight, memory_if_held(header) * is_held)


def _is_streamed(header: Header, profile: Profile, kinds: Collection[str]) -> bool:
    """Raises ImageError if the image can be neither streamed nor held in memory.

    A stack is not streamed by windows, so each of its planes must be held.
    """
    check_band_count(profile.input, header.bands)
    stacks.check_linkable(header, kinds)
    header = dataclasses.replace(header, plane_axes=())
    obstacle = _obstacle_to_streaming(header, profile, kinds)
    if not obstacle and is_worth_streaming(header, profile.input.max_megapixels):
        return True
    cure = f"{obstacle}Or raise that setting, if memory allows."
    check_size(header, profile.input.max_megapixels, cure)
    return False


def _obstacle_to_streaming(header: Header, profile: Profile, kinds: Collection[str]) -> str:
    if header.megapixels > MOST_STREAMED_MEGAPIXELS:
        return f"Streaming stops at {MOST_STREAMED_MEGAPIXELS} megapixels, so split the image. "
    if has_too_many_bands_to_stream(header):
        return "It has too many bands to be streamed, so save those that you need. "
    steps = []
    if not header.streamable:
        steps.append("save it as a tiled TIFF of one plane")
    if not isinstance(profile, WatershedProfile):
        steps.append("use a profile such as default or merge-c2")
    if whole := [kind for kind in WHOLE_IMAGE_KINDS if kind in kinds]:
        steps.append(f"use an output folder that does not save {' or '.join(whole)}")
    return f"To have it streamed, {' and '.join(steps)}. " if steps else ""


class OutputProducer:
    """Makes one image's outputs. With `share`, destinations share its decoding and stages."""

    def __init__(self, origin: Origin, *, threads: int, share: bool, progress: Progress) -> None:
        self.origin, self.threads, self.share, self.progress = origin, threads, share, progress
        self._held: dict[InputSettings, ArrayImage] = {}
        self._caches: dict[InputSettings, dict[str, Any]] = {}

    def produce(self, destination: Destination) -> ImageOutputs:
        """Read, segment and render. Raises ImageError."""
        started = time.perf_counter()
        with contextlib.ExitStack() as stack:
            image = stack.enter_context(self._open(destination))
            check_extras(destination.kinds, image.header.georeference)
            read = time.perf_counter()
            results = stack.enter_context(self._segment(image, destination))
            segmented = time.perf_counter()
            outputs = self._render_all(image, results, destination)
            rendered = time.perf_counter()
            facts = _facts(image.header, results)
        times = {
            "read": read - started,
            "segment": segmented - read,
            "render": rendered - segmented,
        }
        facts["seconds"] = round(rendered - started, 4)
        facts["times"] = {step: round(seconds, 4) for step, seconds in times.items()}
        return ImageOutputs(outputs, facts)

    def _open(self, destination: Destination) -> Image:
        profile, settings = destination.profile, reading_settings(destination.profile.input)
        header = read_header(self.origin, settings)
        if _is_streamed(header, profile, destination.kinds) or header.is_stack:
            return open_image(self.origin, settings)
        if settings not in self._held:
            self._held[settings] = read_image(self.origin, settings)
        return self._held[settings]

    def _segment(
        self, image: Image, destination: Destination
    ) -> contextlib.AbstractContextManager[Sequence[Segmentation]]:
        # Imported late, so that a file refused from its header never waits for Numba.
        from segtool.pipelines.api import segment_plane

        header, profile, cache = image.header, destination.profile, None
        fits = stacks.is_worth_sharing(header) if header.is_stack else not image.is_streamed
        if self.share and fits:
            cache = self._caches.setdefault(reading_settings(profile.input), {})
        if header.is_stack:
            runner = StageRunner(
                cache, self.threads, lambda done, total: self.progress(done, total, "frame")
            )
            return stacks.segmented_stack(image, destination, runner)
        progress = (lambda done, of: self.progress(done, of, "tile")) if image.is_streamed else None
        result = segment_plane(
            image.plane(0), profile, cache=cache, threads=self.threads, progress=progress
        )
        return contextlib.nullcontext([result])

    def _render_all(
        self, image: Image, results: Sequence[Segmentation], destination: Destination
    ) -> Outputs:
        """A stack's kinds are written side by side, each from its own reading of the source."""
        kinds = destination.kinds
        if not isinstance(results, stacks.StackResults):
            return {kind: _render(kind, image, results, destination) for kind in kinds}
        reached = dict.fromkeys(kinds, 0)

        def render_one(kind: str) -> Output:
            def hear(plane: int) -> None:
                reached[kind] = plane + 1
                self.progress(sum(reached.values()) // len(kinds), len(results), "frame")

            with open_image(self.origin, reading_settings(destination.profile.input)) as own:
                return _render(kind, own, dataclasses.replace(results, on_read=hear), destination)

        runner = StageRunner(threads=stacks.planes_at_once(image.header, self.threads))
        return dict(zip(kinds, runner.map(render_one, kinds), strict=True))


def _render(
    kind: str, image: Image, results: Sequence[Segmentation], destination: Destination
) -> Output:
    """The outputs of a stack or a streamed image go straight to disk."""
    from segtool.outputs.render import render

    is_large = image.is_streamed or image.header.is_stack
    path = Path(files.temporary_path(destination.scratch)) if is_large else None
    with files.writing_to(destination.out):
        return render(kind, image, results, destination.profile, path)


def _facts(header: Header, results: Sequence[Segmentation]) -> dict[str, Any]:
    """The fields of the record that describe the result."""
    notes, planes = dict.fromkeys(header.notes), []
    for result in results:
        notes |= dict.fromkeys(result.notes)
        planes.append(_plane_facts(result))
    facts: dict[str, Any] = {name: tuple(plane[name] for plane in planes) for name in planes[0]}
    copied = ("height", "width", "bands", "band_names", "planes", "plane_axes", "chosen")
    facts |= {name: getattr(header, name) for name in copied}
    if isinstance(results, stacks.StackResults) and (linked := results.stack.linked):
        facts |= {"linked": linked.count, "parents": tuple(linked.parents.items())}
    return facts | {"notes": tuple(notes), "class_names": results[0].class_names}


def _plane_facts(result: Segmentation) -> dict[str, Any]:
    is_judged = result.is_judged
    return {
        "regions": int(result.regions),
        "t0": None if result.t0 is None else float(result.t0),
        "objects": result.object_count if is_judged else None,
        "background": tuple(result.is_background.nonzero()[0].tolist()) if is_judged else None,
        "scale": float(f"{result.scale:.4g}"),
        **(
            {"classes": result.classes, "class_areas": result.class_areas} if result.classes else {}
        ),
    }
