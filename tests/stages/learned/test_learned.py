"""The kernels behind the learned predicate, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from scripts.object_sets import labelled_images
from segtool.pipelines.atoms import AtomSettings, window_atom_graph
from segtool.pipelines.model import load_model
from segtool.pipelines.working_image import to_working_image
from segtool.profiles.load import load_profile
from segtool.stages.learned import channels as ch
from segtool.stages.learned import region_cues as cues
from segtool.stages.learned.colour import colour_axes
from segtool.stages.learned.distinctness import merge_by_distinctness, pair_features
from segtool.stages.learned.maps import MapNetwork
from segtool.stages.learned.network import Network, layer_shapes, logits
from segtool.structures.boundaries import pair_keys
from segtool.structures.region_graph import contract
from tests.reference.inputs import blocks, patchy_image


@pytest.mark.parametrize("rows", [0, 1, 6, 23])
def test_the_network_is_two_rectified_layers(rows):
    rng = np.random.default_rng(rows)
    network = Network(*(np.float32(rng.normal(0, 0.2, shape)) for shape in layer_shapes(19)))
    values = features = np.float32(rng.normal(size=(rows, 19)))
    for layer in network:
        expected = values @ layer[:-1] + layer[-1]
        values = np.maximum(expected, 0)
    assert_allclose(logits(network, features), expected[:, 0], atol=1e-5)
    assert_array_equal(logits(network, features[::-1].copy())[::-1], logits(network, features))


@pytest.mark.parametrize("bands", [1, 3, 5])
def test_channels_are_projections_and_their_differences(bands):
    image = patchy_image(np.random.default_rng(bands), (17, 23), bands)
    axes = colour_axes(bands, image.reshape(-1, bands) if bands > 3 else None)
    found = ch.pixel_channels(image, axes, np.full((17, 23), 9, np.float32))

    colour = np.moveaxis(image @ axes[:, :-1].T.astype(float) + axes[:, -1], 2, 0)
    down, across = np.gradient(colour, axis=(1, 2))
    slope, light = across[0] + 1j * down[0], colour[0]
    turned = slope**2 / (abs(slope) ** 1.5 + 0.1)
    around = sum(np.roll(light, step, axis) for step in (1, -1) for axis in (0, 1)) / 4
    chroma = (abs(across[1:]) + abs(down[1:])).sum(axis=0)
    textures = [
        np.sqrt(abs(around - light)),
        3 + 0 * light,
        np.sqrt(chroma),
        turned.real,
        turned.imag,
    ]
    assert_allclose(found[:, 1:-1, 1:-1], np.array([*colour, *textures])[:, 1:-1, 1:-1], atol=0.02)


def test_region_cues_are_sums_over_pixels():
    rng = np.random.default_rng(0)
    labels = np.int32(blocks(rng, (19, 31), 4, 5))
    planes = np.float32(rng.uniform(0, 200, (ch.CHANNELS, 19, 31)))
    sums, moments = cues.sum_region_cues(labels, 3, planes, origin=(1000, 7))
    for label in (1, 2, 3):
        y, x = np.argwhere(labels == label).T + np.array([[1000], [7]])
        assert moments[label].tolist() == [x.sum(), y.sum(), x @ x, y @ y, x @ y]
        own = planes[:, labels == label]
        squares = [own[0] ** 2, own[1] ** 2 + own[2] ** 2, own[ch.GRADIENT] ** 2]
        assert_allclose(sums[label, : cues.ON_FRAME], np.sum([*own, *squares], axis=1), rtol=1e-5)
        histograms = np.split(sums[label, cues.HISTOGRAMS :], cues.HISTOGRAM_STARTS[1:-1])
        assert [histogram.sum() for histogram in histograms] == [len(x)] * 5
        assert histograms[0] @ np.arange(16) / len(x) == pytest.approx(own[0].mean() / 17, abs=0.2)


def test_the_cost_of_a_merge_is_the_networks_verdict_on_the_regions_measured_afresh():
    profile, model = load_profile(), load_model("builtin")
    pixels = patchy_image(np.random.default_rng(0), (60, 80), 3, side=20)
    image = to_working_image(pixels, None, profile.input, colour=True)
    graph = window_atom_graph(
        image, AtomSettings(profile.watershed, profile.edges, model.edges)
    ).graph
    tree, _ = merge_by_distinctness(graph.copy(), model.pairs, detail=0.5, min_size=1)
    assert tree.stop < len(tree.pairs)
    for merge in range(tree.stop, len(tree.pairs)):
        numbers = tree.numbers(merge)
        regions = contract([graph], [numbers])
        boundary = np.flatnonzero(
            pair_keys(regions.ends) == pair_keys(numbers[tree.pairs[[merge]]])
        )
        odds = np.exp(logits(model.pairs, pair_features(regions, boundary))[0])
        assert tree.costs[merge] == pytest.approx(odds / (1 + odds), abs=0.01)


def test_no_pair_stays_apart_on_a_verdict_from_before_the_background_grew(data):
    profile, model = load_profile(), load_model("objects")
    for _, pixels, _ in labelled_images(data / "nuclei"):
        image = to_working_image(pixels, None, profile.input, colour=pixels.shape[2] == 3)
        maps = MapNetwork(model.maps, image.constants.colour_axes)
        graph = window_atom_graph(
            image, AtomSettings(profile.watershed, profile.edges, model.edges, maps)
        ).graph
        _, regions = merge_by_distinctness(graph, model.pairs, detail=0.5, min_size=1)
        verdicts = logits(model.pairs, pair_features(regions, np.arange(len(regions.ends))))
        assert verdicts.min(initial=0) > -0.01
