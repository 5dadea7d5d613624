"""The features of two adjacent regions, from the sums that they and their boundary carry."""

import math

import numpy as np

from segtool.stages.learned.channels import (
    CHROMA_GRADIENT,
    DIAGONAL,
    GRADIENT,
    GRAIN,
    LIGHTNESS,
    RED_GREEN,
    UPRIGHT,
    YELLOW_BLUE,
)
from segtool.stages.learned.edge_cues import (
    CHROMA_STEP,
    COARSE_STEP,
    EDGE_LIGHTNESS,
    LEVEL_SIDES,
    LIGHTNESS_STEP,
    LOG_ODDS,
    MAP_BOUNDARY,
    MAP_DEPTH,
    MAP_OBJECT,
    MAP_PARTING,
    PROMINENCE,
    SIDES,
    STRENGTH,
    STRENGTH_SQUARED,
    TEXTURE_STEP,
    VALLEY,
)
from segtool.stages.learned.feature_names import PAIR_FEATURES
from segtool.stages.learned.map_cues import centres_apart
from segtool.stages.learned.map_input import (
    BOUNDARY,
    DEPTH,
    GROUND,
    OBJECT,
    RADIUS,
    SCENE,
    TO_CENTRE_X,
    TO_CENTRE_Y,
)
from segtool.stages.learned.network import put, put_chance, take_logarithms
from segtool.stages.learned.region_cues import (
    ATOM_OUTLINE,
    ATOM_OUTLINE_STRENGTH,
    BINS,
    CHROMA_SQUARED,
    GRADIENT_SQUARED,
    HISTOGRAM_STARTS,
    HISTOGRAMS,
    LIGHTNESS_SQUARED,
    MAP_SUMS,
    ON_FRAME,
    REGION_CUES,
    SUM_X,
    SUM_XX,
    SUM_XY,
    SUM_Y,
    SUM_YY,
)
from segtool.structures.arrays import Floats
from segtool.structures.compiled import helper, single, unsigned
from segtool.structures.region_graph import RegionGraph

_FEATURE_COUNT = len(PAIR_FEATURES)
# Rows of the table of means: the smaller region, the larger, the whole image, and scratch.
SMALL, LARGE, WHOLE, TERMS = range(4)


def image_means(graph: RegionGraph) -> Floats:
    """The table of means for `write_pair_features`, with only the row WHOLE filled in.

    That has the image's region cues divided by its area, and any patch cues by their weight.
    """
    totals = graph.region_cues.sum(axis=0, dtype=np.float64)
    (plain, patches), area = np.split(totals, [REGION_CUES]), max(int(graph.area.sum()), 1)
    means = np.zeros((4, len(totals)), np.float32)
    means[WHOLE] = np.append(plain / area, patches / patches[:1].clip(1e-6))
    return means


@helper
def write_pair_features(graph: RegionGraph, boundary: int, means: Floats, features: Floats) -> int:
    """Write the PAIR_FEATURES of the regions at a boundary, as logarithms, and return their number.

    `means` is from `image_means`. Its rows other than WHOLE are overwritten.
    """
    small, large = unsigned(graph.ends[boundary, 0]), unsigned(graph.ends[boundary, 1])
    if graph.area[small] > graph.area[large]:
        small, large = large, small
    count = 0
    for row in range(2):
        region = large if row == LARGE else small
        share = single(1) / single(graph.area[region])
        for cue in range(REGION_CUES):
            means[row, cue] = graph.region_cues[region, cue] * share
        count = _region_features(graph, region, boundary, means[row], means[WHOLE], features, count)
    count = _union_features(graph, small, large, boundary, features, count)
    count = _difference_features(graph, small, large, means, features, count)
    count = _histogram_features(means, features, count)
    count = _boundary_features(graph, boundary, means, features, count)
    count = _image_features(means[WHOLE], features, count)
    count = _map_features(graph, small, large, boundary, means, features, count)
    take_logarithms(features, _FEATURE_COUNT)
    return count


@helper
def _lightness_variance(mean: Floats) -> float:
    return max(single(mean[LIGHTNESS_SQUARED] - mean[LIGHTNESS] * mean[LIGHTNESS]), single(0))


@helper
def _chroma_variance(mean: Floats) -> float:
    squared = mean[RED_GREEN] * mean[RED_GREEN] + mean[YELLOW_BLUE] * mean[YELLOW_BLUE]
    return max(single(mean[CHROMA_SQUARED] - squared), single(0))


@helper
def _chroma_gap(first: Floats, second: Floats) -> float:
    gap = abs(first[RED_GREEN] - second[RED_GREEN])
    return single(gap + abs(first[YELLOW_BLUE] - second[YELLOW_BLUE]))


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
    area, length = single(graph.area[region]), single(graph.length[boundary])
    outline, on_frame = max(graph.outline[region, SIDES], length), mean[ON_FRAME] * area
    count = put(features, count, area, 4)
    count = put(features, count, length / (outline + on_frame), 0.02)
    count = put(features, count, outline + on_frame, 4)
    count = put(features, count, on_frame / (outline + on_frame), 0.05)
    count = _shape_features(graph, region, region, features, count)

    strength = graph.outline[region, STRENGTH]
    elsewhere = strength - graph.boundary_cues[boundary, STRENGTH]
    count = put(features, count, max(elsewhere, single(0)) / (outline - length + single(1)), 0.05)
    inside = max(mean[ATOM_OUTLINE_STRENGTH] * area - strength, single(0))
    count = put(features, count, inside / max(mean[ATOM_OUTLINE] * area - outline, single(2)), 0.02)
    count = put(features, count, mean[ATOM_OUTLINE], 0.05)

    count = put(features, count, mean[LIGHTNESS], 20)
    count = put(features, count, max(mean[RED_GREEN], single(-60)), 80)
    count = put(features, count, max(mean[YELLOW_BLUE], single(-60)), 80)
    count = put(features, count, _lightness_variance(mean), 1)
    count = put(features, count, _chroma_variance(mean), 0.5)
    count = put(features, count, mean[GRAIN], 0.2)
    count = put(features, count, mean[GRADIENT], 0.2)
    count = put(features, count, mean[GRADIENT_SQUARED], 0.2)
    count = put(features, count, mean[CHROMA_GRADIENT], 0.2)
    count = put(features, count, abs(mean[UPRIGHT]) + abs(mean[DIAGONAL]), 0.1)
    brighter = (mean[LIGHTNESS] - whole[LIGHTNESS]) / math.sqrt(
        _lightness_variance(whole) + single(1)
    )
    count = put(features, count, max(brighter, single(0)), 0.3)
    count = put(features, count, max(-brighter, single(0)), 0.3)
    return put(features, count, _chroma_gap(mean, whole), 2)


@helper
def _shape_features(
    graph: RegionGraph, first: int, second: int, features: Floats, count: int
) -> int:
    """How well two regions, or one given twice, fill their ellipse; and its elongation."""
    moments, share = graph.moments, 1 / (graph.area[first] + graph.area[second])
    x = (moments[first, SUM_X] + moments[second, SUM_X]) * share
    y = (moments[first, SUM_Y] + moments[second, SUM_Y]) * share
    xx = (moments[first, SUM_XX] + moments[second, SUM_XX]) * share - x * x + 1 / 12
    yy = (moments[first, SUM_YY] + moments[second, SUM_YY]) * share - y * y + 1 / 12
    xy = (moments[first, SUM_XY] + moments[second, SUM_XY]) * share - x * y
    spread = math.sqrt(single(max(xx * yy - xy * xy, 1e-3)))
    ellipse = single(4 * math.pi) * spread * single(share) * single(2 if first == second else 1)
    count = put(features, count, max(ellipse - single(1), single(0)), 0.01)
    return put(features, count, single(xx + yy) / spread, -1.5)


@helper
def _union_features(
    graph: RegionGraph, small: int, large: int, boundary: int, features: Floats, count: int
) -> int:
    count = _shape_features(graph, small, large, features, count)
    moments, small_share, large_share = graph.moments, 1 / graph.area[small], 1 / graph.area[large]
    across = abs(moments[small, SUM_X] * small_share - moments[large, SUM_X] * large_share)
    down = abs(moments[small, SUM_Y] * small_share - moments[large, SUM_Y] * large_share)
    count = put(features, count, across, 4)
    count = put(features, count, down, 4)
    outline = graph.outline[small, SIDES] + graph.outline[large, SIDES] - 2 * graph.length[boundary]
    return put(features, count, max(outline, 0) ** 2 / (graph.area[small] + graph.area[large]), 2)


@helper
def _difference_features(
    graph: RegionGraph, small: int, large: int, means: Floats, features: Floats, count: int
) -> int:
    one, two = means[SMALL], means[LARGE]
    largest_gap, small_share, large_share = 0.0, 1 / graph.area[small], 1 / graph.area[large]
    for band in range(graph.sums.shape[1]):
        gap = graph.sums[small, band] * small_share - graph.sums[large, band] * large_share
        largest_gap = max(largest_gap, abs(gap))
    count = put(features, count, largest_gap, 1)
    lighter = one[LIGHTNESS] - two[LIGHTNESS]
    count = put(features, count, max(lighter, single(0)), 2)
    count = put(features, count, max(-lighter, single(0)), 2)
    spread = _lightness_variance(one) + _lightness_variance(two) + single(1)
    count = put(features, count, lighter * lighter / spread, 0.05)
    chroma = _chroma_gap(one, two)
    spread = _chroma_variance(one) + _chroma_variance(two) + single(1)
    count = put(features, count, chroma * chroma / spread, 0.05)
    # Shading scales chroma with lightness, and leaves their ratio alone.
    first = single(1) / (one[LIGHTNESS] + single(10))
    second = single(1) / (two[LIGHTNESS] + single(10))
    for channel in (RED_GREEN, YELLOW_BLUE):
        count = put(features, count, abs(one[channel] - two[channel]), 0.5)
        count = put(features, count, abs(one[channel] * first - two[channel] * second), 0.005)
    for channel in (GRAIN, GRADIENT, CHROMA_GRADIENT):
        count = put(features, count, abs(one[channel] - two[channel]), 0.05)
    turned = abs(one[UPRIGHT] - two[UPRIGHT]) + abs(one[DIAGONAL] - two[DIAGONAL])
    return put(features, count, turned, 0.05)


@helper
def _histogram_features(means: Floats, features: Floats, count: int) -> int:
    """The chi-squared distance of each histogram."""
    for column in range(HISTOGRAMS, HISTOGRAMS + BINS):
        one, two = means[SMALL, column], means[LARGE, column]
        means[TERMS, column] = (one - two) * (one - two) / (one + two + single(1e-3))
    for histogram in range(len(HISTOGRAM_STARTS) - 1):
        distance = single(0)
        for column in range(HISTOGRAM_STARTS[histogram], HISTOGRAM_STARTS[histogram + 1]):
            distance += means[TERMS, HISTOGRAMS + column]
        count = put(features, count, distance, 0.05)
    return count


@helper
def _boundary_features(
    graph: RegionGraph, boundary: int, means: Floats, features: Floats, count: int
) -> int:
    cues, length = graph.boundary_cues[boundary], single(graph.length[boundary])
    share = single(1) / length
    count = put(features, count, length, 1)
    count = put(features, count, single(graph.reliable[boundary]) * share, 0.3)
    count = put(features, count, graph.gradient[boundary] * share, 0.3)
    count = put(features, count, cues[STRENGTH] * share, 0.02)
    count = put(features, count, single(1) - cues[STRENGTH] * share, 0.05)
    count = put(features, count, cues[STRENGTH_SQUARED] * share, 0.01)
    unevenness = cues[STRENGTH_SQUARED] * share - (cues[STRENGTH] * share) ** 2
    count = put(features, count, max(unevenness, single(0)), 0.005)
    count = put(features, count, cues[LOG_ODDS] * share, 12)
    count = put(features, count, cues[PROMINENCE] * share, 0.3)
    count = put(features, count, cues[LEVEL_SIDES] * share, 0.5)
    count = put(features, count, cues[LIGHTNESS_STEP] * share, 1)
    count = put(features, count, cues[CHROMA_STEP] * share, 0.5)
    count = put(features, count, cues[COARSE_STEP] * share, 1)
    count = put(features, count, cues[TEXTURE_STEP] * share, 0.05)
    count = put(features, count, max(cues[VALLEY] * share, single(0)), 1)
    count = put(features, count, max(-cues[VALLEY] * share, single(0)), 1)
    light = cues[EDGE_LIGHTNESS] * share
    for row in range(2):
        count = put(features, count, max(means[row, LIGHTNESS] - light, single(0)), 2)
        count = put(features, count, max(light - means[row, LIGHTNESS], single(0)), 2)
    return count


@helper
def _image_features(whole: Floats, features: Floats, count: int) -> int:
    """What counts as a clear edge depends on the rest of the picture, though not on its size."""
    count = put(features, count, whole[ATOM_OUTLINE_STRENGTH], 0.005)
    count = put(features, count, _lightness_variance(whole), 10)
    count = put(features, count, _chroma_variance(whole), 2)
    count = put(features, count, whole[GRAIN], 0.2)
    count = put(features, count, whole[GRADIENT], 0.2)
    count = put(features, count, whole[GRADIENT_SQUARED], 0.2)
    count = put(features, count, whole[CHROMA_GRADIENT], 0.2)
    count = put(features, count, whole[LIGHTNESS], 20)
    return put(features, count, abs(whole[UPRIGHT]) + abs(whole[DIAGONAL]), 0.03)


@helper
def _map_features(
    graph: RegionGraph,
    small: int,
    large: int,
    boundary: int,
    means: Floats,
    features: Floats,
    count: int,
) -> int:
    """Whether each region, or their union, is the whole object that its pixels expect to be in."""
    small_area, large_area = single(graph.area[small]), single(graph.area[large])
    for cue in range(MAP_SUMS, REGION_CUES):
        total = small_area * means[SMALL, cue] + large_area * means[LARGE, cue]
        means[TERMS, cue] = total / (small_area + large_area)
    for row, area in ((SMALL, small_area), (LARGE, large_area), (TERMS, small_area + large_area)):
        mean = means[row, MAP_SUMS:]
        radius = math.exp(mean[RADIUS])
        count = put(features, count, area / (single(math.pi) * radius * radius), 0.05)
        off_centre = math.sqrt(mean[TO_CENTRE_X] ** 2 + mean[TO_CENTRE_Y] ** 2)
        count = put(features, count, off_centre / radius, 0.05)
        if row != TERMS:
            count = put_chance(features, count, mean[OBJECT])
            count = put_chance(features, count, mean[GROUND])
            count = put(features, count, mean[BOUNDARY], 0.02)
            count = put(features, count, mean[DEPTH], 0.1)
    count = put(features, count, centres_apart(graph, small, large), 0.1)
    for which in (OBJECT, GROUND, RADIUS):
        gap = means[SMALL, MAP_SUMS + which] - means[LARGE, MAP_SUMS + which]
        count = put(features, count, abs(gap), 0.05)
    cues, share = graph.boundary_cues[boundary], single(1) / single(graph.length[boundary])
    count = put_chance(features, count, cues[MAP_BOUNDARY] * share)
    count = put(features, count, cues[MAP_OBJECT] * share, 0.05)
    count = put(features, count, cues[MAP_DEPTH] * share, 0.1)
    count = put(features, count, cues[MAP_PARTING] * share, 0.2)
    return put_chance(features, count, means[WHOLE, MAP_SUMS + SCENE])
