"""What is read through GDAL: its formats, sidecars, and VRTs that must stay on this machine."""

import http.server
import sys
import threading

import numpy as np
import PIL.Image
import pytest
import tifffile
from numpy.testing import assert_array_equal

from segtool.errors import ImageError
from segtool.images.formats import looks_like_image
from segtool.images.sidecars import sidecars
from tests.images.support import header_of, noise, opened, read, write_raster

rasterio = pytest.importorskip("rasterio")
from rasterio.shutil import copy as gdal_copy  # noqa: E402
from rasterio.vrt import WarpedVRT  # noqa: E402

PIXELS = noise(150, 130, 2, dtype=np.uint16)
PLACE = (500000, 10, 0, 4000000, 0, -10)
FORMATS = {
    "a.jp2": {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100},
    "a.img": {"driver": "HFA"},
    "a.dat": {"driver": "ENVI"},
    "a.png": {"driver": "PNG"},
}


def vrt(source, extra="", band=""):
    return (
        f'<VRTDataset rasterXSize="20" rasterYSize="20"><VRTRasterBand dataType="Byte" {band}>'
        f'{extra}<SimpleSource><SourceFilename relativeToVRT="1">{source}</SourceFilename>'
        '<SrcRect xOff="0" yOff="0" xSize="40" ySize="40"/>'
        '<DstRect xOff="0" yOff="0" xSize="20" ySize="20"/>'
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )


@pytest.mark.parametrize("name", FORMATS)
def test_pixels_place_and_no_data_come_whole_or_by_windows(tmp_path, name):
    pixels = PIXELS[..., :1] if name == "a.png" else PIXELS
    path = write_raster(tmp_path / name, pixels, nodata=pixels[0, 0, 0], **FORMATS[name])
    gdal_copy(path, tmp_path / "b.vrt", driver="VRT")
    for each in (path, tmp_path / "b.vrt"):
        assert looks_like_image(each)
        image = read(each)
        assert_array_equal(image.pixels[0], pixels)
        assert_array_equal(image.valid[0], (pixels != pixels[0, 0, 0]).all(axis=2))
        assert image.header.georeference.transform == PLACE
        assert image.header.georeference.crs().to_epsg() == 32633
        assert image.header.pixel_size == (10, 10, "m") and not image.header.is_picture
        with opened(each) as streamed:
            assert streamed.is_streamed
            assert_array_equal(streamed.read(0, slice(5, 90), slice(70, 999))[0], pixels[5:90, 70:])
    assert str(path) in sidecars(str(tmp_path / "b.vrt"))


@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
@pytest.mark.parametrize("name", [*FORMATS, "a.jpg", "a.tif"])
def test_a_cut_file_fails_also_within_a_vrt(tmp_path, name, share):
    options = FORMATS.get(name, {"driver": "JPEG" if name == "a.jpg" else "GTiff"})
    path = write_raster(tmp_path / name, noise(256, 256), **options)
    whole = read(path).pixels
    gdal_copy(path, tmp_path / "b.vrt", driver="VRT")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    for each in (path, tmp_path / "b.vrt"):
        with pytest.raises(ImageError, match=r"truncated|damaged"):
            assert_array_equal(read(each).pixels, whole)


@pytest.mark.parametrize("name", FORMATS)
def test_without_the_extra_a_placed_file_is_refused(tmp_path, name, monkeypatch):
    path = write_raster(tmp_path / name, noise(40, 40), **FORMATS[name])
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(ImageError, match=r"pip install '\.\[geo\]'"):
        read(path)


def test_statistics_or_a_needless_world_file_need_no_extra(tmp_path, monkeypatch):
    write_raster(tmp_path / "a.tif", noise(8, 8), tfw=True)
    PIL.Image.fromarray(noise(8, 8)).save(tmp_path / "b.png")
    (tmp_path / "b.png.aux.xml").write_text("<PAMDataset><PAMRasterBand band='1'/></PAMDataset>")
    monkeypatch.setitem(sys.modules, "rasterio", None)
    assert header_of(tmp_path / "a.tif").georeference.transform == PLACE
    assert header_of(tmp_path / "b.png").is_picture


@pytest.mark.parametrize(
    ("name", "world"),
    [("a.png", "a.pgw"), ("a.JPG", "a.JGW"), ("a.bmp", "a.wld"), ("a.tif", "a.tifw")],
)
def test_a_world_file_places_any_picture(tmp_path, name, world):
    PIL.Image.fromarray(noise(8, 9, 3)).save(tmp_path / name)
    (tmp_path / world).write_text("10\r\n0\r\n0\r\n-10\r\n500005\r\n3999995\r\n")
    header = read(tmp_path / name).header
    assert (header.georeference.transform, header.colour, header.pixel_size) == (PLACE, True, None)
    assert sidecars(str(tmp_path / name)) == [str(tmp_path / world)]


def test_a_world_file_costs_a_stack_no_plane(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", noise(5, 8, 9))
    (tmp_path / "a.tfw").write_text("10\n0\n0\n-10\n500005\n3999995\n")
    assert_array_equal(read(tmp_path / "a.tif").pixels[..., 0], noise(5, 8, 9))


def test_a_msk_file_masks(tmp_path):
    path, mask = write_raster(tmp_path / "a.tif", noise(16, 16)), np.tri(16, dtype=bool)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), rasterio.open(path, "r+") as file:
        file.write_mask(mask)
    assert sidecars(str(path)) == [f"{path}.msk"]
    assert_array_equal(read(path).valid[0], mask)


@pytest.mark.parametrize("name", ["a.tif", "a.dat", "a.img"])
def test_band_descriptions_are_names(tmp_path, name):
    write_raster(tmp_path / name, PIXELS, names=("red", "near infrared"), **FORMATS.get(name, {}))
    assert header_of(tmp_path / name).band_names == ("red", "near infrared")


def test_nested_and_warped_vrts_are_read_as_gdal_reads_them(tmp_path):
    write_raster(tmp_path / "a b&c.tif", noise(60, 60))
    with rasterio.open(tmp_path / "a b&c.tif") as file, WarpedVRT(file, crs="EPSG:32634") as warped:
        gdal_copy(warped, tmp_path / "warped.vrt", driver="VRT")
    (tmp_path / "outer.vrt").write_text(vrt("warped.vrt"))
    for name in ("warped.vrt", "outer.vrt"):
        with rasterio.open(tmp_path / name) as file:
            assert_array_equal(read(tmp_path / name).pixels[0, ..., 0], file.read(1))
    assert sidecars(str(tmp_path / "outer.vrt")) == [
        str(tmp_path / name) for name in ("warped.vrt", "a b&c.tif")
    ]


@pytest.mark.parametrize(
    ("source", "cause"), [("gone.tif", "gone.tif, which is missing"), ("a.vrt", "names itself")]
)
def test_a_vrt_without_a_source_says_so(tmp_path, source, cause):
    (tmp_path / "a.vrt").write_text(vrt(source))
    with pytest.raises(ImageError, match=cause):
        read(tmp_path / "a.vrt")


@pytest.fixture
def server():
    """The address of a server on this machine, and the requests that it has had."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def log_message(self, *arguments):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{listening.server_port}/a.tif", requests
        listening.shutdown()


def test_a_vrt_never_reaches_the_network(tmp_path, server):
    url, requests = server
    for name in ("plain.tif", "masked.tif", "reduced.tif"):
        write_raster(tmp_path / name, noise(40, 40))
    (tmp_path / "inner.vrt").write_text(vrt(url))
    (tmp_path / "disguised.tif").write_text(vrt(url))
    (tmp_path / "masked.tif.msk").write_text(vrt(url))
    (tmp_path / "reduced.tif.ovr").write_text(vrt(url))
    (tmp_path / "service.xml").write_text(
        f'<GDAL_WMS><Service name="TMS"><ServerUrl>{url}</ServerUrl></Service></GDAL_WMS>'
    )
    sources = [url, f"/vsicurl/{url}", f"WMS:{url}", "inner.vrt", "disguised.tif", "service.xml"]
    texts = [vrt(source) for source in (*sources, "masked.tif", "reduced.tif")]
    texts.append(vrt("plain.tif").replace("<VRTRasterBand", f"<SRS>{url}</SRS><VRTRasterBand"))
    for text in texts:
        (tmp_path / "a.vrt").write_text(text)
        with pytest.raises(ImageError):
            read(tmp_path / "a.vrt")
    as_attribute = vrt("plain.tif").replace(
        "<SimpleSource", f'<SimpleSource SourceFilename="{url}"'
    )
    (tmp_path / "a.vrt").write_text(as_attribute)
    assert read(tmp_path / "a.vrt").pixels.all()
    assert not requests


def test_a_vrt_runs_no_code(tmp_path, monkeypatch):
    monkeypatch.setenv("GDAL_VRT_ENABLE_PYTHON", "YES")
    write_raster(tmp_path / "a.tif", noise(40, 40))
    code = (
        "<PixelFunctionType>f</PixelFunctionType><PixelFunctionLanguage>Python"
        "</PixelFunctionLanguage><PixelFunctionCode>def f(*a, **k): "
        f"open('{tmp_path}/ran', 'w')</PixelFunctionCode>"
    )
    (tmp_path / "a.vrt").write_text(vrt("a.tif", code, 'subClass="VRTDerivedRasterBand"'))
    with pytest.raises(ImageError, match="run no code"):
        read(tmp_path / "a.vrt")
    assert not (tmp_path / "ran").exists()
