"""Each picture and map is read back with a library that its users would use."""

import io
import tracemalloc
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
import tifffile

from segtool.errors import UsageError
from segtool.images.image import ArrayImage, PixelSize
from segtool.images.labels import read_labels
from segtool.outputs.kinds import check_kinds
from segtool.outputs.render import render
from segtool.profiles.load import load_profile
from tests.images.support import read
from tests.outputs.scenes import as_results as results


def grey(planes, height, width, **fields):
    return ArrayImage(np.full((planes, height, width, 1), 100, np.uint8), **fields)


def opened(output):
    return np.array(PIL.Image.open(io.BytesIO(output.data)))


def is_line(picture):
    return picture[..., 0].astype(int) - picture[..., 2] > 150


@pytest.mark.parametrize("kind", ["labels", "atoms"])
@pytest.mark.parametrize(
    ("largest", "is_tiff", "suffix"),
    [(65535, False, ".png"), (65536, False, ".tif"), (9, True, ".tif")],
)
def test_labels_come_back_exactly(kind, largest, is_tiff, suffix):
    labels = [[0, 1], [2, largest]]
    output = render(kind, grey(1, 2, 2, is_picture=not is_tiff), results(labels))
    assert output.suffix == suffix
    assert opened(output).tolist() == labels


@pytest.mark.parametrize(
    "axes", [(("T", 3),), (("T", 2), ("Z", 2)), (("Z", 2), ("T", 3)), (("I", 4),), (("Q", 20),)]
)
def test_labels_keep_every_plane_and_their_nesting(tmp_path, axes):
    sizes = [size for _, size in axes]
    labels = np.arange(np.prod(sizes) * 20 * 3).reshape(-1, 20, 3)
    output = render("labels", grey(*labels.shape, plane_axes=axes), results(*labels))
    (path := tmp_path / f"labels{output.suffix}").write_bytes(output.data)
    assert np.array_equal(tifffile.imread(path), labels.reshape(*sizes, 20, 3))
    assert np.array_equal(read_labels(path), labels)


@pytest.mark.parametrize(
    ("axes", "largest"), [((), 2), ((), 70_000), ((("Z", 2), ("T", 3)), 2), ((("I", 2),), 2)]
)
def test_labels_keep_a_microscopes_calibration(tmp_path, axes, largest):
    planes = int(np.prod([size for _, size in axes]))
    image = grey(
        planes, 1, 2, is_picture=False, pixel_size=PixelSize(0.5, 0.25, "µm"), plane_axes=axes
    )
    output = render("labels", image, results(*[[[1, largest]]] * planes))
    (tmp_path / "a.tif").write_bytes(output.data)
    assert read(tmp_path / "a.tif").header.pixel_size == image.header.pixel_size


def test_the_mean_of_a_tall_image_needs_little_more_than_two_copies_of_it(monkeypatch):
    monkeypatch.setattr("segtool.images.strips._STRIP_PIXELS", 1)
    image, stripes = grey(1, 8192, 64), results(np.arange(8192 * 64).reshape(-1, 64) // 6400 + 1)
    render("mean", image, stripes)  # loads the kernel
    tracemalloc.start()
    output = render("mean", image, stripes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (opened(output) == 100).all()
    assert peak < 2.5 * opened(output).nbytes


@pytest.mark.parametrize("anchor", ["Area", "Point"])
@pytest.mark.parametrize("transform", [(5e5, 30, 0, 4e6, 0, -20), (5e5, 3, 4, 4e6, 4, -3)])
@pytest.mark.parametrize("crs", ["EPSG:32633", "+proj=laea +lat_0=52 +lon_0=11 +ellps=GRS80"])
def test_gdal_finds_the_sources_place_in_the_labels(tmp_path, anchor, transform, crs):
    rasterio = pytest.importorskip("rasterio")
    place = {"crs": crs, "transform": rasterio.Affine.from_gdal(*transform)}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 2, 1, 1, dtype="uint8", **place) as source:
        source.update_tags(AREA_OR_POINT=anchor)
        source.write(np.ones((1, 1, 2), np.uint8))
    image = read(tmp_path / "a.tif")
    assert image.header.georeference.transform == pytest.approx(transform, abs=1e-6)
    assert image.header.pixel_size.width * image.header.pixel_size.height == abs(
        place["transform"].determinant
    )
    (tmp_path / "b.tif").write_bytes(render("labels", image, results([[0, 1]])).data)
    with rasterio.open(tmp_path / "a.tif") as source, rasterio.open(tmp_path / "b.tif") as labels:
        assert (labels.crs, labels.transform, labels.nodata) == (source.crs, source.transform, 0)
        assert labels.read(1).tolist() == [[0, 1]]


def test_mean_paints_each_region_and_leaves_no_data_transparent():
    pixels = np.uint8([[[[10, 20, 30], [30, 40, 70], [1, 2, 3], [9, 9, 9]]]])
    output = render("mean", ArrayImage(pixels, colour=True), results([[1, 1, 2, 0]]))
    assert opened(output).tolist() == [[[20, 30, 50, 255]] * 2 + [[1, 2, 3, 255], [0, 0, 0, 0]]]


def test_pictures_show_the_bands_that_were_segmented():
    image = ArrayImage(np.uint8([[[[10, 20, 30, 40, 50]]]]))
    profile = load_profile("default", {"input.bands": [5, 4, 1]})
    assert opened(render("mean", image, results([[1]]), profile)).tolist() == [[[50, 40, 10]]]


def test_the_mean_of_a_stack_has_a_page_for_each_plane():
    image = ArrayImage(np.uint8([10, 20]).reshape(2, 1, 1, 1), plane_axes=(("Z", 2),))
    output = render("mean", image, results([[1]], [[1]]))
    assert tifffile.imread(io.BytesIO(output.data)).ravel().tolist() == [10] * 3 + [20] * 3


def test_edges_and_strength_span_their_types():
    result = SimpleNamespace(
        reliable_edges=lambda: np.array([[False, True]]),
        strength=lambda: np.float32([[0, 1e-9, 1]]),
    )
    assert opened(render("edges", grey(1, 1, 2), [result])).tolist() == [[0, 255]]
    assert opened(render("strength", grey(1, 1, 3), [result])).tolist() == [[0, 1, 65535]]


@pytest.mark.parametrize("width", [300, 3000, 9000])
def test_the_overlays_boundary_is_unbroken_and_in_place_at_any_reduction(width):
    labels = np.ones((100, width))
    labels[:, width // 3 :] = 2
    lines = is_line(opened(render("overlay", grey(1, 100, width), results(labels))))
    assert lines.shape[1] == min(width, 2048)
    assert lines.any(axis=1).all()
    assert np.abs(np.nonzero(lines)[1] - lines.shape[1] / 3).max() < 2


def test_the_overlay_brightens_a_dim_picture_and_leaves_the_source_alone():
    pixels = np.zeros((1, 40, 40, 3), np.uint8)
    pixels[:, :, 20:] = 60
    picture = opened(render("overlay", ArrayImage(pixels, colour=True), results(np.ones((40, 40)))))
    assert picture[:, :16].max() < 10 and picture[:, 24:].min() > 245
    assert pixels.max() == 60


def test_the_overlay_of_a_stack_shows_every_plane():
    labels = np.ones((5, 900, 900))
    labels[:, :, 450:] = 2
    picture = opened(render("overlay", grey(5, 900, 900), results(*labels)))
    assert max(picture.shape) <= 2048
    assert is_line(picture[[100, -100]]).sum(axis=1).tolist() == [3, 2]


def test_kinds_are_checked_against_the_profile():
    with pytest.raises(UsageError, match="Did you mean 'overlay'"):
        check_kinds(["overlays"], load_profile())
    with pytest.raises(UsageError, match="no watershed"):
        check_kinds(["edges"], load_profile("graph"))
