"""What training makes of a labelled plane before it fits."""

import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from segtool.evaluation.truth import Truth
from segtool.pipelines.model import load_model
from segtool.pipelines.rescaling.scale import Scale
from segtool.pipelines.working_image import ArrayPlane, map_plane, whole
from segtool.profiles.load import load_profile
from segtool.stages.learned.map_input import OBJECT
from segtool.training import map_tuning
from segtool.training.examples import LabelledPlane
from segtool.training.map_targets import WORTH
from segtool.training.start import SAMPLES_CONTRAST, ModelTrial, edge_contrast, with_learned_scale
from segtool.training.views import views_of

SQUARES = np.arange(1, 17).reshape(4, 4).repeat(32, axis=0).repeat(32, axis=1)


def red_squares(truth):
    rng = np.random.default_rng(0)
    colours = rng.normal(rng.uniform(120, 230, (17, 1))[SQUARES] * (1, 0.3, 0.3), 3)
    image = map_plane(ArrayPlane(np.uint8(colours), None, colour=True), load_profile().input)
    return LabelledPlane(whole(image), Truth([truth]))


@pytest.mark.parametrize(("truth", "stays_red"), [(SQUARES, False), (SQUARES % 2 * SQUARES, True)])
def test_hues_change_only_if_there_is_no_background_to_tell_apart(truth, stays_red):
    rng, scale = np.random.default_rng(0), Scale(1, is_scene=False)
    views = list(views_of(red_squares(truth), scale, 200_000, rng, partial=False))
    is_red = np.array([view.example.image.pixels.mean(axis=(0, 1)).argmax() == 0 for view in views])
    assert is_red.all() == stays_red
    assert set(is_red[[view.has_true_colours for view in views]]) == {True}


@pytest.mark.parametrize(
    ("width", "partial", "is_line"), [(2, False, True), (8, False, False), (2, True, False)]
)
def test_thin_lines_in_complete_truth_are_boundaries_and_no_background(width, partial, is_line):
    truth = SQUARES * ((np.indices(SQUARES.shape) + width // 2) % 32 >= width).all(axis=0)
    rng, scale = np.random.default_rng(0), Scale(1, is_scene=False)
    view = next(views_of(red_squares(truth), scale, 1, rng, partial=partial))
    assert view.had_lines == is_line
    assert view.example.background.any() != is_line


@pytest.mark.parametrize(
    ("planes", "merit", "ratio", "diameter"),
    [
        (1, 0.6, 1, "auto"),
        (1, 0.2, 1, 28),
        (1, 0.6, 0.25, 28),
        (5, 0.6, 1, 28),
        (5, 0.9, 1, "auto"),
    ],
)
def test_one_image_fixes_the_diameter_only_if_the_model_fails_on_it(planes, merit, ratio, diameter):
    trial = ModelTrial(merit, False, Scale(ratio, is_scene=False), diameter=30, edge_contrast=2)
    assert with_learned_scale(load_profile(), [trial] * planes).scale.diameter == diameter


def test_outlines_of_objects_follow_edges_and_sample_areas_do_not():
    assert edge_contrast(red_squares(SQUARES)) > 2 * SAMPLES_CONTRAST
    is_central = (abs(np.indices(SQUARES.shape) % 32 - 16) < 6).all(axis=0)
    assert edge_contrast(red_squares(SQUARES * is_central)) < SAMPLES_CONTRAST


def test_the_margin_of_a_partial_outline_teaches_the_maps_background():
    rng, scale = np.random.default_rng(0), Scale(1, is_scene=False)
    outlined = SQUARES * np.isin(SQUARES, (6, 11))
    example = next(views_of(red_squares(outlined), scale, 1, rng, partial=True)).example
    sheet = map_tuning._map_example(example, load_model("objects").maps)
    away = distance_transform_edt(example.background)[::2, ::2]
    is_taught = sheet.weights[..., OBJECT] > WORTH[OBJECT] / 2
    assert (sheet.true[is_taught & (away > 0), OBJECT] == 0).sum() > 20
    assert not is_taught[away > 6].any()
