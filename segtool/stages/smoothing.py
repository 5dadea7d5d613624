"""Gaussian smoothing and the gradient."""

import math
from typing import NamedTuple, cast

import cv2
import numpy as np

from segtool.structures.arrays import Bytes, Floats, Indices, Mask
from segtool.structures.compiled import kernel, single, unsigned


def fill_no_data(image: Bytes, valid: Mask | None) -> Bytes:
    """Give each no-data pixel the nearest valid value, so that filters never see its own."""
    if valid is None or valid.all():
        return image
    if not valid.any():
        return np.zeros_like(image)
    missing = ~valid
    _, nearest = cv2.distanceTransformWithLabels(
        missing.view(np.uint8), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    nearest -= 1  # OpenCV numbers the valid pixels from 1, in raster order
    source = np.flatnonzero(valid).take(cast(Indices, nearest))
    return image.reshape(-1, image.shape[2]).take(source, axis=0)


def smooth_bands(image: Bytes, sigma: float, *, reach: float = 3.0) -> Floats:
    """Bands x H x W, after a Gaussian blur that extends `reach` sigmas each way."""
    taps = cv2.getGaussianKernel(round(2 * reach * sigma + 1) | 1, sigma, cv2.CV_32F)
    bands = image.shape[2]
    smoothed = np.empty((bands, *image.shape[:2]), np.float32)
    planes = cv2.split(image) if bands <= 4 else image.transpose(2, 0, 1)
    for plane, result in zip(planes, smoothed, strict=True):
        cv2.sepFilter2D(plane, cv2.CV_32F, taps, taps, dst=result)
    return smoothed


class Gradient(NamedTuple):
    """Root mean squares over bands, in grey levels per pixel. The outermost pixels get 0."""

    magnitude: Floats
    slopes: Floats  # 2 x H x W: along rows, and along columns


def find_gradient(image: Bytes, sigma: float) -> Gradient:
    """The gradient of the smoothed image, by central differences (Tan and Yung, section 3).

    Args:
        image: H x W x bands.
        sigma: Of the Gaussian that smooths each band, in pixels.
    """
    gradient = Gradient(
        np.empty(image.shape[:2], np.float32), np.zeros((2, *image.shape[:2]), np.float32)
    )
    for first in range(0, image.shape[2], 3):  # a few bands at a time, to bound the memory
        for band in smooth_bands(image[:, :, first : first + 3], sigma):
            _add_squared_differences(band, *gradient.slopes)
    across, down = gradient.slopes.reshape(2, -1)
    _take_roots(across, down, 0.5 / math.sqrt(image.shape[2]), gradient.magnitude.ravel())
    return gradient


@kernel
def _add_squared_differences(band: Floats, across: Floats, down: Floats) -> None:
    for row in range(1, band.shape[0] - 1):
        above, here, below = band[row - 1], band[row], band[row + 1]
        for left in range(band.shape[1] - 2):
            column = unsigned(left + 1)
            sideways, upright = here[unsigned(left + 2)] - here[left], below[column] - above[column]
            across[row, column] += sideways * sideways
            down[row, column] += upright * upright


@kernel
def _take_roots(across: Floats, down: Floats, scale: float, magnitude: Floats) -> None:
    for pixel in range(len(magnitude)):
        magnitude[pixel] = single(scale) * math.sqrt(across[pixel] + down[pixel])
        across[pixel] = single(scale) * math.sqrt(across[pixel])
        down[pixel] = single(scale) * math.sqrt(down[pixel])
