"""Douglas and Peucker's simplification, made safe for regions that tile the plane.

A corner is kept or dropped once for all the rings through it, so neighbours move together. A chord
replaces a chain only if no other corner lies on it or between the two, so outlines never cross.
"""

from typing import NamedTuple

import numpy as np

from segtool.outputs.polygons.trace import Rings
from segtool.structures.arrays import Array
from segtool.structures.boundaries import distinct
from segtool.structures.compiled import helper, kernel


class _Corners(NamedTuple):
    """The distinct points of all rings, in raster order."""

    x: Array
    row_first: Array  # row y has the corners row_first[y] : row_first[y + 1]
    of_point: Array  # the corner of each ring point
    is_kept: Array
    in_chain: Array  # scratch


def simplify_rings(rings: Rings, tolerance: float) -> Rings:
    """Drop points, moving no outline by more than `tolerance` pixels."""
    if tolerance == 0 or len(rings.label) == 0:
        return rings
    corners = _index_corners(rings)
    _simplify(rings, corners, float(tolerance) ** 2)
    kept = np.flatnonzero(corners.is_kept[corners.of_point])
    first = np.searchsorted(kept, rings.first)
    return Rings(rings.points[kept], rings.is_fixed[kept], first, rings.label)


def _index_corners(rings: Rings) -> _Corners:
    keys = rings.points[:, 1].astype(np.int64)
    keys <<= 32
    keys |= rings.points[:, 0]
    keys = distinct(keys)
    row_first = np.searchsorted(keys, np.arange((keys[-1] >> 32) + 2) << 32)
    is_kept, in_chain = np.zeros((2, len(keys)), bool)
    of_point = np.empty(len(rings.points), np.int32)
    corners = _Corners(keys.astype(np.int32), row_first, of_point, is_kept, in_chain)
    _find_corners(rings.points, corners)
    is_kept[of_point[rings.is_fixed]] = True
    is_kept[of_point[rings.first[:-1]]] = True
    return corners


@kernel
def _find_corners(points: Array, corners: _Corners) -> None:
    for point in range(len(points)):
        corners.of_point[point] = _first_corner_from(corners, points[point, 1], points[point, 0])


@kernel
def _simplify(rings: Rings, corners: _Corners, squared_tolerance: float) -> None:
    for ring in range(len(rings.label)):
        _keep_a_triangle(rings.points, corners, rings.first[ring], rings.first[ring + 1] - 1)
    for ring in range(len(rings.label)):
        first, end = rings.first[ring], rings.first[ring + 1] - 1
        while first < end:
            last = _next_kept(corners, first)
            farthest, distance = _farthest(rings.points, first, last)
            if farthest != first and (
                distance > squared_tolerance or _sweeps_a_corner(rings.points, corners, first, last)
            ):
                corners.is_kept[corners.of_point[farthest]] = True
            else:
                first = last


@helper
def _next_kept(corners: _Corners, point: int) -> int:
    point += 1
    while not corners.is_kept[corners.of_point[point]]:
        point += 1
    return point


@helper
def _keep_a_triangle(points: Array, corners: _Corners, first: int, end: int) -> None:
    """Two chords between the same two corners would leave a ring no area."""
    middle = _next_kept(corners, first)
    if middle == end:
        middle = _farthest(points, first, end)[0]
        corners.is_kept[corners.of_point[middle]] = True
    if _next_kept(corners, middle) == end:
        before, distance_before = _farthest(points, first, middle)
        after, distance_after = _farthest(points, middle, end)
        third = before if distance_before > distance_after else after
        corners.is_kept[corners.of_point[third]] = True


@helper
def _farthest(points: Array, first: int, last: int) -> tuple[int, float]:
    """The inner point farthest from the chord (`first` if none), and its squared distance."""
    chord_x, chord_y = _offset(points, last, points[first, 0], points[first, 1])
    length = chord_x * chord_x + chord_y * chord_y
    farthest, largest = first, -1.0
    for point in range(first + 1, last):
        x, y = _offset(points, point, points[first, 0], points[first, 1])
        along = x * chord_x + y * chord_y
        if along <= 0:
            distance = x * x + y * y
        elif along >= length:
            distance = (x - chord_x) ** 2 + (y - chord_y) ** 2
        else:
            distance = (x * chord_y - y * chord_x) ** 2 / length
        if distance > largest:
            farthest, largest = point, distance
    return farthest, largest


@helper
def _offset(points: Array, point: int, x: int, y: int) -> tuple[float, float]:
    return float(points[point, 0] - x), float(points[point, 1] - y)


@helper
def _sweeps_a_corner(points: Array, corners: _Corners, first: int, last: int) -> bool:
    """Whether another corner lies between the chain from `first` to `last` and its chord.

    Only the strip along the chord that holds the chain is searched, row by row.
    """
    origin_x, origin_y = points[first, 0], points[first, 1]
    chord_x, chord_y = _offset(points, last, origin_x, origin_y)
    slope = chord_x / chord_y if chord_y else 0.0
    top, bottom, left, right = origin_y, origin_y, 0.0, 0.0
    for point in range(first, last + 1):
        corners.in_chain[corners.of_point[point]] = True
        x, y = _offset(points, point, origin_x, origin_y)
        top, bottom = min(top, points[point, 1]), max(bottom, points[point, 1])
        left, right = min(left, x - slope * y), max(right, x - slope * y)
    is_swept = False
    for row in range(top, bottom + 1):
        centre = origin_x + slope * (row - origin_y)
        corner = _first_corner_from(corners, row, centre + left - 0.01)  # slack for rounding
        while corner < corners.row_first[row + 1] and corners.x[corner] <= centre + right + 0.01:
            if not (is_swept or corners.in_chain[corner]):
                is_swept = _encloses(points, first, last, corners.x[corner], row)
            corner += 1
    for point in range(first, last + 1):
        corners.in_chain[corners.of_point[point]] = False
    return is_swept


@helper
def _first_corner_from(corners: _Corners, row: int, x: float) -> int:
    low, high = corners.row_first[row], corners.row_first[row + 1]
    while low < high:
        middle = (low + high) // 2
        if corners.x[middle] < x:
            low = middle + 1
        else:
            high = middle
    return low  # type: ignore[no-any-return]


@helper
def _encloses(points: Array, first: int, last: int, x: int, y: int) -> bool:
    """Whether the chain, closed by its chord, winds round (x, y) or passes through it."""
    winding = 0
    from_x, from_y = _offset(points, last, x, y)
    for point in range(first, last + 1):
        to_x, to_y = _offset(points, point, x, y)
        side = from_x * to_y - from_y * to_x
        if side == 0 and from_x * to_x + from_y * to_y <= 0:
            return True
        winding += (from_y <= 0 < to_y and side > 0) - (to_y <= 0 < from_y and side < 0)
        from_x, from_y = to_x, to_y
    return winding != 0
