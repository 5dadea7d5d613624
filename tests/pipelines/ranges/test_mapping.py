"""A setting means the same whatever the type and the range of the file."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from scripts import scenes
from segtool import segment
from tests.pipelines.support import assert_finds, covering, measure

PROFILES = ["default", "merge-c2", "graph-srm"]
WITH_HALOS = [
    "graph-srm"
]  # the graph stage can take a smoothed edge for a region, as OpenCV's does
pytestmark = pytest.mark.parametrize("profile", PROFILES)
several_seeds = pytest.mark.parametrize("seed", range(5))

# The type, and the values that stand for black and white.
ENCODINGS = {
    "12 bits": (np.uint16, 0, 4095),
    "offset": (np.uint16, 33000, 33000 + 255 * 15),
    "float": (np.float32, 0, 1),
    "signed": (np.int16, -1000, 3000),
}


def encoded(image, encoding):
    dtype, black, white = ENCODINGS[encoding]
    values = np.linspace(black, white, 256)
    return (values if dtype == np.float32 else values.round()).astype(dtype).take(image)


def field(seed, centres, radius, brightness, side=256):
    """A 16-bit microscope field with discs, and its true labels."""
    truth = np.ones((side, side), np.int32)
    for label, centre in enumerate(centres, 2):
        cv2.circle(truth, centre, radius, label, -1)
    clean = cv2.GaussianBlur(np.where(truth > 1, 400.0 + brightness, 400.0), None, 0.8)
    return np.random.default_rng(seed).normal(clean, 12).round().astype(np.uint16), truth


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_given_range_gives_the_labels_of_8_bits(profile, encoding, photograph):
    overrides = {"input.range": list(ENCODINGS[encoding][1:])}
    for image in (photograph, photograph[..., 1]):
        found = segment(encoded(image, encoding), profile, overrides)
        assert_array_equal(found.labels, segment(image, profile).labels)


@pytest.mark.parametrize("encoding", ["12 bits", "offset", "float"])
def test_an_automatic_range_keeps_the_covering_of_8_bits(
    profile, encoding, validation, validation_covering
):
    found = covering(profile, ((encoded(image, encoding), truth) for image, truth in validation))
    assert found == pytest.approx(validation_covering(profile), abs=0.01)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_an_automatic_range_finds_a_plain_scene(profile, encoding):
    image, truth = scenes.three_noisy_regions()
    assert_finds(segment(encoded(image, encoding), profile).labels, truth, least_iou=0.85)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_stretching_a_clear_sky_invents_no_regions(profile, encoding):
    sky = scenes.clear_sky()[0][:80]
    assert segment(encoded(sky, encoding), profile).regions <= segment(sky, profile).regions + 1


def test_8_bit_values_in_a_wider_type_keep_their_labels_however_rough(profile, photograph):
    noise = np.random.default_rng(0).normal(0, 15, photograph.shape)
    rough = (photograph + noise).clip(0, 255).astype(np.uint8)
    expected = segment(rough, profile).labels
    for wide in (16 * rough.astype(np.uint16), 257 * rough.astype(np.uint16), rough / 255):
        assert_array_equal(segment(wide, profile).labels, expected)


def test_grey_saved_as_rgb_gives_the_same_labels(profile, photograph):
    for grey in (photograph[..., 1], encoded(photograph[..., 1], "offset")):
        as_rgb = segment(np.dstack([grey] * 3), profile)
        assert_array_equal(as_rgb.labels, segment(grey, profile).labels)


@several_seeds
@pytest.mark.parametrize(
    ("radius", "value", "offset"),
    [(0, 65535, 0), (15, 65535, 0), (15, 0, 32000)],
    ids=["a hot pixel", "debris on 1%", "black debris"],
)
def test_saturated_pixels_do_not_change_what_is_found_elsewhere(
    profile, radius, value, offset, seed
):
    clean, truth = field(seed, [(50, 50), (130, 60), (60, 140), (140, 150)], 22, 500)
    clean += offset
    spoilt = cv2.circle(clean.copy(), (225, 225), radius, value, -1)
    expected, found = (segment(image, profile).labels[:190] for image in (clean, spoilt))
    assert_finds(found, truth[:190], least_iou=0.7)
    assert measure("covering", found, expected) > 0.98


@several_seeds
@pytest.mark.parametrize("brightness", [300, 3000, 30000])
def test_a_few_small_bright_objects_are_not_clipped_away(profile, brightness, seed):
    centres = [(50, 50), (400, 90), (120, 300)]
    image, truth = field(seed, centres, 5, brightness, side=512)  # they cover under 0.1%
    assert_finds(
        segment(image, profile, {"min_size": 50}).labels, truth, 0.4, halos=profile in WITH_HALOS
    )


@pytest.mark.parametrize("sigma", [0, 3])
def test_the_glow_round_debris_does_not_change_the_range(profile, sigma):
    clean, _ = field(0, [(50, 50), (130, 60), (60, 140)], 22, 500)
    debris = cv2.circle(np.zeros(clean.shape), (225, 225), 12, 80000, -1)
    debris = cv2.GaussianBlur(debris, None, sigma) if sigma else debris
    spoilt = (clean + debris).clip(0, 65535).astype(np.uint16)
    expected, found = (segment(image, profile).labels[:190] for image in (clean, spoilt))
    assert measure("covering", found, expected) > 0.99


def test_two_rare_bright_objects_that_touch_keep_their_contrast(profile):
    truth = np.ones((800, 800), np.int32)
    truth[100:116, 100:116], truth[100:116, 116:132] = 2, 3
    image = np.random.default_rng(0).normal(np.array([0, 400, 1400, 3000])[truth], 12)
    labels = segment(image.astype(np.uint16), profile, {"min_size": 50}).labels
    assert len({labels[0, 0], labels[108, 108], labels[108, 124]}) == 3


@several_seeds
@pytest.mark.parametrize("sigma", [0.4, 3, 12, 200])
def test_an_empty_16_bit_field_is_one_region(profile, sigma, seed):
    image = np.random.default_rng(seed).normal(1000, sigma, (200, 256)).round().astype(np.uint16)
    assert segment(image, profile).regions == 1


@pytest.mark.parametrize("band", range(6))
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_an_edge_in_one_of_six_bands_is_found(profile, band, dtype):
    truth = cv2.circle(np.ones((160, 200), np.int32), (100, 80), 45, 2, -1)
    image = np.random.default_rng(band).normal(np.linspace(60, 140, 6), 4, (*truth.shape, 6))
    image[truth == 2, band] += 60
    scale = 1 if dtype == np.uint8 else 40
    assert_finds(
        segment((image * scale).astype(dtype), profile).labels,
        truth,
        0.85,
        halos=profile in WITH_HALOS,
    )


def test_the_order_of_bands_that_are_not_colour_does_not_matter(profile, photograph):
    image = np.dstack([photograph, photograph[::-1, :, :2]])
    shuffled = segment(image[..., [3, 0, 4, 2, 1]], profile)
    assert_array_equal(shuffled.labels, segment(image, profile).labels)


def test_only_the_chosen_bands_count(profile, photograph):
    chosen = segment(photograph, profile, {"input.bands": [2]})
    assert_array_equal(chosen.labels, segment(photograph[..., 1], profile).labels)


@several_seeds
@pytest.mark.parametrize("radius", [2, 15])
def test_debris_does_not_hide_objects_on_a_subtracted_background(profile, radius, seed):
    image, truth = field(seed, [(50, 50), (130, 60), (60, 140)], 8, 300)
    clean = image.clip(min=480) - 480
    spoilt = cv2.circle(clean.copy(), (225, 225), radius, 65535, -1)
    expected, found = (
        segment(image, profile, {"min_size": 50}).labels[:190] for image in (clean, spoilt)
    )
    assert_finds(found, truth[:190], 0.4, halos=profile in WITH_HALOS)
    assert measure("covering", found, expected) > 0.99


@pytest.mark.parametrize("rows", [40, 400])
@pytest.mark.parametrize(
    ("dtype", "offset", "fill"),
    [
        (np.uint16, 60000, 0),
        (np.uint16, 0, 65535),
        (np.float32, 0, np.finfo(np.float32).min),
        (np.float64, 0, np.finfo(np.float64).min),
    ],
)
def test_padding_far_from_the_data_does_not_flatten_it(profile, dtype, offset, fill, rows):
    image, truth = field(0, [(50, 50), (130, 60), (60, 140), (140, 150)], 22, 120)
    padded = np.pad(image.astype(dtype) + offset, ((0, rows), (0, 0)), constant_values=fill)
    labels = segment(padded, profile).labels
    assert_finds(labels[:190], truth[:190], 0.7, halos=profile in WITH_HALOS)
    assert labels[-1, 0] not in labels[:190]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_at_the_limits_of_their_type_keep_their_contrast(profile, dtype):
    limits = np.finfo(dtype)
    image = np.full((64, 128), limits.min, dtype)
    image[:, 64:] = limits.max
    labels = segment(image, profile).labels
    assert labels[0, 0] != labels[0, -1]


def test_a_constant_too_large_for_a_float_to_count_is_one_region(profile):
    assert segment(np.full((8, 8), 2**62), profile).regions == 1
