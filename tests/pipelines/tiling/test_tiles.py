"""An image described tile by tile gives the regions of the whole."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from scripts import scenes
from segtool import segment
from segtool.pipelines.api import segment_plane
from segtool.pipelines.working_image import ArrayPlane
from segtool.profiles.load import load_profile
from tests.pipelines.support import assert_finds, measure
from tests.reference.inputs import blocks
from tests.reference.structures import pieces

PROFILES = ["default", "merge-c1", "merge-c2"]
pytestmark = pytest.mark.parametrize("profile", PROFILES)


def tiled(image, profile, size, mask=None, **settings):
    return segment(image, profile, {"tiling.size": size, **settings}, mask)


@pytest.mark.parametrize("size", [64, 100, 256])
def test_tiles_give_the_untiled_regions(profile, size, photograph):
    whole, found = segment(photograph, profile), tiled(photograph, profile, size)
    assert_array_equal(found.atoms, whole.atoms)
    assert_array_equal(found.reliable_edges(), whole.reliable_edges())
    if profile != "default":  # whose coarsest cues reach past a tile's margin
        assert_array_equal(found.labels, whole.labels)


def test_objects_on_seams_are_found_as_elsewhere(profile):
    image, truth = scenes.many_objects(per_side=12)
    assert_finds(tiled(image, profile, 64).labels, truth, least_iou=0.7)


def test_thinning_the_graph_of_a_huge_image_keeps_its_regions(profile, monkeypatch):
    image, truth = scenes.three_noisy_regions()
    full_size = {"scale.reduce": "never"} if profile == "default" else {}
    atoms = tiled(image, profile, 128, **full_size).atoms.max()
    monkeypatch.setattr("segtool.pipelines.tiling.tiles.THINNED_ABOVE", 0)
    monkeypatch.setattr("segtool.pipelines.tiling.tiles.MOST_ATOMS", atoms // 4)
    thinned = tiled(image, profile, 128, **full_size)
    assert thinned.atoms.max() < atoms / 2
    assert_array_equal(thinned.atoms, pieces(thinned.atoms))
    assert_finds(thinned.labels, truth)


def test_tiles_share_the_range_of_the_whole_image(profile, photograph):
    image = photograph.astype(np.uint16) * np.linspace(2, 40, 300).astype(np.uint16)[:, None]
    found, whole = tiled(image, profile, 64), segment(image, profile)
    assert_array_equal(found.atoms, whole.atoms)
    if profile != "default":
        assert measure("vi", found.labels, whole.labels) < 0.1


@pytest.mark.parametrize("side", [9, 64])
def test_no_data_may_cross_seams_and_fill_whole_tiles(profile, side, photograph):
    valid = blocks(np.random.default_rng(0), photograph.shape[:2], 4, side) > 0
    labels = tiled(photograph, profile, 64, valid).labels
    assert_array_equal(labels > 0, valid)
    assert_array_equal(labels, pieces(labels))
    if profile != "default":
        assert measure("vi", labels, segment(photograph, profile, mask=valid).labels) < 0.1


@pytest.mark.parametrize("noise", [0, 5])
@pytest.mark.parametrize("radius", [20, 100], ids=["within the margin", "past the margin"])
def test_a_disc_across_four_tiles_is_one_region(profile, radius, noise):
    truth = cv2.circle(np.ones((256, 256), np.int32), (128, 128), radius, 2, -1)
    image = np.random.default_rng(0).normal(80 * truth, noise).round().astype(np.uint8)
    assert_finds(tiled(image, profile, 128).labels, truth)


def test_a_boundary_that_lies_on_a_seam_is_kept(profile):
    truth = np.kron([[1, 2], [3, 4]], np.ones((64, 64), np.int32))
    assert_finds(tiled(np.uint8(50 * truth), profile, 64).labels, truth)


@pytest.mark.parametrize("shape", [(1, 300), (300, 1), (65, 129)], ids=str)
def test_slivers_of_tiles_join(profile, shape):
    assert_array_equal(tiled(np.zeros(shape, np.uint8), profile, 64).labels, np.ones(shape))


def test_threads_do_not_change_the_labels(profile, photograph):
    settings = load_profile(profile, {"tiling.size": 64})
    found = segment_plane(ArrayPlane(photograph, colour=True), settings, threads=3)
    assert_array_equal(found.labels, tiled(photograph, profile, 64).labels)
