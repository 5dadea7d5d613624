"""Reducing an image, and enlarging its labels."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from segtool.stages.resampling import (
    COLOUR_TOLERANCE,
    SPREAD,
    Level,
    edge_padded,
    enlarge_labels,
    reduced,
)
from tests.reference.inputs import blocks, patchy_image


@pytest.mark.parametrize("shape", [(1, 1), (4, 5), (5, 1, 3), (3, 4, 7)], ids=str)
@pytest.mark.parametrize("padding", [[(1, 1), (1, 1)], [(0, 9), (0, 0)], [(0, 0), (2, 15)]])
def test_padding_repeats_the_outermost_pixels(shape, padding):
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    expected = np.pad(image, padding + [(0, 0)] * (image.ndim - 2), "edge")
    assert_array_equal(edge_padded(image, *padding), expected, strict=True)


def test_no_data_adds_nothing_to_a_mean():
    pixels = np.uint8([[10, 200, 7, 7], [30, 200, 7, 7]])[:, :, None].repeat(6, axis=2)
    small = reduced(Level(pixels, np.array([[True, False, False, False]] * 2)), (1, 2))
    assert small.pixels[0, 0].tolist() == [20] * 6
    assert small.valid.tolist() == [[True, False]]


@pytest.mark.parametrize("bands", [1, 3, 5])
@pytest.mark.parametrize("shape", [(1, 1), (9, 12), (11, 14)], ids=str)
def test_each_pixel_gets_the_label_with_most_votes(bands, shape):
    rng = np.random.default_rng(bands)
    large = Level(patchy_image(rng, (18, 24), bands), None)
    small, labels = reduced(large, shape), np.int32(blocks(rng, shape, 4, 3) + 1)
    expected = np.zeros((18, 24), int)
    for pixel in np.ndindex(18, 24):
        centre, votes = (np.array(pixel) + 0.5) * shape / (18, 24), np.zeros(5)
        for offset in np.ndindex(3, 3):
            place = centre.astype(int) + offset - 1
            voter = tuple(place.clip(0, np.array(shape) - 1))
            nearness = np.exp(-0.5 * ((place + 0.5 - centre) ** 2).sum() / SPREAD**2)
            gap = ((small.pixels[voter].astype(int) - large.pixels[pixel]) ** 2).sum()
            votes[labels[voter]] += nearness / (gap + bands * COLOUR_TOLERANCE**2)
        expected[pixel] = votes.argmax()
    assert_array_equal(enlarge_labels(labels, small, large), expected)
