"""Training from a few outlines or strokes, and with classes."""

import csv
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from scripts.parcels import crop_shapes, parcels, shares_right
from segtool import segment
from segtool.images.annotations.marks import CLASS_STROKE, GROUND, OUTLINE, Marks
from segtool.images.labels import read_labels
from segtool.pipelines.model import load_model
from segtool.profiles.load import load_profile
from segtool.training.class_map import with_enough_detail
from segtool.training.hold_out import MOST_FITTED, MOST_SCORED, split_truth
from segtool.training.known import KnownPixels
from segtool.training.truth_summary import TruthSummary
from tests.evaluation.test_partial import segtool, strips

KINDS = ("pale, round", "pale, long", "red/grade-2")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, few_views):
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()


def seeds(seed):
    """36 seeds in three classes, of which two differ only in shape. Each with its outline."""
    rng, image, shapes = np.random.default_rng(seed), np.full((264, 264, 3), 40, np.uint8), []
    for place, kind in zip(np.ndindex(6, 6), rng.permutation(np.arange(36) % 3), strict=True):
        centre = (22 + 44 * np.array(place) + rng.integers(-3, 4, 2)).tolist()
        axes = (17, 8) if kind == 1 else (12, 12)
        ring = cv2.ellipse2Poly(centre, axes, int(rng.integers(180)), 0, 360, 10)
        colour = np.array((70, 70, 200) if kind == 2 else (190, 190, 190)) * rng.uniform(0.85, 1.1)
        cv2.fillPoly(image, [ring], colour.tolist())
        shapes.append({"label": KINDS[kind], "points": (ring + 0.5).tolist()})
    return np.uint8(rng.normal(image, 4).clip(0, 255)), shapes


def draw(path, shapes):
    Path(path).write_text(json.dumps({"shapes": shapes}))


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_what_outlines_and_strokes_say_of_regions():
    kinds = np.uint8([0, OUTLINE, GROUND, CLASS_STROKE, CLASS_STROKE])
    marks = Marks(strips(1, 0, 0, 2, 2, 3, 4, 4), kinds, ("", "", "", "sea", "land"))
    known = KnownPixels.of_regions(strips(*range(1, 9)), 8, marks)
    neighbours = np.int32([[region, region + 1] for region in range(1, 8)])
    pairs = known.pairs(neighbours, np.full(7, 0.75, np.float32))
    assert_array_equal(pairs, [0.75, np.nan, np.nan, 0, 1, 1, np.nan])
    assert_array_equal(known.background(), [0, np.nan, np.nan, 1, 1, 0, 0, 0])


@pytest.mark.parametrize("partial", [False, True])
def test_any_number_of_images_gives_a_bounded_sample(partial):
    plane = TruthSummary(
        1, ((1, OUTLINE, ""), (2, OUTLINE, "")), has_background=True, is_sketched=False
    )
    split = split_truth({(str(name), 0): plane for name in range(900)}, 0.2, partial=partial)
    assert (len(split.fitted), len(split.held_out)) == (MOST_FITTED, MOST_SCORED)
    assert partial or not set(split.fitted) & set(split.held_out)


def test_a_few_outlines_need_the_option_and_leave_the_other_objects_alone():
    image, shapes = seeds(0)
    cv2.imwrite("images/a.png", image)
    cv2.imwrite("images/b.png", seeds(1)[0])
    draw("images/a.json", [shape | {"label": ""} for shape in shapes[::7]])
    refusal = segtool("train images/a.png --truth images -o model", status=2).stderr
    assert "--partial" in refusal
    assert "a.png" in refusal
    report = json.loads(segtool("train images --truth images --partial -o model --json").stdout)
    assert (report["fitted"], report["held_out_unit"]) == (["a.png"], "shapes")
    assert load_model("model/model.npz").pairs.first.tolist() == (
        load_model(report["start"]).pairs.first.tolist()
    )
    assert segment(seeds(1)[0][..., ::-1], "model/profile.yaml").object_count == 36
    assert (
        "knows no classes"
        in segtool("run images -o o -p model/profile.yaml --save classes", 2).stderr
    )


def test_one_outline_is_too_few():
    cv2.imwrite("images/a.png", seeds(0)[0])
    draw("a.json", seeds(0)[1][:1])
    assert "two outlines" in segtool("train images --truth a.json --partial -o m", status=2).stderr


def test_classes_of_outlines_reach_every_output():
    Path("truth").mkdir()
    for seed, name in enumerate("abc"):
        cv2.imwrite(f"images/{name}.png", seeds(seed)[0])
        draw(f"truth/{name}.json", seeds(seed)[1])
    draw("a.json", seeds(0)[1][:18])
    segtool("train images --truth a.json --partial -o model")
    segtool("run images -o out -p model/profile.yaml -j 1 --save classes,regions,polygons,rois")
    assert json.loads(segtool("eval out --truth truth --json").stdout)["class_accuracy"] >= 0.95

    names, painted = sorted(KINDS), read_labels("out/classes/b.png.png")
    regions = rows("out/regions/b.png.csv")
    summary = [row for row in rows("out/classes.csv") if row["image"] == "b.png"]
    segtool("export out --counts counts.csv --coco coco.json")
    counts = rows("counts.csv")[1]
    assert [row["class"] for row in summary] == names
    for number, row in enumerate(summary, 1):
        areas = [int(each["area"]) for each in regions if each["class"] == row["class"]]
        assert int(row["count"]) == len(areas) == int(counts[f"count-{row['class']}"])
        assert int(row["area"]) == sum(areas) == (painted == number).sum()
        assert int(counts[f"area_total-{row['class']}"]) == sum(areas)
    for own in ("coco.json", "out/polygons", "out/rois"):
        assert json.loads(segtool(f"eval out --truth {own} --json").stdout)["class_accuracy"] == 1

    segtool("run images -o out -p default -j 1")
    assert rows("out/classes.csv") == []


@pytest.mark.parametrize("shape_type", ["line", "rectangle"])
def test_strokes_or_sample_areas_map_a_scene_by_all_its_bands(shape_type):
    image, field = parcels(0)
    tifffile.imwrite("images/a.tif", image, planarconfig="contig", photometric="minisblack")
    draw("a.json", crop_shapes(field, shape_type))
    if shape_type == "line":
        assert "--partial" in segtool("train images --truth a.json -o model", status=2).stderr
    segtool("train images --truth a.json --partial -o model")

    image, field = parcels(1)
    assert min(shares_right(segment(image, "model/profile.yaml"), field)) >= 0.95
    with pytest.raises(ValueError, match="from 6 bands, and this image has 3"):
        segment(image[..., 3:], "model/profile.yaml")


def test_a_class_map_is_as_coarse_as_keeps_its_patches():
    def detail(*by_plane):
        return with_enough_detail(load_profile(), np.array(by_plane)).merge.detail

    assert detail([99, 99, 99, 99, 100]) == 0.5
    assert detail([99, 99, 99, 99, 100], [60, 80, 98, 99, 100]) == 0.85
    assert detail([50, 60, 70, 80, 100]) == 0.95
