"""Measures that need no truth, after Levine and Nazif (Fahad and Morris's GU and GC)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from segtool.evaluation.overlap import Labels, Mask
from segtool.structures.compiled import helper, kernel

type Floats = NDArray[np.float64]
type RegionMap = NDArray[np.int32]  # -1 is no data


class Goodness(NamedTuple):
    regions: int
    uniformity: float  # lower is better
    contrast: float  # higher is better


def goodness(labels: Labels, pixels: NDArray[Any], valid: Mask | None) -> Goodness | None:
    """Intra-region uniformity and inter-region contrast. None if no pixel holds data."""
    region_map = _region_map(labels, pixels, valid)
    count = int(region_map.max()) + 1
    if not count:
        return None
    area, means, squares = np.zeros(count), np.zeros((count, pixels.shape[2])), np.zeros(count)
    values = np.require(pixels, np.float32, ["C", "W"])
    _measure_regions(region_map, values, area, means, squares)
    within = squares.sum()
    between = (area[:, None] * (means - np.average(means, axis=0, weights=area)) ** 2).sum()
    contrasts, sides = np.zeros(count), np.zeros(count)
    _measure_sides(region_map, means, contrasts, sides)
    return Goodness(
        regions=int(np.count_nonzero(area)),
        uniformity=float(within / (within + between)) if within else 0.0,
        contrast=float(np.average(contrasts / np.maximum(sides, 1), weights=area)),
    )


def _region_map(labels: Labels, pixels: NDArray[Any], valid: Mask | None) -> RegionMap:
    if labels.min() < 0 or labels.max() > labels.size:
        labels = np.searchsorted(np.unique(labels), labels)
    region_map = labels.astype(np.int32, order="C")
    if valid is not None:
        region_map[~valid] = -1
    if pixels.dtype.kind == "f":
        region_map[~np.isfinite(pixels).all(axis=2)] = -1
    return region_map


@kernel
def _measure_regions(
    region_map: RegionMap, pixels: NDArray[np.float32], area: Floats, means: Floats, squares: Floats
) -> None:
    """Each region's area, means, and sum of squared differences from those means."""
    height, width, bands = pixels.shape
    for row in range(height):
        for column in range(width):
            region = region_map[row, column]
            if region >= 0:
                area[region] += 1
                for band in range(bands):
                    means[region, band] += pixels[row, column, band]
    for region in range(len(area)):
        for band in range(bands):
            means[region, band] /= max(area[region], 1.0)
    for row in range(height):
        for column in range(width):
            region = region_map[row, column]
            if region >= 0:
                total = 0.0
                for band in range(bands):
                    total += (pixels[row, column, band] - means[region, band]) ** 2
                squares[region] += total


@helper
def _add_side(one: int, other: int, means: Floats, contrasts: Floats, sides: Floats) -> None:
    if one == other or one < 0 or other < 0:
        return
    difference = level = 0.0
    for band in range(means.shape[1]):
        difference += abs(means[one, band] - means[other, band])
        level += abs(means[one, band]) + abs(means[other, band])
    for region in (one, other):
        contrasts[region] += difference / level if level else 0.0
        sides[region] += 1


@kernel
def _measure_sides(region_map: RegionMap, means: Floats, contrasts: Floats, sides: Floats) -> None:
    """Sum |a - b| / (|a| + |b|) over the pixel sides that each region shares with another."""
    height, width = region_map.shape
    for row in range(height):
        for column in range(width):
            region = region_map[row, column]
            if row:
                _add_side(region, region_map[row - 1, column], means, contrasts, sides)
            if column:
                _add_side(region, region_map[row, column - 1], means, contrasts, sides)
