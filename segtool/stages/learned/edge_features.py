"""What lies around each edge between atoms, at four scales: its features and its cues."""

import math
from typing import Any, NamedTuple

import numpy as np

from segtool.stages.learned.channels import (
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
from segtool.stages.learned.edge_cues import (
    BOUNDARY_CUES,
    CHROMA_STEP,
    COARSE_STEP,
    EDGE_LIGHTNESS,
    LEVEL_SIDES,
    LIGHTNESS_STEP,
    MAP_BOUNDARY,
    MAP_DEPTH,
    MAP_OBJECT,
    MAP_PARTING,
    PROMINENCE,
    SIDES,
    TEXTURE_STEP,
    VALLEY,
)
from segtool.stages.learned.edge_samples import (
    Pose,
    nearest_sample,
    samples_across,
)
from segtool.stages.learned.feature_names import EDGE_FEATURES
from segtool.stages.learned.lanes import LANES, Lanes, read, transposed, write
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
from segtool.stages.learned.network import put, take_logarithms
from segtool.stages.learned.region_cues import MAP_SUMS, SUM_X, SUM_Y
from segtool.stages.reliable_edges import EdgeEvidence
from segtool.structures.arrays import Floats, Labels
from segtool.structures.boundaries import Boundaries, side_pixels
from segtool.structures.compiled import helper, kernel, single, unsigned
from segtool.structures.prefetch import prefetch
from segtool.structures.region_graph import RegionGraph

_EDGES_AHEAD, _SIDES_AHEAD = 16, 48  # time enough to fetch their atoms and pixels from memory


class _Block(NamedTuple):
    """Eight edges that are described together: a column for each."""

    features: Floats
    cues: Floats
    poses: Floats  # a row for each field of a Pose


class EdgeDescription(NamedTuple):
    features: Floats  # a row of EDGE_FEATURES for each edge, as logarithms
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
    """The edge network's input for each edge between atoms, and the edge's cues.

    Args:
        atoms: The graph of the atoms, with their region cues and moments.
        boundaries: The pixel sides of each edge.
        evidence: From `label_reliable_edges`.
        labels: H x W, the atoms in a frame of 0.
        channels: From `pixel_channels`.
        levels: From `pyramid`.
        maps: From `MapNetwork.maps`, or `blank_maps`.
    """
    edges = len(boundaries.ends)
    widths = len(EDGE_FEATURES), BOUNDARY_CUES
    described = EdgeDescription(*(np.empty((edges + LANES, width), np.float32) for width in widths))
    block = _Block(*(np.zeros((rows, LANES), np.float32) for rows in (*widths, 4)))
    planes = channels[LIGHTNESS].ravel(), maps.boundary.ravel()
    written = _describe(
        atoms,
        boundaries,
        evidence,
        labels,
        planes,
        levels,
        maps,
        block,
        block.features.ravel(),
        described,
    )
    assert written in (0, len(EDGE_FEATURES)), written
    return EdgeDescription(described.features[:edges], described.cues[:edges])


@kernel
def _describe(
    atoms: RegionGraph,
    boundaries: Boundaries,
    evidence: EdgeEvidence,
    labels: Labels,
    planes: tuple[Floats, Floats],
    levels: tuple[Floats, ...],
    maps: Maps,
    block: _Block,
    flat_features: Floats,
    described: EdgeDescription,
) -> int:
    """Returns the number of features. The last edge fills the spare lanes of the last block."""
    edges, count = len(boundaries.ends), 0
    for first in range(0, edges, LANES):
        for lane in range(LANES):
            edge = min(first + lane, edges - 1)
            for column in range(0, len(block.features), 16):  # each line of the cache
                prefetch(described.features[edge], column)
            _prefetch_atom(atoms, boundaries.ends[min(edge + _EDGES_AHEAD, edges - 1), 1])
            count = _describe_atoms(atoms, boundaries, evidence, labels, planes, edge, block, lane)
        for depth in range(PYRAMID_LEVELS):
            count = _describe_level(levels[depth], depth, block, count)
        start = _describe_maps(maps, block, count)
        for lane in range(LANES):
            edge = min(first + lane, edges - 1)
            count = _describe_atom_maps(atoms, edge, block.features[:, lane], start)
        take_logarithms(flat_features, len(flat_features))
        _write_rows(block.features, described.features[first:])
        _write_rows(block.cues, described.cues[first:])
    return count


@helper
def _prefetch_atom(atoms: RegionGraph, atom: int) -> None:
    prefetch(atoms.region_cues[unsigned(atom)], 0)
    prefetch(atoms.region_cues[unsigned(atom)], MAP_SUMS)
    prefetch(atoms.moments[unsigned(atom)], 0)
    prefetch(atoms.sums[unsigned(atom)], 0)


@helper
def _write_rows(columns: Floats, rows: Floats) -> None:
    for start in range(0, len(columns), LANES):
        first = unsigned(min(start, len(columns) - LANES))
        square = transposed(columns[first])
        for lane in range(LANES):
            write(rows[lane, first:], square[lane])


@helper
def _describe_atoms(
    atoms: RegionGraph,
    boundaries: Boundaries,
    evidence: EdgeEvidence,
    labels: Labels,
    planes: tuple[Floats, Floats],
    edge: int,
    block: _Block,
    lane: int,
) -> int:
    """The features of the edge itself and its two atoms. Also finds its place and its normal."""
    first, second = unsigned(boundaries.ends[edge, 0]), unsigned(boundaries.ends[edge, 1])
    features, cues, pose = block.features[:, lane], block.cues[:, lane], block.poses[:, lane]
    (lightness, boundary), width, length = planes, labels.shape[1], single(atoms.length[edge])
    x, y, across_x, across_y, level = 0, 0, 0, 0, 0
    light, step, along = single(0), single(0), single(0)
    for index in range(boundaries.start[edge], boundaries.start[edge + 1]):
        soon = boundaries.sides[unsigned(min(index + _SIDES_AHEAD, len(boundaries.sides) - 1))] >> 1
        prefetch(labels, soon)
        prefetch(lightness, soon)
        prefetch(boundary, soon)
        side = boundaries.sides[unsigned(index)]
        pixel, other = side_pixels(side, width)
        row, down = np.int64(np.uint32(pixel) // np.uint32(width)), side & 1
        sign = 2 * (labels.flat[unsigned(pixel)] == boundaries.ends[edge, 0]) - 1
        x, y = x + 2 * (pixel - row * width) + 1 - down, y + 2 * row + down
        across_x, across_y = across_x + sign * (1 - down), across_y + sign * down
        here, there = lightness[unsigned(pixel)], lightness[unsigned(other)]
        level, light = level + down, light + here + there
        step += single(sign) * (there - here)
        along += boundary[unsigned(pixel)] + boundary[unsigned(other)]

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
    pose[0], pose[1] = x / (2 * length), y / (2 * length)
    pose[2], pose[3] = normal_x / norm, normal_y / norm

    light /= 2 * length
    first_light = atoms.region_cues[first, LIGHTNESS] * first_share
    second_light = atoms.region_cues[second, LIGHTNESS] * second_share
    cues[SIDES], cues[EDGE_LIGHTNESS], cues[LEVEL_SIDES] = 1, light, level / length
    cues[PROMINENCE] = min(evidence.prominence[edge], 6)
    cues[VALLEY] = min(first_light, second_light) - light
    cues[MAP_BOUNDARY] = along / (single(2) * length)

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
        if (channel == GRAIN) | (channel == GRADIENT):
            count = put(features, count, min(one, two), 0.2)
        elif (channel == RED_GREEN) | (channel == YELLOW_BLUE):
            count = put(features, count, max(one + two, -200), 250)
    return put(features, count, apart, 1)


@helper
def _floor(channel: int) -> float:
    """The floor for `put` of a difference in this channel."""
    return 1.0 if channel == LIGHTNESS else 0.5 if channel <= YELLOW_BLUE else 0.05


@helper
def _put(features: Floats, count: int, values: Lanes, floor: float) -> int:
    """As `put`, for a block."""
    write(features[unsigned(count)], values + floor)
    return count + 1


@helper
def _describe_level(level: Floats, depth: int, block: _Block, count: int) -> int:
    """Compare the two sides, the edge with its sides, and the edge with its continuations."""
    (features, cues, poses), scale = block, 1 / (2 << depth)
    pose = Pose(read(poses[0]) * scale, read(poses[1]) * scale, read(poses[2]), read(poses[3]))
    ahead, behind, centre = samples_across(level, pose)
    ahead_upright, ahead_diagonal = _facing_normal(ahead, pose)
    behind_upright, behind_diagonal = _facing_normal(behind, pose)
    upright, diagonal = _facing_normal(centre, pose)
    for channel in range(UPRIGHT):
        count = _put(features, count, abs(ahead[channel] - behind[channel]), _floor(channel))
    count = _put(features, count, abs(ahead_upright - behind_upright), _floor(UPRIGHT))
    count = _put(features, count, abs(ahead_diagonal - behind_diagonal), _floor(DIAGONAL))
    for channel in range(GRAIN, CHROMA_GRADIENT + 1):
        count = _put(features, count, centre[channel], 0.2)
        count = _put(features, count, min(ahead[channel], behind[channel]), 0.2)
    count = _put(features, count, upright / (centre[GRADIENT] + 0.2), 3)
    side_gradient = ahead[GRADIENT] + behind[GRADIENT] + 0.4
    count = _put(features, count, (ahead_upright + behind_upright) / side_gradient, 3)
    count = _put(features, count, abs(diagonal), 0.1)
    ridge = 2 * centre[LIGHTNESS] - ahead[LIGHTNESS] - behind[LIGHTNESS]
    count = _put(features, count, max(ridge, 0), 2)
    count = _put(features, count, max(-ridge, 0), 2)

    light = ahead[LIGHTNESS] - behind[LIGHTNESS]
    first, second = ahead[RED_GREEN] - behind[RED_GREEN], ahead[YELLOW_BLUE] - behind[YELLOW_BLUE]
    size = math.sqrt(light * light + 4 * (first * first + second * second)) + 0.1
    one, one_texture = _continuation(level, pose, 2.5, light, first, second)
    two, two_texture = _continuation(level, pose, -2.5, light, first, second)
    count = _put(features, count, max(min(one, two) / size, 0), 2)
    count = _put(features, count, max(max(one, two) / size, 0), 2)
    count = _put(features, count, max(-min(one, two) / size, 0), 2)
    texture = ahead[GRAIN] - behind[GRAIN]
    count = _put(features, count, abs(one_texture + two_texture + texture), 0.1)
    shade = ahead[LIGHTNESS] + 10, behind[LIGHTNESS] + 10
    first_tint = abs(ahead[RED_GREEN] / shade[0] - behind[RED_GREEN] / shade[1])
    second_tint = abs(ahead[YELLOW_BLUE] / shade[0] - behind[YELLOW_BLUE] / shade[1])

    if depth == 0:
        write(cues[LIGHTNESS_STEP], abs(light))
        write(cues[CHROMA_STEP], abs(first) + abs(second))
    elif depth == 2:
        write(cues[COARSE_STEP], size)
        write(cues[TEXTURE_STEP], abs(texture))
    return _put(features, count, first_tint + second_tint, 0.01)


@helper
def _describe_maps(maps: Maps, block: _Block, count: int) -> int:
    """What the map network says along the edge, and on each side of it."""
    (features, cues, poses), scale = block, 1 / maps.step
    x, y = map_place(read(poses[0]), scale), map_place(read(poses[1]), scale)
    pose = Pose(x, y, read(poses[2]), read(poses[3]))
    ahead, behind, centre = samples_across(maps.values, pose)
    parting_x = pose.normal_x * (ahead[TO_CENTRE_X] - behind[TO_CENTRE_X])
    parting_y = pose.normal_y * (ahead[TO_CENTRE_Y] - behind[TO_CENTRE_Y])
    parting = max((parting_x + parting_y) / math.exp(centre[RADIUS]) + 0.5, 0)
    write(cues[MAP_OBJECT], centre[OBJECT])
    write(cues[MAP_DEPTH], centre[DEPTH])
    write(cues[MAP_PARTING], parting)

    count = _put(features, count, read(cues[MAP_BOUNDARY]), 0.02)
    count = _put(features, count, 1 - read(cues[MAP_BOUNDARY]), 0.02)
    count = _put(features, count, centre[BOUNDARY], 0.02)
    count = _put(features, count, parting, 0.2)
    count = _put(features, count, centre[DEPTH], 0.1)
    count = _put(features, count, centre[RADIUS], 1)
    count = _put(features, count, centre[SCENE], 0.1)
    for which in (OBJECT, BOUNDARY, DEPTH):
        count = _put(features, count, min(ahead[which], behind[which]), 0.05)
        count = _put(features, count, max(ahead[which], behind[which]), 0.05)
    return count


@helper
def _describe_atom_maps(atoms: RegionGraph, edge: int, features: Floats, count: int) -> int:
    """What the map network says of an edge's two atoms."""
    first, second = unsigned(atoms.ends[edge, 0]), unsigned(atoms.ends[edge, 1])
    for which in (OBJECT, BOUNDARY, GROUND):
        one = atoms.region_cues[first, MAP_SUMS + which] / single(atoms.area[first])
        two = atoms.region_cues[second, MAP_SUMS + which] / single(atoms.area[second])
        count = put(features, count, min(one, two), 0.05)
        count = put(features, count, abs(one - two), 0.05)
    return put(features, count, centres_apart(atoms, first, second), 0.1)


@helper
def _facing_normal(sample: Any, pose: Pose) -> tuple[Lanes, Lanes]:
    """UPRIGHT and DIAGONAL, turned to face the normal."""
    cosine = pose.normal_x * pose.normal_x - pose.normal_y * pose.normal_y
    sine = 2 * pose.normal_x * pose.normal_y
    upright, diagonal = sample[UPRIGHT], sample[DIAGONAL]
    return cosine * upright + sine * diagonal, cosine * diagonal - sine * upright


@helper
def _continuation(
    level: Floats, pose: Pose, along: float, light: Lanes, first: Lanes, second: Lanes
) -> tuple[Lanes, Lanes]:
    """Further along the edge's line: how well the colour step agrees, and the step in grain."""
    x, y = pose.x - along * pose.normal_y, pose.y + along * pose.normal_x
    reach_x, reach_y = 1.5 * pose.normal_x, 1.5 * pose.normal_y
    ahead = nearest_sample(level, x + reach_x, y + reach_y)
    behind = nearest_sample(level, x - reach_x, y - reach_y)
    red_green = first * (ahead[RED_GREEN] - behind[RED_GREEN])
    chroma = red_green + second * (ahead[YELLOW_BLUE] - behind[YELLOW_BLUE])
    agreement = light * (ahead[LIGHTNESS] - behind[LIGHTNESS]) + 4 * chroma
    return agreement, ahead[GRAIN] - behind[GRAIN]
