"""Leica LIF. Each image of the project is a scene, and the tiles of a mosaic are planes."""

import contextlib
import itertools
import math
from pathlib import Path
from typing import Any

import liffile
import numpy as np

from segtool.errors import ImageError
from segtool.images.calibration import calibration
from segtool.images.decoding import interleaved, truncated_error
from segtool.images.image import DecodedByPlanes, Header, Window
from segtool.structures.arrays import Array

_BAND_AXES = "CλΛ"  # channels, and emission and excitation wavelengths


def _scenes(file: liffile.LifFile) -> list[Any]:
    """Lifetime histograms and plots are no pictures."""
    return [
        image
        for image in file.images
        if not image.is_flim and len(image.sizes.keys() - {*_BAND_AXES, "S"}) >= 2
    ]


def count_scenes(path: Path) -> int:
    with liffile.LifFile(path) as file:
        return len(_scenes(file)) or 1


class LifImage(DecodedByPlanes):
    def __init__(self, path: Path, scene: int) -> None:
        with contextlib.ExitStack() as on_failure:
            self._file = on_failure.enter_context(liffile.LifFile(path))
            if not (scenes := _scenes(self._file)):
                raise ImageError("it holds no image. Export the images from LAS X as TIFF.")
            self._image = image = scenes[scene]
            block = image.memory_block
            if block.size < image.nbytes or block.offset + block.size > path.stat().st_size:
                raise truncated_error()
            frame = dict(image.frames.frame_sizes)  # Y and X, but Z and X in a vertical section
            samples, (down, across) = frame.pop("S", 1), frame
            outer = {axis: size for axis, size in image.sizes.items() if axis not in [*frame, "S"]}
            # Frames lie end to end, unless rows are padded or hold colour samples.
            is_packed = block.size == image.nbytes and [*outer, down, across] == [*image.sizes]
            self._packed_frames = outer if is_packed else None
            band_axes = [axis for axis in outer if axis in _BAND_AXES]
            indices = itertools.product(*(range(outer[axis]) for axis in band_axes))
            self._channels = [dict(zip(band_axes, index, strict=True)) for index in indices]
            bands, names = len(self._channels) * samples, _channel_names(image)
            lengths = [(self._step(axis) * 1e6, "µm") for axis in (across, down, "Z")]
            header = Header(
                *(frame[down], frame[across], bands, image.dtype),
                plane_axes=tuple(item for item in outer.items() if item[0] not in band_axes),
                colour=(len(self._channels), samples) == (1, 3),
                band_names=names if len(names) == bands and samples == 1 and any(names) else (),
                **calibration(lengths[0], lengths[1], lengths[2], (self._step("T"), "s"))._asdict(),
            )
            super().__init__(header)
            on_failure.pop_all()

    def close(self) -> None:
        self._file.close()

    def _step(self, axis: str) -> float:
        """In metres or seconds; 0 if unknown."""
        places = self._image.coords.get(axis, ())
        return float(places[1] - places[0]) if len(places) > 1 else 0

    def decode(self, plane: int) -> Window:
        position = self.header.position(plane)
        places = [position | channel for channel in self._channels]
        if (sizes := self._packed_frames) is None:
            return interleaved([self._image.frame(**place) for place in places]), None
        channels = [self._mapped_frame(place, sizes) for place in places]
        # Either way a copy, so that the pixels outlive a change to the file.
        return interleaved(channels) if len(channels) > 1 else np.array(channels[0]), None

    def _mapped_frame(self, place: dict[str, int], sizes: dict[str, int]) -> Array:
        """A view of the file, where liffile's own `frame` makes two copies."""
        number, shape, dtype = 0, (*self.shape[:2], 1), self.header.dtype
        for axis, size in sizes.items():
            number = number * size + place[axis]
        offset = self._image.memory_block.offset + number * math.prod(shape) * dtype.itemsize
        # Some network and FUSE mounts allow only a private ("c") mapping.
        return np.memmap(self._file.filehandle, dtype, "c", offset, shape)


def _channel_names(image: Any) -> tuple[str, ...]:
    """The dye where the file names one, and otherwise the colour that LAS X shows it in."""
    names = []
    for channel in image.xml_element.iterfind("Data/Image/ImageDescription/Channels/*"):
        dye = channel.findtext("ChannelProperty[Key='DyeName']/Value") or ""
        names.append(dye.removeprefix("Leica/") or channel.get("LUTName", ""))
    return tuple(names)
