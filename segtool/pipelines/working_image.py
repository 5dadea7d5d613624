"""The image as the stages see it: 8 bits, a mask, and the constants of the whole."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from segtool.pipelines.ranges.bands import check_band_count, select_bands
from segtool.pipelines.ranges.mapping import (
    RangeMapping,
    bands_agree,
    finite_pixels,
    fit_mapping,
    sample_rows,
    sample_stride,
)
from segtool.pipelines.ranges.tone_curve import UNCHANGED, is_well_exposed
from segtool.profiles.schema import InputSettings
from segtool.stages.learned.colour import colour_axes
from segtool.structures.arrays import Array, Bytes, Floats, Mask

_STRIP_SAMPLES = 3 << 24
_AXIS_PIXELS = 20_000


@dataclass(frozen=True)
class ImageConstants:
    """All that a window needs to know of the whole image."""

    quantisation: float
    colour_axes: Floats
    mapping: RangeMapping | None = None  # none if the grey levels are the file's own

    def in_chosen_order(self, pixels: Bytes) -> Bytes:
        """With the bands as the file or `input.bands` lists them."""
        order = self.mapping and self.mapping.chosen_order
        return np.ascontiguousarray(pixels[:, :, order]) if order else pixels

    def file_values(self, greys: Array) -> Array:
        """Undo the range mapping, and its reordering of the bands, which are the last axis."""
        if self.mapping is None:
            return greys
        pairs = zip(np.moveaxis(greys, -1, 0), self.mapping.curves, strict=True)
        values = [np.interp(band, curve.greys, curve.values) for band, curve in pairs]
        return np.stack(values, axis=-1)[..., np.argsort(self.mapping.bands)]


class WindowedImage(Protocol):
    """A working image that is read a window at a time."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def constants(self) -> ImageConstants: ...

    def window(self, rows: slice, columns: slice) -> WorkingImage: ...


@dataclass(frozen=True)
class WorkingImage:
    """An image in memory, in 8 bits. `valid` is None if every pixel holds data."""

    pixels: Bytes  # H x W x bands
    valid: Mask | None
    constants: ImageConstants

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    def window(self, rows: slice, columns: slice) -> WorkingImage:
        valid = None if self.valid is None else self.valid[rows, columns]
        return WorkingImage(self.pixels[rows, columns], valid, self.constants)


class Plane(Protocol):
    """Height x width x bands values in their file's own units. Threads may share it."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def colour(self) -> bool:
        """Whether the bands are R, G and B."""

    @property
    def band_names(self) -> tuple[str, ...]: ...

    @property
    def is_streamed(self) -> bool:
        """Whether it is too large to hold, so that each window is read when it is needed."""

    def read(self, rows: slice, columns: slice) -> tuple[Array, Mask | None]: ...


@dataclass(frozen=True)
class ArrayPlane:
    """A plane in memory."""

    pixels: Array
    valid: Mask | None = None
    colour: bool = False
    band_names: tuple[str, ...] = ()
    is_streamed = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape

    def read(self, rows: slice, columns: slice) -> tuple[Array, Mask | None]:
        return self.pixels[rows, columns], None if self.valid is None else self.valid[rows, columns]


@dataclass(frozen=True)
class MappedPlane:
    """A plane whose windows are brought to 8 bits as they are read."""

    source: Plane
    mapping: RangeMapping
    constants: ImageConstants

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape[0], self.source.shape[1]

    def window(self, rows: slice, columns: slice) -> WorkingImage:
        pixels, valid = _read(self.source, rows, columns)
        return WorkingImage(self.mapping.apply(pixels), valid, self.constants)


def whole(image: WindowedImage) -> WorkingImage:
    return image.window(slice(0, image.shape[0]), slice(0, image.shape[1]))


def to_working_image(
    pixels: Array, valid: Mask | None, settings: InputSettings, *, colour: bool
) -> WorkingImage:
    return whole(map_plane(ArrayPlane(pixels, valid, colour), settings))


def map_plane(source: Plane, settings: InputSettings) -> MappedPlane:
    """Fit the range and the other constants of the whole image, holding few rows at a time."""
    check_band_count(settings, source.shape[2])
    bands, colour = select_bands(settings, source.shape[2], source.band_names), source.colour
    if len(bands) > 1 and all(bands_agree(*strip, bands) for strip in _strips(source)):
        bands = bands[:1]
    plain = len(bands) == 1 or (colour and bands == (0, 1, 2))
    given = None if settings.range == "auto" else settings.range
    stride = sample_stride(source.shape[0])
    parts = []
    for pixels, valid in _strips(source):
        is_ordinary = plain and given is None and pixels.dtype == np.uint8
        shown = pixels[:, :, bands[0], None] if len(bands) == 1 else pixels[:, :, :3]
        if is_ordinary and is_well_exposed(shown, valid):
            mapping = RangeMapping(bands, (UNCHANGED,) * len(bands), 1, len(bands) == 3)
            return MappedPlane(source, mapping, ImageConstants(1.0, colour_axes(len(bands), None)))
        parts.append(sample_rows(pixels, valid, stride))
    sample, valid = (np.concatenate(part) for part in zip(*parts, strict=True))
    mapping = fit_mapping(sample, valid, bands, given, colour=colour)
    axes = colour_axes(len(bands), None if plain else _mapped_few(sample, valid, mapping))
    return MappedPlane(source, mapping, ImageConstants(mapping.quantisation, axes, mapping))


def _mapped_few(sample: Array, valid: Mask, mapping: RangeMapping) -> Bytes:
    """Pixels x bands: an even choice of the valid pixels, enough to fit the colour axes to."""
    places = np.flatnonzero(valid)
    few = sample.reshape(-1, sample.shape[2])[places[:: len(places) // _AXIS_PIXELS + 1]]
    return mapping.apply(few[None])[0] if len(few) else np.empty((0, len(mapping.bands)), np.uint8)


def _strips(source: Plane) -> Iterator[tuple[Array, Mask | None]]:
    height, width = source.shape[:2]
    stride = sample_stride(height)
    rows = stride * max(_STRIP_SAMPLES // (width * stride * max(source.shape[2], 3)), 1)
    for top in range(0, height, rows):
        yield _read(source, slice(top, min(top + rows, height)), slice(0, width))


def _read(source: Plane, rows: slice, columns: slice) -> tuple[Array, Mask | None]:
    pixels, valid = source.read(rows, columns)
    if pixels.dtype == np.bool_:
        pixels = pixels * np.uint8(255)
    return pixels, finite_pixels(pixels, valid)
