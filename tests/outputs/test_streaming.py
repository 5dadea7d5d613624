"""A streamed image gives what the same image gives in memory. A low limit makes it stream."""

import resource
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pyogrio.raw
import pytest
import rasterio
import tifffile

from segtool.batch.production import estimate
from segtool.errors import ImageError
from segtool.outputs.render import render
from segtool.profiles.load import load_profile
from tests.images.support import opened, read
from tests.outputs.scenes import as_results, tangle

STREAM = "--set=input.max_megapixels=0.01"
KINDS = "--save=overlay,mean,atoms,regions,polygons"
PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500000, 0, -10, 4600000)}


@pytest.fixture(autouse=True)
def narrow_strips(monkeypatch):
    monkeypatch.setattr("segtool.images.strips._STRIP_PIXELS", 1)
    monkeypatch.setattr("segtool.outputs.polygons.geopackage._POLYGONS_AT_ONCE", 50)


def fields(bands, dtype):
    """Patches on 530 x 300 pixels, which is three strips of rows. A corner is 0."""
    labels = tangle(0, (530, 300), smooth=14, no_data=False)
    random = np.random.default_rng(0)
    pixels = random.uniform(40, 220, (labels.max() + 1, bands))[labels]
    pixels += random.normal(0, 2, pixels.shape)
    pixels[:30, :40] = 0
    return (pixels * (1 if dtype == "uint8" else 10)).astype(dtype)


def write_slide():
    resolution = {"resolution": (2e4, 4e4), "resolutionunit": "CENTIMETER"}
    tifffile.imwrite("a.tif", fields(3, "uint8"), tile=(64, 64), compression="zlib", **resolution)


def write_map():
    with rasterio.open("a.tif", "w", "GTiff", 300, 530, 5, dtype="int16", nodata=0, **PLACE) as f:
        f.write(fields(5, "int16").transpose(2, 0, 1))


def content(out, kind):
    (path,) = Path(out, kind).iterdir()
    if kind in ("labels", "atoms", "mean"):
        image = read(path, alpha="band")
        return image.pixels
    if path.suffix == ".gpkg":
        about, _, geometry, columns = pyogrio.raw.read(path)
        return about["crs"], geometry, columns
    return path.read_bytes()


@pytest.mark.parametrize(("write", "profile"), [(write_slide, "default"), (write_map, "landcover")])
def test_every_output_equals_that_made_in_memory(segtool, monkeypatch, write, profile):
    write()
    run = ("run", "a.tif", "-j1", "-p", profile, KINDS, "-o")
    segtool(*run, "held")
    monkeypatch.delattr("segtool.batch.production.read_image")
    assert "Warning" not in segtool(*run, "streamed", STREAM).stderr
    for kind in ("labels", "overlay", "mean", "atoms", "regions", "polygons"):
        np.testing.assert_equal(content("streamed", kind), content("held", kind), err_msg=kind)
    assert content("streamed", "labels").max() > 10
    source, labels = (read(p) for p in ("a.tif", "streamed/labels/a.tif.tif"))
    assert labels.header.pixel_size == source.header.pixel_size is not None


def test_labels_keep_a_pixel_size_in_nanometres(segtool):
    size = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm"}
    tifffile.imwrite("a.tif", fields(1, "uint8")[..., 0], ome=True, metadata=size)
    segtool("run", "a.tif", "-o", "out", "-j1", STREAM)
    assert read("out/labels/a.tif.tif").header.pixel_size == (0.25, 0.25, "µm")


@pytest.mark.parametrize("room", [4096, 200_000])
def test_a_geopackage_that_does_not_fit_on_the_disk_is_an_os_error(segtool, room):
    write_map()
    planes = as_results(tangle(0, (530, 300), smooth=3))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with opened("a.tif") as image:
        render("polygons", image, planes)  # so that no kernel is saved under the limit
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(OSError, match="GeoPackage"):
                render("polygons", image, planes, path=Path("a.gpkg"))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_labels_are_a_tiled_compressed_bigtiff_on_the_map(segtool):
    write_map()
    segtool("run", "a.tif", "-o", "out", "-j1", STREAM)
    with tifffile.TiffFile("out/labels/a.tif.tif") as file:
        assert file.is_bigtiff
    with rasterio.open("out/labels/a.tif.tif") as file:
        assert (file.crs, file.transform, file.nodata) == (*PLACE.values(), 0)
        assert (file.block_shapes, file.compression.name) == ([(256, 256)], "deflate")
        np.testing.assert_array_equal(file.read(1) == 0, (fields(5, "int16") == 0).all(axis=2))


def test_the_report_and_the_exports_of_a_streamed_run_read_nothing_whole(segtool, monkeypatch):
    def products(out):
        segtool("report", out)
        segtool("export", out, "--table", f"{out}.csv", "--coco", f"{out}.json")
        segtool("export", out, "--crops", f"{out}-crops", "--min-area", 3000)
        crops = {path.name: path.read_bytes() for path in Path(f"{out}-crops").iterdir()}
        assert crops
        pictures = {p.name[25:]: p.read_bytes() for p in Path(out, "report/pictures").iterdir()}
        assert len(pictures) == 2
        return pictures, crops, Path(f"{out}.csv").read_bytes(), Path(f"{out}.json").read_bytes()

    write_map()
    segtool("run", "a.tif", "-o", "held", "-j1")
    expected = products("held")
    monkeypatch.delattr("segtool.images.image.Image.load")
    segtool("run", "a.tif", "-o", "streamed", "-j1", STREAM)
    assert products("streamed") == expected


@pytest.mark.parametrize(
    "kind", ["labels", "overlay", "mean", "regions", "polygons", "cutout", "rois"]
)
def test_no_writer_holds_the_whole_image(tmp_path, kind):
    height, width = 16384, 1024
    tiles = (np.zeros((256, 256, 3), np.uint8) for _ in range(64 * 4))
    layout = {"shape": (height, width, 3), "dtype": "u1", "tile": (256, 256), "compression": "zlib"}
    tifffile.imwrite(tmp_path / "a.tif", tiles, **layout)
    stripes = np.arange(height, dtype=np.int32)[:, np.newaxis] // 100 + 1
    result = SimpleNamespace(
        shape=(height, width),
        regions=stripes.max(),
        is_background=np.arange(stripes.max() + 1) == 1,
        label_rows=lambda rows: stripes[rows].repeat(width, axis=1),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("segtool.images.tiff.segments._CACHED_TILE_BYTES", 1 << 20)
        with opened(tmp_path / "a.tif") as image:
            render(kind, image, [result], path=tmp_path / "loads-the-kernels")
            tracemalloc.start()
            render(kind, image, [result], path=tmp_path / "output")
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
    assert peak < height * width


@pytest.mark.parametrize(
    ("name", "options", "cure"),
    [
        ("a.png", [], "tiled TIFF"),
        ("a.tif", ["--save=strength"], "does not save strength"),
        *(("a.tif", ["-p", name], "default or merge-c2") for name in ("graph", "graph-srm", "srm")),
    ],
)
def test_what_cannot_be_streamed_is_refused_with_its_cure(segtool, name, options, cure):
    cv2.imwrite(name, np.zeros((200, 200), np.uint8))
    message = segtool("run", name, "-o", "out", "-j1", STREAM, *options, status=1).stderr
    assert cure in message
    assert "input.max_megapixels" in message


def write_empty_tiff(path, side):
    """A sparse file: all its tiles are left out."""
    options = {"tiled": True, "sparse_ok": True, "blockxsize": 1024, "blockysize": 1024}
    rasterio.open(path, "w", "GTiff", side, side, 3, dtype="uint8", **PLACE, **options).close()


def test_the_header_decides_the_way_and_the_memory(tmp_path):
    default, graph = load_profile(), load_profile("graph")
    for side in (10_000, 20_000, 50_000):
        write_empty_tiff(tmp_path / f"{side}.tif", side)
    assert estimate(tmp_path / "20000.tif", [graph, default]).memory < 5e9
    streamed = estimate(tmp_path / "10000.tif", [default]).memory
    assert estimate(tmp_path / "10000.tif", [graph]).memory > 2 * streamed
    assert estimate(tmp_path / "10000.tif", [default], ["edges"]).memory > 2 * streamed
    with pytest.raises(ImageError, match="Streaming stops at 2000"):
        estimate(tmp_path / "50000.tif", [default])


def test_eval_refuses_labels_that_it_cannot_hold(segtool):
    for folder in ("labels", "truth"):
        Path(folder).mkdir()
        write_empty_tiff(f"{folder}/a.tif", 20_000)
    assert "400 megapixels" in segtool("eval", "labels", "--truth", "truth", status=2).stderr
