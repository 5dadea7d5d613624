"""Patch cues and their features, against sums over single pixels."""

from collections import Counter, defaultdict
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import map_coordinates
from scipy.special import expit

from segtool.pipelines.atoms import AtomSettings, window_atom_graph
from segtool.pipelines.deep import Patches, graph_with_patch_cues
from segtool.pipelines.model import load_model
from segtool.pipelines.runner import StageRunner
from segtool.pipelines.tiling.tiles import split
from segtool.pipelines.working_image import to_working_image
from segtool.profiles.load import load_profile
from segtool.stages.deep.head import PatchMaps
from segtool.stages.learned import patch_features as columns
from segtool.stages.learned.distinctness import pair_features
from segtool.stages.learned.feature_names import PATCH_PAIR_FEATURES
from tests.reference.inputs import holes, patchy_image

SHAPE, GRID = (45, 60), (6, 8)


@pytest.fixture(scope="module")
def maps():
    rng = np.random.default_rng(0)
    sizes = [(*GRID, columns.EMBEDDING), (*GRID, 1), (*GRID, 128), (12, 16, 2)]
    return PatchMaps(*(np.float32(rng.normal(-1, 1, size)) for size in sizes))


def described(maps, tile_size):
    rng, profile, model = np.random.default_rng(1), load_profile(), load_model("builtin")
    pixels = np.uint8(patchy_image(rng, SHAPE, 3, side=11))
    image = to_working_image(pixels, holes(rng, SHAPE), profile.input, colour=True)
    cores = split(SHAPE, tile_size)
    patches = Patches(cores, split(SHAPE, "auto") * len(cores), lambda _: maps, True, StageRunner())
    atom_graph = window_atom_graph(
        image, AtomSettings(profile.watershed, profile.edges, model.edges)
    )
    return graph_with_patch_cues(atom_graph, patches, model)


def cell_weights(inside):
    """The weight of each cell for the region of these pixels."""
    cells = Counter(tuple(((at + 0.5) * GRID // SHAPE).astype(int)) for at in np.argwhere(inside))
    weights = np.zeros(GRID)
    for cell, pixels in cells.items():
        weights[cell] = pixels**2 / 7.5**2
    return weights


def test_a_region_sums_each_cell_by_the_square_of_its_share(maps):
    labels, graph = described(maps, "auto")
    assert labels.max() > 5
    for region in range(1, labels.max() + 1):
        weights = cell_weights(labels == region)
        assert graph.region_cues[region, columns.WEIGHT] == pytest.approx(weights.sum(), rel=1e-4)
        mean = np.tensordot(weights, maps.appearance) / weights.sum()
        assert_allclose(columns.appearance(graph)[region - 1], mean, atol=1e-4)


@pytest.mark.parametrize("tile_size", ["auto", 16])
def test_a_boundary_sums_the_line_map_at_each_side_once(maps, tile_size):
    labels, graph = described(maps, tile_size)
    line, sums = expit(maps.lines[:, :, 0]), defaultdict(float)
    for pixel, step in product(np.ndindex(SHAPE), np.eye(2, dtype=int)):
        if (pixel + step < SHAPE).all():
            place = (pixel + step / 2 + 0.5) * line.shape / SHAPE - 0.5
            pair = frozenset([labels[pixel], labels[*pixel + step]])
            sums[pair] += map_coordinates(line, place[:, None], order=1, mode="nearest")[0]
    expected = [sums[frozenset(pair)] for pair in graph.ends]
    assert_allclose(graph.boundary_cues[:, columns.LINE], expected, rtol=1e-4)


def test_the_features_of_a_pair_are_what_their_names_say(maps):
    labels, graph = described(maps, "auto")
    found = pair_features(graph, np.arange(len(graph.ends)))
    everywhere = sum(cell_weights(labels == region) for region in range(1, labels.max() + 1))
    vectors = {"embedding": (maps.embedding, 0.02), "layer12": (maps.appearance[:, :, 96:], 1)}
    for boundary, (name, (values, floor)) in product(range(len(found)), vectors.items()):
        ends = sorted(graph.ends[boundary], key=graph.area.__getitem__)
        weights = [*(cell_weights(labels == end) for end in ends), everywhere]
        one, two, whole = (np.tensordot(each, values) / each.sum() for each in weights)
        spreads = [
            np.average(np.square(values - mean).sum(axis=2), weights=each)
            for mean, each in zip((one, two), weights, strict=False)
        ]
        distance, norm = np.square(one - two).sum(), np.linalg.norm
        cosine = (one - whole) @ (two - whole) / (norm(one - whole) * norm(two - whole) + floor / 2)
        line = graph.boundary_cues[boundary, columns.LINE] / graph.length[boundary]
        expected = {
            f"{name}.distance": distance + floor,
            f"{name}.snr": distance / (sum(spreads) + floor) + 0.02,
            f"{name}.pixel_distance": distance + sum(spreads) + floor,
            f"{name}.turn": 1.05 - cosine,
            "small.patch.purity": weights[0].sum() / graph.area[ends[0]] + 0.05,
            "boundary.patch.no_line": 1.05 - line,
        }
        if name == "layer12":
            expected |= {"axis7.large": two[7] + 16, "axis7.gap": abs(one[7] - two[7]) + 0.3}
        seen = found[boundary, [*map(PATCH_PAIR_FEATURES.index, expected)]]
        assert_allclose(seen, np.log2([*expected.values()]), atol=0.09)  # the kernels' rough log2
