import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyogrio.raw
import pytest
import rasterio
import shapely
from rasterio.features import rasterize
from rasterio.transform import Affine

from segtool.errors import ImageError
from segtool.images.image import ArrayImage
from segtool.outputs.render import render
from tests.images.support import read
from tests.outputs.scenes import as_results, tangle

NORTH_UP = Affine(10, 0, 500000, 0, -10, 4600000)
OWN_CRS = "+proj=laea +lat_0=40 +lon_0=7 +x_0=100 +y_0=200 +datum=WGS84 +units=m"


def write_scene(crs="EPSG:32633", transform=NORTH_UP, **tags):
    """Four 8-bit bands, whose last GDAL tags as alpha. A disc shows in that band alone."""
    bands = np.full((4, 80, 100), 60, np.uint8)
    bands[:3, :, 70:] = 180
    y, x = np.ogrid[:80, :100]
    bands[3] = np.where(np.hypot(y - 40, x - 35) < 20, 220, 90)
    bands[:, :8, :12] = 0
    size = {"width": 100, "height": 80, "count": 4, "dtype": "uint8", "nodata": 0}
    with rasterio.open("scene.tif", "w", crs=crs, transform=transform, **size) as file:
        file.update_tags(**tags)
        file.write(bands)


def read_layer():
    about, _, geometry, columns = pyogrio.raw.read("out/polygons/scene.tif.gpkg")
    return (
        about["crs"],
        shapely.from_wkb(geometry),
        dict(zip(about["fields"], columns, strict=True)),
    )


@pytest.mark.parametrize(
    ("crs", "transform", "tags"),
    [
        ("EPSG:32633", NORTH_UP, {}),
        ("EPSG:4326", Affine(1e-4, 0, 12.5, 0, -1e-4, 41.9), {"AREA_OR_POINT": "Point"}),
        (OWN_CRS, Affine(8, 6, 500000, 6, -8, 4600000), {}),
    ],
)
def test_labels_and_polygons_lie_on_the_source(segtool, crs, transform, tags):
    write_scene(crs, transform, **tags)
    segtool("run", "scene.tif", "-o", "out", "-j1", "--save", "polygons")
    layer_crs, polygons, table = read_layer()
    with rasterio.open("out/labels/scene.tif.tif") as file, rasterio.open("scene.tif") as source:
        assert (file.crs, file.transform, file.nodata) == (source.crs, source.transform, 0)
        assert rasterio.CRS.from_user_input(layer_crs) == source.crs
        labels = file.read(1)
    assert not labels[:8, :12].any()
    assert shapely.is_valid(polygons).all()
    burnt = rasterize(zip(polygons, table["label"], strict=True), labels.shape, transform=transform)
    np.testing.assert_array_equal(burnt, labels)
    if crs != "EPSG:4326":
        np.testing.assert_allclose(table["area_physical"], shapely.area(polygons))


def test_a_band_tagged_as_alpha_can_be_segmented_and_measured(segtool):
    write_scene()
    segtool("run", "scene.tif", "-o", "out", "-j1", "--save=polygons", "--set=input.bands=[4,1,2]")
    _, polygons, table = read_layer()
    disc = table["intensity_mean-3"].argmax()
    assert polygons[disc].area == pytest.approx(np.pi * 200**2, rel=0.1)


def test_the_simplify_setting_reaches_the_polygons_of_a_finished_run(segtool):
    write_scene()
    run = ("run", "scene.tif", "-o", "out", "-j1", "--set=input.bands=[4,1,2]")
    segtool(*run)
    segtool(*run, "--save", "polygons")
    exact = shapely.get_num_coordinates(read_layer()[1]).sum()
    segtool(*run, "--set", "polygons.simplify=1.5")
    assert shapely.get_num_coordinates(read_layer()[1]).sum() < exact / 2


def test_a_tile_of_no_data_gives_an_empty_layer(segtool):
    place = {"crs": "EPSG:32633", "transform": NORTH_UP, "nodata": 0}
    rasterio.open("scene.tif", "w", "GTiff", 20, 20, 1, dtype="uint16", **place).close()
    segtool("run", "scene.tif", "-o", "out", "-j1", "--save", "overlay,mean,regions,polygons")
    segtool("report", "out")
    segtool("export", "out", "--table", "all.csv", "--coco", "coco.json")
    assert len(read_layer()[1]) == 0
    assert len(Path("all.csv").read_text().splitlines()) == 1


def test_many_polygons_with_holes_rasterise_to_their_labels(segtool):
    write_scene()
    labels = tangle(3, (80, 100), classes=2, no_data=False)
    image = read("scene.tif")
    render("polygons", image, as_results(labels), path=Path("a.gpkg"))
    _, _, geometry, columns = pyogrio.raw.read("a.gpkg")
    polygons = shapely.from_wkb(geometry)
    assert len(polygons) > 1000 and shapely.get_num_interior_rings(polygons).any()
    shapes = zip(polygons, columns[1], strict=True)
    assert np.array_equal(rasterize(shapes, labels.shape, transform=NORTH_UP), labels)


def test_more_bands_than_a_geopackage_has_columns_are_refused(segtool):
    write_scene()
    image = read("scene.tif")
    image = ArrayImage(np.zeros((1, 1, 1, 500), np.uint8), georeference=image.header.georeference)
    with pytest.raises(ImageError, match="fewer bands"):
        render("polygons", image, as_results([[1]]))


def test_only_the_polygons_need_the_geo_extra(segtool, monkeypatch):
    write_scene()
    monkeypatch.setitem(sys.modules, "pyogrio", None)
    monkeypatch.setitem(sys.modules, "rasterio", None)
    segtool("run", "scene.tif", "-o", "out", "-j1", "--save", "regions")
    assert Path("out/labels/scene.tif.tif").exists()
    monkeypatch.delattr(
        "segtool.batch.production.OutputProducer._segment"
    )  # it must not get that far
    result = segtool("run", "scene.tif", "-o", "other", "-j1", "--save", "polygons", status=1)
    assert "source folder, run: pip install '.[geo]'" in result.stderr


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="GDAL's programs are not installed")
def test_gdals_programs_read_both_without_complaint(segtool):
    write_scene()
    segtool("run", "scene.tif", "-o", "out", "-j1", "--save", "polygons")
    for command, expected in (
        (["gdalinfo", "out/labels/scene.tif.tif"], "NoData Value=0"),
        (["ogrinfo", "-so", "-al", "out/polygons/scene.tif.gpkg"], "Geometry: Polygon"),
    ):
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        assert result.stderr == ""
        assert expected in result.stdout
        assert 'ID["EPSG",32633]' in result.stdout
