"""The learned predicate as a cost and a stop rule of the merge engine."""

import math
from typing import NamedTuple

import numpy as np

from segtool.stages.learned.edge_cues import STRENGTH
from segtool.stages.learned.feature_names import PAIR_FEATURES, PATCH_PAIR_FEATURES
from segtool.stages.learned.network import Network, logit, workspace
from segtool.stages.learned.pair_features import image_means, write_pair_features
from segtool.stages.learned.patch_features import has_patch_cues, write_patch_pair_features
from segtool.stages.merging.engine import DISTINCT, Merger, Rules, State, merge_until_distinct
from segtool.structures.arrays import Floats, Totals
from segtool.structures.compiled import helper, kernel, unsigned
from segtool.structures.merge_tree import MergeTree
from segtool.structures.region_graph import RegionGraph

FAINT = 0.1  # the strength under which a boundary between typical atoms is no edge
TYPICAL_ATOM = 64  # pixels
HUB_DEGREE = 12  # lower than the engine's own, since each rescoring runs a network


class _Predicate(NamedTuple):
    network: Network
    distinct: float  # the probability from which a pair stays apart
    means: Floats
    values: Floats


def merge_by_distinctness(
    graph: RegionGraph, network: Network, *, detail: float, min_size: int
) -> tuple[MergeTree, RegionGraph]:
    """Merge the pair least likely to be distinct, until all neighbours are likely enough to be.

    This is the loop of Tan and Yung's fig. 1, with a network for the cost and the predicate.

    Args:
        graph: The atoms with their cues. It is changed, and of no use afterwards.
        network: Gives the log odds that two regions are distinct. If the graph has patch cues, it
            must take them.
        detail: From 0 to 1. A pair stays apart from a probability of 1 - `detail`.
        min_size: Regions of fewer pixels merge even if they are distinct.

    Returns:
        The whole tree, and the graph of the regions at its stop. A merge's cost is that
        probability, or the boundary's weighted strength if `merge_across_faint_edges` made it.
    """
    merge = _merge_by_patches if has_patch_cues(graph) else _merge
    predicate = _Predicate(network, 1 - detail, image_means(graph), workspace(network))
    merger, rules = Merger(graph), Rules(min_size, hub_degree=HUB_DEGREE)
    merge_across_faint_edges(merger, min_size, min(1 - detail, FAINT))
    stop = merger.settle(merge, predicate, rules)
    regions = merger.regions()
    merger.run(merge, predicate._replace(distinct=math.inf), rules)
    return merger.tree(stop), regions


def merge_surely_alike(merger: Merger, network: Network, limit: float, min_size: int) -> None:
    """Only the first merges: of pairs whose chance of being distinct is under `limit`."""
    predicate = _Predicate(network, limit, image_means(merger.state.graph), workspace(network))
    merge_across_faint_edges(merger, min_size, min(limit, FAINT))
    merger.run(_merge, predicate, Rules(min_size, DISTINCT, HUB_DEGREE))


def merge_across_faint_edges(merger: Merger, min_size: int, limit: float = FAINT) -> None:
    """Merge while a boundary's mean strength, weighted by the smaller region, is under `limit`.

    These are most of the merges, and they need no run of the pair network.
    """
    merger.run(_merge_faint, float(limit), Rules(min_size, DISTINCT, hub_degree=0))


def pair_features(graph: RegionGraph, boundaries: Totals) -> Floats:
    """The pair network's input at these boundaries of the graph, a row for each."""
    write, names = _pair_features, PAIR_FEATURES
    if has_patch_cues(graph):
        write, names = _patch_pair_features, PATCH_PAIR_FEATURES
    features = np.empty((len(boundaries), len(names)), np.float32)
    written = write(graph, boundaries, image_means(graph), features)
    assert written in (0, len(names))
    return features


@helper
def _judge(graph: RegionGraph, predicate: _Predicate, boundary: int) -> tuple[float, bool]:
    write_pair_features(graph, boundary, predicate.means, predicate.values)
    return _verdict(predicate)


@helper
def _judge_by_patches(
    graph: RegionGraph, predicate: _Predicate, boundary: int
) -> tuple[float, bool]:
    write_patch_pair_features(graph, boundary, predicate.means, predicate.values)
    return _verdict(predicate)


@helper
def _verdict(predicate: _Predicate) -> tuple[float, bool]:
    odds = math.exp(min(logit(predicate.network, predicate.values), 15.0))
    chance = odds / (1 + odds)
    return chance, chance >= predicate.distinct


@helper
def _judge_faint(graph: RegionGraph, limit: float, boundary: int) -> tuple[float, bool]:
    """The boundary's mean strength, which counts for more the larger both regions are."""
    edge = unsigned(boundary)
    area = min(graph.area[unsigned(graph.ends[edge, 0])], graph.area[unsigned(graph.ends[edge, 1])])
    strength = graph.boundary_cues[edge, STRENGTH] / graph.length[edge]
    cost = strength * math.sqrt(max(area / TYPICAL_ATOM, 0.25))
    return cost, cost >= limit


@kernel
def _merge_faint(state: State, limit: float, rules: Rules, pending: int) -> None:
    merge_until_distinct(state, _judge_faint, limit, rules, pending)


@kernel
def _merge(state: State, predicate: _Predicate, rules: Rules, pending: int) -> None:
    merge_until_distinct(state, _judge, predicate, rules, pending)


@kernel
def _merge_by_patches(state: State, predicate: _Predicate, rules: Rules, pending: int) -> None:
    merge_until_distinct(state, _judge_by_patches, predicate, rules, pending)


@kernel
def _patch_pair_features(
    graph: RegionGraph, boundaries: Totals, means: Floats, features: Floats
) -> int:
    count = 0
    for row in range(len(boundaries)):
        count = write_patch_pair_features(graph, boundaries[row], means, features[row])
    return count


@kernel
def _pair_features(graph: RegionGraph, boundaries: Totals, means: Floats, features: Floats) -> int:
    count = 0
    for row in range(len(boundaries)):
        count = write_pair_features(graph, boundaries[row], means, features[row])
    return count
