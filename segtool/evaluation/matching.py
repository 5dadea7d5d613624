"""One-to-one matching of boundary pixels: a maximum matching that prefers near partners."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segtool.structures.arrays import Mask
from segtool.structures.compiled import helper, kernel

type WideIndices = NDArray[np.int64]

TOLERANCE = 0.0075  # of the image diagonal
_NONE = -1


class BoundaryCounts(NamedTuple):
    found: int
    found_matched: int  # by any truth
    true: int  # summed over the truths
    true_matched: int


class _Graph(NamedTuple):
    """Pixels in raster order, so the found ones in a stretch of a row are a range of indices."""

    true_row: WideIndices
    true_column: WideIndices
    found_column: WideIndices
    found_before: WideIndices  # H x (W + 1): how many found pixels precede this place
    found_partner: WideIndices
    true_partner: WideIndices


def match_boundaries(found: Mask, truths: Sequence[Mask], radius: float) -> BoundaryCounts:
    """Match the found pixels with each truth's in turn, no further than `radius` pixels apart."""
    found_column = _places(found)[1]
    found_before = np.pad(found, ((0, 0), (1, 0))).cumsum(dtype=np.int64).reshape(len(found), -1)
    ever_matched = np.zeros(len(found_column), np.bool_)
    true_total = true_matched = 0
    for truth in truths:
        rows, columns = _places(truth)
        found_partner, true_partner = np.full(len(found_column), _NONE), np.full(len(rows), _NONE)
        graph = _Graph(rows, columns, found_column, found_before, found_partner, true_partner)
        for reach in _growing_radii(radius):
            _pair_nearest(graph, _half_widths(reach))
        reached_from = np.full_like(found_partner, _NONE)
        _augment(graph, _half_widths(radius), reached_from, np.empty_like(found_partner))
        ever_matched |= found_partner != _NONE
        true_total += len(rows)
        true_matched += int(np.count_nonzero(true_partner != _NONE))
    return BoundaryCounts(len(found_column), int(ever_matched.sum()), true_total, true_matched)


def _places(mask: Mask) -> tuple[WideIndices, WideIndices]:
    return np.divmod(np.flatnonzero(mask), mask.shape[1])


def _growing_radii(radius: float) -> list[float]:
    """Near pairs go first, as they would in the benchmark's assignment of least distance."""
    radii = [0.0]
    while radii[-1] < radius:
        radii.append(min(max(1.0, 1.5 * radii[-1]), radius))
    return radii


def _half_widths(radius: float) -> WideIndices:
    """A disc's half width in each row, from its centre outwards."""
    return np.array([math.isqrt(int(radius**2) - row**2) for row in range(int(radius) + 1)])


@helper
def _rows_near(graph: _Graph, true: int, half_widths: WideIndices) -> tuple[int, int]:
    row, reach = graph.true_row[true], len(half_widths)
    return max(row - reach + 1, 0), min(row + reach, len(graph.found_before))


@helper
def _found_near(graph: _Graph, true: int, row: int, half_widths: WideIndices) -> tuple[int, int]:
    """The range of found pixels in `row` that lie in the disc around a true pixel."""
    column, half = graph.true_column[true], half_widths[abs(row - graph.true_row[true])]
    left, right = max(column - half, 0), min(column + half + 1, graph.found_before.shape[1] - 1)
    return graph.found_before[row, left], graph.found_before[row, right]


@kernel
def _pair_nearest(graph: _Graph, half_widths: WideIndices) -> None:
    """Give each free true pixel the nearest free found pixel in the disc."""
    for true in range(len(graph.true_row)):
        if graph.true_partner[true] != _NONE:
            continue
        nearest, least = _NONE, 0
        top, bottom = _rows_near(graph, true, half_widths)
        for row in range(top, bottom):
            first, last = _found_near(graph, true, row, half_widths)
            for found in range(first, last):
                down = row - graph.true_row[true]
                across = graph.found_column[found] - graph.true_column[true]
                distance = down * down + across * across
                if graph.found_partner[found] == _NONE and (nearest == _NONE or distance < least):
                    nearest, least = found, distance
        if nearest != _NONE:
            graph.true_partner[true], graph.found_partner[nearest] = nearest, true


@helper
def _search(
    graph: _Graph,
    true: int,
    half_widths: WideIndices,
    reached_from: WideIndices,
    queue: WideIndices,
) -> int:
    """Search breadth first for a free found pixel, along alternating paths from `true`.

    Returns the length of the queue, whose last entry is that pixel, or 0 if there is none.
    """
    head = length = 0
    while True:
        top, bottom = _rows_near(graph, true, half_widths)
        for row in range(top, bottom):
            first, last = _found_near(graph, true, row, half_widths)
            for found in range(first, last):
                if reached_from[found] == _NONE:
                    reached_from[found], queue[length] = true, found
                    length += 1
                    if graph.found_partner[found] == _NONE:
                        return length
        if head == length:
            return 0
        true = graph.found_partner[queue[head]]
        head += 1


@kernel
def _augment(
    graph: _Graph, half_widths: WideIndices, reached_from: WideIndices, queue: WideIndices
) -> None:
    """Grow the matching to a maximum one along alternating paths."""
    for start in range(len(graph.true_row)):
        if graph.true_partner[start] != _NONE:
            continue
        # A failed search keeps its marks: no later path can lead through those pixels.
        length = _search(graph, start, half_widths, reached_from, queue)
        found = queue[length - 1] if length else _NONE
        while found != _NONE:
            true = reached_from[found]
            released = graph.true_partner[true]
            graph.true_partner[true], graph.found_partner[found] = found, true
            found = released
        for index in range(length):
            reached_from[queue[index]] = _NONE
