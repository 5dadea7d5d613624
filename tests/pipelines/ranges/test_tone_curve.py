"""The automatic range, judged by the 8-bit image that it gives."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from segtool.pipelines.ranges.tone_curve import BLOCK, _block_extremes, distinct_values
from segtool.pipelines.working_image import to_working_image
from segtool.profiles.load import load_profile

SETTINGS = load_profile("default").input


def mapped(image):
    image = np.atleast_3d(image)
    return (
        to_working_image(image, None, SETTINGS, colour=image.shape[2] == 3)
        .pixels.squeeze()
        .astype(int)
    )


def discs(values, background, sigma=0):
    """16 discs, whose centres are at [20::40, 20::40]."""
    image = np.full((160, 160), float(background))
    for index, value in enumerate(np.resize(values, 16)):
        cv2.circle(image, (20 + index % 4 * 40, 20 + index // 4 * 40), 10, float(value), -1)
    return np.random.default_rng(0).normal(image, sigma).round()


def as_jpeg(image, quality):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], -1)


def test_a_well_exposed_photograph_keeps_its_values(photograph):
    assert_array_equal(mapped(photograph), photograph)


@pytest.mark.parametrize("offset", [0, 120, 240])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_dark_or_flat_photograph_gets_its_contrast_back(photograph, offset, dtype):
    restored = mapped((photograph // 16 + offset).astype(dtype))
    assert np.abs(restored - photograph).mean() < 16


def test_neither_jpeg_nor_a_white_caption_keeps_a_photograph_dark(photograph):
    dark = photograph // 16
    captioned = cv2.putText(dark.copy(), "12:00", (5, 25), 0, 0.7, (255,) * 3, 2, cv2.LINE_AA)
    for image in (as_jpeg(dark, 85), captioned):
        assert mapped(image)[40:].std() > photograph[40:].std() / 2


@pytest.mark.parametrize("background", [0, 100, 254])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_two_exact_levels_are_far_apart(background, dtype):
    assert np.ptp(mapped(discs([background + 1], background).astype(dtype))) > 200


@pytest.mark.parametrize("bright", [1, 3, 11])
@pytest.mark.parametrize("sign", [1, -1])
def test_dim_objects_stand_out_beside_very_bright_ones(bright, sign):
    image = 30000 + sign * discs([20000] * bright + [400] * (16 - bright), 0, sigma=15)
    grey = sign * mapped(image.astype(np.uint16))
    assert grey[140, 140] - grey[0, 0] > 80
    assert grey[20, 20] - grey[140, 140] > 40


@pytest.mark.parametrize("sigma", [0.5, 2, 4, 8])
@pytest.mark.parametrize("quality", [None, 75, 92])
def test_an_empty_8_bit_field_is_not_stretched(sigma, quality):
    image = np.random.default_rng(0).normal(100, sigma, (160, 200)).round().astype(np.uint8)
    image = as_jpeg(image, quality) if quality else image
    assert_array_equal(mapped(image), image)


@pytest.mark.parametrize(("divisor", "frame"), [(1, 0), (1, 128), (8, 0), (8, 20)])
def test_a_small_patch_in_a_large_frame_maps_as_it_does_alone(photograph, divisor, frame):
    patch = photograph[::2, ::2] // divisor
    image = np.full((1500, 1000, 3), frame, np.uint8)
    image[701:801, 300:450] = patch
    assert np.abs(mapped(image)[701:801, 300:450] - mapped(patch)).max() <= 24 * (divisor > 1)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">i2", "f2", "i4", "f4"])
def test_distinct_values_are_the_valid_ones_in_order(dtype):
    rng = np.random.default_rng(0)
    rows, valid = rng.integers(-99, 99, (9, 11, 2)).astype(dtype), rng.random((9, 11)) < 0.7
    assert_array_equal(distinct_values(rows, valid), np.unique(rows[valid]))


@pytest.mark.parametrize("shape", [(1, 1), (16, 17), (40, 33)], ids=str)
def test_the_extremes_of_each_square_take_in_one_more_row_and_column(shape):
    rng = np.random.default_rng(0)
    rows, valid = rng.random((*shape, 2), np.float32), rng.random(shape) < 0.7
    darkest, brightest = _block_extremes(rows, valid)
    for top, left in np.ndindex(*(-(-length // BLOCK) for length in shape)):
        square = tuple(slice(at * BLOCK, (at + 1) * BLOCK + 1) for at in (top, left))
        values = rows[square][valid[square]]
        assert_array_equal(darkest[top, left], values.min(axis=0, initial=np.inf))
        assert_array_equal(brightest[top, left], values.max(axis=0, initial=-np.inf))
