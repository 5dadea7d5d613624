"""Partial truth, classes, and segtool's own exports as truth."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from numpy.testing import assert_array_equal

from segtool.cli import main
from segtool.evaluation.partial import PlaneResult, score_classes, score_partial
from segtool.evaluation.truth import read_truth_planes
from segtool.images.annotations.marks import GROUND, OUTLINE, Marks
from segtool.images.labels import label_header, read_labels


def segtool(command, status=0):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def strips(*labels):
    return np.tile(np.repeat(np.int32(labels), 4), (4, 1))


def test_only_objects_that_the_truth_speaks_of_can_be_false():
    kinds = np.uint8([0, OUTLINE, OUTLINE, GROUND])
    marks = Marks(strips(1, 2, 2, 0, 0, 3, 3), kinds, ("",) * 4)
    # 1 is right; 2 and 3 halve an object; 4 and 5 are unknown; 6 is false; 7 is background.
    found = PlaneResult(strips(1, 2, 3, 4, 5, 6, 7), background=[7])
    measures = score_partial(found, marks).measures()
    assert measures["object_f1"] == pytest.approx(2 * 1 / (2 + 4))
    assert measures["object_iou"] == pytest.approx((1 + 0.5) / 2)


def test_a_shape_is_right_if_most_of_it_has_its_class():
    names = ("", "Oak", "ash", "elm", "")
    marks = Marks(strips(1, 1, 1, 2, 3, 4), np.uint8([0, *[OUTLINE] * 4]), names)
    found = PlaneResult(strips(1, 1, 2, 3, 4, 5), [4], ("ash", "oak"), (0, 2, 1, 2, 0, 1))
    assert score_classes(found, marks).ratios == {"class_accuracy": (1, 3)}


@pytest.fixture
def field(tmp_path, monkeypatch):
    """Discs, and one ring, whose outline has a hole."""
    monkeypatch.chdir(tmp_path)
    truth = np.zeros((160, 200), np.uint8)
    for label, (row, column) in enumerate(np.ndindex(4, 5), 1):
        cv2.circle(truth, (20 + 40 * column, 20 + 40 * row), 12, label, -1)
    image = cv2.circle(np.where(truth, 200, 30).astype(np.uint8), (20, 20), 6, 30, -1)
    image = np.uint8(np.random.default_rng(0).normal(image, 3))
    for folder in ("images", "truth"):
        Path(folder).mkdir()
    return image, truth


@pytest.mark.parametrize("kind", ["picture", "stack", "map"])
def test_exports_read_back_exactly(field, kind):
    image, name = field[0], "a.png" if kind == "picture" else "a.tif"
    if kind == "map":
        rasterio = pytest.importorskip("rasterio")
        grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.3, 0.1, 5e5, 0.1, -0.3, 5e6)}
        with rasterio.open(
            "images/a.tif", "w", "GTiff", 200, 160, 1, dtype="uint8", **grid
        ) as file:
            file.write(image, 1)
    elif kind == "stack":
        planes = np.array([[image, image[::-1]], [image[:, ::-1], np.roll(image, 9)]])
        tifffile.imwrite("images/a.tif", planes, imagej=True, metadata={"axes": "TZYX"})
    else:
        cv2.imwrite("images/a.png", image)
    segtool("run images -o out -j 1 --save objects,polygons,rois --set polygons.simplify=0")
    (stored,) = Path("out/objects").iterdir()
    files = [*Path("out/polygons").iterdir(), *Path("out/rois").iterdir()]
    if kind != "stack":
        segtool("export out --coco masks.json")
        segtool("export out --coco rings.json --polygons")
        files += [Path("masks.json"), Path("rings.json")]
    expected = read_labels(stored)
    assert len(np.unique(expected)) > 15
    for file in files:
        truths = read_truth_planes(file, label_header(stored), name)
        for truth, objects in zip(truths, expected, strict=True):
            assert not any(truth.marks.names)
            ranks = (np.unique(each, return_inverse=True)[1] for each in (truth.labels[0], objects))
            assert_array_equal(*ranks, err_msg=str(file))
    for truth in ("out/polygons", "out/rois"):
        assert json.loads(segtool(f"eval out --truth {truth} --json").stdout)["covering"] > 0.98


def test_eval_and_sweep_stop_at_partial_truth_and_score_it_when_told(field):
    image, truth = field
    for name in "ab":
        cv2.imwrite(f"images/{name}.png", image)
    cv2.imwrite("truth/a.png", truth * np.isin(truth, [3, 7, 9]))
    segtool("run images/a.png -o out -j 1")
    assert "--partial" in segtool("eval out --truth truth", status=2).stderr
    assert json.loads(segtool("eval out --truth truth --complete --json").stdout)["object_f1"] < 0.3
    measures = json.loads(segtool("eval out --truth truth --partial --json").stdout)
    assert measures["object_f1"] == 1
    assert "covering" not in measures
    segtool("report out")
    assert '"false":0' in next(Path("out/report").rglob("*-truth.js")).read_text().replace(" ", "")

    sweep = "sweep images -o tuned -j 1 --vary min_size=5,900 --truth truth --partial --json"
    manifest = json.loads(segtool(sweep).stdout)
    assert (manifest["images"], manifest["measure"]) == (1, "object_f1")
    assert manifest["best"]["object_f1"]["folder"] == "min_size=5"
