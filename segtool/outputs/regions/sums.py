"""Sums over the runs of each region. Every array of sums is indexed by label."""

import math
from typing import NamedTuple

import numpy as np

from segtool.outputs.run_lengths import Runs
from segtool.structures.arrays import Array
from segtool.structures.compiled import helper, kernel
from segtool.structures.moments import run_moments


class ShapeSums(NamedTuple):
    """Sums with x and y counted from the region's first pixel to keep them small."""

    area: Array
    top: Array
    left: Array
    bottom: Array
    right: Array
    first_column: Array
    x: Array
    y: Array
    xx: Array
    xy: Array
    yy: Array

    @classmethod
    def zeros(cls, labels: int) -> ShapeSums:
        """The second moments are floats: a long mosaic's would overflow 64-bit integers."""
        return cls(*np.zeros((8, labels), np.int64), *np.zeros((3, labels), np.float64))


class ValueSums(NamedTuple):
    """Labels x bands. Sums are of differences from the first value, which keeps their precision."""

    finite: Array
    first: Array
    total: Array
    squares: Array
    lowest: Array
    highest: Array


@kernel
def sum_shapes(runs: Runs, sums: ShapeSums) -> None:
    for row in range(runs.height):
        for run in range(runs.row_first[row + 1] + 1, runs.row_first[row + 2] - 1):
            label, start, end = runs.label[run], runs.start[run], runs.start[run + 1]
            if sums.area[label] == 0:
                sums.top[label] = row
                sums.left[label] = sums.first_column[label] = start
            sums.left[label] = min(sums.left[label], start)
            sums.right[label] = max(sums.right[label], end)
            sums.bottom[label] = row + 1
            x, y, xx, yy, xy = run_moments(
                start - sums.first_column[label], row - sums.top[label], end - start
            )
            sums.area[label] += end - start
            sums.x[label] += x
            sums.y[label] += y
            sums.xx[label] += xx
            sums.xy[label] += xy
            sums.yy[label] += yy


@kernel
def sum_values(runs: Runs, strip: Array, top: int, sums: ValueSums) -> None:
    """Add a strip of float64 pixels, rows x width x bands, whose first row is `top`."""
    for y in range(strip.shape[0]):
        for run in range(runs.row_first[top + y + 1] + 1, runs.row_first[top + y + 2] - 1):
            if runs.label[run] == 0:
                continue
            for band in range(strip.shape[2]):
                values = strip[y, runs.start[run] : runs.start[run + 1], band]
                _add_values(values, sums, (runs.label[run], band))


@helper
def _add_values(values: Array, sums: ValueSums, cell: tuple[int, int]) -> None:
    finite, first = sums.finite[cell], sums.first[cell]
    lowest, highest = sums.lowest[cell], sums.highest[cell]
    total = squares = 0.0
    for value in values:
        if not math.isfinite(value):
            continue
        if finite == 0:
            first = lowest = highest = value
        finite += 1
        total += value - first
        squares += (value - first) * (value - first)
        lowest = value if value < lowest else lowest
        highest = value if value > highest else highest
    sums.finite[cell], sums.first[cell] = finite, first
    sums.lowest[cell], sums.highest[cell] = lowest, highest
    sums.total[cell] += total
    sums.squares[cell] += squares


def _perimeter_weights() -> Array:
    """scikit-image's length of a rim pixel, by its rim neighbours [at sides, at corners]."""
    weights = np.zeros((5, 5))
    weights[2:4, 0:3] = 1
    weights[0, 2] = weights[1, 3] = math.sqrt(2)
    weights[1, 1] = weights[1, 2] = (1 + math.sqrt(2)) / 2
    return weights


_PERIMETER_WEIGHTS = _perimeter_weights()


@kernel
def sum_rims(runs: Runs, labels: Array, rims: Array, perimeter: Array) -> None:
    """Add each region's perimeter to `perimeter`, from its pixels with a side on another label.

    `labels` and `rims` are zeroed scratch, 4 x (width + 2), that hold the latest rows in rotation.
    """
    for row in range(runs.height + 2):
        newest = labels[row & 3]
        if row <= runs.height:
            for run in range(runs.row_first[row + 1], runs.row_first[row + 2] - 1):
                newest[runs.start[run] + 1 : runs.start[run + 1] + 1] = runs.label[run]
        _mark_rim(labels[(row - 2) & 3], labels[(row - 1) & 3], newest, rims[(row - 1) & 3])
        upper, middle, lower = rims[(row - 3) & 3], rims[(row - 2) & 3], rims[(row - 1) & 3]
        for x in range(1, runs.width + 1):
            label = middle[x]
            if label == 0:
                continue
            sides = _count(label, upper[x], lower[x], middle[x - 1], middle[x + 1])
            corners = _count(label, upper[x - 1], upper[x + 1], lower[x - 1], lower[x + 1])
            perimeter[label] += _PERIMETER_WEIGHTS[sides, corners]


@helper
def _mark_rim(upper: Array, middle: Array, lower: Array, rim: Array) -> None:
    for x in range(len(middle) - 2):
        label = middle[x + 1]
        vertical = (label ^ upper[x + 1]) | (label ^ lower[x + 1])
        rim[x + 1] = label if vertical | (label ^ middle[x]) | (label ^ middle[x + 2]) else 0


@helper
def _count(label: int, first: int, second: int, third: int, fourth: int) -> int:
    return (first == label) + (second == label) + (third == label) + (fourth == label)
