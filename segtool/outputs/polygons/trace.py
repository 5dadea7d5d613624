"""Follow the outline of every region along pixel sides."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from segtool.outputs.run_lengths import Runs
from segtool.structures.arrays import Array
from segtool.structures.compiled import helper, kernel

_NORTH, _EAST, _SOUTH, _WEST = range(4)


class Rings(NamedTuple):
    """Closed rings, each with its region on the right as seen on screen.

    A region's outer ring comes before its holes. Where regions meet, all their rings have a point.
    """

    points: Array  # int32 x, y of pixel corners
    is_fixed: Array  # per point: three boundaries meet here, or it is on the image's edge
    first: Array  # ring i is points[first[i] : first[i + 1]]
    label: Array


def trace_rings(runs: Runs) -> Rings:
    """The exact outline of every region, with a point at each turn and each junction."""
    capacity = 3 * len(runs.start)  # a guess; the kernel tells what it needed
    first, label = np.zeros(len(runs.start), np.int64), np.zeros(len(runs.start), np.int32)
    while True:
        rings = Rings(np.empty((capacity, 2), np.int32), np.empty(capacity, bool), first, label)
        count = _trace_all(runs, np.zeros(len(runs.start), bool), rings)
        used = int(first[count])
        if used <= capacity:
            points, is_fixed = rings.points[:used], rings.is_fixed[:used]
            return Rings(points, is_fixed, first[: count + 1].copy(), label[:count].copy())
        capacity = used


def rings_by_region(rings: Rings) -> Iterator[tuple[int, list[Array]]]:
    """Each label, in order, with the points of its outer ring and then those of its holes."""
    first, labels = rings.first.tolist(), rings.label.tolist()
    order = np.argsort(rings.label, kind="stable").tolist()
    for label, members in groupby(order, labels.__getitem__):
        yield label, [rings.points[first[ring] : first[ring + 1]] for ring in members]


@kernel
def _trace_all(runs: Runs, is_traced: Array, rings: Rings) -> int:
    """Start a ring at each run whose left side is not yet on one. Returns the number of rings."""
    count = 0
    for y in range(runs.height):
        for run in range(runs.row_first[y + 1] + 1, runs.row_first[y + 2] - 1):
            if runs.label[run] != 0 and not is_traced[run]:
                rings.label[count] = runs.label[run]
                rings.first[count + 1] = _trace(runs, run, y, is_traced, rings, rings.first[count])
                count += 1
    return count


@helper
def _trace(runs: Runs, origin: int, y: int, is_traced: Array, rings: Rings, used: int) -> int:
    """Walk from corner to corner. `upper` and `lower` hold the pixels just right of the corner."""
    label, x, heading = runs.label[origin], runs.start[origin], _NORTH
    upper, lower = runs.above[origin], origin
    while True:
        upper_left = upper - (runs.start[upper] == x)
        lower_left = lower - (runs.start[lower] == x)
        clockwise = (
            runs.label[upper_left],
            runs.label[upper],
            runs.label[lower],
            runs.label[lower_left],
        )
        turned = _turn(clockwise, heading, label)
        is_junction = _count_boundaries(clockwise) > 2
        if turned != heading or is_junction:
            if used < len(rings.points):
                rings.points[used, 0], rings.points[used, 1] = x, y
                is_on_edge = x == 0 or y == 0 or x == runs.width or y == runs.height
                rings.is_fixed[used] = is_junction or is_on_edge
            used += 1
        if heading == _NORTH:
            if is_traced[lower]:
                return used
            is_traced[lower] = True
        heading = turned
        if heading == _NORTH:
            upper, lower, y = runs.above[upper], upper, y - 1
        elif heading == _SOUTH:
            upper, lower, y = lower, runs.below[lower], y + 1
        elif heading == _WEST:
            upper, lower = upper_left, lower_left
            x = max(runs.start[upper], runs.start[lower])
        else:
            x = min(runs.start[upper + 1], runs.start[lower + 1])
            upper += runs.start[upper + 1] == x
            lower += runs.start[lower + 1] == x


@helper
def _turn(clockwise: tuple[int, int, int, int], heading: int, label: int) -> int:
    """Turn left if the region lies ahead on the left, even if it only touches at this corner.

    A region that meets itself at a corner then has a hole that touches its outer ring, which is
    valid. Turning right would give one ring that touches itself, which is not.
    """
    if clockwise[heading] == label:
        return (heading + 3) & 3
    if clockwise[(heading + 1) & 3] == label:
        return heading
    return (heading + 1) & 3


@helper
def _count_boundaries(clockwise: tuple[int, int, int, int]) -> int:
    first, second, third, fourth = clockwise
    return (first != second) + (second != third) + (third != fourth) + (fourth != first)
