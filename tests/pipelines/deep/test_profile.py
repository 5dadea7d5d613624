"""The profile `deep`, with made-up features in place of the pretrained network's."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from segtool import segment
from segtool.batch.production import estimate
from segtool.errors import ImageError, ProfileError
from segtool.pipelines import dinov2
from segtool.pipelines.api import segment_plane
from segtool.pipelines.model import load_model, model_bytes
from segtool.pipelines.working_image import ArrayPlane
from segtool.profiles import models
from segtool.profiles.load import load_profile, profile_digest
from segtool.stages.deep.head import WIDTH
from segtool.stages.learned.feature_names import PATCH_PAIR_FEATURES
from segtool.stages.learned.network import Network, layer_shapes
from segtool.training import effort
from tests.pipelines import test_label_rules as rules
from tests.reference.inputs import patchy_image
from tests.training.test_partial import draw, segtool

AS_SCENE = {"scale.reduce": "always"}
pytestmark = pytest.mark.usefixtures("shown")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def patchwork(shape=(96, 128), bands=3, seed=0):
    return np.uint8(patchy_image(np.random.default_rng(seed), shape, bands, side=16))


def chequers(shape=(96, 128)):
    """Squares whose colours do not tell the left half from the right."""
    return np.uint8(40 + 170 * ((np.indices(shape) // 16).sum(axis=0) % 2))


def tell_halves_apart(monkeypatch):
    def features(pixels, grid, depth):
        is_right = np.indices(grid)[1] >= grid[1] / 2
        return np.float32(
            np.random.default_rng(0).normal(0, WIDTH**-0.5, (2, 4, WIDTH))[1 * is_right]
        )

    monkeypatch.setattr(dinov2, "patch_features", features)


def test_the_patches_can_join_what_colour_parts(monkeypatch):
    tell_halves_apart(monkeypatch)
    first, second, output = (
        np.zeros(s, np.float32) for s in layer_shapes(len(PATCH_PAIR_FEATURES))
    )
    first[PATCH_PAIR_FEATURES.index("layer12.snr"), 0] = second[0, 0] = output[0] = 1
    first[-1, 0], output[-1] = 8, -9  # distinct if the distance is twice the spread
    model = load_model("deep")
    by_patches = model._replace(deep=model.deep._replace(scenes=Network(first, second, output)))
    Path("model.npz").write_bytes(model_bytes(by_patches))
    labels = segment(chequers(), "deep", AS_SCENE | {"merge.model": "model.npz"}).labels
    assert_array_equal(labels, 1 + (np.indices(labels.shape)[1] >= 64))


@settings(rules.seeded, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(rules.masked_images(), st.sampled_from([1, 5, 40]))
def test_the_stop_and_every_cut_follow_the_rules(masked_image, min_size):
    image, valid = masked_image
    image = image[:, :, : 3 if image.shape[2] > 2 else 1]
    result = segment(image, "deep", AS_SCENE | {"min_size": min_size}, valid)
    rules.assert_follows_the_rules(result.labels, valid, min_size)
    for regions in (valid.size, 12, 3, 1):
        rules.assert_follows_the_rules(result.cut(regions), valid, min_size)


def test_a_cut_can_be_finer_than_the_regions_that_the_patches_judged():
    result = segment(patchwork(), "deep", AS_SCENE | {"min_size": 1})
    assert_array_equal(result.cut(10**6), result.atoms)
    assert rules.is_coarsening(result.labels, result.cut(100))


def test_a_large_scene_is_seen_in_windows_whatever_the_threads(shown):
    image = cv2.resize(patchwork(), (1100, 700), interpolation=cv2.INTER_NEAREST)
    profile = load_profile("deep", AS_SCENE | {"scale.megapixels": 1, "tiling.size": 512})
    one = segment_plane(ArrayPlane(image, colour=True), profile).labels
    assert len(shown) == 4
    assert_array_equal(
        segment_plane(ArrayPlane(image, colour=True), profile, threads=3).labels, one
    )


def test_a_sweep_runs_the_network_once_and_gives_each_setting_its_own_labels(shown):
    plane, cache = ArrayPlane(patchwork(), colour=True), {}
    profiles = [load_profile("deep", AS_SCENE | {"merge.detail": each}) for each in (0.2, 0.95)]
    swept = [segment_plane(plane, profile, cache=cache).labels for profile in profiles]
    assert len(shown) == 1
    assert_array_equal(swept, [segment_plane(plane, profile).labels for profile in profiles])


def test_a_field_of_objects_gets_defaults_labels_and_no_network(shown):
    deep, default = (
        segment(patchwork(), name, {"scale.diameter": 28}) for name in ("deep", "default")
    )
    assert_array_equal([deep.labels, deep.objects], [default.labels, default.objects])
    assert not shown


@pytest.mark.parametrize("bands", [2, 5])
def test_other_than_one_or_three_bands_are_refused(bands):
    with pytest.raises(ImageError, match=rf"has {bands} bands.*input\.bands"):
        segment(patchwork(bands=bands), "deep")


@pytest.mark.parametrize("chosen", [[5, 3, 1], [1, 5, 3], [3, 1, 5]])
def test_three_chosen_bands_are_red_green_and_blue_in_that_order(shown, chosen):
    image = patchwork(bands=5)
    segment(image, "deep", AS_SCENE | {"input.bands": chosen, "input.range": [0, 255]})
    assert_array_equal(shown[0], image[:, :, np.subtract(chosen, 1)])


def test_the_memory_budget_counts_the_network():
    cv2.imwrite("a.png", patchwork())
    deep, default = (estimate(Path("a.png"), [load_profile(name)]) for name in ("deep", "default"))
    assert deep.memory > default.memory + 500e6


def test_a_saved_model_needs_no_built_in_one(monkeypatch):
    Path("own.npz").write_bytes(model_bytes(load_model("deep")))
    own = {"merge.model": "own.npz"}
    scene, field = segment(patchwork(), "deep", AS_SCENE), segment(patchwork(), "deep", own)
    monkeypatch.setattr("segtool.pipelines.model._builtin", pytest.fail)
    assert_array_equal(segment(patchwork(), "deep", own | AS_SCENE).labels, scene.labels)
    assert_array_equal(segment(patchwork(), "deep", own).labels, field.labels)


def test_a_new_model_for_default_makes_deeps_results_stale(monkeypatch):
    digest = profile_digest(load_profile("deep"))
    monkeypatch.setitem(models.builtin_models(), "builtin", models.builtin_models()["objects"])
    assert profile_digest(load_profile("deep")) != digest


def test_a_model_with_a_head_of_the_wrong_shape_is_refused():
    model = load_model("deep")
    head = model.deep.head._replace(lines=model.deep.head.lines[1:])
    Path("own.npz").write_bytes(model_bytes(model._replace(deep=model.deep._replace(head=head))))
    with pytest.raises(ProfileError, match="not a whole model"):
        load_model("own.npz")


def test_strokes_teach_classes_that_only_the_patches_tell_apart(monkeypatch):
    """The stand-in sees the last bit of blue, which no cue of colour could."""

    def features(pixels, grid, depth):
        is_odd = cv2.resize(
            np.float32(pixels[:, :, 2] & 1), grid[::-1], interpolation=cv2.INTER_AREA
        )
        even, odd = np.random.default_rng(0).normal(0, WIDTH**-0.5, (2, 4, WIDTH))
        return np.float32(even + is_odd[:, :, None, None] * (odd - even))

    def squares(seed):
        return np.random.default_rng(seed).integers(256, size=(6, 6, 3), dtype=np.uint8)

    monkeypatch.setattr(dinov2, "patch_features", features)
    monkeypatch.setattr(effort, "MOST_PIXELS", 600_000)
    taught, other = (squares(seed).repeat(44, 0).repeat(44, 1) for seed in (0, 1))
    cv2.imwrite("a.png", taught[:, :, ::-1])
    strokes = [
        {"label": "ab"[taught[y, x, 2] & 1], "shape_type": "line", "points": [[x, y], [x + 12, y]]}
        for y in range(22, 264, 44)
        for x in range(16, 264, 44)
    ]
    draw("a.json", strokes)
    segtool("train a.png --truth a.json --partial -p deep -o model")
    result = segment(other, "model/profile.yaml")
    assert np.mean(np.take(result.classes, result.labels) == 1 + (other[:, :, 2] & 1)) > 0.9
