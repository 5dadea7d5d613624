"""Tan and Yung's merging cost (eq. 11) and distinctness predicate (eq. 8)."""

import math
from typing import NamedTuple

import numpy as np

from segtool.stages.merging.engine import Merger, Rules, State, merge_until_distinct
from segtool.structures.arrays import Array, Totals
from segtool.structures.compiled import helper, kernel, unsigned
from segtool.structures.merge_tree import MergeTree
from segtool.structures.region_graph import RegionGraph

# Values of T0 that no pair reaches, and that every pair does.
NEVER_DISTINCT = math.inf
ALWAYS_DISTINCT = 0.0


class Criterion(NamedTuple):
    """C2 (eq. 12) with the threshold `t0`; C1 where that is NEVER_DISTINCT."""

    error_weight: float = 1.0
    gradient_weight: float = 0.0
    t0: float = NEVER_DISTINCT


def normalised_criterion(graph: RegionGraph, alpha: float, lambda_: float) -> Criterion:
    """C1, with each term of eq. 11 divided by its mean over the atoms' boundaries (section 6.2).

    `alpha` then weighs the squared error that a merge adds, and `lambda_` the mean gradient on the
    boundary. Neither has a unit.
    """
    if len(graph.ends) == 0:
        return Criterion()
    mean_error = _total_added_error(graph) / len(graph.ends)
    mean_gradient = float(np.mean(graph.gradient / graph.length))
    return Criterion(alpha / (mean_error or 1.0), lambda_ / (mean_gradient or 1.0))


def finish_tree(merger: Merger, criterion: Criterion, min_size: int) -> MergeTree:
    """Take the merges so far as the stop, and go on to the end by eq. 11 with no veto."""
    stop = merger.merges
    merger.run(merge_by_criterion, criterion._replace(t0=NEVER_DISTINCT), Rules(min_size))
    return merger.tree(stop)


@helper
def is_distinct(reliable_length: int, length: int, t0: float) -> bool:
    """Whether enough of a joint boundary is reliable (eq. 8). Lengths are pixel sides."""
    return reliable_length / length >= t0


@helper
def added_error(graph: RegionGraph, boundary: int) -> float:
    """The squared error that a merge adds, summed over bands (eq. 15 without alpha)."""
    first = unsigned(graph.ends[unsigned(boundary), 0])
    second = unsigned(graph.ends[unsigned(boundary), 1])
    return union_error(graph.area, graph.sums, first, second)


@helper
def union_error(area: Totals, sums: Array, first: int, second: int) -> float:
    """The squared error that joining two regions adds, from their areas and their sums of bands."""
    first_area, second_area = float(area[first]), float(area[second])
    total = 0.0
    for band in range(sums.shape[1]):
        gap = sums[first, band] * second_area - sums[second, band] * first_area
        total += gap * gap
    return total / (first_area * second_area * (first_area + second_area))


@helper
def _judge(graph: RegionGraph, criterion: Criterion, boundary: int) -> tuple[float, bool]:
    length = graph.length[unsigned(boundary)]
    cost = criterion.error_weight * added_error(graph, boundary)
    cost += criterion.gradient_weight * graph.gradient[unsigned(boundary)] / length
    return cost, is_distinct(graph.reliable[unsigned(boundary)], length, criterion.t0)


@kernel
def merge_by_criterion(state: State, criterion: Criterion, rules: Rules, pending: int) -> None:
    """For `Merger.run`: the cost is eq. 11, and eq. 8 says which pairs stay apart."""
    merge_until_distinct(state, _judge, criterion, rules, pending)


@kernel
def _total_added_error(graph: RegionGraph) -> float:
    total = 0.0
    for boundary in range(len(graph.ends)):
        total += added_error(graph, boundary)
    return total
