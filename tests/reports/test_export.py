import csv
import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from pycocotools.coco import COCO

from segtool.images.labels import read_labels
from tests.outputs.scenes import tangle

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


@pytest.fixture
def run(segtool, sources):
    segtool("run", "in", "-o", "out", "-j1")


def read_rows(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def annotations(path="coco.json"):
    return json.loads(Path(path).read_text())["annotations"]


def test_table_joins_images_whose_bands_differ(segtool, run):
    segtool("export", "out", "--table", "all.csv")
    rows = read_rows("all.csv")
    for name, band in (("colour.png", "intensity_mean-0"), ("sub/grey.png", "intensity_mean")):
        labels = read_labels(Path(f"out/labels/{name}.png"))[0]
        red = cv2.imread(f"in/{name}")[..., 2]
        own = [row for row in rows if row["image"] == name]
        assert [int(row["label"]) for row in own] == list(range(1, labels.max() + 1))
        for row in own:
            assert float(row[band]) == pytest.approx(red[labels == int(row["label"])].mean())
    assert rows[-1]["intensity_mean-0"] == rows[0]["intensity_mean"] == ""


def test_saved_tables_export_the_same_without_their_sources(segtool, run):
    segtool("export", "out", "--table", "measured.csv")
    segtool("run", "in", "-o", "out", "-j1", "--save", "regions")
    shutil.move("out", "moved")
    shutil.rmtree("in")
    assert segtool("export", "moved", "--table", "saved.csv", "--quiet").output == ""
    assert Path("saved.csv").read_bytes() == Path("measured.csv").read_bytes()


def test_a_changed_source_is_never_measured_against_old_labels(segtool, run):
    cv2.imwrite("in/sub/grey.png", np.zeros((60, 80), np.uint8))
    assert "has changed" in segtool("export", "out", "--table", "all.csv", status=1).stderr
    assert {row["image"] for row in read_rows("all.csv")} == {"colour.png"}


def test_without_its_source_an_image_is_measured_from_its_labels(segtool, run):
    Path("in/sub/grey.png").unlink()
    assert "--save regions" in segtool("export", "out", "--table", "all.csv").stderr
    rows = read_rows("all.csv")
    assert "intensity_mean" not in rows[0]
    assert sum(int(row["area"]) for row in rows if row["image"] == "sub/grey.png") == 60 * 80


def test_a_file_name_stays_text(segtool, sources):
    (sources / "colour.png").rename(sources / '=1+1,"é".png')
    segtool("run", "in", "-o", "out", "-j1")
    segtool("export", "out", "--table", "all.csv", "--coco", "coco.json")
    assert read_rows("all.csv")[0]["image"] == '\'=1+1,"é".png'
    assert COCO("coco.json").imgs[1]["file_name"] == '=1+1,"é".png'


@pytest.mark.parametrize("options", [[], ["--polygons"]])
def test_pycocotools_decodes_every_region(segtool, run, options, monkeypatch):
    monkeypatch.setattr("segtool.images.strips.STRIP_ROWS", 7)
    monkeypatch.setattr("segtool.images.strips._STRIP_PIXELS", 1)
    cv2.imwrite("out/labels/sub/grey.png.png", tangle(0, (60, 80), 2, smooth=1).astype(np.uint16))
    segtool("export", "out", "--coco", "coco.json", "--category", "cell", *options)
    coco = COCO("coco.json")
    assert {"info", "licenses"} <= coco.dataset.keys()
    assert coco.cats[1]["name"] == "cell"
    assert list(coco.anns) == list(range(1, len(coco.anns) + 1))
    assert [image["file_name"] for image in coco.imgs.values()] == ["colour.png", "sub/grey.png"]
    for image in coco.imgs.values():
        labels = read_labels(Path("out/labels", image["file_name"] + ".png"))[0]
        assert len(coco.imgToAnns[image["id"]]) == labels.max()
        for label, annotation in enumerate(coco.imgToAnns[image["id"]], 1):
            region = (labels == label).astype(np.uint8)
            np.testing.assert_array_equal(coco.annToMask(annotation), region)
            assert annotation["area"] == region.sum()
            assert tuple(annotation["bbox"]) == cv2.boundingRect(region)


def test_coco_can_leave_out_background_and_areas(segtool, run):
    segtool("export", "out", "--coco", "coco.json", "--no-background")
    areas = sorted(annotation["area"] for annotation in annotations())
    assert len(areas) == 3  # two boxes and the ring, but not the ring's inside
    limits = ["--min-area", areas[1], "--max-area", areas[1]]
    segtool("export", "out", "--coco", "coco.json", *limits)
    assert [annotation["area"] for annotation in annotations()] == [areas[1]]


def test_coco_polygons_can_be_simplified(segtool, run):
    segtool("export", "out", "--coco", "exact.json", "--polygons")
    segtool("export", "out", "--coco", "simple.json", "--polygons", "--simplify", 1.5)
    exact, simple = (annotations(f"{name}.json")[0] for name in ("exact", "simple"))
    assert len(simple["segmentation"][0]) < len(exact["segmentation"][0]) / 2


def test_coco_names_a_stack_and_exports_the_rest(segtool, sources):
    tifffile.imwrite("in/z.tif", np.zeros((2, 9, 9), "u1"), imagej=True, metadata={"axes": "ZYX"})
    segtool("run", "in", "-o", "out", "-j1")
    assert "z.tif" in segtool("export", "out", "--coco", "coco.json", status=1).stderr
    assert len(COCO("coco.json").imgs) == 2


def test_an_edited_export_is_replaced_only_by_force(segtool, run):
    segtool("export", "out", "--table", "all.csv")
    edited = Path("all.csv").read_text() + "my note\n"
    Path("all.csv").write_text(edited)
    assert "--force" in segtool("export", "out", "--table", "all.csv", status=2).stderr
    assert Path("all.csv").read_text() == edited
    segtool("export", "out", "--table", "all.csv", "--force")
    assert "my note" not in Path("all.csv").read_text()


def test_missing_images_stay_out(segtool, run):
    Path("in/colour.png").unlink()
    segtool("run", "in", "-o", "out", "-j1")
    segtool("export", "out", "--table", "all.csv")
    assert {row["image"] for row in read_rows("all.csv")} == {"sub/grey.png"}


def test_mixed_settings_are_named_and_not_pooled(segtool, run):
    segtool("run", "in/colour.png", "-o", "out", "-j1", "--min-size", 33)
    assert "min_size" in segtool("export", "out", "--table", "all.csv", status=2).stderr
    assert not Path("all.csv").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "--table"),
        (["--table", "a.csv", "--polygons"], "only to --coco"),
        (["--table", "-", "--counts", "-"], "same file"),
        (["--crops", "-"], "standard output"),
        (["--crops", "a", "--table", "a/b.csv"], "only crops"),
        (["--table", "-", "--metadata", "(?P<well>["], "not a regular expression"),
        (["--table", "-", "--metadata", "[A-H]"], "no named group"),
        (["--coco", "a.json", "--simplify", "1"], "--polygons"),
        (["--coco", "a.json", "--min-area", "9", "--max-area", "5"], "above"),
        (["--table", "a.csv"], "holds no"),
    ],
)
def test_a_wrong_request_names_its_cause(segtool, options, cause):
    assert cause in segtool("export", ".", *options, status=2).stderr
    assert not list(Path().iterdir())
