"""Each named feature, and the map network, against plain NumPy."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose
from scipy.special import expit

from segtool.pipelines.atoms import AtomSettings, gather_cues, oversegment, window_atom_graph
from segtool.pipelines.model import load_model
from segtool.pipelines.working_image import to_working_image
from segtool.profiles.load import load_profile
from segtool.stages.learned import map_input
from segtool.stages.learned.background import background_features
from segtool.stages.learned.census import Census, scale_features, take_census
from segtool.stages.learned.channels import pyramid
from segtool.stages.learned.colour import colour_axes
from segtool.stages.learned.distinctness import merge_by_distinctness, pair_features
from segtool.stages.learned.feature_names import (
    BACKGROUND_FEATURES,
    EDGE_FEATURES,
    PAIR_FEATURES,
    SCALE_FEATURES,
)
from segtool.stages.learned.maps import MapNetwork, map_shapes
from segtool.stages.learned.network import logits
from tests.reference import features as reference
from tests.reference.inputs import patchy_image


@pytest.fixture(scope="module", params=[False, True], ids=["field", "scene"])
def merged(request):
    profile, model = load_profile(), load_model("builtin")
    pixels = patchy_image(np.random.default_rng(1), (45, 58), 3, side=15)
    image = to_working_image(pixels, None, profile.input, colour=True)
    axes = image.constants.colour_axes
    atom_settings = AtomSettings(
        profile.watershed, profile.edges, model.edges, MapNetwork(model.maps, axes), request.param
    )
    found = oversegment(image, atom_settings)
    cues = gather_cues(found, axes)
    scene = SimpleNamespace(
        **found._asdict(),
        ends=found.boundaries.ends,
        channels=cues.channels,
        levels=pyramid(cues.channels),
    )
    graph = window_atom_graph(image, atom_settings).graph
    tree, regions = merge_by_distinctness(graph, model.pairs, detail=0.9, min_size=20)
    assert 4 < len(regions.area) < found.atom_count
    partition = reference.Partition(
        scene, tree.numbers(tree.stop), logits(model.edges, cues.edges.features)
    )
    return SimpleNamespace(
        scene=scene, edges=cues.edges.features, regions=regions, partition=partition
    )


def assert_named_values(rows, names, expected_rows, logarithm=reference.rough_log2):
    assert len(set(names)) == len(names) == rows.shape[1]
    for row, expected in zip(rows, expected_rows, strict=True):
        wanted = {name: logarithm(float(value)) for name, value in expected.items()}
        assert dict(zip(names, row.tolist(), strict=True)) == pytest.approx(wanted, abs=0.02)


def test_each_edge_feature_is_what_its_name_says(merged):
    edges = range(len(merged.edges))
    expected = (reference.edge_features(merged.scene, edge)[0] for edge in edges)
    assert_named_values(merged.edges, EDGE_FEATURES, expected)


def test_each_pair_feature_is_what_its_name_says(merged):
    found = pair_features(merged.regions, np.arange(len(merged.regions.ends)))
    expected = (reference.pair_features(merged.partition, pair) for pair in merged.regions.ends)
    assert_named_values(found, PAIR_FEATURES, expected)


def test_each_background_feature_is_what_its_name_says(merged):
    expected = (
        reference.background_features(merged.partition, n) for n in merged.partition.regions
    )
    assert_named_values(background_features(merged.regions), BACKGROUND_FEATURES, expected, np.log2)


@pytest.mark.parametrize(("shape", "bands"), [((1, 1), 1), ((37, 101), 3), ((64, 16), 3)])
def test_the_map_network_is_a_u_net(shape, bands):
    rng = np.random.default_rng(0)
    weights = [np.float32(rng.normal(0, 1.2 / each[0] ** 0.5, each)) for each in map_shapes()]
    image, axes = patchy_image(rng, shape, bands), colour_axes(bands, None)
    padded = np.pad(image, [*((0, -side % 16) for side in shape), (0, 0)], "edge")
    values, outputs = map_input.map_input(padded, axes), []
    for layer, filters in zip(map_input.LAYERS, weights, strict=False):
        if layer.skip is not None:
            values = values.repeat(2, 0).repeat(2, 1) + outputs[layer.skip]
        framed = np.pad(values, ((1, 1), (1, 1), (0, 0)))
        windows = sliding_window_view(framed, (layer.size, layer.size, layer.inputs))
        windows = windows[:: layer.stride, :: layer.stride]
        values = np.maximum(windows.reshape(*windows.shape[:2], -1) @ filters[:-1] + filters[-1], 0)
        outputs.append(values)
    raw = (values @ weights[-1][:-1] + weights[-1][-1])[: -(-shape[0] // 2), : -(-shape[1] // 2)]
    radius = raw[:, :, 6:7].clip(0, 6)
    expected = [
        expit(raw[:, :, :4]),
        raw[:, :, 4:6] * np.exp(radius),
        radius,
        raw[:, :, 7].clip(0, 1),
    ]
    assert_allclose(MapNetwork(weights, axes)(image), np.dstack(expected), rtol=0.02, atol=1e-3)


def test_the_map_network_sees_faint_and_bright_things_alike():
    disc = np.hypot(*np.mgrid[-32:32, -32:32])[:, :, None] < 12
    faint, bright = (
        map_input.map_input(np.uint8(20 + step * disc), colour_axes(1, None)) for step in (40, 200)
    )
    assert_allclose(faint[:, :, :3], bright[:, :, :3], atol=0.06)
    assert_allclose(bright[:, :, 3], np.where(disc[:, :, 0], 220, 20) / 128 - 1)


def test_a_census_counts_discs_by_their_width():
    places = round(3 * np.pi * 28**2 / 4)  # of three discs 56 pixels wide, at four pixels a place
    maps = np.zeros((1000 + places, map_input.MAPS), np.float32)
    maps[1000:, map_input.OBJECT], maps[1000:, map_input.RADIUS] = 0.75, np.log(28)
    census = take_census(maps)
    assert census.doubtful == pytest.approx(3, rel=0.01)
    assert census.objects == pytest.approx([0, 0, 0, 0, 3 / 4, 0, 0], abs=0.01)


def test_each_scale_feature_is_what_its_name_says():
    rng = np.random.default_rng(0)
    censuses = {at: Census(rng.uniform(0, 4, 7), rng.uniform(30, 60), 0, 0) for at in range(7)}
    totals = [census.objects.sum() for census in censuses.values()]
    most = max(totals) + 0.2
    for candidate, row in zip(range(-2, 7), scale_features(censuses, range(-2, 7)), strict=True):
        doubtful = [censuses[at].doubtful for at in range(candidate)]
        expected = {
            "census.most": most,
            "census.finer": max([0, *totals[: max(candidate - 2, 0)]]) / most + 0.02,
            "census.finer_doubtful": max([0, *doubtful]) / most + 0.1,
            "census.coarser": max([0, *totals[candidate + 3 :]]) / most + 0.02,
            "census.doublings": {-2: 3, -1: 2}.get(candidate, 1),
        }
        for offset in range(-2, 3):
            objects, doubtful, *_ = censuses.get(candidate + offset, (np.zeros(7), 0))
            own = {f"octave{at}": count / most + 0.005 for at, count in enumerate(objects)}
            own["taken"] = 2 if candidate + offset in censuses else 1
            own["sureness"] = objects.sum() / (doubtful + 0.2) + 0.1
            expected |= {f"census{offset:+d}.{name}": value for name, value in own.items()}
        assert dict(zip(SCALE_FEATURES, 2**row, strict=True)) == pytest.approx(expected, rel=1e-4)
