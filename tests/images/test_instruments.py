"""The files of microscopes and GIS programs, against answers that their own libraries gave."""

import os
import re
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from scripts.benchmark.microscope_files import enlarge_nd2, write_lif
from segtool.errors import ImageError
from segtool.images.files import ImageFiles
from segtool.images.readers import count_scenes
from tests.images.support import header_of, noise, opened, read, rows_of

pytest.importorskip("rasterio")


@pytest.fixture
def czi():
    return pytest.importorskip("pylibCZIrw.czi", reason="no CZI reader: run `make czi`")


@pytest.fixture(params=["czi", "nd2", "lif"])
def microscope_files(request, data):
    """The public files of one format."""
    if request.param == "czi":
        request.getfixturevalue("czi")
    files = sorted((data / "formats/microscope").glob(f"*.{request.param}"))
    assert files
    return files


def scenes(path):
    return [read(ImageFiles(str(path), scene)) for scene in range(count_scenes(path))]


@pytest.mark.parametrize("is_czi", [True, False], ids=["czi", "others"])
def test_every_image_gives_its_stated_size_mean_pixel_size_and_place(data, request, is_czi):
    if is_czi:
        request.getfixturevalue("czi")
    rows = rows_of(data / "formats/manifest.tsv")
    rows = [row for row in rows if row["mean"] and row["path"].endswith(".czi") == is_czi]
    assert rows
    for row in rows:
        images = scenes(data / "formats" / row["path"])
        headers = [image.header for image in images]
        for side in ("height", "width"):
            assert ",".join(str(getattr(each, side)) for each in headers) == row[side], row
        assert {each.bands for each in headers} == {int(row["bands"])}, row
        assert sum(each.planes for each in headers) == int(row["planes"]), row
        values = np.concatenate([image.pixels.ravel() for image in images])
        assert values.mean() == pytest.approx(float(row["mean"]), rel=0.001), row
        size, place = headers[0].pixel_size, headers[0].georeference
        if row["pixel_size"].endswith("um"):
            stated = pytest.approx(float(row["pixel_size"].split()[0]), rel=1e-5)
            assert size == (stated, stated, "µm"), row
        elif row["crs_and_origin"]:
            crs, x, y = re.match(
                r"(.*); top-left corner (.*), (.*)", row["crs_and_origin"]
            ).groups()
            side = float(row["pixel_size"].split()[0])
            assert place.transform == pytest.approx((float(x), side, 0, float(y), 0, -side)), row
            code = place.crs() and place.crs().to_epsg()
            assert (f"EPSG:{code}" if code else "no CRS") == crs, row
        else:
            assert size is None, row


def test_axes_spacing_and_channel_names_are_in_the_header(data):
    folder = data / "formats/microscope"
    nikon, leica = header_of(folder / "cluster.nd2"), header_of(next(folder.glob("*.lif")))
    assert (nikon.plane_axes, nikon.z_spacing) == ((("T", 3), ("Z", 10)), 0.5)
    assert nikon.frame_interval > 0 and len(set(nikon.band_names)) == 2
    assert (leica.plane_axes, leica.band_names) == (
        (("T", 2), ("M", 4), ("Z", 3)),
        ("Green", "Red"),
    )
    assert (leica.z_spacing, leica.frame_interval) == pytest.approx((6.2276, 8.271), rel=1e-4)


def test_czi_channel_names_are_in_the_header(data, czi):
    folder = data / "formats/microscope"
    assert header_of(next(folder.glob("S3*.czi"))).band_names == ("DAPI",)


def test_planes_and_channels_are_where_the_libraries_have_them(data):
    import liffile
    import nd2

    for pattern, library in (("*.nd2", nd2), ("*.lif", liffile)):
        path = next((data / "formats/microscope").glob(pattern))
        expected = np.moveaxis(library.imread(path), -3, -1)
        assert_array_equal(read(path).pixels, expected.reshape(-1, *expected.shape[-3:]))


@pytest.mark.parametrize("shape", [(2, 1, 5, 7), (2, 3, 41, 50), (1, 70, 9, 8)])
def test_a_lif_is_read_whole_whatever_its_channels(tmp_path, shape):
    write_lif(path := tmp_path / "a.lif", stack := noise(*shape, dtype=np.uint16))
    assert_array_equal(read(path).pixels, stack.transpose(0, 2, 3, 1))
    with opened(path) as image, pytest.raises(ImageError, match="incomplete"):
        os.truncate(path, path.stat().st_size - 2)
        image.read(len(stack) - 1)


def test_an_enlarged_nd2_holds_its_new_frames(data, tmp_path):
    frame = noise(2, 50, 60, dtype=np.uint16)
    enlarge_nd2(data / "formats/microscope/cluster.nd2", path := tmp_path / "a.nd2", frame)
    assert_array_equal(read(path).pixels, [frame.transpose(1, 2, 0)] * 30)


def test_a_cut_microscope_file_fails(microscope_files, tmp_path):
    for path in microscope_files:
        for share in (0.001, 0.3, 0.6, 0.9):
            content = path.read_bytes()
            (cut := tmp_path / path.name).write_bytes(content[: int(len(content) * share)])
            with pytest.raises(ImageError, match=r"truncated|damaged"):
                scenes(cut)


def test_a_missing_extra_is_named(data, monkeypatch):
    for name in ("czi", "nd2", "lif"):
        monkeypatch.delitem(sys.modules, f"segtool.images.{name}", raising=False)
    for library in ("pylibCZIrw", "nd2", "liffile"):
        monkeypatch.setitem(sys.modules, library, None)
    for path in (data / "formats/microscope").iterdir():
        with pytest.raises(ImageError, match=rf"pip install '\.\[{path.suffix[1:]}\]'"):
            read(path)


def test_czi_colour_is_rgb_and_a_mosaics_gaps_are_no_data(czi, tmp_path):
    tile = noise(20, 30, 3)
    with czi.create_czi(str(path := tmp_path / "a.czi")) as file:
        for corner in ((-5, 100), (25, 120)):
            file.write(tile[..., ::-1].copy(), location=corner)
    image = read(path)
    assert image.header.colour
    assert_array_equal(image.pixels[0, 20:, 30:], tile)
    assert_array_equal(image.valid[0], np.kron(np.eye(2), np.ones((20, 30))))
    with opened(path) as streamed:
        pixels, valid = streamed.read(0, slice(10, 30), slice(25, 50))
    assert_array_equal(pixels, image.pixels[0, 10:30, 25:50])
    assert_array_equal(valid, image.valid[0, 10:30, 25:50])


def test_czi_planes_are_in_order_and_none_may_be_missing(czi, tmp_path):
    stack = noise(2, 3, 8, 9, 1)
    for name, count in (("whole.czi", 6), ("stopped.czi", 5)):
        with czi.create_czi(str(tmp_path / name)) as file:
            for time, depth in list(np.ndindex(2, 3))[:count]:
                file.write(stack[time, depth], plane={"T": time, "Z": depth})
    assert_array_equal(read(tmp_path / "whole.czi").pixels, stack.reshape(6, 8, 9, 1))
    with pytest.raises(ImageError, match="only 5 of the 6"):
        read(tmp_path / "stopped.czi")
