"""Fahad and Morris's faster form of Felzenszwalb and Huttenlocher's segmentation (section 3)."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from segtool.stages.pixel_graph.edges import (
    absorb_undersized,
    direction_steps,
    edge_ends,
    renumber_components,
)
from segtool.stages.pixel_graph.keys import edge_keys
from segtool.structures.arrays import Floats, Indices, Labels, Map, Mask, Totals
from segtool.structures.compiled import helper, kernel, single, unsigned
from segtool.structures.prefetch import prefetch
from segtool.structures.union_find import climb, find, unite

# A bucket holds the weights with one integer part (step 2). Each pass over the image has a cost,
# so buckets are sorted in groups; these are the weights at which a new group starts.
GROUP_STARTS = (1.5, 3, 8)
ONE_FULL_SORT = ()
_BLOCK = 256  # edges whose components are looked up together, so that their cache misses overlap


class Components(NamedTuple):
    ids: Labels  # H x W; with 8 neighbours, a component may hold together only at a corner
    edges_sorted: int


class _Forest(NamedTuple):
    ids: Indices  # each pixel's component when they were last numbered; 0 for no data
    parent: Indices  # of each of those; at a root, minus its area
    limit: Floats  # at a root: Int(C) + k / |C|, the heaviest edge that it can still merge across
    steps: Totals
    k: float

    def renumbered(self) -> _Forest:
        """The same components with no gaps between their numbers, which keeps them in the cache."""
        roots = renumber_components(self.ids, self.parent)
        return self._replace(parent=self.parent[roots], limit=self.limit[roots])


def segment_graph(
    weights: Floats,
    valid: Mask | None,
    *,
    k: float,
    premerge: float,
    min_size: int,
    group_starts: Sequence[float] = GROUP_STARTS,
    map_: Map = map,
) -> Components:
    """Merge pixels across edges in order of weight: steps 0 to 7 of the paper, then `min_size`.

    Two components merge if the weight is at most Int(C) + k / |C| for both, where Int(C) is the
    heaviest edge that made C (eq. 1). Equal weights go in order of edge number.

    Args:
        weights: From `edge_weights`, in grey levels.
        valid: H x W, true where there is data. None if there is everywhere.
        k: In grey levels times pixels. A larger one gives larger components.
        premerge: Lighter edges merge unsorted and untested (step 1). In grey levels; 0 is off.
        min_size: Components of fewer pixels then merge across their lightest edge.
        group_starts: The weights at which a new sort begins. They do not change the result.
        map_: Runs the search for each group's edges.
    """
    directions, height, width = weights.shape
    weights = weights.reshape(directions, -1)
    steps = direction_steps(width, 2 * directions)
    forest = _premerged(weights, valid, steps, np.float32(premerge), float(k), map_)
    refused, edges_sorted = [], 0
    for low, high in pairwise([premerge, *(at for at in group_starts if at > premerge), math.inf]):
        stopped = not (forest.limit[1:] >= low).any()  # step 7: no component can merge any more
        if stopped:
            # The other buckets only serve min_size: drop the edges between large components too.
            small = np.arange(len(forest.parent), dtype=np.int32) * (forest.parent > -min_size)
            keys = edge_keys(weights, steps, small[forest.ids], low, math.inf, map_)
        else:
            keys = edge_keys(weights, steps, forest.ids, low, high, map_)
        keys.sort()
        edges = keys.view(np.int32)  # the refused ones overwrite keys that are done with
        count = _merge_in_order(forest, keys, np.empty((_BLOCK, 3), np.int32), edges)
        refused.append(edges[:count].copy())
        edges_sorted += len(keys)
        del keys, edges
        forest = forest.renumbered()
        if stopped:
            break
    for edges in refused:
        absorb_undersized(forest.ids, forest.parent, steps, edges, min_size)
    return Components(forest.renumbered().ids.reshape(height, width), edges_sorted)


def _premerged(
    weights: Floats, valid: Mask | None, steps: Totals, threshold: np.float32, k: float, map_: Map
) -> _Forest:
    """Step 1. The threshold stands in for Int(C) of the components that it makes."""
    ids, parent = np.empty(weights.shape[1], np.int32), np.empty(weights.shape[1] + 1, np.int32)
    parent = parent[: _number_runs(weights[0], float(threshold), ids, parent)]
    if valid is not None:
        parent[ids[~valid.ravel()]] = 0
        parent = parent[renumber_components(ids, parent)]
    if threshold > 0:
        # Once rows are joined, few diagonal edges have anything left to do.
        for first, last in pairwise(sorted({1, 2, len(steps)})):
            keys = edge_keys(weights[:last], steps, ids, 0, float(threshold), map_, first)
            _unite_all(ids, parent, steps, keys)
            parent = parent[renumber_components(ids, parent)]
    limit = np.divide(-k, parent, dtype=np.float32)
    limit += threshold * (parent < -1)
    return _Forest(ids, parent, limit, steps, k)


@kernel
def _number_runs(weights: Floats, threshold: float, ids: Indices, parent: Indices) -> int:
    """Make a set of each stretch of a row that lighter edges hold together. Set 0 is no data."""
    run, length, parent[0] = 1, 1, -1
    for pixel in range(len(ids)):
        ids[pixel], parent[unsigned(run)] = run, -length
        ends = weights[pixel] >= threshold
        run, length = run + ends, 1 + length * (not ends)
    return run


@kernel
def _unite_all(ids: Indices, parent: Indices, steps: Totals, keys: Totals) -> None:
    for key in keys:
        first, second = edge_ends(ids, steps, key & 0xFFFFFFFF)
        first, second = find(parent, first), find(parent, second)
        if first != second:
            unite(parent, first, second)


@kernel
def _merge_in_order(forest: _Forest, keys: Totals, block: Indices, refused: Indices) -> int:
    """Step 4, with the size term, for both components. Lists the edges that it refuses."""
    parent, limit, count = forest.parent, forest.limit, 0
    for start in range(0, len(keys), _BLOCK):
        for row in range(_look_up(forest, keys, start, block)):
            first, second = find(parent, block[row, 1]), find(parent, block[row, 2])
            if first == second:
                continue
            key = keys[unsigned(start + block[row, 0])]
            weight = np.int32(key >> 32).view(np.float32)
            if weight <= min(limit[unsigned(first)], limit[unsigned(second)]):
                root = unsigned(unite(parent, first, second))
                limit[root] = weight + single(forest.k) / single(-parent[root])
            else:
                refused[unsigned(count)] = key & 0xFFFFFFFF
                count += 1
    return count


@helper
def _look_up(forest: _Forest, keys: Totals, start: int, block: Indices) -> int:
    """List a block's edges and their ends, less those already seen to lie in one component."""
    edges, rows = min(_BLOCK, len(keys) - start), 0
    for offset in range(edges):
        edge = keys[unsigned(start + offset)] & 0xFFFFFFFF
        block[offset, 1], block[offset, 2] = edge_ends(forest.ids, forest.steps, edge)
    for offset in range(edges):
        prefetch(forest.parent, block[offset, 1])
        prefetch(forest.parent, block[offset, 2])
    for offset in range(edges):
        first, second = (
            climb(forest.parent, block[offset, 1]),
            climb(forest.parent, block[offset, 2]),
        )
        prefetch(forest.limit, first)
        prefetch(forest.limit, second)
        row = unsigned(rows)
        block[row, 0], block[row, 1], block[row, 2] = offset, first, second
        rows += first != second
    return rows
