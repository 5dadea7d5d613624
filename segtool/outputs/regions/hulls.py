"""Convex hulls of regions, as scikit-image has them.

A hull is taken around the midpoints of the pixels' sides, and then holds the pixels whose centres
lie in it or on it. Coordinates are doubled here, so that all of this is exact in integers.
"""

import math
from typing import NamedTuple

import numpy as np

from segtool.outputs.regions.sums import ShapeSums
from segtool.outputs.run_lengths import Runs
from segtool.structures.arrays import Array
from segtool.structures.compiled import helper, kernel

_EMPTY = np.iinfo(np.int32).max


class _Extents(NamedTuple):
    """The outermost columns of each region in each row of its bounding box.

    Those on the right are negated, so that one piece of code serves both sides.
    """

    left: Array
    right: Array
    first: Array  # region i has the rows first[i] : first[i + 1]


class _Chain(NamedTuple):
    """Room for the corners of one side of a hull, from the top down."""

    y: Array
    x: Array


def measure_hulls(runs: Runs, labels: Array, sums: ShapeSums) -> tuple[Array, Array]:
    """Each region's convex area and its greatest Feret diameter, in pixels."""
    first = np.concatenate([[0], np.cumsum(sums.bottom - sums.top)])
    left, right = np.full((2, first[-1]), _EMPTY, np.int32)
    extents = _Extents(left, right, first)
    row_zero = np.zeros(runs.regions + 1, np.int64)  # by label: where the image's first row falls
    row_zero[labels] = first[:-1] - sums.top
    _find_extents(runs, row_zero, extents)
    chains = (_Chain(*room) for room in np.empty((2, 2, 2 * runs.height + 1), np.int64))
    area, diameter = np.zeros(len(labels), np.int64), np.zeros(len(labels))
    _measure(extents, next(chains), next(chains), area, diameter)
    return area, diameter


@kernel
def _find_extents(runs: Runs, row_zero: Array, extents: _Extents) -> None:
    for row in range(runs.height):
        for run in range(runs.row_first[row + 1] + 1, runs.row_first[row + 2] - 1):
            if runs.label[run] != 0:
                at = row_zero[runs.label[run]] + row
                extents.left[at] = min(extents.left[at], runs.start[run])
                extents.right[at] = 1 - runs.start[run + 1]


@kernel
def _measure(extents: _Extents, one: _Chain, other: _Chain, area: Array, diameter: Array) -> None:
    for region in range(len(area)):
        rows = slice(extents.first[region], extents.first[region + 1])
        left, right = extents.left[rows], extents.right[rows]
        _widen_to_hull(left, one)
        _widen_to_hull(right, other)
        for row in range(len(left)):
            width = 1 - left[row] - right[row]
            area[region] += max(width, 0)
            if width <= 0:  # Only between the pieces of a region that someone has edited.
                left[row] = right[row] = _EMPTY
        # scikit-image measures across the outline of the hull's pixels, so that is wrapped anew.
        diameter[region] = _farthest(one, _wrap(left, one), other, _wrap(right, other)) / 2


@helper
def _wrap(columns: Array, chain: _Chain) -> int:
    """Fill the chain with one side of the hull (Andrew's monotone chain). Returns its length."""
    length = 0
    for row in range(len(columns)):
        if columns[row] != _EMPTY:
            for step in (-1, 0, 1):  # the midpoints of the pixel's top, outer side and bottom
                length = _extend(chain, length, 2 * row + step, 2 * columns[row] - (step == 0))
    return length


@helper
def _extend(chain: _Chain, length: int, y: int, x: int) -> int:
    if length > 0 and chain.y[length - 1] == y:
        length -= 1
        x = min(x, chain.x[length])
    while length > 1:
        from_y, from_x = chain.y[length - 2], chain.x[length - 2]
        down, across = chain.y[length - 1] - from_y, chain.x[length - 1] - from_x
        if across * (y - from_y) < (x - from_x) * down:
            break
        length -= 1
    chain.y[length], chain.x[length] = y, x
    return length + 1


@helper
def _widen_to_hull(columns: Array, chain: _Chain) -> None:
    """Move each row's column out to the last pixel whose centre is within the hull."""
    _wrap(columns, chain)
    corner = 0
    for row in range(len(columns)):
        while chain.y[corner + 1] < 2 * row:
            corner += 1
        down, across = chain.y[corner + 1] - chain.y[corner], chain.x[corner + 1] - chain.x[corner]
        crossing = chain.x[corner] * down + across * (2 * row - chain.y[corner])
        columns[row] = -(-crossing // (2 * down))


@helper
def _farthest(left: _Chain, left_length: int, right: _Chain, right_length: int) -> float:
    """The farthest two corners have opposite tangents, so one is on each side."""
    greatest = 0
    for one in range(left_length):
        for other in range(right_length):
            down, across = left.y[one] - right.y[other], left.x[one] + right.x[other]
            greatest = max(greatest, down * down + across * across)
    return math.sqrt(greatest)
