"""Measures that need no truth, after Levine and Nazif (Fahad and Morris's GU and GC)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segtool.outputs.regions.table import measure_shapes, measure_values
from segtool.outputs.run_lengths import find_runs
from segtool.structures.arrays import AnyLabels, Array, Mask
from segtool.structures.boundaries import pair_keys, pairs_of_keys

type Doubles = NDArray[np.float64]
type RegionMap = NDArray[np.int32]  # 0 is no data


class Goodness(NamedTuple):
    regions: int
    uniformity: float  # lower is better
    contrast: float  # higher is better


def goodness(labels: AnyLabels, pixels: Array, valid: Mask | None) -> Goodness | None:
    """Intra-region uniformity and inter-region contrast. None if no pixel holds data."""
    region_map = _region_map(labels, pixels, valid)
    runs = find_runs([region_map])
    regions, shapes = measure_shapes(runs)
    if not len(regions):
        return None
    values = measure_values(runs, [pixels], regions)
    area, means = shapes.area, values["mean"]
    within = (area[:, None] * values["std"] ** 2).sum()
    between = (area[:, None] * (means - np.average(means, axis=0, weights=area)) ** 2).sum()
    return Goodness(
        regions=len(regions),
        uniformity=float(within / (within + between)) if within else 0.0,
        contrast=float(np.average(_contrasts(region_map, regions, means), weights=area)),
    )


def _region_map(labels: AnyLabels, pixels: Array, valid: Mask | None) -> RegionMap:
    if labels.min() < 0 or labels.max() > labels.size:
        labels = np.searchsorted(np.unique(labels), labels)
    region_map = np.add(labels, 1, dtype=np.int32, casting="unsafe")
    if valid is not None:
        region_map[~valid] = 0
    if pixels.dtype.kind == "f":
        region_map[~np.isfinite(pixels).all(axis=2)] = 0
    return region_map


def _contrasts(region_map: RegionMap, regions: AnyLabels, means: Doubles) -> Doubles:
    """Each region's mean of |a - b| / (|a| + |b|) over the pixel sides that it shares."""
    keys = []
    for one, other in ((region_map[1:], region_map[:-1]), (region_map[:, 1:], region_map[:, :-1])):
        differ = (one != other) & (one > 0) & (other > 0)
        keys.append(pair_keys(np.column_stack([one[differ], other[differ]])))
    pairs, sides = np.unique(np.concatenate(keys), return_counts=True)
    ends = np.searchsorted(regions, pairs_of_keys(pairs))
    first, second = means[ends.T]
    level = (abs(first) + abs(second)).sum(axis=1)
    contrast = abs(first - second).sum(axis=1) / np.where(level, level, 1)
    total, length = (
        np.bincount(ends.ravel(), each.repeat(2), len(means)) for each in (contrast * sides, sides)
    )
    return np.asarray(total / np.maximum(length, 1))
