import json

import numpy as np
import pytest
import shapely
from rasterio.features import rasterize
from shapely.geometry import shape

from segtool.images.image import ArrayImage
from segtool.outputs.render import render
from segtool.profiles.load import load_profile
from tests.outputs.scenes import SCENES, as_results, tangle


def read_features(*planes, simplify=0, **metadata):
    image = ArrayImage(np.zeros((len(planes), *planes[0].shape, 1)), **metadata)
    profile = load_profile("default", {"polygons.simplify": simplify})
    output = render("polygons", image, as_results(*planes), profile)
    assert output.suffix == ".geojson"
    return json.loads(output.data)["features"]


def read_polygons(labels, simplify=0):
    features = read_features(labels, simplify=simplify)
    assert [each["properties"]["label"] for each in features] == list(range(1, labels.max() + 1))
    return np.array([shape(each["geometry"]) for each in features])


@pytest.mark.parametrize("scene", SCENES)
def test_polygons_are_valid_and_rasterise_to_the_labels(scene):
    labels = SCENES[scene]
    polygons = read_polygons(labels)
    assert shapely.is_valid(polygons).all()
    assert shapely.is_ccw(shapely.get_exterior_ring(polygons)).all()
    assert shapely.area(polygons).tolist() == np.bincount(labels.ravel())[1:].tolist()
    burnt = rasterize([(each, index + 1) for index, each in enumerate(polygons)], labels.shape)
    np.testing.assert_array_equal(burnt, labels)


@pytest.mark.parametrize("tolerance", [0.5, 1, 3, 1000])
@pytest.mark.parametrize("seed", range(8))
def test_simplified_polygons_stay_valid_and_leave_no_gap_or_overlap(seed, tolerance):
    no_data = seed >= 6
    labels = tangle(seed, (50, 60), 2 + seed % 2, smooth=seed % 4 * 0.8, no_data=no_data)
    exact, simple = read_polygons(labels), read_polygons(labels, tolerance)
    assert shapely.is_valid(simple).all()
    assert shapely.coverage_is_valid(simple)
    assert shapely.area(simple).sum() == pytest.approx(shapely.union_all(simple).area)
    assert no_data or shapely.area(simple).sum() == labels.size
    assert (shapely.get_num_interior_rings(simple) == shapely.get_num_interior_rings(exact)).all()
    moved = shapely.hausdorff_distance(shapely.boundary(exact), shapely.boundary(simple))
    assert moved.max() <= tolerance + 1e-9


def test_a_staircase_becomes_a_straight_line():
    labels = 1 + (np.add.outer(np.arange(100), np.arange(100)) >= 100).astype(np.int32)
    assert shapely.get_num_coordinates(read_polygons(labels)).min() > 190
    for polygon in read_polygons(labels, 1):
        assert np.hypot(*np.diff(polygon.exterior.coords, axis=0).T).max() > 97 * np.sqrt(2)


def test_an_image_of_no_data_has_no_features():
    assert read_features(np.zeros((3, 3), np.int32), simplify=1) == []


def test_planes_carry_qupaths_slice_and_time():
    features = read_features(*np.ones((6, 2, 2), np.int32), plane_axes=(("T", 2), ("Z", 3)))
    assert features[5]["geometry"]["plane"] == {"c": -1, "z": 2, "t": 1}
    assert features[5]["properties"]["plane"] == 5
    assert features[5]["properties"]["objectType"] == "annotation"
