"""The guides' commands run as they are written, and do what the pages say."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pyogrio.raw
import pytest
import shapely
import tifffile
from pycocotools.coco import COCO

from scripts.manual.examples import clip_of_cells
from scripts.manual.guides import DOCS, copy_inputs, printed_by, with_fresh_output


@pytest.fixture(autouse=True)
def in_a_copy_of_the_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copy_inputs(tmp_path)


def sections(page, *headings):
    """The text below those headings, or else the whole page."""
    text = (DOCS / page).read_text(encoding="utf-8")
    parts = (re.split(r"\n##+ ", text.split(f"## {heading}\n")[1])[0] for heading in headings)
    return "".join(parts) or text


def follow(page, *headings):
    return with_fresh_output(sections(page, *headings), Path.cwd())


def run_every_block(page, *headings):
    for commands in re.findall(r"```sh\n([^`]*)```", sections(page, *headings)):
        printed_by(commands, Path.cwd())


def rows(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


def test_only_a_block_that_shows_its_output_is_run():
    page = "```sh\nfalse\n```\n\nText.\n\n```sh\necho $((6 * 7))\n```\n\n```text\nstale\n```\n"
    assert with_fresh_output(page, Path.cwd()) == page.replace("stale", "42")


def test_the_readme_counts_and_reports():
    assert "nuclei.tif,20\n" in follow("../README.md")
    assert Path("out/report/index.html").exists()


def test_the_twenty_nuclei_are_counted_and_measured():
    assert re.search(r"nuclei.tif,0,20,.*µm\^2", follow("counting.md"))
    assert sum(row["image"] == "nuclei.tif" for row in rows("objects.csv")) == 20


def test_photographs_become_annotations():
    follow("photographs.md", "Split a folder", "Start annotating from the regions")
    assert len(COCO("photos.json").imgToAnns) == len(list(Path("sample_images").glob("*.jpg")))
    assert Path("photos/report/index.html").exists()


@pytest.mark.skipif(not shutil.which("ogr2ogr"), reason="GDAL's programs are not installed")
def test_the_green_fields_are_picked_out():
    follow("remote-sensing.md")
    red, *_, infrared = np.moveaxis(tifffile.imread("docs/examples/farm.tif").astype(float), 2, 0)
    green_pixels = np.count_nonzero((infrared - red) / (infrared + red) > 0.4)
    polygons = shapely.from_wkb(pyogrio.raw.read("green.gpkg")[2])
    assert shapely.area(polygons).sum() == pytest.approx(10 * 10 * green_pixels, rel=0.05)


def test_each_cell_of_the_clip_gets_a_track():
    follow("video.md")
    _, truth, parents = clip_of_cells()
    tracks = rows("tracks.csv")
    assert len(tracks) == truth.max()
    assert sum(bool(track["parent"]) for track in tracks) == len(parents)


def test_twenty_outlines_count_the_cells_of_other_pictures():
    run_every_block("teaching.md")
    assert all(int(row["regions"]) > 1.2 * 44 for row in rows("first/summary.csv"))
    counted = rows("out/classes.csv")
    assert len(counted) == 3 * 2
    for row in counted:
        true = {"healthy": 29, "infected": 15}[row["class"]]
        assert int(row["count"]) == pytest.approx(true, abs=1)
    assert Path("better/model.npz").exists()


@pytest.mark.skipif(not shutil.which("label-studio-converter"), reason="no label-studio-sdk")
def test_label_studios_importer_takes_every_polygon():
    run_every_block("report-and-export.md", "Label Studio")
    coco, (task,) = COCO("coins.json"), json.loads(Path("tasks.json").read_text())
    assert task["data"]["image"] == "/data/local-files/?d=sample_images/coins.png"
    shapes = [each["value"] for each in task["annotations"][0]["result"]]
    polygons = [shape for shape in shapes if shape.get("polygonlabels") == ["coin"]]
    assert polygons
    size = np.array([coco.imgs[1]["width"], coco.imgs[1]["height"]])
    for polygon, annotation in zip(polygons, coco.anns.values(), strict=True):
        in_pixels = np.array(polygon["points"]) * size / 100
        np.testing.assert_allclose(in_pixels.ravel(), annotation["segmentation"][0])
    assert 'value="coin"' in Path("tasks.label_config.xml").read_text()
