import csv
import io

import numpy as np
import pytest
from skimage import graph, measure

from segtool.images.image import ArrayImage, PixelSize
from segtool.outputs.render import render
from tests.outputs.scenes import SCENES, as_results

PROPERTIES = [
    *("label", "area", "centroid", "bbox", "perimeter", "axis_major_length", "axis_minor_length"),
    *("eccentricity", "intensity_mean", "intensity_std", "intensity_min", "intensity_max"),
    *("solidity", "equivalent_diameter_area", "feret_diameter_max"),
]


def read_table(image, *planes):
    text = render("regions", image, as_results(*planes)).data.decode()
    header, *rows = csv.reader(io.StringIO(text))
    return {name: [row[index] for row in rows] for index, name in enumerate(header)}


def flat(labels, **metadata):
    return ArrayImage(np.zeros((1, *labels.shape, 1), np.uint8), **metadata)


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize(("dtype", "bands"), [("uint8", 3), ("uint16", 1), ("float64", 5)])
def test_values_and_names_equal_scikit_images(scene, dtype, bands):
    labels = SCENES[scene]
    pixels = np.random.default_rng(0).uniform(0, 255, (*labels.shape, bands)).astype(dtype)
    table = read_table(ArrayImage(pixels[None]), labels)
    intensity = pixels if bands > 1 else pixels[..., 0]
    for name, expected in measure.regionprops_table(labels, intensity, PROPERTIES).items():
        np.testing.assert_allclose(np.array(table[name], float), expected, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("scene", SCENES)
def test_orientation_gives_scikit_images_axis(scene):
    labels = SCENES[scene]
    found = np.array(read_table(flat(labels), labels)["orientation"], float)
    expected = measure.regionprops_table(labels, properties=["orientation", "eccentricity"])
    has_axis = expected["eccentricity"] > 1e-6
    difference = (found - expected["orientation"])[has_axis]
    np.testing.assert_allclose(np.sin(difference), 0, atol=1e-9)


def test_a_level_bar_and_a_square_have_scikit_images_orientation():
    labels = np.array([[1, 1, 1, 2, 2], [0, 0, 0, 2, 2]], np.int32)
    expected = [region.orientation for region in measure.regionprops(labels)]
    assert list(map(float, read_table(flat(labels), labels)["orientation"])) == expected


@pytest.mark.parametrize("scene", ["noise", "blobs", "islands"])
def test_neighbors_share_a_side_and_borders_are_found(scene, monkeypatch):
    monkeypatch.setattr("segtool.outputs.regions.table._RUNS_AT_ONCE", 97)
    labels = SCENES[scene]
    table, peer = read_table(flat(labels), labels), graph.RAG(labels, connectivity=1)
    on_border = {*labels[0], *labels[-1], *labels[:, 0], *labels[:, -1]}
    for row, label in enumerate(map(int, table["label"])):
        assert list(map(int, table["neighbors"][row].split())) == sorted(set(peer[label]) - {0})
        assert (table["touches_border"][row] == "true") == (label in on_border)


def test_strips_of_rows_give_the_whole_images_table(monkeypatch):
    labels = SCENES["blobs"]
    image = ArrayImage(np.random.default_rng(0).normal(size=(1, *labels.shape, 2)))
    whole = read_table(image, labels)
    monkeypatch.setattr("segtool.images.strips.STRIP_ROWS", 7)
    monkeypatch.setattr("segtool.images.strips._STRIP_PIXELS", 1)
    assert read_table(image, labels) == whole


def test_the_moments_of_a_very_long_region_do_not_overflow():
    labels = np.ones((12, 1_500_000), np.int32)
    length = float(read_table(flat(labels), labels)["axis_major_length"][0])
    assert length == pytest.approx(4 * 1_500_000 / np.sqrt(12))


def test_a_small_spread_on_a_large_value_keeps_its_precision():
    pixels = np.array([1e9, 1e9 + 1]).reshape(1, 1, 2, 1)
    assert read_table(ArrayImage(pixels), np.ones((1, 2), np.int32))["intensity_std"] == ["0.5"]


def test_values_that_are_not_numbers_are_left_out():
    pixels = np.array([[np.nan, np.nan], [4, np.nan]]).reshape(1, 1, 2, 2)
    table = read_table(ArrayImage(pixels), np.ones((1, 2), np.int32))
    assert (table["intensity_mean-0"], table["intensity_mean-1"]) == (["4.0"], [""])


def test_planes_follow_each_other_and_an_empty_one_has_no_rows():
    planes = np.array([[[1, 2]], [[0, 0]], [[1, 1]]], np.int32)
    table = read_table(ArrayImage(np.arange(6).reshape(3, 1, 2, 1)), *planes)
    assert table["plane"] == ["0", "0", "2"]
    assert table["intensity_mean"] == ["0.0", "1.0", "4.5"]


@pytest.mark.parametrize(("unit", "written"), [("µm", "µm^2"), ('=A1,"\n', "A1^2")])
def test_physical_area_has_the_files_unit_as_plain_text(unit, written):
    labels = np.ones((2, 3), np.int32)
    table = read_table(flat(labels, pixel_size=PixelSize(0.5, 0.25, unit)), labels)
    assert (table["area_physical"], table["area_unit"]) == (["0.75"], [written])


def test_hulls_equal_scikit_images_for_a_region_in_pieces():
    labels = np.zeros((30, 40), np.int32)
    labels[[0, 29], [3, 8]] = 1  # No pixel's centre lies in some rows of its hull.
    labels[2:5, 20:26] = labels[20:22, 35:] = 3
    table = read_table(flat(labels), labels)
    expected = measure.regionprops_table(labels, properties=["solidity", "feret_diameter_max"])
    for name, values in expected.items():
        np.testing.assert_allclose(np.array(table[name], float), values)


def test_a_class_name_stays_one_cell_of_text():
    names = ("=1+1", 'a, "b"],[c\nd')
    (result,) = as_results([[1, 2, 3]])
    result.class_names, result.classes = names, [0, 0, 1, 2]
    text = render("regions", flat(np.zeros((1, 3))), [result]).data.decode()
    rows = csv.DictReader(io.StringIO(text))
    assert [row["class"] for row in rows] == ["", "'=1+1", 'a, "b"],[c d']
