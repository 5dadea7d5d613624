"""Counting: the background, the working scale, and the figures of both built-in models."""

import functools
from statistics import fmean

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from scripts import scenes
from scripts.object_sets import (
    CHANGES,
    SIX,
    UNSEEN,
    in_dark_frame,
    labelled_images,
    objects_f1,
    read_pixels,
)
from segtool import segment
from tests.conftest import ROOT
from tests.pipelines.support import measure
from tests.pipelines.test_label_rules import assert_follows_the_rules
from tests.reference.inputs import blocks

both_models = pytest.mark.parametrize("profile", ["default", "objects"])


@both_models
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("scene", [scenes.plate_of_patches, scenes.seeds_in_a_dish])
def test_all_of_a_plate_is_counted_and_nothing_else(scene, seed, profile):
    image, truth = scene(seed)
    assert objects_f1(segment(image, profile).objects, truth - 1) >= 0.98


@both_models
@pytest.mark.parametrize("seed", range(3))
def test_of_packed_cells_only_thick_walls_are_background(seed, profile):
    image, truth = scenes.walled_cells(seed)
    objects = segment(image, profile).objects
    is_wall = cv2.morphologyEx(np.float32(truth), cv2.MORPH_GRADIENT, np.ones((9, 9))) > 0
    assert np.mean(objects[~is_wall] == 0) < 0.005
    assert objects_f1(objects, truth) >= 0.97


@both_models
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("scene", [scenes.pure_noise, scenes.pure_ramp, scenes.clear_sky])
def test_an_empty_field_is_one_region_and_no_object(scene, seed, profile):
    result = segment(scene(seed)[0], profile)
    assert (result.regions, result.object_count, result.objects.any()) == (1, 0, False)


@pytest.mark.parametrize("profile", ["default", "objects", "merge-c2", "graph-srm"])
def test_objects_keep_their_labels_whatever_the_method(profile):
    image, truth = scenes.plate_of_patches(faintest=80)
    result = segment(image, profile, {"min_size": 200})
    image[:] = 0  # as a caller who reads frames into one buffer does
    assert_array_equal(result.objects, result.labels * ~result.is_background[result.labels])
    assert result.object_count == len(np.unique(result.objects)) - 1
    assert np.mean((result.objects > 0) == (truth > 1)) > 0.9


def test_a_cut_keeps_the_background_of_its_pixels():
    image, truth = scenes.plate_of_patches()
    objects = segment(image, "objects", {"regions": 150}).objects
    assert np.mean((objects > 0) == (truth > 1)) > 0.95


@pytest.mark.parametrize(("zoom", "scale"), [(0.25, 4), (1, 1), (4, 0.25)])
def test_the_working_scale_follows_the_objects(zoom, scale):
    image = cv2.resize(
        scenes.plate_of_patches(faintest=60)[0],
        None,
        fx=zoom,
        fy=zoom,
        interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC,
    )
    result = segment(image, "objects")
    assert result.object_count == 96
    assert scale / 2 <= result.scale <= scale * 2
    assert segment(image, "objects", {"scale.diameter": 28 * zoom}).scale == scale


@pytest.mark.parametrize("diameter", [7, 14, 56, 110])
def test_a_rescaled_field_follows_the_label_rules_in_tiles_and_under_a_mask(diameter):
    image = scenes.plate_of_patches()[0][:205, :301]
    image = cv2.resize(image, None, fx=diameter / 28, fy=diameter / 28)
    valid = blocks(np.random.default_rng(0), image.shape, 9, 2 * diameter) > 0
    whole, tiled = (
        segment(image, "objects", {"scale.diameter": diameter, "tiling.size": size}, valid)
        for size in (4096, 64)
    )
    assert_follows_the_rules(whole.labels, valid, 1)
    assert_follows_the_rules(tiled.labels, valid, 1)
    assert objects_f1(tiled.objects, whole.objects) > 0.9


@pytest.mark.parametrize(
    ("name", "subject"),
    [("astronaut.jpg", np.s_[60:480, 170:280]), ("coffee.jpg", np.s_[40:340, 200:380])],
)
def test_the_subject_of_a_photograph_is_not_background(name, subject):
    result = segment(read_pixels(ROOT / "sample_images" / name))
    assert result.is_background.any()
    assert np.mean(result.objects[subject] > 0) > 0.95


@pytest.fixture(scope="module")
def set_score(data):
    @functools.cache
    def score(profile, folder):
        results = (
            (segment(image, profile), true) for _, image, true in labelled_images(data / folder)
        )
        if profile == "objects":
            return fmean(objects_f1(result.objects, true) for result, true in results)
        return fmean(measure("object_f1", result.labels, true) for result, true in results)

    return score


def test_objects_on_the_six_sets(set_score):
    scores = {name: set_score("objects", folder) for name, folder in SIX.items()}
    assert fmean(scores.values()) >= 0.78
    assert min(scores.values()) >= 0.58
    assert scores["nuclei"] >= 0.84


def test_objects_on_kinds_that_it_has_not_seen(set_score):
    assert fmean(set_score("objects", folder) for folder in UNSEEN.values()) >= 0.47


def test_default_on_the_six_sets(set_score):
    assert fmean(set_score("default", folder) for folder in SIX.values()) >= 0.74


@pytest.mark.parametrize("settings", [{}, {"scale.diameter": 14}])
def test_default_gives_a_field_to_the_objects_model(settings):
    image = scenes.seeds_in_a_dish(0)[0]
    default, objects = (segment(image, name, settings) for name in ("default", "objects"))
    assert_array_equal(default.objects, objects.objects)


def test_dishes_frames_and_tiny_seeds(data):
    for name, image, truth in labelled_images(data / "counts"):
        assert objects_f1(segment(image).objects, truth) >= 0.95, name


@pytest.mark.parametrize("name", ["a102535b", "cb4df20a"])
def test_an_embryo_is_its_nuclei_and_no_scene(name, data):
    image = read_pixels(data / f"objects/nuclei/train/images/{name}.png")
    assert 200 < segment(image).object_count < 500


def test_a_dish_of_yeast_gives_its_colonies(data):
    objects = segment(read_pixels(data / "counts/yeast-colonies.jpg")).objects
    assert len(np.unique(objects)) > 800
    assert np.mean(objects > 0) < 0.08


@pytest.mark.parametrize(("name", "most_ground"), [("wound-0h.jpg", 0.7), ("wound-24h.jpg", 0.3)])
def test_the_wound_is_the_background_at_both_times(name, most_ground, data):
    """At first the sheets on either side have gaps of their own."""
    is_ground = segment(read_pixels(data / "counts" / name)).objects == 0
    assert is_ground[:, 950:1150].mean() > 0.8
    assert np.mean([is_ground[:, :200], is_ground[:, -200:]]) < most_ground


@pytest.mark.parametrize("seed", range(2))
def test_a_frame_changes_neither_the_scale_nor_the_count(seed):
    image = np.atleast_3d(scenes.walled_cells(seed)[0])
    alone, framed = segment(image), segment(in_dark_frame(image))
    assert framed.scale == alone.scale
    assert framed.object_count == pytest.approx(alone.object_count, rel=0.1)


def test_stained_nuclei_in_a_frame_are_no_scene(data):
    image = read_pixels(data / "nuclei/images/353ab00e.png")  # of 50 nuclei
    assert segment(in_dark_frame(image)).object_count == pytest.approx(50, rel=0.2)


@pytest.mark.parametrize("change", CHANGES)
def test_a_count_survives(change, data):
    image = read_pixels(data / "objects/nuclei/train/images/0ea22171.png")
    changed, copies = CHANGES[change]
    # Enlarged 4 times, it is merged at twice its first working scale, where more nuclei part.
    drift = 0.13 if change == "enlarged 4 times" else 0.1
    count = segment(image).object_count
    assert count > 280
    assert segment(changed(image)).object_count / copies == pytest.approx(count, rel=drift)
