"""What `default`, `photo` and `landcover` must find."""

import io

import cv2
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from scripts import scenes
from segtool import segment
from segtool.errors import ProfileError
from segtool.evaluation.measures import score
from segtool.evaluation.scores import pool
from segtool.profiles.models import builtin_models
from tests.pipelines.support import assert_finds, measure
from tests.pipelines.test_label_rules import assert_follows_the_rules, is_coarsening
from tests.reference.inputs import blocks

BUILTIN_MODEL = builtin_models()["builtin"]
many_seeds = pytest.mark.parametrize("seed", range(10))


@many_seeds
@pytest.mark.parametrize(
    "scene",
    [
        scenes.three_noisy_regions,
        scenes.objects_under_ramp,
        scenes.small_distinct_region,
        scenes.pure_noise,
        scenes.pure_ramp,
        scenes.clear_sky,
    ],
)
def test_the_papers_scenes_come_out_exactly(scene, seed):
    image, truth = scene(seed)
    assert_finds(segment(image).labels, truth, least_iou=0.8)


@many_seeds
@pytest.mark.parametrize("width", [3, 4, 6, 8])
def test_a_thin_line_survives(width, seed):
    image, truth = scenes.thin_line(width, seed)
    assert_finds(segment(image).labels, truth, least_iou=0.55)


def test_more_detail_only_splits_regions(photograph):
    coarse, usual, fine = (
        segment(photograph, "default", {"merge.detail": d}) for d in (0.2, 0.5, 0.8)
    )
    assert coarse.regions < usual.regions < fine.regions
    assert is_coarsening(usual.labels, fine.labels)


def test_a_large_field_keeps_its_small_objects():
    image, truth = scenes.many_objects(per_side=50, pitch=24)
    assert measure("object_f1", segment(image).labels, truth - 1) > 0.99


def test_a_large_field_keeps_a_lone_thin_line():
    line, truth = scenes.thin_line(3)
    image = np.random.default_rng(1).normal(200, 4, (1300, 1300)).round().astype(np.uint8)
    image[700:940, 400:640] = line
    assert_finds(segment(image).labels[700:940, 400:640], truth, least_iou=0.55)


@pytest.mark.parametrize(("line", "ground"), [(40, 210), (210, 40)])
def test_a_thin_line_right_across_a_large_image_keeps_its_width(line, ground):
    y, x = np.ogrid[:2400, :2400]
    truth = np.digitize(0.8 * y - 0.6 * x, [200.1, 203.1]) + 1
    image = np.random.default_rng(0).normal(np.where(truth == 2, line, ground), 6)
    assert_finds(segment(image.clip(0, 255).astype(np.uint8)).labels, truth, least_iou=0.8)


def test_at_full_size_a_drawing_keeps_both_a_large_shape_and_a_thin_line():
    truth = cv2.circle(np.ones((1500, 1500), np.int32), (300, 300), 180, 2, -1)
    cv2.line(truth, (700, 500), (1200, 1100), 3, 2)
    image = np.random.default_rng(0).normal(np.array([0, 210, 125, 40])[truth], 5)
    result = segment(image.round().astype(np.uint8), overrides={"scale.diameter": 28})
    assert_finds(result.labels, truth, least_iou=0.7)


@pytest.mark.parametrize("profile", ["default", "photo"])
def test_an_enlarged_photograph_gets_no_flood_of_regions(profile, photograph):
    enlarged = cv2.resize(photograph, None, fx=6, fy=6, interpolation=cv2.INTER_CUBIC)
    assert segment(enlarged, profile).regions <= 3 * segment(photograph, profile).regions


def test_boundaries_found_at_a_reduced_size_fit_the_full_size():
    truth = cv2.circle(np.ones((1501, 1999), np.int32), (900, 700), 433, 2, -1)
    labels = segment(np.uint8(90 * truth), "photo").labels
    assert (labels != truth).sum() < 0.1 * 2 * np.pi * 433  # a tenth of a pixel along the rim


@pytest.mark.parametrize("side", [3, 40])
def test_a_reduced_image_follows_the_label_rules_whatever_its_tiles(side, photograph):
    valid = blocks(np.random.default_rng(0), photograph.shape[:2], 9, side) > 0
    whole, tiled = (
        segment(photograph, "photo", {"scale.megapixels": 0.01, "tiling.size": size}, valid)
        for size in (512, 64)
    )
    assert_follows_the_rules(whole.labels, valid, 20)
    assert_follows_the_rules(whole.cut(7), valid, 20)
    assert_array_equal(tiled.labels, whole.labels)


def _with(**changes):
    buffer = io.BytesIO()
    np.savez(buffer, **{**np.load(BUILTIN_MODEL), **changes})
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"", "not a whole model"),
        (lambda: BUILTIN_MODEL.read_bytes()[:5000], "not a whole model"),
        (lambda: _with(pairs_first=np.zeros((3, 64))), "not a whole model"),
        (lambda: _with(pairs_first=np.array([print], object)), "not a whole model"),
        (lambda: _with(format_version=3), "newer segtool"),
    ],
)
def test_an_unusable_model_is_refused(content, message, tmp_path):
    (tmp_path / "model.npz").write_bytes(content())
    with pytest.raises(ProfileError, match=message):
        segment(np.zeros((9, 9)), overrides={"merge.model": tmp_path / "model.npz"})


def test_the_validation_set(validation):
    found = pool(score(segment(image).labels, truth) for image, truth in validation).measures()
    assert found["covering"] >= 0.645
    assert found["pri"] >= 0.825
    assert found["vi"] <= 1.43
    assert found["boundary_f"] >= 0.66


@pytest.mark.parametrize("axes", [(), 0, 1, (0, 1)], ids=str)
def test_isolated_worms_survive_every_flip(axes, data):
    image = tifffile.imread(data / "files/given/cp_staph_A01_w2.tif")
    labels = np.flip(segment(np.flip(image, axes).copy()).labels, axes)
    # The worms, by a method made for this image: darker than their surroundings, and long.
    darkness = cv2.morphologyEx(image, cv2.MORPH_CLOSE, np.ones((15, 15))) / image.clip(1)
    _, patches, stats, _ = cv2.connectedComponentsWithStats(np.uint8(darkness > 1.35))
    worms = [worm for worm, area in enumerate(stats[:, cv2.CC_STAT_AREA]) if 350 < area < 750]
    assert len(worms) >= 8
    areas = np.bincount(labels.ravel())
    for worm in worms:
        assert np.mean(areas[labels[patches == worm]] < 3000) > 0.7


def test_landcover_parts_forest_town_and_sea(data):
    image = tifffile.imread(data / "files/given/stars_L7_ETMs.tif")
    labels = segment(image, "landcover").labels
    forest, town, sea = labels[70:100, 60:100], labels[290:330, 40:120], labels[300:, 310:]
    for first, second in ((forest, town), (town, sea), (sea, forest)):
        assert not np.intersect1d(first, second).size
    assert np.bincount(labels[~np.isin(labels, sea)]).max() < 0.1 * labels.size
