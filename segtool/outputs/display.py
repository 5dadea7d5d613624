"""Any image as a picture to look at."""

import colorsys
import itertools
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from segtool.images.image import ALL, Image
from segtool.images.strips import STRIP_ROWS, row_strips
from segtool.outputs.planes import LabelPlane
from segtool.pipelines.ranges.bands import select_bands
from segtool.pipelines.ranges.mapping import (
    RangeMapping,
    finite_pixels,
    fit_mapping,
    sample_rows,
)
from segtool.pipelines.ranges.tone_curve import UNCHANGED
from segtool.pipelines.stacks.constants import spread_evenly
from segtool.profiles.schema import Profile
from segtool.structures.arrays import Array

_GOLDEN_TURN = 0.381966  # Hues that are this far apart never come back to one another.
_SAMPLED_PLANES = 9
# For each open image and choice of bands, so that a stack's planes share one range.
_MAPPINGS: WeakKeyDictionary[Image, dict[tuple[int, ...], RangeMapping]] = WeakKeyDictionary()


class Picture:
    """One plane in 8-bit RGB.

    A colour image shows as it is. Any other shows the first bands that were segmented: one as
    grey, two as magenta and green, three as red, green and blue.
    """

    def __init__(self, image: Image, plane: int, profile: Profile) -> None:
        self._image, self._plane = image, plane
        header = image.header
        chosen = select_bands(profile.input, header.bands, header.band_names)
        bands, fitted = (0, 1, 2) if header.colour else chosen[:3], _MAPPINGS.setdefault(image, {})
        self._mapping = fitted[bands] = fitted.get(bands) or self._fit_mapping(bands)

    def rows(self, rows: slice, columns: slice = ALL) -> Array:
        shown = self._mapping.apply(self._image.read(self._plane, rows, columns)[0])
        if shown.shape[2] == 1:
            return cv2.cvtColor(shown, cv2.COLOR_GRAY2RGB)
        return np.ascontiguousarray(shown if shown.shape[2] == 3 else shown[..., [0, 1, 0]])

    def reduced(self, size: tuple[int, int]) -> Array:
        """All of it at this height and width."""
        height, width = self._image.shape[:2]
        # Linear interpolation is quicker than averaging, and skips no pixel up to a factor of 2.
        factor = 1
        while (
            height > 2 * factor * size[0] and width > 2 * factor * size[1] and factor < STRIP_ROWS
        ):
            factor *= 2
        strips = row_strips(height - height % factor, width)
        parts = [_shrunk(self.rows(rows), factor) for rows in strips]
        return cv2.resize(parts[0] if len(parts) == 1 else np.concatenate(parts), size[::-1])

    def _fit_mapping(self, bands: tuple[int, ...]) -> RangeMapping:
        """Each band in its own place, and in the automatic range of all planes."""
        image = self._image
        if image.header.dtype == np.uint8:
            return RangeMapping(bands, (UNCHANGED,) * len(bands), 1, image.header.colour)
        samples, masks = [], []
        planes = spread_evenly(image.header.planes, _SAMPLED_PLANES)
        parts = list(itertools.product(planes, row_strips(*image.shape[:2])))
        for plane, rows in parts:
            pixels, valid = image.read(plane, rows)
            sample, sampled = sample_rows(pixels, finite_pixels(pixels, valid))
            samples.append(sample[:: len(parts)].copy())
            masks.append(sampled[:: len(parts)].copy())
        sample, sampled = np.concatenate(samples), np.concatenate(masks)
        fitted = fit_mapping(sample, sampled, bands, None, colour=image.header.colour)
        curves = tuple(fitted.curves[fitted.bands.index(band)] for band in bands)
        return RangeMapping(bands, curves, fitted.quantisation, fitted.colour)


def _shrunk(picture: Array, factor: int) -> Array:
    """Halve until it is `factor` times smaller."""
    while factor > 1:
        height, width = picture.shape[0] // 2, picture.shape[1] // 2
        picture, factor = cv2.resize(picture[:, : 2 * width], (width, height)), factor // 2
    return picture


def class_colour(number: int) -> tuple[int, int, int]:
    """The RGB colour of a class, counted from 1, in every picture and file that shows classes."""
    shares = colorsys.hsv_to_rgb((0.58 + (number - 1) * _GOLDEN_TURN) % 1, 0.8, 1)
    return round(255 * shares[0]), round(255 * shares[1]), round(255 * shares[2])


def centres(length: int, reduced_length: int) -> Array:
    """The row or column at the centre of each reduced one."""
    return (2 * np.arange(reduced_length) + 1) * length // (2 * reduced_length)


def reduced_labels(result: LabelPlane, size: tuple[int, int]) -> Array:
    """The label at the centre of each pixel. Lines drawn from these stay whole and sharp."""
    height, width = result.shape
    if size == result.shape:
        return result.label_rows(slice(0, height))
    down, across = map(centres, result.shape, size, strict=True)
    parts = []
    for rows in row_strips(height, width):
        within = down[(down >= rows.start) & (down < rows.stop)] - rows.start
        parts.append(result.label_rows(rows)[within].take(across, axis=1))
    return np.concatenate(parts)
