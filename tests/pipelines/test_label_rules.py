"""What holds for the labels of every profile, on any input."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from segtool import segment
from segtool.errors import ImageError, UsageError
from segtool.pipelines.api import segment_plane
from segtool.pipelines.working_image import ArrayPlane
from segtool.profiles.layers import builtin_names
from segtool.profiles.load import load_profile
from tests.reference.inputs import holes, patchy_image
from tests.reference.structures import pieces

# tests/pipelines/deep holds `deep` to these rules, on the bands that it takes.
every_profile = pytest.mark.parametrize("profile", [n for n in builtin_names() if n != "deep"])
seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)

CONTENTS = {
    "patches": lambda rng, shape, bands: patchy_image(rng, shape, bands, side=7),
    "noise": lambda rng, shape, bands: rng.integers(256, size=(*shape, bands)),
    "constant": lambda rng, shape, bands: np.full((*shape, bands), rng.choice([0, 77, 255])),
    "checkerboard": lambda _, shape, bands: np.indices((*shape, bands))[:2].sum(0) % 2 * 255,
}
MASKS = {
    "all": lambda _, shape: np.ones(shape, bool),
    "holes": holes,
    "specks": lambda rng, shape: rng.random(shape) < 0.6,
}
TYPES = ["u1", "i1", "u2", ">u2", "i4", "u8", "f2", "f4", "f8"]


@st.composite
def masked_images(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    shape = [draw(st.sampled_from([40, 33, 17, 3, 2, 1])) for _ in range(2)]
    content, mask = (kinds[draw(st.sampled_from(list(kinds)))] for kinds in (CONTENTS, MASKS))
    image = content(rng, shape, draw(st.sampled_from([1, 2, 3, 4, 7])))
    return image.astype(draw(st.sampled_from(TYPES))), mask(rng, shape)


def assert_follows_the_rules(labels, valid, min_size):
    assert_array_equal(labels > 0, valid)
    assert_array_equal(labels, pieces(labels))  # connected, without gaps and in raster order
    islands = pieces(valid)
    area, island_area = (np.bincount(ids.ravel())[ids][valid] for ids in (labels, islands))
    assert (area >= np.minimum(min_size, island_area)).all()


def is_coarsening(coarse, fine):
    return len(set(zip(fine.ravel(), coarse.ravel(), strict=True))) == len(np.unique(fine))


@every_profile
@seeded
@given(masked_images(), st.sampled_from([1, 5, 40]))
def test_the_stop_and_every_cut_follow_the_rules(profile, masked_image, min_size):
    image, valid = masked_image
    result = segment(image, profile, {"min_size": min_size}, valid)
    assert_follows_the_rules(result.labels, valid, min_size)
    assert result.regions == result.labels.max()

    finest = finer = result.cut(valid.size)
    assert_follows_the_rules(finest, valid, min_size)
    for regions in (12, 3, 1):
        labels = result.cut(regions)
        assert_follows_the_rules(labels, valid, min_size)
        assert labels.max() == np.clip(regions, pieces(valid).max(), finest.max())
        assert is_coarsening(labels, finer)
        finer = labels


@every_profile
@seeded
@given(masked_images())
def test_values_under_the_mask_change_nothing(profile, masked_image):
    image, valid = masked_image
    limits = np.finfo(image.dtype) if image.dtype.kind == "f" else np.iinfo(image.dtype)
    junk = np.random.default_rng(0).choice(
        np.array([limits.min, limits.max], image.dtype), image.shape
    )
    other = np.where(valid[..., None], image, junk)
    first, second = (segment(pixels, profile, {"min_size": 4}, valid) for pixels in (image, other))
    assert_array_equal(first.labels, second.labels)
    assert_array_equal(first.strength(), second.strength())


@every_profile
@pytest.mark.parametrize("shape", [(1, 1), (1, 700), (700, 1), (2, 2), (40, 50)], ids=str)
@pytest.mark.parametrize(
    "value", [np.uint8(0), np.uint16(65535), np.float32(-0.3), np.True_], ids=repr
)
def test_a_constant_image_is_one_region_and_none_when_masked(profile, shape, value):
    image = np.full(shape, value)
    assert_array_equal(segment(image, profile).labels, np.ones(shape))
    masked = segment(image, profile, mask=np.zeros(shape, bool))
    assert masked.regions == 0
    assert_array_equal([masked.labels, masked.cut(3), masked.strength()], np.zeros((3, *shape)))


@every_profile
def test_every_way_to_say_no_data_gives_the_same_labels(profile, photograph):
    image = photograph.astype(np.float32)
    valid = np.hypot(*(np.indices(image.shape[:2]) - 90)) > 50
    gaps = np.dstack([np.zeros_like(valid), ~valid, np.zeros_like(valid)])  # one band is enough
    expected = segment(image, profile, mask=valid).labels
    assert_array_equal(expected > 0, valid)
    for same in (
        np.where(gaps, np.nan, image),
        np.where(gaps, np.inf, image),
        np.ma.array(image, mask=gaps),
    ):
        assert_array_equal(segment(same, profile).labels, expected)


@every_profile
def test_regions_and_region_size_cut_the_one_tree(profile, photograph):
    valid = np.indices(photograph.shape[:2])[1] < 240  # 48,000 pixels
    expected = segment(photograph, profile, mask=valid).cut(6)
    assert expected.max() == 6
    for overrides in ({"regions": 6}, {"region_size": 8000}):
        result = segment(photograph, profile, overrides, valid)
        assert_array_equal(result.labels, expected)
        assert result.notes == ()


@every_profile
def test_a_count_out_of_reach_is_noted(profile, photograph):
    too_many = segment(photograph, profile, {"regions": 50_000})
    assert too_many.notes == (
        f"asked for 50000 regions; the atoms and min_size allow {too_many.regions}",
    )
    parted = np.indices(photograph.shape[:2])[1] != 100
    too_few = segment(photograph, profile, {"regions": 1}, parted)
    assert too_few.notes == ("asked for 1 regions; no data parts the image into 2",)


@every_profile
def test_the_boundaries_of_a_cut_are_the_strongest(profile, photograph):
    result = segment(photograph, profile)
    strength, labels = result.strength()[:-1, :-1], result.cut(6)
    on_boundary = (labels[:-1, :-1] != labels[1:, :-1]) | (labels[:-1, :-1] != labels[:-1, 1:])
    assert 0 <= strength[~on_boundary].max() <= strength[on_boundary].min()
    assert strength.max() == 1


@every_profile
def test_memory_layout_threads_and_a_cache_change_nothing(profile, photograph):
    expected, resolved = segment(photograph, profile).labels, load_profile(profile)
    read_only = photograph.copy()
    read_only.flags.writeable = False
    for same in (read_only, np.asfortranarray(photograph), photograph[::-1].copy()[::-1]):
        assert_array_equal(segment(same, profile).labels, expected)

    image, cache = photograph.copy(), {}
    for earlier in (load_profile(profile, {"min_size": 900}), load_profile("graph"), resolved):
        segment_plane(ArrayPlane(image, colour=True), earlier, cache=cache)
        result = segment_plane(ArrayPlane(image, colour=True), resolved, cache=cache, threads=2)
        assert_array_equal(result.labels, expected)
    assert_array_equal(image, photograph)


@pytest.mark.parametrize(
    "array",
    [np.zeros(5), np.zeros((0, 4)), np.zeros((2, 2, 2, 2)), np.zeros((3, 3), complex), [["a"]]],
)
def test_an_array_that_is_no_image_is_refused(array):
    with pytest.raises(ImageError, match="H x W"):
        segment(array)


def test_a_wrong_mask_band_or_cut_is_named():
    image = np.zeros((4, 5), np.uint8)
    with pytest.raises(ImageError, match="mask's shape"):
        segment(image, mask=np.ones((5, 4), bool))
    with pytest.raises(ImageError, match="band 2"):
        segment(image, overrides={"input.bands": [2]})
    with pytest.raises(UsageError, match="whole number"):
        segment(image, "graph").cut(0)


@pytest.mark.parametrize("profile", ["graph", "graph-srm", "srm"])
def test_more_pixels_than_edge_numbers_can_count_are_refused(profile, monkeypatch):
    monkeypatch.setattr("segtool.pipelines.graph.MAX_PIXELS", 99)
    assert segment(np.zeros((9, 11), np.uint8), profile).regions == 1
    with pytest.raises(ImageError, match="default or merge-c2"):
        segment(np.zeros((10, 10), np.uint8), profile)
