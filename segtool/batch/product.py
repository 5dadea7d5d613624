"""One image from file to finished outputs, and what that will cost. Nothing is published here."""

import contextlib
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from segtool.errors import ImageError
from segtool.images.decoding import Request
from segtool.images.image import Header, Image
from segtool.images.rasters import Raster, is_worth_streaming, memory_if_held, open_raster
from segtool.images.read import decode, read_header, request_for
from segtool.outputs.kinds import WHOLE_IMAGE_KINDS, check_extras
from segtool.profiles.schema import Profile, WatershedProfile
from segtool.store import files
from segtool.store.destination import Destination
from segtool.store.publish import Outputs

if TYPE_CHECKING:
    from segtool.pipelines.segmentation import Segmentation

MOST_STREAMED_MEGAPIXELS = 2000  # keeps every count of pixels within 32 bits

# A streamed image needs room for its windows, and for a region graph that grows with its area.
_WINDOW_BYTES = 10**9
_GRAPH_BYTES_PER_PIXEL = 7


class Product(NamedTuple):
    outputs: Outputs
    facts: dict[str, Any]  # the fields of the record that describe the result


class Cost(NamedTuple):
    pixels: int
    memory: int


def estimate(path: str, profiles: list[Profile], kinds: Collection[str] = ()) -> Cost:
    """From the header alone. Raises ImageError if no profile could take the image."""
    header = read_header(path)
    pixels = header.planes * header.height * header.width
    streamed_memory = _WINDOW_BYTES + _GRAPH_BYTES_PER_PIXEL * pixels
    needs, refusals = [], []
    for profile in profiles:
        try:
            is_streamed = _is_streamed(header, profile, kinds)
        except ImageError as error:
            refusals.append(error)
        else:
            needs.append(streamed_memory if is_streamed else memory_if_held(header))
    if not needs:
        raise refusals[0]
    return Cost(pixels * len(needs), max(needs))


def _is_streamed(header: Header, profile: Profile, kinds: Collection[str]) -> bool:
    """Raises ImageError if the image can be neither streamed nor held in memory."""
    obstacle = _obstacle_to_streaming(header, profile, kinds)
    if not obstacle and is_worth_streaming(header, profile):
        return True
    cure = f"{obstacle}Or raise that setting, if memory allows."
    Request(profile.input.max_megapixels).check_size(header, cure)
    return False


def _obstacle_to_streaming(header: Header, profile: Profile, kinds: Collection[str]) -> str:
    if header.megapixels > MOST_STREAMED_MEGAPIXELS:
        return f"Streaming stops at {MOST_STREAMED_MEGAPIXELS} megapixels, so split the image. "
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
        self, path: str, *, threads: int, share: bool, progress: Callable[[int, int], None]
    ) -> None:
        self.path, self.threads, self.share, self.progress = path, threads, share, progress
        self._images: dict[Request, tuple[Image, list[dict[Any, Any] | None]]] = {}

    def produce(self, destination: Destination) -> Product:
        """Read, segment and render. Raises ImageError."""
        profile, started = destination.profile, time.perf_counter()
        with self._open(destination) as image:
            check_extras(destination.kinds, image.georeference)
            read = time.perf_counter()
            results = self._segment(image, profile)
            segmented = time.perf_counter()
            outputs = _render_all(image, results, destination)
        rendered = time.perf_counter()
        times = {
            "read": read - started,
            "segment": segmented - read,
            "render": rendered - segmented,
        }
        facts = dict(
            zip(("height", "width", "bands"), image.shape, strict=True),
            planes=len(results),
            regions=tuple(int(result.regions) for result in results),
            t0=tuple(None if result.t0 is None else float(result.t0) for result in results),
            notes=tuple(dict.fromkeys(note for result in results for note in result.notes)),
            seconds=round(rendered - started, 4),
            times={step: round(seconds, 4) for step, seconds in times.items()},
        )
        return Product(outputs, facts)

    def _open(self, destination: Destination) -> contextlib.AbstractContextManager[Raster]:
        profile = destination.profile
        if _is_streamed(read_header(self.path), profile, destination.kinds):
            return open_raster(Path(self.path), profile)
        return contextlib.nullcontext(self._read(profile)[0])

    def _read(self, profile: Profile) -> tuple[Image, list[dict[Any, Any] | None]]:
        key = request_for(self.path, profile)
        if key not in self._images:
            image = decode(self.path, key)
            self._images[key] = image, [{} if self.share else None for _ in image.pixels]
        return self._images[key]

    def _segment(self, image: Raster, profile: Profile) -> list["Segmentation"]:
        # Imported late, so that a file refused from its header never waits for Numba.
        from segtool.pipelines.api import segment_plane, segment_windows

        colour, threads = image.colour, self.threads
        if not isinstance(image, Image):
            return [
                segment_windows(
                    image, profile, colour=colour, threads=threads, progress=self.progress
                )
            ]
        return [
            segment_plane(*image.plane(plane), profile, colour=colour, cache=cache, threads=threads)
            for plane, cache in enumerate(self._read(profile)[1])
        ]


def _render_all(
    image: Raster, results: Sequence["Segmentation"], destination: Destination
) -> Outputs:
    """The outputs of a streamed image go straight to disk."""
    from segtool.outputs.render import render

    outputs = {}
    for kind in destination.kinds:
        path = None if isinstance(image, Image) else Path(files.temporary_path(destination.scratch))
        with files.writing_to(destination.out):
            outputs[kind] = render(kind, image, results, destination.profile, path)
    return outputs
