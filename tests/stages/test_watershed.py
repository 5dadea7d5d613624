"""Smoothing, markers, flooding and reliable edges."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from segtool.stages.reliable_edges import label_reliable_edges
from segtool.stages.smoothing import fill_no_data, find_gradient
from segtool.stages.watershed import find_markers, flood, flood_levels
from segtool.structures.boundaries import find_boundaries
from tests.reference import watershed as reference
from tests.reference.inputs import SHAPES, blocks, holes, patchy_image
from tests.reference.structures import pieces


def terrain(seed, shape):
    """Framed flood levels, with plateaus or without, and a mask that has holes for odd seeds."""
    rng = np.random.default_rng(seed)
    valid = np.pad(holes(rng, shape) if seed % 2 else np.ones(shape, bool), 1)
    values = (2, 6, 256)[seed % 3]
    levels = blocks(rng, valid.shape, values, side=1 + seed % 4 // 2) * (255 // (values - 1))
    return levels.astype(np.uint8), valid


def evidence_for(atoms, image, gradient, margin=1.5, quantisation=1.0):
    edges = find_boundaries(atoms, int(atoms.max()))
    return label_reliable_edges(
        atoms, edges, image, gradient, margin=margin, quantisation=quantisation
    )


@pytest.mark.parametrize("shape", SHAPES[3:], ids=str)
def test_no_data_takes_the_value_of_a_nearest_valid_pixel(shape):
    valid = holes(np.random.default_rng(1), shape)
    valid[-1, -1] = True
    positions = np.dstack(np.indices(shape))
    source = fill_no_data(positions.astype(np.uint8), valid)
    nearest = abs(positions[:, :, None] - positions[valid]).sum(axis=3).min(axis=2)
    assert valid[source[..., 0], source[..., 1]].all()
    assert_array_equal(abs(source - positions).sum(axis=2), nearest)


@pytest.mark.parametrize("shape", [(3, 3), (3, 40), (21, 37)], ids=str)
@pytest.mark.parametrize("bands", [1, 3, 6])
@pytest.mark.parametrize("sigma", [0, 1, 2.3])
def test_the_gradient_is_the_root_mean_square_over_smoothed_bands(shape, bands, sigma):
    image = patchy_image(np.random.default_rng(bands), shape, bands)
    for found, expected in zip(
        find_gradient(image, sigma), reference.gradient(image, sigma), strict=True
    ):
        assert_allclose(found, expected, atol=1e-3)


def test_flood_levels_follow_the_root_of_the_gradient_on_a_fixed_scale():
    gradient = np.array([[0, 0.25, 1, 100, 180]], np.float32)
    assert flood_levels(gradient).tolist() == [[0, 12, 24, 240, 255]]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("seed", range(6))
def test_markers_are_local_minima_and_floors_of_deep_valleys(shape, seed):
    levels, valid = terrain(seed, shape)
    radius, depth = (3, 1, 5, 2)[seed % 4], (10, 40)[seed // 3]
    expected = reference.markers(levels, valid, radius, depth)
    assert_array_equal(find_markers(levels, valid, radius, depth), expected)


@pytest.mark.parametrize("shape", [*SHAPES, (30, 30)], ids=str)
@pytest.mark.parametrize("seed", range(12))
def test_the_flood_goes_by_level_and_then_by_arrival(shape, seed):
    levels, valid = terrain(seed, shape)
    markers = valid & (np.random.default_rng(seed + 100).random(valid.shape) < 0.06)
    expected = pieces(reference.flood(levels, markers, valid))
    assert_array_equal(flood(levels, markers, valid), expected)


@pytest.mark.parametrize("seed", range(8))
def test_a_reliable_edge_is_prominent_and_passes_eq_7_at_some_width(seed):
    rng, shape = np.random.default_rng(seed), (24, 44)
    side, quantisation, margin = (2, 5, 7, 20)[seed % 4], (1, 4)[seed // 4], (1.1, 0)[seed % 2]
    atoms = np.pad(pieces(blocks(rng, shape, 9, side)), 1)
    image = patchy_image(rng, shape, 1 + seed % 3, noise=19, side=5) // 3
    image = np.pad(image, [(1, 1), (1, 1), (0, 0)], "edge")
    gradient = find_gradient(image, 1)

    found = evidence_for(atoms, image, gradient, margin, quantisation)
    on_edge, prominence, snr = reference.edge_evidence(atoms, image, gradient, quantisation)
    assert_allclose(found.gradient, on_edge, rtol=1e-5)
    assert_allclose(found.prominence, prominence, rtol=1e-5)
    assert_array_equal(found.reliable, (prominence > margin) & (snr > 4))


@pytest.mark.parametrize(
    ("row", "reliable"),
    [
        pytest.param([50] * 20 + [53] * 20, True, id="a faint step"),
        pytest.param([50] * 20 + [52] * 20, False, id="an SNR of exactly 4"),
        pytest.param(range(0, 200, 5), False, id="a ramp"),
        pytest.param([50] * 19 + [200] * 2 + [50] * 19, False, id="a ridge"),
    ],
)
def test_the_edge_between_two_halves(row, reliable):
    atoms = np.pad(np.tile(np.repeat(np.int32([1, 2]), 20), (8, 1)), 1)
    image = np.pad(np.tile(np.uint8(row), (8, 1)), 1, "edge")[..., None]
    assert evidence_for(atoms, image, find_gradient(image, 1)).reliable.tolist() == [reliable]
