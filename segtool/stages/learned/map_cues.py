"""The maps as sums over regions."""

import math

import numpy as np

from segtool.stages.learned.lanes import Lanes, read, write
from segtool.stages.learned.map_input import MAPS, RADIUS, TO_CENTRE_X, TO_CENTRE_Y
from segtool.stages.learned.maps import Maps
from segtool.stages.learned.region_cues import MAP_SUMS, SUM_X, SUM_Y
from segtool.structures.arrays import Floats, Labels
from segtool.structures.compiled import helper, kernel, single, unsigned
from segtool.structures.region_graph import RegionGraph


def add_map_sums(labels: Labels, maps: Maps, cues: Floats) -> None:
    """Add the maps, interpolated at each pixel of the framed `labels`, to their regions' cues."""
    _sum_maps(labels, maps, np.empty((maps.values.shape[1] + 1, MAPS), np.float32), cues)
    cues[0] = 0


@helper
def map_place(place: Lanes, scale: float) -> Lanes:
    """Turn a row or column of the framed window into one of the maps. `scale` is 1 / Maps.step."""
    return (place - single(0.5)) * single(scale) - single(0.5)


@kernel
def _sum_maps(labels: Labels, maps: Maps, line: Floats, cues: Floats) -> None:
    values, scale = maps.values, single(1 / maps.step)
    last_row, last_column = values.shape[0] - 1, values.shape[1] - 1
    for row in range(1, labels.shape[0] - 1):
        y = min(max(map_place(single(row), scale), single(0)), single(last_row))
        upper, lower, down = values[int(y)], values[min(int(y) + 1, last_row)], y - single(int(y))
        for at in range(len(upper)):
            write(line[at], _between(upper[at], lower[at], down))
        for which in range(MAPS):
            line[last_column + 1, which] = 0
        for column in range(1, labels.shape[1] - 1):
            x = min(max(map_place(single(column), scale), single(0)), single(last_column))
            left, label = np.int32(x), unsigned(labels[row, unsigned(column)])
            mixed = _between(line[unsigned(left)], line[unsigned(left + 1)], x - single(left))
            sums = cues[label, MAP_SUMS:]
            write(sums, read(sums) + mixed)


@helper
def _between(first: Floats, second: Floats, share: float) -> Lanes:
    return read(first) + share * (read(second) - read(first))


@helper
def centres_apart(graph: RegionGraph, first: int, second: int) -> float:
    """The distance between the centres that two regions point to, in their expected radii."""
    one, two = graph.region_cues[first, MAP_SUMS:], graph.region_cues[second, MAP_SUMS:]
    first_share, second_share = 1 / graph.area[first], 1 / graph.area[second]
    across = (graph.moments[first, SUM_X] + one[TO_CENTRE_X]) * first_share
    across -= (graph.moments[second, SUM_X] + two[TO_CENTRE_X]) * second_share
    down = (graph.moments[first, SUM_Y] + one[TO_CENTRE_Y]) * first_share
    down -= (graph.moments[second, SUM_Y] + two[TO_CENTRE_Y]) * second_share
    radius = math.exp(single(0.5 * (one[RADIUS] * first_share + two[RADIUS] * second_share)))
    return float(math.sqrt(across * across + down * down) / radius)
