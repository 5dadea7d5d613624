"""Merge a graph in the order of another tree, although some of its neighbours differ."""

import numpy as np

from segtool.stages.merging.criteria import NEVER_DISTINCT, is_distinct
from segtool.stages.merging.engine import Merger, Rules, State, merge_until_distinct
from segtool.structures.arrays import Indices
from segtool.structures.compiled import helper, kernel, unsigned
from segtool.structures.merge_tree import MergeTree
from segtool.structures.region_graph import RegionGraph

_LEVEL = 0  # the only boundary cue
_DISTINCT_SHARE = 0.5  # of a boundary's length


def merge_by_levels(graph: RegionGraph, levels: Indices, stop: int, min_size: int) -> MergeTree:
    """Merge the pair with the lowest mean level along its boundary, which is the merge's cost.

    `levels` has, for each boundary, the number of merges after which the other tree has lost it.
    A pair is distinct if half of its boundary outlasts that tree's first `stop` merges.
    """
    sums = np.multiply(graph.length, levels, dtype=np.float32)
    outlasting = graph.length * (levels > stop)
    merger = Merger(graph._replace(reliable=outlasting, boundary_cues=sums.reshape(-1, 1)))
    merger.run(_merge_by_level, _DISTINCT_SHARE, Rules(min_size))
    own_stop = merger.merges
    merger.run(_merge_by_level, NEVER_DISTINCT, Rules(min_size))
    return merger.tree(own_stop)


@helper
def _judge(graph: RegionGraph, share: float, boundary: int) -> tuple[float, bool]:
    length = graph.length[unsigned(boundary)]
    level = graph.boundary_cues[unsigned(boundary), _LEVEL] / length
    return level, is_distinct(graph.reliable[unsigned(boundary)], length, share)


@kernel
def _merge_by_level(state: State, share: float, rules: Rules, pending: int) -> None:
    merge_until_distinct(state, _judge, share, rules, pending)
