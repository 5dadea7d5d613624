"""Lanes and Winograd's convolution, against NumPy."""

import math

import numba
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from segtool.stages.learned.lanes import between, pixels_at, read, transposed, write
from segtool.stages.learned.maps import framed
from segtool.stages.learned.winograd import convolve_patches, transform_filters


def test_each_lane_rounds_as_a_float32_does():
    @numba.njit
    def compute(table, result):
        one, two = read(table[0]), read(table[:, 1])
        write(result, max(math.sqrt(abs(one)) / (0.1 - two), -one) * 3 + min(math.floor(two), 1))

    table, result = np.float32(np.random.default_rng(0).normal(0, 3, (8, 8))), np.empty(8, "f4")
    compute(table, result)
    one, two = table[0], table[:, 1]
    larger = np.maximum(np.sqrt(abs(one)) / (0.1 - two), -one)
    assert_array_equal(result, larger * 3 + np.minimum(np.floor(two), 1))


def test_eight_pixels_are_mixed_and_turned_into_channels():
    @numba.njit
    def compute(image, places, result):
        rows, columns, shares = read(places[0]), read(places[1]), read(places[2])
        mixed = between(
            pixels_at(image, rows, columns), pixels_at(image, rows + 1, columns), shares
        )
        for channel, values in enumerate(transposed(mixed)):
            write(result[channel], values)

    rng = np.random.default_rng(0)
    image, places = rng.random((6, 7, 8), np.float32), 5 * rng.random((3, 8), np.float32)
    compute(image, places, result := np.empty((8, 8), np.float32))
    rows, columns = places[:2].astype(int)
    upper, lower = image[rows, columns].T, image[rows + 1, columns].T
    assert_array_equal(result, upper + places[2] * (lower - upper))


@pytest.mark.parametrize(("height", "width"), [(1, 1), (4, 4), (7, 9), (13, 22)])
def test_patches_give_the_plain_convolution(height, width):
    rng = np.random.default_rng(height)
    inputs, outputs = framed(height, width, 16), framed(height, width, 32)
    inputs[1 : height + 1, 1 : width + 1] = rng.random((height, width, 16))
    filters = np.float32(rng.normal(0, 0.1, (9 * 16 + 1, 32)))
    convolve_patches(inputs, transform_filters(filters), height, width, outputs)
    windows = sliding_window_view(inputs, (3, 3, 16))[:height, :width].reshape(height, width, -1)
    expected = np.maximum(np.float64(windows) @ filters[:-1] + filters[-1], 0)
    assert_allclose(outputs[1 : height + 1, 1 : width + 1], expected, atol=2e-5)
