import subprocess
import sys

import cv2
import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tifffile

from segtool.errors import ImageError
from segtool.images.formats import looks_like_image
from segtool.images.labels import read_labels
from tests.images.support import header_of, noise, read


@pytest.fixture
def tif(tmp_path):
    return tmp_path / "image.tif"


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pixels_come_as_displayed(tmp_path, suffix, orientation):
    picture = PIL.Image.fromarray(noise(5, 7, 3))
    picture.getexif()[274] = orientation
    picture.save(path := tmp_path / f"image{suffix}", exif=picture.getexif())
    expected = np.array(PIL.ImageOps.exif_transpose(picture))
    assert np.array_equal(read(path).pixels[0], expected)
    assert (header_of(path).height, header_of(path).width) == expected.shape[:2]


@pytest.mark.parametrize("name", ["UPPER.JPG", "wrong.tif", "none", "scan.001"])
def test_content_decides_the_format(tmp_path, name):
    PIL.Image.fromarray(noise(5, 7, 3)).save(tmp_path / name, "PNG")
    assert looks_like_image(tmp_path / name)
    assert np.array_equal(read(tmp_path / name).pixels[0], noise(5, 7, 3))


def test_text_is_not_taken_for_an_image(tmp_path):
    (tmp_path / "notes.txt").write_text("BMI of the patients, by ward and by year")
    assert not looks_like_image(tmp_path / "notes.txt")


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (b"<html>", "not an image")])
def test_a_file_that_is_no_image_says_so(tif, content, cause):
    tif.write_bytes(content)
    with pytest.raises(ImageError, match=cause):
        read(tif)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
def test_the_limit_applies_before_any_pixel_is_decoded(tmp_path, suffix):
    PIL.Image.fromarray(noise(300, 400)).save(path := tmp_path / f"image{suffix}")
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(ImageError, match=r"400 x 300 .*input\.max_megapixels"):
        read(path, max_megapixels=0.1)


@pytest.mark.parametrize("suffix", [".png", ".ppm", ".jp2"])
def test_16_bit_colour_keeps_its_depth(tmp_path, suffix):
    pixels, path = noise(9, 8, 3, dtype=np.uint16), tmp_path / f"image{suffix}"
    if suffix == ".jp2":
        path.write_bytes(imagecodecs.jpeg2k_encode(pixels, reversible=True))
    else:
        cv2.imwrite(path, pixels[..., ::-1])
    assert np.array_equal(read(path).pixels[0], pixels)


def test_a_12_bit_pgm_keeps_its_own_values(tmp_path):
    (path := tmp_path / "image.pgm").write_bytes(b"P5 2 1 4095\n\x0f\xff\x00\x07")
    assert read(path).pixels.ravel().tolist() == [4095, 7]


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_channels_are_bands_and_time_and_depth_are_planes(tif, kind):
    stack = noise(2, 4, 3, 6, 5, dtype=np.uint16)
    tifffile.imwrite(tif, stack, photometric="minisblack", metadata={"axes": "TZCYX"}, **{kind: 1})
    image = read(tif)
    assert np.array_equal(image.pixels, stack.reshape(8, 3, 6, 5).transpose(0, 2, 3, 1))
    assert image.header.plane_axes == (("T", 2), ("Z", 4))
    assert not image.header.colour


def test_pages_appended_one_by_one_are_all_planes(tif):
    for plane in noise(5, 6, 7):
        tifffile.imwrite(tif, plane, append=True)
    assert np.array_equal(read(tif).pixels[..., 0], noise(5, 6, 7))


def test_a_page_of_another_size_does_not_vanish(tif):
    for shape in ((60, 70), (70, 60)):
        tifffile.imwrite(tif, noise(*shape), append=True)
    with pytest.raises(ImageError, match="differ in size"):
        read(tif)


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}, {"compression": "zlib"}, {}])
def test_a_stack_cut_anywhere_never_loses_planes(tif, options):
    stack = noise(5, 20, 20)
    tifffile.imwrite(tif, stack, metadata={"axes": "ZYX"}, **options)
    content = tif.read_bytes()
    for length in range(5, len(content), 37):
        tif.write_bytes(content[:length])
        try:
            image = read(tif)
        except ImageError:
            continue
        assert np.array_equal(image.pixels[..., 0], stack), length


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp"])
def test_the_frames_of_an_animation_are_planes(tmp_path, suffix):
    first, *rest = (PIL.Image.new("RGB", (8, 6), (red, 0, 9)) for red in (10, 120, 240))
    first.save(path := tmp_path / f"a{suffix}", save_all=True, append_images=rest, lossless=True)
    assert read(path).pixels[:, 0, 0, 0].tolist() == [10, 120, 240]


def test_an_array_saved_with_its_bands_last_is_one_image(tif):
    tifffile.imwrite(tif, noise(30, 40, 6))
    assert np.array_equal(read(tif).pixels[0], noise(30, 40, 6))


def test_imagejs_display_table_does_not_replace_intensities(tif):
    green = np.zeros((3, 256), np.uint16)
    green[1] = np.arange(256) * 256
    tifffile.imwrite(tif, noise(6, 7), imagej=True, colormap=green)
    assert np.array_equal(read(tif).pixels[0], noise(6, 7, 1))


def test_naming_the_fourth_band_turns_alpha_into_data(tif):
    pixels = noise(6, 7, 4)
    pixels[..., 3] = 255
    pixels[0, :2, 3] = 0
    tifffile.imwrite(tif, pixels, photometric="rgb", extrasamples=["unassalpha"])
    as_alpha = read(tif, bands=[3, 2])
    assert (as_alpha.pixels.shape[-1], (~as_alpha.valid).sum()) == (3, 2)
    as_band = read(tif, bands=[4, 3, 2])
    assert np.array_equal(as_band.pixels[0], pixels)
    assert as_band.valid is None


@pytest.mark.parametrize(("nodata", "expected"), [(0, [0, 1, 0, 1]), (-9999, [0, 0, 0, 1])])
def test_one_band_at_nodata_counts_only_if_it_cannot_be_data(tif, nodata, expected):
    pixels = np.float32([[[nodata, nodata], [nodata, 5], [np.nan, 5], [5, 5]]])
    tags = [(42113, "s", 0, str(nodata), True)]
    tifffile.imwrite(tif, pixels, photometric="minisblack", planarconfig="contig", extratags=tags)
    assert read(tif).valid.ravel().tolist() == expected


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"imagej": True, "resolution": (2, 4), "metadata": {"unit": "micron"}}, (0.5, 0.25, "µm")),
        ({"ome": True, "metadata": {"PhysicalSizeX": 2, "PhysicalSizeY": 3}}, (2, 3, "µm")),
        ({"resolution": (20000, 20000), "resolutionunit": "centimeter"}, (0.5, 0.5, "µm")),
        ({"resolution": (300, 300), "resolutionunit": "inch"}, None),
        ({"imagej": True}, None),
    ],
)
def test_only_a_real_calibration_gives_a_pixel_size(tif, options, size):
    tifffile.imwrite(tif, noise(6, 7), **options)
    assert read(tif).header.pixel_size == size


def test_a_jpeg_needs_no_other_decoder(tmp_path):
    PIL.Image.fromarray(noise(8, 8, 3)).save(path := tmp_path / "image.jpg")
    script = (
        "import sys; from tests.images.support import read;"
        "read(sys.argv[1]);"
        "print({'tifffile', 'imagecodecs', 'cv2', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "set()\n"


def test_labels_are_palette_indices_grey_values_or_colours(tmp_path):
    labels = np.uint8([[0, 1, 1], [2, 2, 3]])
    colours = np.uint8([[0, 0, 0], [0, 0, 9], [0, 9, 0], [9, 0, 0]])
    indexed = PIL.Image.fromarray(labels)
    indexed.putpalette(colours[::-1].tobytes())
    pictures = [
        indexed,
        *map(PIL.Image.fromarray, (labels, colours[labels], np.dstack([labels] * 3))),
    ]
    for picture in pictures:
        for path in (tmp_path / "labels.png", tmp_path / "labels.tif"):
            picture.save(path)
            assert read_labels(path).tolist() == [labels.tolist()]
            assert read_labels(path).dtype == np.int32


def test_huge_ids_stay_distinct_and_fractions_are_refused(tif):
    tifffile.imwrite(tif, np.array([[-1, 5, 2**32 + 5]]))
    assert read_labels(tif).ravel().tolist() == [0, 1, 2]
    tifffile.imwrite(tif, np.float32([[1, 1.5]]))
    with pytest.raises(ImageError, match="fractions"):
        read_labels(tif)


def test_a_cut_imagej_stack_that_lists_one_page_is_refused(tif):
    tifffile.imwrite(tif, noise(5, 20, 20), imagej=True, truncate=True, metadata={"axes": "ZYX"})
    assert len(read(tif).pixels) == 5
    tif.write_bytes(tif.read_bytes()[:-500])
    with pytest.raises(ImageError, match="truncated"):
        read(tif)


def test_gdals_planar_jpeg_keeps_its_colours_and_mask(tif):
    rasterio = pytest.importorskip("rasterio")
    options = {"compress": "jpeg", "interleave": "band", "transform": rasterio.Affine.scale(2, -2)}
    mask = np.tri(16, dtype=bool)
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        rasterio.open(tif, "w", "GTiff", 16, 16, 3, dtype="uint8", **options) as file,
    ):
        file.write(np.tile(np.uint8([200, 100, 50])[:, None, None], (1, 16, 16)))
        file.write_mask(mask)
    image = read(tif)
    assert np.allclose(image.pixels, [200, 100, 50], atol=2)
    assert np.array_equal(image.valid[0], mask)
