"""The outputs that know objects from background: cut-outs, ROI sets and QuPath's features."""

import io
import json
import math
import zipfile

import cv2
import numpy as np
import pytest
import shapely
import tifffile
from roifile import ImagejRoi

from segtool.images.image import ArrayImage, PixelSize
from segtool.images.stacks import ChosenPlanes
from segtool.outputs.render import render
from tests.outputs.scenes import SCENES, as_results

LABELS = np.array([[1, 1, 1, 0], [1, 2, 2, 3]], np.int32)  # `as_results` makes 1 the background


def blank(labels, planes=1, **facts):
    return ArrayImage(np.zeros((planes, *labels.shape, 1), np.uint8), **facts)


def read_rois(image, *planes):
    with zipfile.ZipFile(io.BytesIO(render("rois", image, as_results(*planes)).data)) as archive:
        return [ImagejRoi.frombytes(archive.read(name)) for name in archive.namelist()]


def test_a_cutout_keeps_the_objects_pixels_and_nothing_of_the_rest():
    pixels = np.random.default_rng(0).integers(1, 256, (1, 2, 4, 3), np.uint8)
    output = render("cutout", ArrayImage(pixels, colour=True), as_results(LABELS))
    cutout = cv2.imdecode(np.frombuffer(output.data, np.uint8), cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(cutout[..., 3], 255 * (LABELS > 1))
    np.testing.assert_array_equal(cutout[..., 2::-1], pixels[0] * (LABELS > 1)[..., None])


def test_a_stacks_cutout_has_a_page_for_each_plane():
    output = render("cutout", blank(LABELS, 2), as_results(LABELS, LABELS[::-1]))
    alpha = tifffile.imread(io.BytesIO(output.data))[..., 3]
    np.testing.assert_array_equal(alpha > 0, [LABELS > 1, LABELS[::-1] > 1])


@pytest.mark.parametrize("scene", SCENES)
def test_rois_enclose_exactly_the_pixels_of_each_object(scene):
    labels = SCENES[scene]
    rois = read_rois(blank(labels), labels)
    assert [int(roi.name) for roi in rois] == list(range(2, labels.max() + 1))
    y, x = np.indices(labels.shape) + 0.5
    for roi in rois:
        outer, *holes = roi.coordinates(multi=True)
        inside = shapely.contains_xy(shapely.Polygon(outer, holes), x, y)
        np.testing.assert_array_equal(inside, labels == int(roi.name))


def test_rois_lie_on_their_slice_and_frame():
    image = blank(LABELS, 4, plane_axes=(("T", 2), ("Z", 2)))
    rois = read_rois(image, *[LABELS] * 4)[::2]
    assert [roi.name for roi in rois] == ["0-2", "1-2", "2-2", "3-2"]
    assert [(roi.t_position, roi.z_position) for roi in rois] == [(1, 1), (1, 2), (2, 1), (2, 2)]


@pytest.mark.parametrize(
    ("axes", "chosen", "places"),
    [
        ((("Z", 5),), "1::2", [(0, 1), (0, 3)]),
        ((("I", 5),), 4, [(0, 4)]),
        ((("T", 3), ("Z", 2)), "2:", [(2, 0), (2, 1)]),
    ],
)
def test_outlines_of_chosen_planes_lie_on_the_sources_own(axes, chosen, places):
    image = ChosenPlanes(blank(LABELS, math.prod(dict(axes).values()), plane_axes=axes), chosen)
    planes = [LABELS] * len(places)
    rois = read_rois(image, *planes)[::2]
    assert [(roi.t_position - 1, roi.z_position - 1) for roi in rois] == places
    assert [roi.position - 1 for roi in rois] == [2 * time + z for time, z in places]
    features = json.loads(render("polygons", image, as_results(*planes)).data)["features"]
    found = [feature["geometry"]["plane"] for feature in features[::3]]
    assert [(plane["t"], plane["z"]) for plane in found] == places


def test_rois_keep_their_place_beyond_16_bit_coordinates():
    labels = np.ones((2, 70_000), np.int32)
    labels[0, 40_000], labels[0, 69_000] = 2, 3
    lefts = [roi.coordinates()[:, 0].min() for roi in read_rois(blank(labels), labels)]
    assert lefts == [40_000, 69_000]


def test_features_carry_measurements_classes_and_the_background():
    (result,) = as_results(LABELS)
    result.class_names, result.classes = ("husk", 'a "seed"'), [0, 0, 2, 0]
    pixels = np.float32([[5, 5, 5, 0], [5, 10, 20, np.nan]])[None, ..., None]
    image = ArrayImage(pixels, pixel_size=PixelSize(2, 2, "µm"))
    features = json.loads(render("polygons", image, [result]).data)["features"]
    ground, seed, unknown = (feature["properties"] for feature in features)
    assert (ground["classification"]["name"], ground["is_background"]) == ("Background*", True)
    assert seed["classification"]["name"] == 'a "seed"'
    wanted = {"area": 2, "area_physical": 8, "intensity_mean": 15, "solidity": 1}
    assert wanted.items() <= seed["measurements"].items()
    assert {type(value) for value in seed["measurements"].values()} == {int, float}
    assert "classification" not in unknown
    assert "intensity_mean" not in unknown["measurements"]
