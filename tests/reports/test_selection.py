"""Filters, counts, crops, metadata and standard output, on boxes whose areas are known."""

import csv
import io
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile

from tests.reports.support import EXACT, boxes, edit_record, judge_background, save

ON_BORDER, SMALL, LARGE = (2, 50, 5, 10), (10, 5, 4, 5), (20, 20, 10, 30)  # labels 2, 3 and 4
GROUND = 40 * 60 - 50 - 20 - 300


@pytest.fixture
def plate(segtool):
    save("in/B07_s2.png", boxes((40, 60), ON_BORDER, SMALL, LARGE, values=(150, 200, 250)))
    segtool("run", "in", "-o", "out", *EXACT)
    judge_background("out")


def rows(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def crops(folder="crops"):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*.png"))


def save_stack(name, planes, axes, **metadata):
    Path("in").mkdir(exist_ok=True)
    metadata = {"axes": axes, **metadata}
    tifffile.imwrite(f"in/{name}", np.stack(planes), ome=True, metadata=metadata)


@pytest.mark.parametrize(
    ("filters", "areas"),
    [
        ([], [GROUND, 50, 20, 300]),
        (["--no-background"], [50, 20, 300]),
        (["--no-border"], [20, 300]),
        (["--min-area", 50, "--max-area", 300], [50, 300]),
        (["--min-area", 5000], []),
    ],
)
def test_filters_apply_to_every_format(segtool, plate, filters, areas):
    table = rows(segtool("export", "out", "--table", "-", "--crops", "crops", *filters))
    assert [int(row["area"]) for row in table] == areas
    coco = json.loads(segtool("export", "out", "--coco", "-", *filters).stdout)
    assert [annotation["area"] for annotation in coco["annotations"]] == areas
    objects = [area for area in areas if area != GROUND]
    alphas = (cv2.imread(f"crops/{name}", cv2.IMREAD_UNCHANGED)[..., 3] for name in crops())
    assert list(map(np.count_nonzero, alphas)) == objects
    (counts,) = rows(segtool("export", "out", "--counts", "-", *filters))
    assert (int(counts["count"]), int(counts["area_total"])) == (len(objects), sum(objects))
    assert not Path("-").exists()


def test_counts_have_a_row_for_each_plane_even_an_empty_one(segtool):
    planes = [boxes((40, 60), ON_BORDER, SMALL, LARGE), boxes((40, 60))]
    save_stack("z.tif", planes, "ZYX", PhysicalSizeX=0.5, PhysicalSizeY=0.5)
    segtool("run", "in", "-o", "out", *EXACT)
    judge_background("out")
    assert segtool("export", "out", "--counts", "-", "--crops", "crops").stdout.splitlines() == [
        "image,plane,count,area_total,area_median,area_physical_total,area_physical_median,area_unit",
        "z.tif,0,3,370,50,92.5,12.5,µm^2",
        "z.tif,1,0,0,,0,,µm^2",
    ]
    assert crops() == ["z.tif-0-2.png", "z.tif-0-3.png", "z.tif-0-4.png"]


def test_named_groups_become_columns(segtool, plate):
    save("in/=other.png", boxes((40, 60)))
    segtool("run", "in", "-o", "out", *EXACT)
    patterns = ["--metadata", r"(?P<well>[A-H]\d+)_s(?P<site>\d)", "--metadata", "(?P<first>^.)"]
    for table in ("--table", "--counts"):
        result = segtool("export", "out", table, "-", *patterns)
        facts = {(row["well"], row["site"], row["first"]) for row in rows(result)}
        assert facts == {("B07", "2", "B"), ("", "", "'=")}
        assert "does not match 1 of 2" in result.stderr
    image = json.loads(segtool("export", "out", "--coco", "-", *patterns).stdout)["images"][1]
    assert image["metadata"] == {"well": "B07", "site": "2", "first": "B"}


@pytest.mark.parametrize("table", ["--table", "--counts"])
def test_a_group_cannot_take_a_columns_name(segtool, plate, table):
    result = segtool("export", "out", table, "a.csv", "--metadata", "(?P<plane>.)", status=2)
    assert "Rename" in result.stderr
    assert not Path("a.csv").exists()


def test_band_names_join_images_whose_bands_are_in_another_order(segtool):
    bands = {"DAPI": np.full((9, 9), 10, np.uint8), "GFP, 488": np.full((9, 9), 90, np.uint8)}
    for name, order in (("a.tif", list(bands)), ("b.tif", list(bands)[::-1])):
        save_stack(name, [bands[band] for band in order], "CYX", Channel={"Name": order})
    segtool("run", "in", "-o", "out", *EXACT, "--save", "regions")
    named = rows(segtool("export", "out", "--table", "-", "--band-names"))
    means = [(row["intensity_mean-DAPI"], row["intensity_mean-GFP, 488"]) for row in named]
    assert means == [("10.0", "90.0")] * 2
    assert "intensity_mean-0" in rows(segtool("export", "out", "--table", "-"))[0]


def test_classes_reach_the_table_and_cocos_categories(segtool, plate):
    cv2.imwrite("in/colour.png", np.full((9, 9, 3), (1, 2, 3), np.uint8))
    segtool("run", "in", "-o", "out", *EXACT)
    edit_record("out", "B07_s2.png", class_names=["seed, whole", "husk"], classes=[[0, 0, 2, 1, 2]])
    table = rows(segtool("export", "out", "--table", "-"))
    assert [row["class"] for row in table] == ["", "husk", "seed, whole", "husk", ""]
    assert list(table[0])[-2:] == ["feret_diameter_max", "class"]
    coco = json.loads(segtool("export", "out", "--coco", "-").stdout)
    names = {category["id"]: category["name"] for category in coco["categories"]}
    found = [names[annotation["category_id"]] for annotation in coco["annotations"]]
    assert found == ["region", "husk", "seed, whole", "husk", "region"]


def test_a_crop_holds_its_objects_own_pixels(segtool, plate):
    segtool("export", "out", "--crops", "crops")
    crop = cv2.imread("crops/B07_s2.png-3.png", cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(crop, np.full((4, 5, 4), (200, 200, 200, 255)))


def test_new_crops_replace_the_old_ones_unless_the_user_has_changed_any(segtool, plate):
    segtool("export", "out", "--crops", "crops")
    Path("crops/.DS_Store").write_text("a file manager's")
    segtool("export", "out", "--crops", "crops", "--min-area", 100)
    assert crops() == ["B07_s2.png-4.png"]
    Path("crops/B07_s2.png-4.png").write_text("retouched")
    for folder in ("crops", "in"):
        assert "holds files" in segtool("export", "out", "--crops", folder, status=2).stderr
    assert Path("crops/B07_s2.png-4.png").read_text() == "retouched"


def test_crops_name_an_image_whose_source_is_gone(segtool, plate):
    Path("in/B07_s2.png").unlink()
    assert "B07_s2.png" in segtool("export", "out", "--crops", "crops", status=1).stderr


def test_crops_that_cannot_be_made_again_are_not_deleted(segtool, plate):
    segtool("export", "out", "--crops", "crops")
    before = crops()
    Path("in").rename("unmounted")
    assert "stays as it is" in segtool("export", "out", "--crops", "crops", status=1).stderr
    assert crops() == before != []
    Path("unmounted").rename("in")
    segtool("export", "out", "--crops", "crops", "--min-area", 100)
    assert crops() == ["B07_s2.png-4.png"]


def test_a_dash_is_standard_output_and_never_a_file(segtool, plate):
    assert rows(segtool("eval", "out", "--csv", "-"))[0]["image"] == "B07_s2.png"
    assert "both write" in segtool("eval", "out", "--csv", "-", "--json", status=2).stderr
    assert "standard output" in segtool("run", "in", "-o", "-", status=2).stderr
    assert not Path("-").exists()
    segtool("export", "out", "--counts", "./-")
    assert Path("-").is_file()


def test_json_lists_what_a_run_wrote(segtool, plate):
    def written(*options):
        return json.loads(segtool("run", "in", "-o", "out", *EXACT, "--json", *options).stdout)[
            "written"
        ]

    assert written() == []
    files = [
        f"{Path.cwd()}/out/{path}" for path in ("cutout/B07_s2.png.png", "rois/B07_s2.png.zip")
    ]
    assert written("--save", "cutout,rois") == [{"image": "B07_s2.png", "files": files}]
    assert all(Path(file).is_file() for file in files)
