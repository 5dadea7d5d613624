"""Merge by C1 or C2 until all neighbours are distinct, with T0 given or chosen by eq. 13."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from segtool.stages.merging.criteria import Criterion, finish_tree, merge_by_criterion
from segtool.stages.merging.engine import NONE, UNDERSIZED_FIRST, Log, Merger, Rules
from segtool.structures.arrays import Array, Indices, Map, Totals
from segtool.structures.compiled import helper, kernel
from segtool.structures.heap import ABSENT, empty_heap, key_item, make_key, set_key
from segtool.structures.merge_tree import MergeTree
from segtool.structures.region_graph import RegionGraph

LOWEST_T0 = 0.5
T0_GRID = (LOWEST_T0, 0.6, 0.7, 0.8, 0.9, 1.0)


class NaturalStop(NamedTuple):
    tree: MergeTree
    t0: float
    by_best_score: bool = False  # no partition was all distinct, so eq. 13 alone chose one


class _Attempt(NamedTuple):
    t0: float
    merger: Merger
    score: int
    lowest_vote: float  # the lowest reliable share of any boundary: g of eq. 8


def edge_score(reliable: Array, length: Array) -> int:
    """Eq. 13: the reliable length of these boundaries, less the unreliable length."""
    return int(2 * reliable.sum() - length.sum())


def merge_c2(
    graph: RegionGraph,
    criterion: Criterion,
    min_size: int,
    t0: float | None,
    map_: Map = map,
) -> NaturalStop:
    """Merge by C2, which never joins distinct regions (Tan and Yung, section 5.2, eq. 12).

    The order depends on T0, so each value needs its own run. In place of the argmax of eq. 13, T0
    climbs T0_GRID while the score rises. It seldom does, since a higher T0 lets mostly reliable
    boundaries merge.

    Args:
        graph: The atoms, with their reliable lengths. It is not changed.
        criterion: From `normalised_criterion`.
        min_size: Regions of fewer pixels merge even if they are distinct, once no others can.
        t0: The reliable share of a boundary from which its regions are distinct. None chooses it.
        map_: Runs the first two values of T0.
    """

    def attempt(candidate: float) -> _Attempt:
        merger = Merger(graph.copy())
        merger.run(merge_by_criterion, criterion._replace(t0=candidate), Rules(min_size))
        live, merged = merger.live_boundaries(), merger.state.graph
        reliable, length = merged.reliable[live], merged.length[live]
        return _Attempt(
            candidate, merger, edge_score(reliable, length), (reliable / length).min(initial=1)
        )

    grid = T0_GRID if t0 is None else (t0,)
    # The first two are nearly always needed, and can be made at once.
    attempts = chain(map_(attempt, grid[:2]), map(attempt, grid[2:]))
    best = next(attempts)
    for higher in grid[1:]:
        if best.lowest_vote >= higher or (later := next(attempts)).score <= best.score:
            break
        best = later
    return NaturalStop(finish_tree(best.merger, criterion, min_size), best.t0)


def merge_c1(
    graph: RegionGraph, criterion: Criterion, min_size: int, t0: float | None
) -> NaturalStop:
    """Merge by eq. 11 alone, and stop once all neighbours are distinct (Tan and Yung, section 5.1).

    The order does not depend on T0, so one run solves eq. 13 exactly. If the stop would leave no
    boundary, the partition that scores best by eq. 13 is taken, provided its score is positive.

    Args:
        graph: The atoms, with their reliable lengths. It is not changed.
        criterion: From `normalised_criterion`.
        min_size: Regions of fewer pixels merge first.
        t0: The reliable share of a boundary from which its regions are distinct. None chooses it.
    """
    merger = Merger(graph.copy())
    merger.run(merge_by_criterion, criterion, Rules(min_size, UNDERSIZED_FIRST))
    tree = merger.tree(merger.merges)
    lowest_vote, score = (trace[tree.forced :] for trace in trace_votes(graph, merger))

    if t0 is None:
        # As T0 rises, the stop moves from each record high of the lowest vote to the next.
        highest_before = np.maximum.accumulate(np.append(0, lowest_vote[:-1]))
        stops = np.flatnonzero((lowest_vote > highest_before) & (lowest_vote >= LOWEST_T0))
        stop = int(stops[np.argmax(score[stops])])
        t0 = LOWEST_T0 if stop == stops[0] else float(lowest_vote[stop])
    else:
        stop = int(np.argmax(lowest_vote >= t0))
    by_best_score = stop == len(score) - 1 and bool(score.max() > 0)
    if by_best_score:
        stop = int(np.argmax(score))
    return NaturalStop(tree._replace(stop=tree.forced + stop), t0, by_best_score)


def trace_votes(graph: RegionGraph, merger: Merger) -> tuple[Array, Totals]:
    """The lowest g of eq. 8, and the score of eq. 13, after 0, 1, 2... merges of a whole run."""
    lowest_vote = np.ones(merger.merges + 1)
    score = np.zeros(merger.merges + 1, np.int64)
    heap = empty_heap(len(graph.ends))
    _replay(merger.state.log, graph.reliable.copy(), graph.length.copy(), heap, lowest_vote, score)
    return lowest_vote, score


@kernel
def _replay(
    log: Log, reliable: Indices, length: Indices, heap: Totals, lowest_vote: Array, score: Totals
) -> None:
    total, merges = 0, 0
    for boundary in range(len(length)):
        _queue_vote(heap, boundary, reliable, length)
        total += 2 * reliable[boundary] - length[boundary]
    for index in range(len(log.ended)):
        boundary, into = log.ended[index], log.fused_into[index]
        if into == NONE:
            weakest = key_item(heap[0])
            lowest_vote[merges], score[merges] = reliable[weakest] / length[weakest], total
            total -= 2 * reliable[boundary] - length[boundary]
            merges += 1
        else:
            reliable[into] += reliable[boundary]
            length[into] += length[boundary]
            _queue_vote(heap, into, reliable, length)
        set_key(heap, boundary, ABSENT)


@helper
def _queue_vote(heap: Totals, boundary: int, reliable: Indices, length: Indices) -> None:
    set_key(heap, boundary, make_key(0, reliable[boundary] / length[boundary], boundary))
