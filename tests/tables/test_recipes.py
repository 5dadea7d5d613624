"""The recipes in the manual run as they are written."""

import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyogrio.raw
import pytest
import rasterio
import shapely
from pycocotools.coco import COCO

from tests.batch.support import ENVIRONMENT
from tests.conftest import ROOT


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Run the code below one heading, and return what the last block printed."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "sample_images", "sample_images")

    def run(heading):
        page = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
        section = page.split(f"## {heading}\n")[1].split("\n## ")[0]
        for language, code in re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL):
            program = ["sh", "-ec"] if language == "sh" else [sys.executable, "-c"]
            done = subprocess.run([*program, code], env=ENVIRONMENT, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_photographs_become_annotations(follow):
    follow("Photographs and annotation")
    coco = COCO("photos.json")
    assert len(coco.imgToAnns) == len(list(Path("sample_images").glob("*.jpg")))
    assert Path("out-photos/report/index.html").exists()


def test_the_twenty_nuclei_are_counted(follow):
    (row,) = csv.DictReader(follow("Microscopy").splitlines())
    assert (row["count"], row["area_unit"]) == ("20", "µm^2")


@pytest.mark.skipif(not shutil.which("label-studio-converter"), reason="no label-studio-sdk")
def test_label_studios_importer_takes_every_polygon(follow):
    follow("Label Studio")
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


@pytest.mark.skipif(not shutil.which("ogr2ogr"), reason="GDAL's programs are not installed")
def test_a_green_field_is_picked_out(follow):
    bands = np.random.default_rng(0).integers(95, 105, (4, 100, 120), np.uint8)
    bands[0, 20:70, 30:90] -= 60
    bands[3, 20:70, 30:90] += 100
    Path("scenes").mkdir()
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500000, 0, -10, 4600000)}
    with rasterio.open(
        "scenes/farm.tif", "w", "GTiff", 120, 100, 4, dtype="uint8", **place
    ) as file:
        file.write(bands)
    follow("Remote sensing")
    polygons = shapely.from_wkb(pyogrio.raw.read("vegetation.gpkg")[2])
    assert shapely.area(polygons).sum() == pytest.approx(500 * 600, rel=0.05)
