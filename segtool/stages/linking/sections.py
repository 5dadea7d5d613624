"""Joins the sections of a Z stack into 3D objects, holding five planes at a time.

Each plane gives a relief: how deep a pixel lies within its section, times how far the section
stands out from the background. Averaged with its neighbours', that is high in the middle of a 3D
object and low between two, even where one plane took them for one or cut one in two. The slopes of
its peaks are the nodes of one graph over all planes, and join unless a low saddle parts them.
"""

from typing import NamedTuple

import cv2
import numpy as np

from segtool.stages.linking.spans import Spans
from segtool.structures.arrays import Array, Bytes, Floats, Indices, Labels, Mask
from segtool.structures.compiled import kernel
from segtool.structures.union_find import find, singletons, unite

_RELIEF_SIGMA = 1.0  # pixels
_FAINTEST_SHARE = 0.5  # of an object's highest contrast; what is fainter is its blur
_DIMMEST_MISSED = 0.5  # of the contrast above and below; what is dimmer is a true gap
_DEEP_PLANES = 4  # Among objects this deep, what one plane alone shows is noise.


class Sections(NamedTuple):
    """One plane's cuts through the objects. Each field is H x W."""

    is_object: Mask
    has_data: Mask
    depth: Floats  # the distance to the section's outline, in pixels
    contrast: Floats  # the difference from the background's median, in grey levels, plus 1

    @classmethod
    def of(cls, labels: Labels, is_background: Mask, grey: Bytes) -> Sections:
        """From a plane's labels, whether each label is background, and its grey picture."""
        has_data = labels > 0
        is_object = has_data & ~is_background[labels]
        inner = is_object.copy()
        for near, far in _SIDES:
            differs = labels[near] != labels[far]
            inner[near] &= ~differs
            inner[far] &= ~differs
        depth = cv2.distanceTransform(inner.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        depth = np.minimum(depth, max(labels.shape)) + is_object * np.float32(0.5)
        ground = grey[has_data & ~is_object]
        level = np.float32(np.median(ground) if ground.size else 0)
        return cls(is_object, has_data, depth, np.abs(grey - level) + 1)

    def mended(self, below: Sections, above: Sections) -> Sections:
        """Add what both neighbours show and this plane missed or cut, unless it is dim there."""
        is_seen = self.has_data & (
            self.contrast >= _DIMMEST_MISSED * np.minimum(below.contrast, above.contrast)
        )
        depth = np.maximum(self.depth, np.minimum(below.depth, above.depth) * is_seen)
        return self._replace(is_object=depth > 0, depth=depth)


_SIDES = ((np.s_[:, 1:], np.s_[:, :-1]), (np.s_[1:], np.s_[:-1]))


class _Slopes(NamedTuple):
    """A row for each node."""

    peak: Array
    area: Array
    contrast: Array
    plane: Array


class SectionJoiner:
    """Give it the planes in order, each between its neighbours, and then `finish`.

    Two peaks are two objects if the saddle between them is below `waist` times the lower one.
    """

    def __init__(self, waist: float) -> None:
        self._waist, self._count = waist, 1
        self._slopes = [_Slopes(*np.zeros((4, 1)))]
        self._saddles: list[tuple[Array, Array]] = []
        self._last: tuple[Labels, Floats] | None = None

    def add(self, below: Sections, own: Sections, above: Sections) -> Spans:
        """The plane `own` in provisional numbers. At the stack's ends, it is its own neighbour."""
        inside = own.is_object
        depth = (below.depth + 2 * own.depth + above.depth) / 4
        relief = _smoothed(depth) * _mean_within(own.contrast, inside) * inside
        nodes = np.zeros(relief.shape, np.int32)
        peaks = np.empty(relief.size + 1, np.float32)
        count = _climb(relief, np.empty(relief.size, np.int32), nodes.ravel(), peaks)
        area = np.bincount(nodes.ravel(), minlength=count + 1)[1:]
        contrast = np.bincount(nodes.ravel(), own.contrast.ravel(), count + 1)[1:] / area
        plane = np.full(count, len(self._slopes))
        self._slopes.append(_Slopes(peaks[1 : count + 1].copy(), area, contrast, plane))
        nodes[nodes > 0] += self._count - 1
        self._count += count
        for near, far in _SIDES:
            self._saddles.append(_saddles(nodes[near], nodes[far], relief[near], relief[far]))
        if self._last is not None:
            self._saddles.append(_saddles(self._last[0], nodes, self._last[1], relief))
        self._last = nodes, relief
        return Spans.of(nodes)

    def finish(self) -> Indices:
        """For each provisional number its object, 1..N by first plane, or 0."""
        slopes = _Slopes(*map(np.concatenate, zip(*self._slopes, strict=True)))
        pairs, heights = map(np.concatenate, zip(*self._saddles, strict=True))
        order = np.argsort(-heights, kind="stable")
        owner = np.empty(self._count, np.int32)
        peaks = slopes.peak.astype(np.float32)
        _flood(pairs[order], heights[order], self._waist, peaks, singletons(self._count), owner)
        is_kept = _is_solid(owner, slopes)
        is_kept[0] = False
        first = _by_owner(np.minimum, np.arange(self._count)[is_kept], owner[is_kept], self._count)
        numbers = np.zeros(self._count, np.int32)
        numbers[is_kept] = np.unique(first[owner[is_kept]], return_inverse=True)[1] + 1
        return numbers


def _is_solid(owner: Indices, slopes: _Slopes) -> Array:
    """Which nodes are neither an object's blur in other planes, nor a speck of a single plane."""
    count = len(owner)
    # Weighed by size, so that one bright speck does not outshine the rest.
    weight = slopes.area * slopes.peak**2
    core = np.bincount(owner, weight * slopes.contrast, count) / np.bincount(
        owner, weight, count
    ).clip(1e-9)
    is_solid = slopes.contrast >= _FAINTEST_SHARE * core[owner]
    top, bottom = (_by_owner(end, slopes.plane, owner, count) for end in (np.minimum, np.maximum))
    planes = (bottom - top + 1)[owner]
    if slopes.area[planes >= _DEEP_PLANES].sum() > slopes.area.sum() / 2:
        is_solid &= planes > 1
    return np.asarray(is_solid)


def _by_owner(extreme: np.ufunc, values: Array, owner: Array, count: int) -> Array:
    result = np.zeros(count, values.dtype)
    result[owner] = values
    extreme.at(result, owner, values)
    return result


def _smoothed(values: Array) -> Floats:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), _RELIEF_SIGMA), np.float32)


def _mean_within(values: Floats, inside: Mask) -> Floats:
    weights = inside.astype(np.float32)
    total, weight = (cv2.GaussianBlur(each, (0, 0), 2) for each in (values * weights, weights))
    return np.asarray(total / np.maximum(weight, 1e-6), np.float32)


def _saddles(first: Labels, second: Labels, relief: Floats, other: Floats) -> tuple[Array, Array]:
    """The pairs of nodes that face one another, and the highest pass between each."""
    faces = (first != second) & (first > 0) & (second > 0)
    keys = first[faces].astype(np.int64) << 32 | second[faces]
    keys, pair = np.unique(keys, return_inverse=True)
    heights = _by_owner(np.maximum, np.minimum(relief[faces], other[faces]), pair, len(keys))
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF]).astype(np.int32), heights


@kernel
def _climb(relief: Floats, uphill: Indices, nodes: Indices, peaks: Floats) -> int:
    """Number each pixel above 0 by the peak that steepest ascent leads it to. Returns the count."""
    height, width = relief.shape
    count = 0
    for row in range(height):
        for column in range(width):
            best, highest = -1, relief[row, column]
            for y in range(max(row - 1, 0), min(row + 2, height)):
                for x in range(max(column - 1, 0), min(column + 2, width)):
                    # Of equal pixels the later is higher, so a plateau has few peaks.
                    is_later = y * width + x > row * width + column
                    if relief[y, x] > highest or (relief[y, x] == highest and is_later):
                        best, highest = y * width + x, relief[y, x]
            uphill[row * width + column] = best if relief[row, column] > 0 else -1
            if best < 0 and highest > 0:
                count += 1
                nodes[row * width + column], peaks[count] = count, highest
    for pixel in range(len(nodes)):
        nodes[pixel] = nodes[find(uphill, pixel)]
    return count


@kernel
def _flood(
    pairs: Indices, heights: Floats, waist: float, peaks: Floats, parent: Indices, owner: Indices
) -> None:
    """Join nodes over their saddles, from the highest down."""
    for pair in range(len(pairs)):
        first, second = find(parent, pairs[pair, 0]), find(parent, pairs[pair, 1])
        if first != second and heights[pair] >= waist * min(peaks[first], peaks[second]):
            higher = max(peaks[first], peaks[second])
            peaks[unite(parent, first, second)] = higher
    for node in range(len(owner)):
        owner[node] = find(parent, node)
