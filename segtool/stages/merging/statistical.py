"""Statistical region merging on a region graph (Fahad and Morris, section 4)."""

import math
from typing import NamedTuple

from segtool.stages.merging.engine import Rules, State, merge_until_distinct
from segtool.structures.compiled import helper, kernel, unsigned
from segtool.structures.region_graph import RegionGraph

LEVELS = 256  # g in eq. 3


class SrmBound(NamedTuple):
    scale: float  # g^2 / 2Q
    log_inverse_delta: float


def srm_bound(q: float, pixels: int) -> SrmBound:
    """The constants of eq. 3, with delta = 1 / (6 |I|^2).

    `q` is the paper's Q: a larger one keeps more regions. `pixels` is |I|, the area with data.
    """
    return SrmBound(LEVELS**2 / (2 * q), math.log(6 * max(pixels, 1) ** 2))


@helper
def squared_bound(bound: SrmBound, area: int) -> float:
    """b^2 of eq. 3 for a region of this many pixels, in squared grey levels."""
    log_region_count = min(LEVELS, area) * math.log(1.0 + area)
    return bound.scale / area * (log_region_count + bound.log_inverse_delta)


@helper
def _judge(graph: RegionGraph, bound: SrmBound, boundary: int) -> tuple[float, bool]:
    """The cost is the largest difference of means. Eq. 3 must hold in every band."""
    first, second = unsigned(graph.ends[boundary, 0]), unsigned(graph.ends[boundary, 1])
    first_area, second_area = graph.area[first], graph.area[second]
    gap = 0.0
    for band in range(graph.sums.shape[1]):
        first_mean = graph.sums[first, band] / first_area
        gap = max(gap, abs(first_mean - graph.sums[second, band] / second_area))
    return gap, gap * gap > squared_bound(bound, first_area) + squared_bound(bound, second_area)


@kernel
def merge_by_srm(state: State, bound: SrmBound, rules: Rules, pending: int) -> None:
    """For `Merger.run`: merge the pairs that pass eq. 3, those with the nearest means first."""
    merge_until_distinct(state, _judge, bound, rules, pending)
