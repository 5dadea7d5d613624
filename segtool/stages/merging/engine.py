"""The one merge engine: merge the cheapest pair of neighbours, again and again.

A criterion gives it a cost for each boundary and says whether the two regions are distinct. The
engine runs until only distinct pairs are left; it can then go on under another criterion.
Ties go to the lowest boundary number.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from segtool.structures.arrays import Floats, Indices, Mask, Totals
from segtool.structures.compiled import helper, kernel, unsigned
from segtool.structures.heap import (
    ABSENT,
    empty_heap,
    key_cost,
    key_item,
    key_of,
    key_tier,
    make_key,
    set_key,
)
from segtool.structures.merge_tree import MergeTree
from segtool.structures.region_graph import (
    REGION_FIELDS,
    RegionGraph,
    absorb_boundary,
    absorb_region,
)
from segtool.structures.union_find import number_groups

# Rescoring every neighbour of a background that touches thousands of objects, at each of its
# merges, is quadratic. So a region with more than `Rules.hub_degree` neighbours has them all
# rescored only when it has grown by this factor. In between, a pair is rescored when its boundary
# changes or it comes first, and then keeps its turn unless its cost has grown by this factor.
TOLERATED_GROWTH = 1.1

UNDERSIZED_FIRST, ALIKE, UNDERSIZED_LAST, DISTINCT = range(4)  # tiers, in the order of merging
NONE = -1


class Rules(NamedTuple):
    min_size: int  # a region of fewer pixels is undersized, and merges even if it is distinct
    undersized_tier: int = UNDERSIZED_LAST  # DISTINCT leaves such regions to a later criterion
    hub_degree: int = 48  # see TOLERATED_GROWTH


class Links(NamedTuple):
    """Each region's boundaries as a doubly linked list. Boundary b has the links 2b and 2b + 1."""

    region: Indices  # of each link: a flat view of the graph's `ends`
    following: Indices
    preceding: Indices
    first: Indices  # of each region
    degree: Indices


class Queue(NamedTuple):
    heap: Totals
    pending: Indices  # boundaries to score before the next merge
    pair_area: Totals  # of each boundary's regions when it was scored: shows a stale score
    region_area: Totals  # of each region when all its boundaries were last scored


class Log(NamedTuple):
    """The merges in their order, and the boundaries in the order in which they ceased to exist."""

    counts: Totals  # merges and ended boundaries so far
    merged: Indices
    costs: Floats
    undersized: Mask
    ended: Indices
    fused_into: Indices  # for each of `ended`, the boundary that it joined; NONE if merged across


class State(NamedTuple):
    graph: RegionGraph
    links: Links
    queue: Queue
    log: Log


class Merger:
    """A merge sequence in progress. It changes the graph that it is given."""

    def __init__(self, graph: RegionGraph) -> None:
        regions, boundaries = len(graph.area), len(graph.ends)
        self._atom_pairs = graph.ends.copy()
        links = Links(
            region=graph.ends.reshape(-1, copy=False),
            following=np.empty(2 * boundaries, np.int32),
            preceding=np.empty(2 * boundaries, np.int32),
            first=np.full(regions, NONE, np.int32),
            degree=np.zeros(regions, np.int32),
        )
        _link_all(links)
        queue = Queue(
            heap=empty_heap(boundaries),
            pending=np.empty(boundaries, np.int32),
            pair_area=np.zeros(boundaries, np.int64),
            region_area=np.empty(regions, np.int64),
        )
        log = Log(
            counts=np.zeros(2, np.int64),
            merged=np.empty(regions, np.int32),
            costs=np.empty(regions, np.float32),
            undersized=np.empty(regions, np.bool_),
            ended=np.empty(boundaries, np.int32),
            fused_into=np.empty(boundaries, np.int32),
        )
        self.state = State(graph, links, queue, log)

    @property
    def merges(self) -> int:
        return int(self.state.log.counts[0])

    def live_boundaries(self) -> Mask:
        log = self.state.log
        live = np.ones(len(log.ended), np.bool_)
        live[log.ended[: log.counts[1]]] = False
        return live

    def run(self, merge_by: Callable[..., None], criterion: Any, rules: Rules) -> int:
        """Merge the cheapest pair until all neighbours are distinct (Tan and Yung, fig. 1).

        Args:
            merge_by: A kernel that calls `merge_until_distinct`, such as `merge_by_criterion`.
            criterion: The parameters that this kernel takes.
            rules: How undersized regions and hubs are treated.

        Returns:
            The number of merges so far, including those of earlier runs.
        """
        self.state.queue.region_area[:] = self.state.graph.area
        return self._run_from(np.flatnonzero(self.live_boundaries()), merge_by, criterion, rules)

    def settle(self, merge_by: Callable[..., None], criterion: Any, rules: Rules) -> int:
        """As `run`, and then rescore each pair whose regions have grown since it was last scored.

        A hub's pairs are not rescored at every merge, so one may have stopped being distinct.
        """
        self.run(merge_by, criterion, rules)
        graph, queue = self.state.graph, self.state.queue
        live = np.flatnonzero(self.live_boundaries())
        while len(stale := live[queue.pair_area[live] != graph.area[graph.ends[live]].sum(axis=1)]):
            self._run_from(stale, merge_by, criterion, rules)
            live = live[self.live_boundaries()[live]]
        return self.merges

    def _run_from(
        self, pending: Totals, merge_by: Callable[..., None], criterion: Any, rules: Rules
    ) -> int:
        self.state.queue.pending[: len(pending)] = pending
        merge_by(self.state, criterion, rules, len(pending))
        return self.merges

    def regions(self) -> RegionGraph:
        """A copy of the graph as it stands, with its regions numbered as their labels are."""
        graph, log = self.state.graph, self.state.log
        numbers = number_groups(len(graph.area), self._atom_pairs[log.merged[: self.merges]])
        # Of a region's rows, the one that absorbed the others has the largest area.
        largest = np.zeros(numbers.max() + 1, np.int64)
        np.maximum.at(largest, numbers, graph.area)
        rows = np.flatnonzero(graph.area == largest[numbers])
        rows = rows[np.argsort(numbers[rows])]
        live = graph.with_boundaries(np.flatnonzero(self.live_boundaries()))
        fields = {name: getattr(graph, name)[rows] for name in (*REGION_FIELDS, "outline")}
        return live._replace(ends=numbers[live.ends], **fields)

    def tree(self, stop: int) -> MergeTree:
        """The merges so far, of which the first `stop` are the method's own result.

        Those of undersized regions move to the front, and get a cost of 0.
        """
        log = self.state.log
        undersized = log.undersized[: self.merges]
        order = np.argsort(~undersized, kind="stable")
        forced = int(undersized.sum())
        costs = log.costs[order]
        costs[:forced] = 0
        atoms = len(self.state.graph.area) - 1
        return MergeTree(atoms, self._atom_pairs[log.merged[order]], costs, forced, stop)


@helper
def merge_until_distinct(
    state: State,
    judge: Callable[..., tuple[float, bool]],
    criterion: Any,
    rules: Rules,
    pending: int,
) -> None:
    """`judge(graph, criterion, boundary)` gives the cost, and whether the pair is distinct."""
    graph, queue = state.graph, state.queue
    stale = ABSENT  # the key of a pair that came first and is being rescored
    while True:
        for index in range(pending):
            boundary = queue.pending[index]
            cost, distinct = judge(graph, criterion, boundary)
            _queue_boundary(state, rules, boundary, cost, distinct)
        key = queue.heap[0]
        if stale != ABSENT and _keeps_its_turn(stale, key_of(queue.heap, key_item(stale))):
            key = key_of(queue.heap, key_item(stale))
        if key_tier(key) == DISTINCT:  # as is an empty heap's
            return
        boundary = key_item(key)
        if queue.pair_area[boundary] != sum(_areas(graph, boundary)):
            stale, pending = key, 1
            queue.pending[0] = boundary
        else:
            stale, pending = ABSENT, _merge(state, rules, boundary, key_cost(key))


@helper
def _areas(graph: RegionGraph, boundary: int) -> tuple[int, int]:
    first, second = graph.ends[unsigned(boundary), 0], graph.ends[unsigned(boundary), 1]
    return graph.area[unsigned(first)], graph.area[unsigned(second)]


@helper
def _queue_boundary(state: State, rules: Rules, boundary: int, cost: float, distinct: bool) -> None:
    first_area, second_area = _areas(state.graph, boundary)
    tier = DISTINCT if distinct else ALIKE
    if min(first_area, second_area) < rules.min_size:
        tier = min(tier, rules.undersized_tier)
    state.queue.pair_area[unsigned(boundary)] = first_area + second_area
    set_key(state.queue.heap, boundary, make_key(tier, cost, boundary))


@helper
def _keeps_its_turn(old: int, new: int) -> bool:
    """Whether the pair that came first still merges now, by its keys before and after rescoring."""
    return key_tier(new) == key_tier(old) and key_cost(new) <= TOLERATED_GROWTH * key_cost(old)


@helper
def _merge(state: State, rules: Rules, boundary: int, cost: float) -> int:
    """Merge across a boundary. Returns how many boundaries are now pending."""
    graph, links, queue, log = state
    log.merged[log.counts[0]] = boundary
    log.costs[log.counts[0]] = cost
    log.undersized[log.counts[0]] = min(_areas(graph, boundary)) < rules.min_size
    log.counts[0] += 1
    kept, absorbed = graph.ends[boundary, 0], graph.ends[boundary, 1]
    if (links.degree[absorbed], kept) > (links.degree[kept], absorbed):
        kept, absorbed = absorbed, kept
    _end_boundary(state, boundary, NONE)
    absorb_region(graph, kept, absorbed, boundary)
    pending = _hand_over_boundaries(state, kept, absorbed)
    grown = graph.area[kept] >= TOLERATED_GROWTH * queue.region_area[kept]
    if grown or links.degree[kept] <= rules.hub_degree:
        queue.region_area[kept] = graph.area[kept]
        pending, link = 0, links.first[kept]
        while link != NONE:
            queue.pending[unsigned(pending)] = link >> 1
            pending, link = pending + 1, links.following[unsigned(link)]
    return pending


@helper
def _hand_over_boundaries(state: State, kept: int, absorbed: int) -> int:
    """Give `kept` the boundaries of `absorbed`, and list them as pending."""
    links, pending = state.links, 0
    while links.first[unsigned(absorbed)] != NONE:
        link = links.first[unsigned(absorbed)]
        boundary = _boundary_between(links, kept, links.region[unsigned(link ^ 1)])
        if boundary == NONE:
            boundary = link >> 1
            _unlink(links, link)
            links.region[unsigned(link)] = kept
            _link(links, link)
        else:
            absorb_boundary(state.graph, boundary, link >> 1)
            _end_boundary(state, link >> 1, boundary)
        state.queue.pending[unsigned(pending)] = boundary
        pending += 1
    return pending


@helper
def _end_boundary(state: State, boundary: int, fused_into: int) -> None:
    _unlink(state.links, 2 * boundary)
    _unlink(state.links, 2 * boundary + 1)
    set_key(state.queue.heap, boundary, ABSENT)
    log = state.log
    log.ended[unsigned(log.counts[1])] = boundary
    log.fused_into[unsigned(log.counts[1])] = fused_into
    log.counts[1] += 1


@helper
def _boundary_between(links: Links, first: int, second: int) -> int:
    if links.degree[unsigned(first)] > links.degree[unsigned(second)]:
        first, second = second, first
    link = links.first[unsigned(first)]
    while link != NONE and links.region[unsigned(link ^ 1)] != second:
        link = links.following[unsigned(link)]
    return int(link >> 1)


@helper
def _link(links: Links, link: int) -> None:
    region = unsigned(links.region[unsigned(link)])
    following = links.first[region]
    links.following[unsigned(link)] = following
    links.preceding[unsigned(link)] = NONE
    if following != NONE:
        links.preceding[unsigned(following)] = link
    links.first[region] = link
    links.degree[region] += 1


@helper
def _unlink(links: Links, link: int) -> None:
    region = unsigned(links.region[unsigned(link)])
    following, preceding = links.following[unsigned(link)], links.preceding[unsigned(link)]
    if following != NONE:
        links.preceding[unsigned(following)] = preceding
    if preceding != NONE:
        links.following[unsigned(preceding)] = following
    else:
        links.first[region] = following
    links.degree[region] -= 1


@kernel
def _link_all(links: Links) -> None:
    for link in range(len(links.region)):
        _link(links, link)
