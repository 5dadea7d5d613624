"""One image from file to finished outputs, and what that will cost. Nothing is published here."""

import functools
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from segtool.errors import ImageError
from segtool.images.image import ArrayImage, Header, Image
from segtool.images.limits import (
    check_size,
    has_too_many_bands_to_stream,
    is_worth_streaming,
    memory_if_held,
)
from segtool.images.read import Origin, open_image, read_header, read_image, reading_settings
from segtool.outputs.kinds import WHOLE_IMAGE_KINDS, check_extras
from segtool.pipelines.bands import check_band_count
from segtool.profiles.schema import InputSettings, Profile, WatershedProfile
from segtool.store import files
from segtool.store.destination import Destination
from segtool.store.publish import Outputs

if TYPE_CHECKING:
    from segtool.pipelines.segmentation import Segmentation

MOST_STREAMED_MEGAPIXELS = 2000  # keeps every count of pixels within 32 bits

# A streamed image needs room for its windows, and for a region graph that grows with its area.
_WINDOW_BYTES = 10**9
_GRAPH_BYTES_PER_PIXEL = 7


Caches = list[dict[str, Any] | None]  # for each plane, the stages that profiles share


class Product(NamedTuple):
    outputs: Outputs
    facts: dict[str, Any]  # the fields of the record that describe the result


class Cost(NamedTuple):
    pixels: int
    memory: int


def estimate(origin: Origin, profiles: list[Profile], kinds: Collection[str] = ()) -> Cost:
    """From the header alone. Raises ImageError if no profile could take the image."""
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
            streamed_memory = _WINDOW_BYTES + _GRAPH_BYTES_PER_PIXEL * pixels
            costs.append(Cost(pixels, streamed_memory if is_streamed else memory_if_held(header)))
    if not costs:
        raise refusals[0]
    return Cost(sum(cost.pixels for cost in costs), max(cost.memory for cost in costs))


def _is_streamed(header: Header, profile: Profile, kinds: Collection[str]) -> bool:
    """Raises ImageError if the image can be neither streamed nor held in memory."""
    check_band_count(profile.input, header.bands)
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


class Producer:
    """Makes one image's products. With `share`, they share its decoding and its stages.

    `progress` hears how many tiles are done, and of how many. Any thread may call it.
    """

    def __init__(
        self, origin: Origin, *, threads: int, share: bool, progress: Callable[[int, int], None]
    ) -> None:
        self.origin, self.threads, self.share, self.progress = origin, threads, share, progress
        self._held: dict[InputSettings, tuple[ArrayImage, Caches]] = {}

    def produce(self, destination: Destination) -> Product:
        """Read, segment and render. Raises ImageError."""
        profile, started = destination.profile, time.perf_counter()
        image, caches = self._open(destination)
        with image:
            check_extras(destination.kinds, image.header.georeference)
            read = time.perf_counter()
            results = self._segment(image, caches, profile)
            segmented = time.perf_counter()
            outputs = _render_all(image, results, destination)
        rendered = time.perf_counter()
        times = {
            "read": read - started,
            "segment": segmented - read,
            "render": rendered - segmented,
        }
        notes = [*image.header.notes, *(note for result in results for note in result.notes)]
        facts = dict(
            zip(("height", "width", "bands"), image.shape, strict=True),
            planes=len(results),
            regions=tuple(int(result.regions) for result in results),
            t0=tuple(None if result.t0 is None else float(result.t0) for result in results),
            objects=tuple(result.object_count if result.is_judged else None for result in results),
            background=tuple(map(_background_labels, results)),
            scale=tuple(float(f"{result.scale:.4g}") for result in results),
            band_names=image.header.band_names,
            notes=tuple(dict.fromkeys(notes)),
            seconds=round(rendered - started, 4),
            times={step: round(seconds, 4) for step, seconds in times.items()},
        )
        return Product(outputs, facts)

    def _open(self, destination: Destination) -> tuple[Image, Caches]:
        profile, settings = destination.profile, reading_settings(destination.profile.input)
        if _is_streamed(read_header(self.origin, settings), profile, destination.kinds):
            return open_image(self.origin, settings), [None]
        if settings not in self._held:
            image = read_image(self.origin, settings)
            self._held[settings] = image, [{} if self.share else None for _ in image.pixels]
        return self._held[settings]

    def _segment(self, image: Image, caches: Caches, profile: Profile) -> list["Segmentation"]:
        # Imported late, so that a file refused from its header never waits for Numba.
        from segtool.pipelines.api import segment_plane

        progress = self.progress if image.is_streamed else None
        return [
            segment_plane(
                image.plane(plane), profile, cache=cache, threads=self.threads, progress=progress
            )
            for plane, cache in enumerate(caches)
        ]


def _background_labels(result: "Segmentation") -> tuple[int, ...] | None:
    return tuple(result.is_background.nonzero()[0].tolist()) if result.is_judged else None


def _render_all(
    image: Image, results: Sequence["Segmentation"], destination: Destination
) -> Outputs:
    """The outputs of a streamed image go straight to disk."""
    from segtool.outputs.render import render

    outputs = {}
    for kind in destination.kinds:
        path = Path(files.temporary_path(destination.scratch)) if image.is_streamed else None
        with files.writing_to(destination.out):
            outputs[kind] = render(kind, image, results, destination.profile, path)
    return outputs
