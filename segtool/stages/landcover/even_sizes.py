"""Reorder a tree's merges, so that every cut has regions of about one size in all its parts.

By cost alone, the part with most contrast, such as a cloud, takes nearly all the regions.
"""

from typing import NamedTuple

import numpy as np

from segtool.stages.merging.criteria import union_error
from segtool.structures.arrays import Array, Indices, Mask, Totals
from segtool.structures.compiled import kernel
from segtool.structures.heap import ABSENT, empty_heap, set_key
from segtool.structures.merge_tree import MergeTree
from segtool.structures.region_graph import RegionGraph, add_row
from segtool.structures.union_find import find, singletons, unite

# A merge goes first if its result is under DUE_BELOW, and waits while its size is over WAITS_ABOVE.
# Both are multiples of the mean area of the regions at that step. A merge about doubles a region,
# so these aim to keep the mean in any part of the image within a factor of three.
DUE_BELOW, WAITS_ABOVE = 0.8, 3.5
FLAT_VARIANCE = 0.25  # between a region's atoms, in grey levels squared: it has no detail
# A merge waits as long as those that made its parts, but as if at most this many times its own
# size. Otherwise the crumbs round a large region that is waiting would all stay regions too.
CRUMB_FACTOR = 4


class _Regions(NamedTuple):
    parent: Indices
    area: Totals
    sums: Totals
    scatter: Array  # the squared error of its atoms' means
    largest: Totals  # the largest size of the merges with detail that made it


def with_even_sizes(tree: MergeTree, graph: RegionGraph) -> MergeTree:
    """Keep the order, but make small merges early and let large ones wait, unless they are flat.

    A small region beside large ones, such as a pond among fields, makes no small merge and stays.

    Args:
        tree: Its forced merges stay first. Each merge keeps its cost, so costs no longer rise.
        graph: The atoms, before any merge.
    """
    rows = len(graph.area)
    regions = _Regions(
        singletons(rows), graph.area.copy(), graph.sums.copy(), np.zeros(rows), 0 * graph.area
    )
    areas, sizes = np.empty((2, len(tree.pairs)), np.int64)
    _measure(tree.pairs, regions, areas, sizes)
    areas, sizes = areas[tree.forced :], sizes[tree.forced :]
    mean_areas = graph.area.sum() / (tree.atoms - np.arange(tree.forced, len(tree.pairs)))
    by_area, by_size = np.argsort(areas, stable=True), np.argsort(sizes, stable=True)
    due = np.searchsorted(areas[by_area], DUE_BELOW * mean_areas)
    allowed = np.searchsorted(sizes[by_size], WAITS_ABOVE * mean_areas, "right")
    order, done = np.arange(len(tree.pairs)), np.zeros(len(areas), np.bool_)
    _reorder(by_area, due, by_size, allowed, empty_heap(len(areas)), done, order[tree.forced :])
    order[tree.forced :] += tree.forced
    return tree._replace(pairs=tree.pairs[order], costs=tree.costs[order])


@kernel
def _measure(pairs: Indices, regions: _Regions, areas: Totals, sizes: Totals) -> None:
    """The area that each merge makes, and the size by which it waits.

    A merge's own size is that area if its parts are equal, and less the more they differ.
    """
    parent, area, sums, scatter, largest = regions
    for merge in range(len(pairs)):
        first, second = find(parent, pairs[merge, 0]), find(parent, pairs[merge, 1])
        areas[merge] = area[first] + area[second]
        size = 4 * area[first] * area[second] // areas[merge]
        error = scatter[first] + scatter[second] + union_error(area, sums, first, second)
        has_detail = error >= FLAT_VARIANCE * sums.shape[1] * areas[merge]
        root = unite(parent, first, second)
        add_row(sums, root, first + second - root)
        area[root], scatter[root] = areas[merge], error
        largest[root] = max(largest[first], largest[second], size * has_detail)
        sizes[merge] = min(largest[root], CRUMB_FACTOR * size)


@kernel
def _reorder(
    by_area: Totals,
    due: Totals,
    by_size: Totals,
    allowed: Totals,
    heap: Totals,
    done: Mask,
    order: Totals,
) -> None:
    """Each step takes the smallest merge if that is due, and else the earliest that is allowed.

    At a step, the first `due[step]` of `by_area` are due, and the first `allowed[step]` of
    `by_size` are allowed.
    """
    smallest, admitted = 0, 0
    for step in range(len(order)):
        while admitted < allowed[step] or heap[0] == ABSENT:
            if not done[by_size[admitted]]:
                set_key(heap, by_size[admitted], by_size[admitted])
            admitted += 1
        while done[by_area[smallest]]:
            smallest += 1
        merge = by_area[smallest] if smallest < due[step] else heap[0]
        order[step], done[merge] = merge, True
        set_key(heap, merge, ABSENT)
