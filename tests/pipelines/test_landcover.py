"""`landcover`: grown atoms, and regions of even size."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from skimage.measure import label

from scripts.scenes import farmland, inner_variance, relative_region_size, under_clouds
from segtool import segment
from segtool.stages.landcover.grown_atoms import grow_atoms
from segtool.structures.pieces import label_pieces


def slowly_grown(image, valid, smallest):
    atoms = np.arange(valid.size).reshape(valid.shape) * valid
    while True:
        members = {atom: image[atoms == atom].astype(int) for atom in np.unique(atoms[valid])}
        joins = []
        for atom, own in members.items():
            inside = atoms == atom
            beside = sum(np.roll(inside, step, axis) for step in (-1, 1) for axis in (0, 1)) > 0
            costs = []
            for other in np.unique(atoms[beside & valid & ~inside]):
                sizes = len(own), len(members[other])
                gap = own.sum(0) * sizes[1] - members[other].sum(0) * sizes[0]
                costs.append((np.float32(gap @ gap / (np.prod(sizes) * sum(sizes))), other))
            if costs and len(own) < smallest:
                joins.append((atom, min(costs)[1]))
                equal = [other for cost, other in costs if cost == 0 and len(members[other]) == 1]
                joins += [(atom, other) for other in equal if len(own) == 1]
        if not joins:
            return atoms
        before = atoms.copy()
        for pair in joins:
            joined = [atoms[before == atom][0] for atom in pair]
            atoms[np.isin(atoms, joined)] = min(joined)


@pytest.mark.parametrize("seed", range(6))
def test_atoms_grow_as_a_slow_version_says(seed):
    rng = np.random.default_rng(seed)
    image = rng.integers((3, 256)[seed % 2], size=(11, 13, 1 + seed), dtype=np.uint8)  # with ties
    valid = np.pad(rng.random((9, 11)) < 0.8, 1)
    found = grow_atoms(image, valid, 2 + seed)
    expected = slowly_grown(image, valid, 2 + seed).astype(np.int32)
    label_pieces(found), label_pieces(expected)
    assert_array_equal(found, expected)


@pytest.mark.parametrize("size", [50, 200])
def test_grown_atoms_leave_less_variance_than_watershed_basins(size):
    image, _ = under_clouds(farmland(200), 0.3)
    grown, basins = (
        segment(image, "landcover", {"region_size": size} | settings).labels
        for settings in ({}, {"merge.atoms": "watershed", "watershed.radius": 1})
    )
    assert grown.max() == basins.max()
    assert inner_variance(image, grown) < 0.75 * inner_variance(image, basins)


@pytest.mark.parametrize("cover", [0.25, 0.5, 0.7])
@pytest.mark.parametrize("size", [100, 500])
def test_clouds_and_clear_land_both_get_regions_of_about_the_asked_size(cover, size):
    image, opacity = under_clouds(farmland(320, seed=3), cover, seed=4)
    labels = segment(image, "landcover", {"region_size": size}).labels
    assert labels.max() == label(labels, connectivity=1).max() == round(labels.size / size)
    for part in (opacity == 0, opacity > 0):
        assert 1 / 3 < relative_region_size(labels, part) < 3


def test_cost_alone_gives_the_clouds_too_many_regions():
    image, opacity = under_clouds(farmland(320, seed=3), 0.7, seed=4)
    labels = segment(image, "landcover", {"region_size": 500, "merge.sizes": "any"}).labels
    assert relative_region_size(labels, opacity == 0) > 3


def test_a_flat_part_stays_whole_and_its_crumbs_take_no_regions_from_the_land():
    image = farmland(240)
    image[:, 120:] = 9000
    image[4::12, 124::12] = image[5::12, 124::12] = 8000
    labels = segment(image, "landcover", {"region_size": 600, "min_size": 2}).labels
    assert len(np.unique(labels[:, 121:])) < 10  # of 200 crumbs


def test_a_saturated_cloud_is_not_cut_into_strips():
    image, _ = under_clouds(farmland(240), 0.4)
    image = np.uint8(np.minimum(image / 20, 255))
    white = label((image == 255).all(axis=2), connectivity=1)
    largest = white == 1 + np.bincount(white.ravel())[1:].argmax()
    labels = segment(image, "landcover", {"region_size": 100}).labels
    assert largest.sum() > 2000
    assert len(np.unique(labels[largest])) == 1


def test_a_pond_among_fields_keeps_its_own_region():
    image = farmland(200)
    image[100:106, 100:106] = (300, 300, 200, 100)
    labels = segment(image, "landcover", {"region_size": 400}).labels
    assert np.sum(labels == labels[102, 102]) == 36


def test_tiles_give_the_regions_of_the_whole():
    image, _ = under_clouds(farmland(200), 0.3)
    tiled = segment(image, "landcover", {"tiling.size": 64})
    assert_array_equal(tiled.labels, segment(image, "landcover").labels)
