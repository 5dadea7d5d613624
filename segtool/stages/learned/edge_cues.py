"""What lies around each edge between atoms, at four scales, and the cues that boundaries sum."""

import math
from typing import NamedTuple

import numpy as np

from segtool.stages.learned.channels import (
    CHANNELS,
    CHROMA_GRADIENT,
    DIAGONAL,
    GRADIENT,
    GRAIN,
    LIGHTNESS,
    PYRAMID_LEVELS,
    RED_GREEN,
    UPRIGHT,
    YELLOW_BLUE,
)
from segtool.stages.learned.feature_names import EDGE_FEATURES
from segtool.stages.learned.lanes import between, write
from segtool.stages.learned.map_cues import centres_apart, map_place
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
from segtool.stages.learned.maps import Maps
from segtool.stages.learned.network import put, put_chance, take_logarithms
from segtool.stages.learned.region_cues import MAP_SUMS, SUM_X, SUM_Y
from segtool.stages.reliable_edges import EdgeEvidence
from segtool.structures.arrays import Floats, Labels
from segtool.structures.boundaries import Boundaries, side_pixels
from segtool.structures.compiled import helper, kernel, single, unsigned
from segtool.structures.region_graph import RegionGraph

# Columns of the boundary cues, each a sum over pixel sides. STRENGTH is the edge network's
# probability. A region's outline sums the first OUTLINE_CUES.
(
    SIDES,
    STRENGTH,
    STRENGTH_SQUARED,
    LOG_ODDS,
    PROMINENCE,
    EDGE_LIGHTNESS,
    LEVEL_SIDES,
    LIGHTNESS_STEP,
    CHROMA_STEP,
    COARSE_STEP,
    TEXTURE_STEP,
    VALLEY,
    MAP_BOUNDARY,
    MAP_OBJECT,
    MAP_DEPTH,
    MAP_PARTING,
) = range(16)
BOUNDARY_CUES, OUTLINE_CUES = 16, 2

_AHEAD, _BEHIND, _CENTRE = range(3)  # samples along the normal


class _Pose(NamedTuple):
    x: float
    y: float
    normal_x: float
    normal_y: float


class EdgeDescription(NamedTuple):
    features: Floats
    cues: Floats  # means over each edge; those that need the network are still to be filled in


def describe_edges(
    atoms: RegionGraph,
    boundaries: Boundaries,
    evidence: EdgeEvidence,
    labels: Labels,
    channels: Floats,
    levels: tuple[Floats, ...],
    maps: Maps,
) -> EdgeDescription:
    edges = len(boundaries.ends)
    described = EdgeDescription(
        np.empty((edges, len(EDGE_FEATURES)), np.float32),
        np.zeros((edges, BOUNDARY_CUES), np.float32),
    )
    poses = np.empty((edges, 4), np.float32)
    flat = channels.reshape(CHANNELS, -1)
    written = _describe_atoms(
        atoms, boundaries, evidence, labels.ravel(), labels.shape[1], flat, poses, described
    )
    samples = np.empty((3, CHANNELS), np.float32)
    for level in range(PYRAMID_LEVELS):
        written = _describe_level(levels[level], level, poses, samples, written, described)
    written = _describe_maps(atoms, boundaries, maps, poses, samples, written, described)
    assert written in (0, len(EDGE_FEATURES)), written
    _take_logarithms(described.features.ravel())
    return described


def with_strength(cues: Floats, log_odds: Floats) -> Floats:
    """Fill in the cues that come from the edge network."""
    log_odds = log_odds.clip(-8, 8)
    cues[:, LOG_ODDS] = log_odds
    cues[:, STRENGTH] = 1 / (1 + np.exp(-log_odds))
    cues[:, STRENGTH_SQUARED] = cues[:, STRENGTH] ** 2
    return cues


@kernel
def _take_logarithms(features: Floats) -> None:
    take_logarithms(features, len(features))


@kernel
def _describe_atoms(
    atoms: RegionGraph,
    boundaries: Boundaries,
    evidence: EdgeEvidence,
    labels: Labels,
    width: int,
    channels: Floats,
    poses: Floats,
    described: EdgeDescription,
) -> int:
    """The features of the edge itself and its two atoms. Also finds its place and its normal."""
    count = 0
    for edge in range(len(boundaries.ends)):
        first, second = boundaries.ends[edge, 0], boundaries.ends[edge, 1]
        features, cues = described.features[edge], described.cues[edge]
        length = single(atoms.length[edge])
        x, y, across_x, across_y, level, light, step = 0, 0, 0, 0, 0, single(0), single(0)
        for index in range(boundaries.start[edge], boundaries.start[edge + 1]):
            side = boundaries.sides[unsigned(index)]
            pixel, other = side_pixels(side, width)
            row, down = np.uint32(pixel) // np.uint32(width), side & 1
            sign = 1 if labels[unsigned(pixel)] == first else -1
            x, y = x + 2 * (pixel - row * width) + 1 - down, y + 2 * row + down
            across_x, across_y = across_x + sign * (1 - down), across_y + sign * down
            here, there = channels[LIGHTNESS, unsigned(pixel)], channels[LIGHTNESS, unsigned(other)]
            level, light, step = (
                level + down,
                light + here + there,
                step + single(sign) * (there - here),
            )

        # A short edge's own normal is crude, so lean on the line between the atoms' centres.
        first_share, second_share = 1 / atoms.area[first], 1 / atoms.area[second]
        apart_x = (
            atoms.moments[second, SUM_X] * second_share - atoms.moments[first, SUM_X] * first_share
        )
        apart_y = (
            atoms.moments[second, SUM_Y] * second_share - atoms.moments[first, SUM_Y] * first_share
        )
        apart = math.sqrt(apart_x**2 + apart_y**2) + 1e-3
        normal_x, normal_y = across_x + apart_x / apart + 1e-3, across_y + apart_y / apart
        norm = math.sqrt(normal_x**2 + normal_y**2)
        poses[edge, 0], poses[edge, 1] = x / (2 * length), y / (2 * length)
        poses[edge, 2], poses[edge, 3] = normal_x / norm, normal_y / norm

        light /= 2 * length
        first_light = atoms.region_cues[first, LIGHTNESS] * first_share
        second_light = atoms.region_cues[second, LIGHTNESS] * second_share
        cues[SIDES], cues[EDGE_LIGHTNESS], cues[LEVEL_SIDES] = 1, light, level / length
        cues[PROMINENCE] = min(evidence.prominence[edge], 6)
        cues[VALLEY] = min(first_light, second_light) - light

        count = put(features, 0, length, 0)
        count = put(features, count, math.sqrt(across_x**2 + across_y**2) / length, 0.5)
        count = put(features, count, abs(normal_y) / norm, 1)
        count = put(features, count, evidence.gradient[edge], 0.3)
        count = put(features, count, evidence.prominence[edge], 0.3)
        count = put(features, count, evidence.reliable[edge], 1)
        count = put(features, count, abs(step) / length, 1)
        count = put(features, count, light, 20)
        count = put(features, count, max(cues[VALLEY], 0), 2)
        count = put(features, count, max(light - max(first_light, second_light), 0), 2)
        count = put(features, count, min(atoms.area[first], atoms.area[second]), 5)
        count = put(features, count, max(atoms.area[first], atoms.area[second]), 5)
        largest_gap = 0.0
        for band in range(atoms.sums.shape[1]):
            gap = atoms.sums[first, band] * first_share - atoms.sums[second, band] * second_share
            largest_gap = max(largest_gap, abs(gap))
        count = put(features, count, largest_gap, 1)
        for channel in range(UPRIGHT):
            one = atoms.region_cues[first, channel] * first_share
            two = atoms.region_cues[second, channel] * second_share
            count = put(features, count, abs(one - two), _floor(channel))
            if channel in (GRAIN, GRADIENT):
                count = put(features, count, min(one, two), 0.2)
            elif channel in (RED_GREEN, YELLOW_BLUE):
                count = put(features, count, max(one + two, -200), 250)
        count = put(features, count, apart, 1)
    return count


@helper
def _floor(channel: int) -> float:
    """The size of a difference that hardly matters."""
    return 1.0 if channel == LIGHTNESS else 0.5 if channel <= YELLOW_BLUE else 0.05


@kernel
def _describe_level(
    level: Floats,
    depth: int,
    poses: Floats,
    samples: Floats,
    start: int,
    described: EdgeDescription,
) -> int:
    """Compare the two sides, the edge with its sides, and the edge with its continuations."""
    count, scale = 0, single(1 / (2 << depth))
    for edge in range(len(poses)):
        pose = _Pose(poses[edge, 0] * scale, poses[edge, 1] * scale, poses[edge, 2], poses[edge, 3])
        features, cues = described.features[edge], described.cues[edge]
        for sample, offset in ((_AHEAD, 1.25), (_BEHIND, -1.25), (_CENTRE, 0.0)):
            _sample(level, pose, single(offset), samples[sample])
        ahead, behind, centre = samples[_AHEAD], samples[_BEHIND], samples[_CENTRE]
        count = start
        for channel in range(CHANNELS):
            count = put(features, count, abs(ahead[channel] - behind[channel]), _floor(channel))
        for channel in (GRAIN, GRADIENT, CHROMA_GRADIENT):
            count = put(features, count, centre[channel], 0.2)
            count = put(features, count, min(ahead[channel], behind[channel]), 0.2)
        count = put(features, count, centre[UPRIGHT] / (centre[GRADIENT] + single(0.2)), 3)
        count = put(
            features,
            count,
            (ahead[UPRIGHT] + behind[UPRIGHT]) / (ahead[GRADIENT] + behind[GRADIENT] + single(0.4)),
            3,
        )
        count = put(features, count, abs(centre[DIAGONAL]), 0.1)
        ridge = single(2) * centre[LIGHTNESS] - ahead[LIGHTNESS] - behind[LIGHTNESS]
        count = put(features, count, max(ridge, single(0)), 2)
        count = put(features, count, max(-ridge, single(0)), 2)

        light = ahead[LIGHTNESS] - behind[LIGHTNESS]
        first, second = (
            ahead[RED_GREEN] - behind[RED_GREEN],
            ahead[YELLOW_BLUE] - behind[YELLOW_BLUE],
        )
        size = math.sqrt(light * light + single(4) * (first * first + second * second)) + single(
            0.1
        )
        one, one_texture = _continuation(level, pose, single(2.5), light, first, second)
        two, two_texture = _continuation(level, pose, single(-2.5), light, first, second)
        count = put(features, count, max(min(one, two) / size, single(0)), 2)
        count = put(features, count, max(max(one, two) / size, single(0)), 2)
        count = put(features, count, max(-min(one, two) / size, single(0)), 2)
        texture = ahead[GRAIN] - behind[GRAIN]
        count = put(features, count, abs(one_texture + two_texture + texture), 0.1)
        shade = ahead[LIGHTNESS] + single(10), behind[LIGHTNESS] + single(10)
        tint = abs(ahead[RED_GREEN] / shade[0] - behind[RED_GREEN] / shade[1])
        tint += abs(ahead[YELLOW_BLUE] / shade[0] - behind[YELLOW_BLUE] / shade[1])
        count = put(features, count, tint, 0.01)

        if depth == 0:
            cues[LIGHTNESS_STEP], cues[CHROMA_STEP] = abs(light), abs(first) + abs(second)
        elif depth == 2:
            cues[COARSE_STEP], cues[TEXTURE_STEP] = size, abs(texture)
    return count


@kernel
def _describe_maps(
    atoms: RegionGraph,
    boundaries: Boundaries,
    maps: Maps,
    poses: Floats,
    samples: Floats,
    start: int,
    described: EdgeDescription,
) -> int:
    """What the map network says along the edge, on each side of it, and of its two atoms."""
    boundary = maps.boundary
    count, scale, width = 0, single(1 / maps.step), boundary.shape[1]
    ahead, behind, centre = samples[_AHEAD], samples[_BEHIND], samples[_CENTRE]
    for edge in range(len(poses)):
        features, cues = described.features[edge], described.cues[edge]
        along = single(0)
        for index in range(boundaries.start[edge], boundaries.start[edge + 1]):
            pixel, other = side_pixels(boundaries.sides[unsigned(index)], width)
            along += single(boundary.flat[unsigned(pixel)] + boundary.flat[unsigned(other)])
        x, y = map_place(poses[edge, 0], scale), map_place(poses[edge, 1], scale)
        pose = _Pose(x, y, poses[edge, 2], poses[edge, 3])
        for sample, offset in ((_AHEAD, 1.25), (_BEHIND, -1.25), (_CENTRE, 0.0)):
            _interpolate(maps.values, pose, single(offset), samples[sample])
        parting = pose.normal_x * (ahead[TO_CENTRE_X] - behind[TO_CENTRE_X])
        parting += pose.normal_y * (ahead[TO_CENTRE_Y] - behind[TO_CENTRE_Y])
        cues[MAP_BOUNDARY] = along / single(2 * atoms.length[edge])
        cues[MAP_OBJECT], cues[MAP_DEPTH] = centre[OBJECT], centre[DEPTH]
        cues[MAP_PARTING] = max(parting / math.exp(centre[RADIUS]) + single(0.5), single(0))

        count = put_chance(features, start, cues[MAP_BOUNDARY])
        count = put(features, count, centre[BOUNDARY], 0.02)
        count = put(features, count, cues[MAP_PARTING], 0.2)
        count = put(features, count, centre[DEPTH], 0.1)
        count = put(features, count, centre[RADIUS], 1)
        count = put(features, count, centre[SCENE], 0.1)
        first, second = atoms.ends[edge, 0], atoms.ends[edge, 1]
        for which in (OBJECT, BOUNDARY, DEPTH):
            count = put(features, count, min(ahead[which], behind[which]), 0.05)
            count = put(features, count, max(ahead[which], behind[which]), 0.05)
        for which in (OBJECT, BOUNDARY, GROUND):
            one = atoms.region_cues[first, MAP_SUMS + which] / single(atoms.area[first])
            two = atoms.region_cues[second, MAP_SUMS + which] / single(atoms.area[second])
            count = put(features, count, min(one, two), 0.05)
            count = put(features, count, abs(one - two), 0.05)
        count = put(features, count, centres_apart(atoms, first, second), 0.1)
    return count


@helper
def _interpolate(level: Floats, pose: _Pose, offset: float, values: Floats) -> None:
    """Every channel, or every map, at an offset along the normal."""
    x = min(max(pose.x + offset * pose.normal_x, single(0)), single(level.shape[1] - 1))
    y = min(max(pose.y + offset * pose.normal_y, single(0)), single(level.shape[0] - 1))
    left, top = int(x), int(y)
    right, bottom = min(left + 1, level.shape[1] - 1), min(top + 1, level.shape[0] - 1)
    across, down = x - single(left), y - single(top)
    top_left, top_right = (
        level[unsigned(top), unsigned(left)],
        level[unsigned(top), unsigned(right)],
    )
    bottom_left = level[unsigned(bottom), unsigned(left)]
    bottom_right = level[unsigned(bottom), unsigned(right)]
    upper, lower = between(top_left, top_right, across), between(bottom_left, bottom_right, across)
    write(values, between(upper, lower, down), False)


@helper
def _sample(level: Floats, pose: _Pose, offset: float, values: Floats) -> None:
    """Interpolate the channels, and turn orientation to face the normal."""
    _interpolate(level, pose, offset, values)
    cosine = pose.normal_x * pose.normal_x - pose.normal_y * pose.normal_y
    sine = single(2) * pose.normal_x * pose.normal_y
    upright, diagonal = values[UPRIGHT], values[DIAGONAL]
    values[UPRIGHT] = cosine * upright + sine * diagonal
    values[DIAGONAL] = cosine * diagonal - sine * upright


@helper
def _continuation(
    level: Floats, pose: _Pose, along: float, light: float, first: float, second: float
) -> tuple[float, float]:
    """Further along the edge's line: how well the colour step agrees, and the step in grain."""
    x, y = pose.x - along * pose.normal_y, pose.y + along * pose.normal_x
    reach_x, reach_y = single(1.5) * pose.normal_x, single(1.5) * pose.normal_y
    ahead, behind = (
        _nearest(level, x + reach_x, y + reach_y),
        _nearest(level, x - reach_x, y - reach_y),
    )
    chroma = first * (ahead[RED_GREEN] - behind[RED_GREEN])
    chroma += second * (ahead[YELLOW_BLUE] - behind[YELLOW_BLUE])
    agreement = light * (ahead[LIGHTNESS] - behind[LIGHTNESS]) + single(4) * chroma
    return agreement, ahead[GRAIN] - behind[GRAIN]


@helper
def _nearest(level: Floats, x: float, y: float) -> tuple[float, float, float, float]:
    """The channels up to GRAIN."""
    row = min(max(int(y + single(0.5)), 0), level.shape[0] - 1)
    column = min(max(int(x + single(0.5)), 0), level.shape[1] - 1)
    values = level[unsigned(row), unsigned(column)]
    return values[LIGHTNESS], values[RED_GREEN], values[YELLOW_BLUE], values[GRAIN]
