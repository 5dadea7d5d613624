"""Sums over each region's pixels: channels, squares, histograms and moments."""

import math

import numpy as np

from segtool.stages.learned.channels import (
    CHANNELS,
    DIAGONAL,
    GRADIENT,
    LIGHTNESS,
    RED_GREEN,
    UPRIGHT,
    YELLOW_BLUE,
)
from segtool.stages.learned.lanes import read, write
from segtool.stages.learned.map_input import MAPS
from segtool.structures.arrays import Bytes, Floats, Indices, Labels, Totals
from segtool.structures.compiled import helper, kernel, single, unsigned
from segtool.structures.moments import run_moments

# Columns of the region cues. The first ones are the sums of the channels.
LIGHTNESS_SQUARED, CHROMA_SQUARED, GRADIENT_SQUARED = range(CHANNELS, CHANNELS + 3)
ON_FRAME = CHANNELS + 3  # pixels beside the image's edge or no data
ATOM_OUTLINE, ATOM_OUTLINE_STRENGTH = CHANNELS + 4, CHANNELS + 5  # summed over the region's atoms
HISTOGRAMS = 16
HISTOGRAM_STARTS = (0, 16, 32, 48, 56, 64)  # lightness, two of chroma, gradient, orientation
BINS = HISTOGRAM_STARTS[-1]
MAP_SUMS = HISTOGRAMS + BINS  # the first of the maps' columns
REGION_CUES = MAP_SUMS + MAPS

SUM_X, SUM_Y, SUM_XX, SUM_YY, SUM_XY = range(5)  # in the order of run_moments
MOMENTS = 5


def sum_region_cues(
    labels: Labels, count: int, channels: Floats, origin: tuple[int, int]
) -> tuple[Floats, Totals]:
    """Sum the cues and the moments of each region, in rows 0 to `count`. Row 0 stays zero.

    Args:
        labels: H x W.
        count: The highest label.
        channels: From `pixel_channels`.
        origin: The row and column that the moments give the pixel at [0, 0].
    """
    cues = np.zeros((count + 1, REGION_CUES), np.float32)
    moments = np.zeros((count + 1, MOMENTS), np.int64)
    bins = np.empty((len(HISTOGRAM_STARTS) - 1, labels.shape[1]), np.uint8)
    starts = np.empty(labels.shape[1] + 1, np.int32)
    _sum_cues(labels, channels, *origin, bins, starts, cues, moments)
    cues[0] = moments[0] = 0
    return cues, moments


@kernel
def _sum_cues(
    labels: Labels,
    channels: Floats,
    top: int,
    left: int,
    bins: Bytes,
    starts: Indices,
    cues: Floats,
    moments: Totals,
) -> None:
    for row in range(labels.shape[0]):
        _bin_row(channels, row, top + row, left, bins)
        runs, last = 0, -1
        for column in range(labels.shape[1]):  # where a run ends cannot be predicted: no branch
            label = labels[row, column]
            _add_pixel(cues[unsigned(label)], channels, bins, row, column)
            starts[unsigned(runs)] = column
            runs, last = runs + (label != last), label
        starts[runs] = labels.shape[1]
        for run in range(runs):
            start, end = starts[run], starts[run + 1]
            sums = moments[unsigned(labels[row, unsigned(start)])]
            for moment, total in enumerate(run_moments(left + start, top + row, end - start)):
                sums[moment] += total


@helper
def _add_pixel(sums: Floats, channels: Floats, bins: Bytes, row: int, column: int) -> None:
    light, gradient = channels[LIGHTNESS, row, column], channels[GRADIENT, row, column]
    first, second = channels[RED_GREEN, row, column], channels[YELLOW_BLUE, row, column]
    write(sums, read(sums) + read(channels[:, row, column]))
    sums[LIGHTNESS_SQUARED] += light * light
    sums[CHROMA_SQUARED] += first * first + second * second
    sums[GRADIENT_SQUARED] += gradient * gradient
    for histogram in range(len(HISTOGRAM_STARTS) - 1):
        sums[HISTOGRAMS + HISTOGRAM_STARTS[histogram] + bins[histogram, column]] += single(1)


@helper
def _bin_row(channels: Floats, row: int, y: int, left: int, bins: Bytes) -> None:
    """Find each pixel's bin in each histogram.

    Values are dithered by position. Otherwise two parts of a smooth sky could fall on either side
    of a bin's limit, and their histograms would share nothing.
    """
    for column in range(bins.shape[1]):
        light = channels[LIGHTNESS, row, column] * single(15 / 255)
        bins[0, column] = _bin(light + _dither(y, left + column), 16)
    for histogram in (RED_GREEN, YELLOW_BLUE):
        for column in range(bins.shape[1]):
            chroma = channels[histogram, row, column]
            squeezed = single(7) + single(9) * chroma / (abs(chroma) + single(18))
            bins[histogram, column] = _bin(squeezed + _dither(y, left + column), 16)
    for column in range(bins.shape[1]):
        steepness = single(4) * math.sqrt(channels[GRADIENT, row, column]) - single(1.5)
        bins[3, column] = _bin(steepness + _dither(y, left + column), 8)
    for column in range(bins.shape[1]):
        upright, diagonal = channels[UPRIGHT, row, column], channels[DIAGONAL, row, column]
        nearer_diagonal = abs(diagonal) > abs(upright)
        along = diagonal if nearer_diagonal else upright
        bins[4, column] = 4 * (abs(along) > single(2)) + 2 * nearer_diagonal + (along > 0)


@helper
def _dither(y: int, x: int) -> float:
    return single(np.int32((5 * x + 3 * y) & 7)) * single(1 / 8) + single(1 / 16)


@helper
def _bin(value: float, bins: int) -> int:
    return int(np.int32(min(max(value, single(0)), single(bins - 1))))
