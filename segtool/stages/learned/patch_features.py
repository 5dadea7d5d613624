"""The features of regions that also carry sums of a pretrained network's patches."""

import math

import numpy as np

from segtool.stages.learned.edge_cues import BOUNDARY_CUES, SIDES
from segtool.stages.learned.feature_names import KEPT_AXES, PATCH_LAYERS, SHOWN_AXES
from segtool.stages.learned.network import put, take_logarithms
from segtool.stages.learned.pair_features import LARGE, SMALL, WHOLE, write_pair_features
from segtool.stages.learned.region_cues import REGION_CUES
from segtool.structures.arrays import Floats
from segtool.structures.compiled import helper, single, unsigned
from segtool.structures.region_graph import RegionGraph

EMBEDDING = 24
# Further columns of the region cues. They are weighted sums: divide by WEIGHT for a mean.
WEIGHT, LOG_EXTENT, INNER_LINE = range(REGION_CUES, REGION_CUES + 3)
SQUARES = REGION_CUES + 3  # of the length of each vector: the embedding, then each layer's axes
VECTORS = 1 + len(PATCH_LAYERS)
APPEARANCE = SQUARES + VECTORS + EMBEDDING
VECTOR_STARTS = (SQUARES + VECTORS, *(APPEARANCE + KEPT_AXES * at for at in range(VECTORS)))
ALL_REGION_CUES = VECTOR_STARTS[-1]
# Further columns of the boundary cues.
LINE, LINE_SQUARED, ANY_LINE, LINE_ODDS, ANY_LINE_ODDS, NEARBY_LINE, EMBEDDING_SLOPE = range(
    BOUNDARY_CUES, BOUNDARY_CUES + 7
)
ALL_BOUNDARY_CUES = EMBEDDING_SLOPE + 1


def has_patch_cues(graph: RegionGraph) -> bool:
    return bool(graph.region_cues.shape[1] > REGION_CUES)


def appearance(regions: RegionGraph) -> Floats:
    """For each region from 1, its mean along each kept axis."""
    cues = regions.region_cues[1:]
    return np.asarray(cues[:, APPEARANCE:] / cues[:, WEIGHT, None].clip(1e-6), np.float32)


@helper
def write_patch_pair_features(
    graph: RegionGraph, boundary: int, means: Floats, features: Floats
) -> int:
    """As `write_pair_features`, for PATCH_PAIR_FEATURES."""
    plain = write_pair_features(graph, boundary, means, features)
    small, large = unsigned(graph.ends[boundary, 0]), unsigned(graph.ends[boundary, 1])
    if graph.area[small] > graph.area[large]:
        small, large = large, small
    count = plain
    for row in range(2):
        region = large if row == LARGE else small
        share = single(1) / graph.region_cues[region, WEIGHT]
        for cue in range(WEIGHT, ALL_REGION_CUES):
            means[row, cue] = graph.region_cues[region, cue] * share
        count = _region_features(graph, region, boundary, means[row], means[WHOLE], features, count)
    for vector in range(VECTORS):
        count = _vector_features(means, vector, features, count)
    count = _line_features(graph, boundary, features, count)
    count = put(features, count, _spread(means[WHOLE], 0), 0.05)
    count = put(features, count, means[WHOLE, INNER_LINE], 0.01)
    for column in range(VECTOR_STARTS[-2], VECTOR_STARTS[-2] + SHOWN_AXES):
        count = put(features, count, means[SMALL, column], 16)
        count = put(features, count, means[LARGE, column], 16)
        count = put(features, count, abs(means[SMALL, column] - means[LARGE, column]), 0.3)
    take_logarithms(features[plain:], count - plain)
    return count


@helper
def _squared_distance(first: Floats, second: Floats, vector: int) -> float:
    total = single(0)
    for column in range(VECTOR_STARTS[vector], VECTOR_STARTS[vector + 1]):
        gap = first[unsigned(column)] - second[unsigned(column)]
        total += gap * gap
    return total


@helper
def _spread(mean: Floats, vector: int) -> float:
    """The mean squared distance of a region's vectors from their mean."""
    total = mean[SQUARES + vector]
    for column in range(VECTOR_STARTS[vector], VECTOR_STARTS[vector + 1]):
        total -= mean[unsigned(column)] * mean[unsigned(column)]
    return max(single(total), single(0))


@helper
def _region_features(
    graph: RegionGraph,
    region: int,
    boundary: int,
    mean: Floats,
    whole: Floats,
    features: Floats,
    count: int,
) -> int:
    area, extent = single(graph.area[region]), math.exp(mean[LOG_EXTENT])
    count = put(features, count, graph.region_cues[region, WEIGHT] / area, 0.05)
    count = put(features, count, _spread(mean, 0), 0.05)
    count = put(features, count, _squared_distance(mean, whole, 0), 0.1)
    count = put(features, count, extent, 100)
    count = put(features, count, area / extent, 0.002)
    count = put(features, count, mean[INNER_LINE], 0.01)
    elsewhere = max(graph.outline[region, LINE] - graph.boundary_cues[boundary, LINE], single(0))
    sides = max(graph.outline[region, SIDES] - single(graph.length[boundary]), single(0))
    return put(features, count, elsewhere / (sides + single(1)), 0.02)


@helper
def _vector_features(means: Floats, vector: int, features: Floats, count: int) -> int:
    one, two, whole = means[SMALL], means[LARGE], means[WHOLE]
    distance = _squared_distance(one, two, vector)
    spread = _spread(one, vector) + _spread(two, vector)
    floor = single(1 if vector else 0.02)
    count = put(features, count, distance, floor)
    count = put(features, count, distance / (spread + floor), 0.02)
    count = put(features, count, distance + spread, floor)
    # One minus the cosine of the angle between the two, as seen from the image's mean.
    first, second = _squared_distance(one, whole, vector), _squared_distance(two, whole, vector)
    cosine = (first + second - distance) / (single(2) * math.sqrt(first * second) + floor)
    return put(features, count, single(1) - cosine, 0.05)


@helper
def _line_features(graph: RegionGraph, boundary: int, features: Floats, count: int) -> int:
    cues, share = graph.boundary_cues[boundary], single(1) / single(graph.length[boundary])
    count = put(features, count, cues[LINE] * share, 0.02)
    count = put(features, count, cues[LINE_SQUARED] * share, 0.005)
    count = put(features, count, cues[ANY_LINE] * share, 0.05)
    count = put(features, count, cues[LINE_ODDS] * share, 12)
    count = put(features, count, cues[ANY_LINE_ODDS] * share, 12)
    count = put(features, count, cues[NEARBY_LINE] * share, 0.02)
    count = put(features, count, cues[EMBEDDING_SLOPE] * share, 0.05)
    count = put(features, count, single(1) - cues[LINE] * share, 0.05)
    return put(features, count, single(1) - cues[ANY_LINE] * share, 0.05)
