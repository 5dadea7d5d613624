"""Files whose tags mislead. Each must give the values that its writer meant."""

import struct

import cv2
import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
from numpy.testing import assert_array_equal

from segtool import segment
from segtool.errors import ImageError
from segtool.images.files import ImageFiles
from segtool.images.readers import count_scenes
from segtool.images.scenes import may_hold_scenes
from tests.images.support import header_of, noise, opened, read, rows_of, write_raster


@pytest.fixture
def tif(tmp_path):
    return tmp_path / "image.tif"


def test_each_known_fault_is_read_and_segmented_rightly(data):
    pytest.importorskip("rasterio")
    for row in rows_of(data / "faults/expected.tsv"):
        path = data / "faults" / row["file"]
        if row["fails"]:
            with pytest.raises(ImageError, match="damaged"):
                read(path)
            continue
        image = read(path)
        (pixels, valid), header = image.read(0), image.header
        size, place = header.pixel_size, header.georeference
        found = {
            "no_data": 0 if valid is None else (~valid).sum(),
            "bands": header.bands,
            "disc_mean": pixels[20::40, 20::40].mean(),
            "pixel_area": size and size.width * size.height,
        }
        for name, value in found.items():
            assert not row[name] or value == pytest.approx(float(row[name]), rel=0.01), row
        if row["origin"]:
            assert place.transform[::3] == tuple(map(float, row["origin"].split())), row
        assert segment(pixels, mask=valid).regions == int(row["regions"]), row


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_fourth_band_is_a_mask_only_if_it_looks_like_one(tif, dtype):
    pixels = noise(40, 50, 4, dtype=dtype)
    pixels[:10, :, 3] = 0
    tifffile.imwrite(tif, pixels)
    image = read(tif)
    assert_array_equal(image.pixels[0], pixels)
    assert image.valid is None and "input.alpha=mask" in image.header.notes[0]
    assert (~read(tif, alpha="mask").valid).sum() == 500

    pixels[14:, :, 3] = np.iinfo(dtype).max  # opaque, with a soft edge
    tifffile.imwrite(tif, pixels)
    assert (read(tif).header.bands, (~read(tif).valid).sum()) == (3, 500)
    assert read(tif, alpha="band").header.bands == 4


def test_an_empty_fourth_channel_masks_nothing(tif):
    tifffile.imwrite(tif, noise(20, 20, 4) * np.uint8([1, 1, 1, 0]))
    assert read(tif).valid is None


def test_premultiplied_colours_come_at_full_strength(tif):
    tifffile.imwrite(tif, np.uint8([[[40, 20, 10, 51], [0, 0, 0, 0]]]), extrasamples=["assocalpha"])
    assert read(tif).pixels[0, 0, 0].tolist() == [200, 100, 50]
    assert read(tif).valid.ravel().tolist() == [True, False]


@pytest.mark.parametrize("bands", [1, 2, 3, 4, 6])
def test_every_band_of_a_jpeg_2000_is_data(tmp_path, bands):
    pixels = noise(9, 8, bands, dtype=np.uint16)
    for codec in ("jp2", "j2k"):
        content = imagecodecs.jpeg2k_encode(
            pixels, codecformat=codec, reversible=True, planar=False
        )
        (path := tmp_path / f"a.{codec}").write_bytes(content)
        assert_array_equal(read(path).pixels[0], pixels)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".gif", ".bmp"])
def test_a_grey_palette_is_one_band(tmp_path, suffix):
    picture = PIL.Image.fromarray(noise(6, 7))
    picture.putpalette(np.repeat(np.arange(255, -1, -1, dtype=np.uint8), 3).tobytes())
    picture.save(path := tmp_path / f"a{suffix}")
    assert_array_equal(read(path).pixels[0], 255 - noise(6, 7, 1))


@pytest.mark.parametrize("bits", [2, 4])
@pytest.mark.parametrize("driver", ["GTiff", "PNG", "PNM"])
def test_2_and_4_bit_values_are_not_stretched(tmp_path, bits, driver):
    values, path = noise(6, 8, 1) % 2**bits, tmp_path / "image"
    if driver == "PNM":
        path.write_bytes(b"P5 8 6 %d\n" % (2**bits - 1) + values.tobytes())
    else:
        write_raster(path, values, driver, nbits=bits, crs=None, transform=None)
    assert_array_equal(read(path).pixels[0], values)


def test_only_a_picture_is_inverted_by_min_is_white(tif):
    tifffile.imwrite(tif, noise(6, 7), photometric="miniswhite")
    assert_array_equal(read(tif).pixels[0], 255 - noise(6, 7, 1))
    tifffile.imwrite(tif, noise(6, 7), photometric="miniswhite", description="ImageJ=1.54f\n")
    assert_array_equal(read(tif).pixels[0], noise(6, 7, 1))


def test_lengths_come_in_one_unit_and_time_in_seconds(tif):
    stack = noise(2, 5, 6, 7)
    stated = {"unit": "um", "yunit": "nm", "spacing": 2, "finterval": 3, "tunit": "min"}
    tifffile.imwrite(
        tif, stack, imagej=True, resolution=(2, 0.004), metadata=stated | {"axes": "TZYX"}
    )
    imagej = header_of(tif)
    stated = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 250, "PhysicalSizeYUnit": "nm"}
    stated |= {"PhysicalSizeZ": 2, "TimeIncrement": 180, "axes": "TZYX"}
    tifffile.imwrite(tif, stack, ome=True, metadata=stated)
    for header in (imagej, header_of(tif)):
        assert header.pixel_size == (0.5, pytest.approx(0.25), "µm")
        assert (header.z_spacing, header.frame_interval) == (2, 180)
        assert header.position(7) == {"T": 1, "Z": 2}


def test_an_ome_stack_with_planes_missing_fails(tif):
    tifffile.imwrite(tif, noise(5, 6, 7), ome=True, metadata={"axes": "ZYX"})
    tifffile.tiffcomment(tif, tifffile.tiffcomment(tif).replace('SizeZ="5"', 'SizeZ="8"').encode())
    with pytest.raises(ImageError, match="only 5 of the 8"):
        read(tif)


def test_each_ome_series_is_a_scene_with_its_own_names_and_pixel_size(tif):
    with tifffile.TiffWriter(tif, ome=True) as file:
        file.write(noise(8, 8), metadata={"Name": "label", "PhysicalSizeX": 9})
        for side, names in ((20, ["DAPI", "GFP"]), (30, ["a", "b"])):
            stated = {"axes": "CYX", "PhysicalSizeX": side, "Channel": {"Name": names}}
            file.write(noise(2, side, side), metadata=stated)
    assert count_scenes(tif) == 2
    first, second = (read(ImageFiles(str(tif), scene)).header for scene in range(2))
    assert (first.width, first.pixel_size.width, first.band_names) == (20, 20, ("DAPI", "GFP"))
    assert (second.width, second.pixel_size.width, second.band_names) == (30, 30, ("a", "b"))


def test_three_layers_are_noted_and_a_setting_overrules_the_reading(tif):
    layers = noise(3, 20, 30)
    tifffile.imwrite(tif, layers, photometric="rgb", planarconfig="separate")
    assert read(tif).header.colour and "input.layers=planes" in header_of(tif).notes[0]
    assert_array_equal(read(tif, layers="planes").pixels[..., 0], layers)
    assert not header_of(tif, layers="bands").colour and not header_of(tif, layers="bands").notes

    tifffile.imwrite(tif, layers, photometric="minisblack")
    assert header_of(tif).planes == 3 and "input.layers=bands" in header_of(tif).notes[0]
    assert_array_equal(read(tif, layers="colours").pixels[0], layers.transpose(1, 2, 0))
    assert header_of(tif, layers="colours").colour


def test_one_plane_of_a_stack_is_read_without_the_others(tif):
    stack = noise(4, 2, 20, 20)
    tifffile.imwrite(tif, stack, ome=True, compression="zlib", metadata={"axes": "TCYX"})
    with tifffile.TiffFile(tif) as file:
        offset = file.pages[0].dataoffsets[0]
    with tif.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(50))
    with opened(tif, max_megapixels=0.0005) as image:
        assert_array_equal(image.read(3)[0], stack[3].transpose(1, 2, 0))


@pytest.mark.parametrize("storage", [{}, {"tiled": True, "blockxsize": 16, "blockysize": 16}])
@pytest.mark.parametrize("compress", ["lerc", "lerc_deflate", "lerc_zstd"])
@pytest.mark.parametrize(("bands", "interleave"), [(1, "band"), (2, "band"), (2, "pixel")])
def test_lerc_keeps_its_nans(tif, storage, compress, bands, interleave):
    pixels = noise(40, 50, bands).astype(np.float32)
    pixels[5:9, 20:] = np.nan
    write_raster(tif, pixels, compress=compress, interleave=interleave, **storage)
    assert_array_equal(read(tif).pixels[0], pixels)
    with opened(tif) as image:
        assert (~image.read(0, slice(0, 7))[1]).sum() == 60


@pytest.mark.parametrize("in_pixels", [-3.4028230607370965e38, np.finfo(np.float32).min])
def test_nodata_near_the_largest_float_is_found(tif, in_pixels):
    tags = [(42113, "s", 0, "-3.40282306e+38", True)]
    tifffile.imwrite(tif, np.float32([[in_pixels, 1]]), extratags=tags)
    assert read(tif).valid.ravel().tolist() == [False, True]


@pytest.mark.parametrize("options", [{}, {"photometric": "ycbcr"}, {"jpeg_quality": 50}])
def test_a_jpeg_collar_is_segmented_without_a_fringe(tif, options):
    inside = cv2.fillPoly(
        np.zeros((256, 256), np.uint8), [np.int32([[60, 9], [245, 70], [190, 250], [9, 180]])], 1
    )
    colours = np.uint8([[200, 60, 50], [60, 170, 70], [50, 70, 190], [40, 45, 40]])
    rows, columns = np.indices(inside.shape) // 128
    scene = colours[2 * rows + columns] * inside[..., None]
    write_raster(
        tif, scene, compress="jpeg", nodata=0, tiled=True, blockxsize=64, blockysize=64, **options
    )
    pixels, valid = read(tif).read(0)
    assert (valid != inside).mean() < 0.015
    assert segment(pixels, mask=valid).regions == 4
    with opened(tif) as image:
        assert_array_equal(image.read(0, slice(30, 90), slice(7, 99))[1], valid[30:90, 7:99])


def test_a_nodata_setting_serves_files_and_segmented_arrays(tif):
    tifffile.imwrite(tif, np.int16([[-9999, 7, 8]]), extratags=[(42113, "s", 0, "-9999", True)])
    assert read(tif, nodata=7).valid.ravel().tolist() == [False, False, True]
    assert segment([[7, 8]], overrides={"input.nodata": 7}).labels.tolist() == [[0, 1]]


@pytest.mark.parametrize("with_gdal", [True, False])
@pytest.mark.parametrize(
    ("crs", "metres"),
    [
        *[(f"EPSG:{code}", None) for code in (3857, 3395, 3832, 3002, 4087, 4326)],
        ("ESRI:54004", None),
        ("+proj=merc +lat_ts=30 +datum=WGS84", None),
        ("EPSG:25832+7837", 10),
        ("EPSG:27700", 10),
        ("EPSG:2263", 3.048006),
    ],
)
def test_only_a_crs_of_true_lengths_gives_a_pixel_size(tif, crs, metres, with_gdal, monkeypatch):
    write_raster(tif, noise(6, 7), crs=crs)
    if not with_gdal:
        if crs == "EPSG:3002":
            pytest.skip("neither its name nor a key says that it is Mercator")
        monkeypatch.setattr("segtool.images.georeference.find_spec", lambda name: None)
    size = header_of(tif).pixel_size
    assert (size and size.width) == (metres and pytest.approx(metres))


def test_a_gif_with_a_huge_later_frame_is_refused_from_its_header(tmp_path):
    first, second = (PIL.Image.new("L", (8, 6), value) for value in (10, 200))
    first.save(path := tmp_path / "a.gif", save_all=True, append_images=[second])
    before, _, after = path.read_bytes().rpartition(b"," + struct.pack("<4H", 0, 0, 8, 6))
    path.write_bytes(before + b"," + struct.pack("<4H", 0, 0, 17000, 17000) + after)
    with pytest.raises(ImageError, match="differ in size"):
        header_of(path)


def test_many_bands_count_against_the_limit(tif):
    tifffile.imwrite(tif, shape=(1000, 1000, 1500), dtype="u1", planarconfig="contig")  # sparse
    with pytest.raises(ImageError, match="1500 bands count as 375"):
        read(tif)


def test_tiles_far_larger_than_the_image_are_refused(tif):
    tifffile.imwrite(tif, noise(16, 16), tile=(16, 16), compression="zlib")
    with tifffile.TiffFile(tif, mode="r+b") as file:
        for tag in ("TileWidth", "TileLength"):
            file.pages[0].tags[tag].overwrite(65536, dtype="I")
    with pytest.raises(ImageError, match="65536 x 65536"):
        header_of(tif)


@pytest.mark.parametrize("storage", [{"rowsperstrip": 16}, {"tile": (16, 16)}])
def test_a_segment_that_decodes_short_fails(tif, storage):
    tifffile.imwrite(tif, noise(32, 32), compression="lzw", **storage)
    with tifffile.TiffFile(tif, mode="r+b") as file:
        page = file.pages[0]
        tag = page.tags["TileByteCounts" if page.is_tiled else "StripByteCounts"]
        tag.overwrite((tag.value[0] // 2, *tag.value[1:]))
    for rows in (slice(None), slice(0, 4)):
        with pytest.raises(ImageError, match="damaged"), opened(tif) as image:
            image.read(0, rows)


def test_a_saturated_fourth_band_is_data_and_a_feathered_one_is_alpha(tif):
    rows, columns = np.indices((64, 64))
    radius = np.hypot(rows - 32, columns - 32)
    saturated = np.random.default_rng(0).normal(245, 30, radius.shape) * (radius < 20)
    for fourth, bands in ((saturated, 4), ((30 - radius) * 20, 3)):
        tifffile.imwrite(tif, np.dstack([noise(64, 64, 3), fourth.clip(0, 255).astype(np.uint8)]))
        assert read(tif).header.bands == bands


@pytest.mark.parametrize("name", ["plate.ome.tf2", "plate"])
def test_every_series_is_found_whatever_its_name_or_the_files(tmp_path, name):
    with tifffile.TiffWriter(tmp_path / name, ome=True) as file:
        file.write(noise(8, 8), metadata={"Name": "Overview"})
        file.write(noise(9, 9))
    assert may_hold_scenes(str(tmp_path / name))
    assert count_scenes(tmp_path / name) == 2


@pytest.mark.parametrize(
    ("image", "sidecar", "text"),
    [
        ("a.png", "a.pgw", "2\n0\n0\n"),
        ("a.png", "a.pgw", "\ufeff2\n0\n0\n-2\n1\n1\n"),
        ("a.tif", "a.tfw", ""),
        ("a.png", "a.png.aux.xml", "<PAMDataset><GeoTransform>0, 2, 0,"),
    ],
)
def test_a_damaged_sidecar_fails_its_image(tmp_path, image, sidecar, text):
    pytest.importorskip("rasterio")
    PIL.Image.fromarray(noise(8, 8)).save(tmp_path / image)
    (tmp_path / sidecar).write_text(text, encoding="utf-8")
    with pytest.raises(ImageError, match=sidecar):
        read(tmp_path / image)


def test_a_vrt_loses_the_fringe_of_its_jpeg_source(tif):
    shutil = pytest.importorskip("rasterio.shutil")
    inside = np.indices((64, 64)).sum(axis=0) > 45
    write_raster(tif, np.uint8(inside * 150), compress="jpeg", nodata=0)
    shutil.copy(tif, tif.with_suffix(".vrt"), driver="VRT")
    assert (read(tif.with_suffix(".vrt")).valid != inside).mean() < 0.005


def test_black_is_no_data_in_a_mask_whose_palette_begins_with_white(tif):
    tifffile.imwrite(tif, np.uint8([[7, 8]]))
    mask = PIL.Image.frombytes("P", (2, 1), bytes([0, 1]))
    mask.putpalette([255, 255, 255, 0, 0, 0])
    mask.save(path := tif.with_name("mask.png"))
    assert read(ImageFiles(str(tif), mask=str(path))).valid.ravel().tolist() == [True, False]


def test_a_nodata_of_0_needs_all_band_files_as_it_needs_all_bands(tmp_path):
    bands = {"DAPI": [[0, 5, 5]], "GFP": [[0, 0, 9]]}
    for name, values in bands.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", np.uint16(values))
    paths = tuple((name, str(tmp_path / f"{name}.tif")) for name in bands)
    image = read(ImageFiles(paths[0][1], 0, paths), nodata=0)
    assert image.valid.ravel().tolist() == [False, True, True]


@pytest.mark.parametrize("photometric", ["rgb", "ycbcr"])
@pytest.mark.parametrize(
    "corners",
    [[[5, 5], [122, 5], [122, 122], [5, 122]], [[0, 12], [116, 0], [127, 116], [12, 127]]],
    ids=["thin", "tapering"],
)
def test_a_jpeg_collar_is_no_data_where_it_is_narrow_too(tif, corners, photometric):
    inside = cv2.fillPoly(np.zeros((128, 128), np.uint8), [np.int32(corners)], 1)
    scene = np.uint8([200, 60, 50]) * inside[..., None]
    write_raster(tif, scene, compress="jpeg", photometric=photometric, nodata=0)
    valid = read(tif).read(0)[1]
    assert (valid != inside).mean() < 0.01
    with opened(tif) as image:
        assert_array_equal(image.read(0, slice(70, 128), slice(3, 60))[1], valid[70:, 3:60])


def test_dark_ground_at_the_edge_of_a_jpeg_without_a_collar_is_data(tif):
    scene = np.full((64, 64), 200, np.uint8)
    scene[:16, :16] = 15
    write_raster(tif, scene, compress="jpeg", nodata=0)
    assert read(tif).valid is None


@pytest.mark.parametrize("photometric", ["rgb", "ycbcr"])
@pytest.mark.parametrize("side", range(4))
@pytest.mark.parametrize(("width", "length"), [(2, 128), (3, 128), (7, 128), (3, 64)])
def test_a_thin_jpeg_collar_along_one_side_is_no_data(tif, width, length, side, photometric):
    inside = np.ones((128, 128), np.uint8)
    np.rot90(inside, side)[:width, :length] = 0
    scene = np.uint8([200, 60, 50]) * inside[..., None]
    write_raster(tif, scene, compress="jpeg", photometric=photometric, nodata=0)
    pixels, valid = read(tif).read(0)
    assert (valid != inside).sum() <= 0.05 * width * length
    if (width, length) == (3, 128):
        assert segment(pixels, mask=valid).regions == segment(pixels, mask=inside > 0).regions
    with opened(tif) as image:
        for window in (np.s_[:40, 50:90], np.s_[50:90, 100:], np.s_[100:, :9], np.s_[40:50, :40]):
            kept = image.read(0, *window)[1]
            assert (valid[window] == (True if kept is None else kept)).all()


@pytest.mark.parametrize("depth", [3, 10, 30])
def test_a_dark_strip_along_the_edge_of_a_jpeg_is_data(tif, depth):
    scene = np.full((64, 64, 3), 150, np.uint8)
    scene[:depth] = 25
    write_raster(tif, scene, compress="jpeg", nodata=0)
    assert read(tif).valid is None


@pytest.mark.parametrize("layers", ["auto", "bands"])
def test_alpha_that_may_be_a_channel_is_noted_and_a_setting_overrules_it(tif, layers):
    radius = np.hypot(*np.indices((64, 64)) - 32)
    for fourth in ((radius < 20) * 255, (30 - radius) * 20, (50 - radius) * 10):
        pixels = np.dstack([noise(64, 64, 3), fourth.clip(0, 255).astype(np.uint8)])
        tifffile.imwrite(tif, pixels)
        guessed, band, mask = (read(tif, alpha=a, layers=layers) for a in ("auto", "band", "mask"))
        assert guessed.header.bands == 3 and "input.alpha=band" in guessed.header.notes[0]
        assert_array_equal(band.pixels[0], pixels)
        assert band.valid is None and band.header.notes == mask.header.notes == ()


@pytest.mark.parametrize("collar", [0, 10])
def test_alpha_that_hides_nothing_needs_no_note(tif, collar):
    pixels = noise(40, 50, 4) | np.uint8([0, 0, 0, 255])
    pixels[:collar] = 0
    tifffile.imwrite(tif, pixels)
    assert (read(tif).header.bands, read(tif).header.notes) == (3, ())


def write_imagej(path, pages, stated, **options):
    description = "\n".join(["ImageJ=1.54f", *stated.split(), ""])
    tifffile.imwrite(path, pages, description=description, metadata=None, **options)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    "stated", ["images=8", "images=8 slices=8", "frames=8", "images=8 channels=2 slices=4"]
)
def test_an_imagej_stack_with_planes_missing_fails(tif, stated, compression):
    write_imagej(tif, noise(5, 20, 20), stated, compression=compression)
    with pytest.raises(ImageError, match="only 5 of the 8"):
        read(tif)
    write_imagej(tif, noise(8, 20, 20), stated, compression=compression)
    assert read(tif).pixels.size == 8 * 400 and not header_of(tif).notes


@pytest.mark.parametrize("images", [5, 15])
def test_colours_that_imagej_counts_as_channels_are_no_missing_planes(tif, images):
    write_imagej(tif, noise(5, 20, 20, 3), f"images={images} channels=3 slices=5")
    assert_array_equal(read(tif).pixels, noise(5, 20, 20, 3))


def test_one_page_saved_from_an_imagej_stack_is_read_with_a_note(tif):
    write_imagej(tif, noise(20, 20), "images=7 slices=7")
    assert_array_equal(read(tif).pixels[0], noise(20, 20, 1))
    assert "stack of 7 frames" in header_of(tif).notes[0]
    tif.write_bytes(tif.read_bytes() + bytes(100))  # part of a second plane
    with pytest.raises(ImageError, match="truncated"):
        read(tif)


def test_one_pixel_is_not_taken_for_a_thumbnail_of_itself(tif):
    tifffile.imwrite(tif, np.uint8([[7]]))
    assert header_of(tif).height == header_of(tif).width == 1
