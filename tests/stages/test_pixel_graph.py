"""Fahad and Morris's graph stage, and SRM on pixels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from segtool.stages.merging.statistical import srm_bound
from segtool.stages.pixel_graph.buckets import ONE_FULL_SORT, segment_graph
from segtool.stages.pixel_graph.srm import merge_pixels
from segtool.stages.pixel_graph.weights import edge_weights
from segtool.stages.smoothing import fill_no_data
from tests.reference import pixel_graph as reference
from tests.reference.inputs import SHAPES, holes, patchy_image
from tests.reference.structures import same_partition
from tests.reference.watershed import smoothed

EVERY_BUCKET = range(1, 40)


def scene(seed, shape):
    """An image, its mask as the stages take it (None for even seeds), and that as an array."""
    rng = np.random.default_rng(seed)
    image = patchy_image(rng, shape, (1, 3, 5)[seed % 3], noise=4)
    valid = holes(rng, shape) if seed % 2 else np.ones(shape, bool)
    return image, (valid if seed % 2 else None), valid


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("neighbours", [4, 8])
def test_weights_are_distances_between_smoothed_pixels(shape, seed, neighbours):
    image, mask, valid = scene(seed, shape)
    values = smoothed(fill_no_data(image, mask), 1.2, reach=4)
    expected = reference.edge_weights(values, valid, neighbours)
    assert_allclose(edge_weights(image, mask, 1.2, neighbours), expected, atol=1e-3)


@pytest.mark.parametrize("shape", [*SHAPES[:5], (16, 21)], ids=str)
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("k", "premerge", "min_size"),
    [(60, 0, 1), (12, 0, 6), (3, 0, 6), (0, 0, 3), (30, 3, 1), (3, 2.5, 6)],
)
def test_buckets_give_the_partition_of_one_full_sort(shape, seed, k, premerge, min_size):
    image, mask, valid = scene(seed, shape)
    weights = edge_weights(image, mask, (0, 0, 0.8)[seed // 2], 8 if seed % 4 < 2 else 4)
    settings = {"k": k, "premerge": premerge, "min_size": min_size}
    expected = reference.segment_graph(weights, valid, **settings)
    for grouping in ({}, {"group_starts": EVERY_BUCKET}, {"group_starts": ONE_FULL_SORT}):
        assert same_partition(segment_graph(weights, mask, **settings, **grouping).ids, expected)


def test_listing_edges_in_stretches_changes_nothing(monkeypatch):
    weights = edge_weights(scene(4, (60, 80))[0], None, 0.5, 8)
    whole = segment_graph(weights, None, k=50, premerge=2, min_size=9).ids
    monkeypatch.setattr("segtool.stages.pixel_graph.keys.STRETCH", 192)
    assert same_partition(segment_graph(weights, None, k=50, premerge=2, min_size=9).ids, whole)


def test_edge_removal_and_the_premerge_each_leave_fewer_edges_to_sort():
    weights = edge_weights(scene(4, (60, 80))[0], None, 0.5, 8)

    def edges_sorted(premerge, **grouping):
        found = segment_graph(weights, None, k=300, premerge=premerge, min_size=1, **grouping)
        return found.edges_sorted

    full = edges_sorted(0, group_starts=ONE_FULL_SORT)
    assert edges_sorted(4) < edges_sorted(0) < full == np.isfinite(weights).sum()


def test_a_weight_equal_to_the_limit_merges_even_at_the_start_of_a_bucket():
    weights = edge_weights(np.uint8([[[0], [2]]]), None, 0, 4)
    ids = segment_graph(weights, None, k=2, premerge=0, min_size=1, group_starts=EVERY_BUCKET).ids
    assert ids[0, 0] == ids[0, 1]


def test_sorting_stops_once_no_component_can_grow():
    halves = np.tile(np.repeat(np.uint8([0, 200]), 10), (10, 1))[..., None]
    found = segment_graph(edge_weights(halves, None, 0, 4), None, k=50, premerge=0, min_size=1)
    assert found.edges_sorted == 2 * (2 * 10 * 9)  # those inside the halves, and none between


@pytest.mark.parametrize("shape", [*SHAPES[:5], (20, 26)], ids=str)
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("q", "min_size"), [(32, 1), (256, 30), (40_000, 4)])
def test_srm_tests_pixels_in_order_of_their_largest_difference(shape, seed, q, min_size):
    image, mask, valid = scene(seed, shape)
    ids = merge_pixels(image, mask, srm_bound(q, int(valid.sum())), min_size)
    assert same_partition(ids, reference.srm_on_pixels(image, valid, q, min_size))


@pytest.mark.parametrize("sigma", [0, 1.2])
def test_strips_give_the_weights_of_the_whole_image(sigma, monkeypatch):
    image, mask, _ = scene(1, (150, 37))
    whole = edge_weights(image, mask, sigma, 8)
    monkeypatch.setattr("segtool.stages.pixel_graph.weights.STRIP_SAMPLES", 1)
    assert np.array_equal(edge_weights(image, mask, sigma, 8), whole)


@pytest.mark.parametrize("seed", range(12))
def test_edges_left_out_beside_earlier_ones_change_nothing_even_among_ties(seed):
    rng, valid = np.random.default_rng(seed), np.ones((12, 14), bool)
    weights = rng.integers(1, 14, (4, *valid.shape)).astype(np.float32)
    weights[np.isinf(edge_weights(np.zeros((*valid.shape, 1), np.uint8), None, 0, 8))] = np.inf
    settings = {"k": (2, 6, 12)[seed % 3], "premerge": seed % 4, "min_size": 9}
    found = segment_graph(weights, None, **settings, group_starts=EVERY_BUCKET).ids
    assert same_partition(found, reference.segment_graph(weights, valid, **settings))
