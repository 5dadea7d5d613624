"""The papers' own cases, with the shipped profiles."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from scripts import scenes
from segtool import segment
from tests.pipelines.support import assert_finds, measure

FIG_13_WEIGHTS = [(1, 0), (0.7, 0.3), (0.4, 0.6), (0.1, 0.9)]
FIG_16_WEIGHTS = [(1, 0), (0.7, 0.3), (0.4, 0.6), (0.001, 0.999)]

many_seeds = pytest.mark.parametrize("seed", range(20))
both_criteria = pytest.mark.parametrize("profile", ["merge-c1", "merge-c2"])


def weighted(image, profile, alpha, lambda_):
    return segment(image, profile, {"merge.alpha": alpha, "merge.lambda": lambda_})


@many_seeds
@both_criteria
def test_three_noisy_regions_come_out_for_every_weighting(profile, seed):
    image, truth = scenes.three_noisy_regions(seed)
    for weights in FIG_13_WEIGHTS:
        assert_finds(weighted(image, profile, *weights).labels, truth)


@many_seeds
def test_c2_finds_objects_under_a_ramp_for_every_weighting(seed):
    image, truth = scenes.objects_under_ramp(seed)
    for weights in FIG_16_WEIGHTS:
        assert_finds(weighted(image, "merge-c2", *weights).labels, truth)


@many_seeds
def test_c2_keeps_the_small_region_that_c1_merges_away(seed):
    image, truth = scenes.small_distinct_region(seed)
    assert_finds(segment(image, "merge-c2").labels, truth, least_iou=0.8)
    assert np.bincount(segment(image, "merge-c1").cut(2).ravel())[1:].min() > 1000


@many_seeds
@pytest.mark.parametrize("profile", ["merge-c1", "merge-c2", "graph-srm"])
def test_pure_noise_is_one_region(profile, seed):
    assert segment(scenes.pure_noise(seed)[0], profile).regions == 1


@many_seeds
def test_a_pure_ramp_is_one_region_under_c2(seed):
    assert segment(scenes.pure_ramp(seed)[0], "merge-c2").regions == 1


@many_seeds
def test_reliable_edges_stay_connected_at_a_junction(seed):
    image, _ = scenes.junction(seed)
    near_centre = segment(image, "merge-c2").reliable_edges()[50:110, 50:110]
    # Edges that meet and have no gap wall the three regions off from each other.
    _, sectors = cv2.connectedComponents(np.uint8(~near_centre), connectivity=4)
    assert (np.bincount(sectors.ravel())[1:] > 500).sum() == 3


@both_criteria
def test_alpha_and_lambda_both_matter(profile, photograph):
    cuts = [
        weighted(photograph, profile, *weights).cut(60) for weights in [(1, 0), (0.5, 0.5), (0, 1)]
    ]
    assert min(measure("vi", cuts[index - 1], cuts[index]) for index in range(3)) > 0.1


@both_criteria
def test_the_reported_t0_gives_the_same_labels_again(profile, photograph):
    chosen = segment(photograph, profile)
    assert 0.5 <= chosen.t0 <= 1
    assert_array_equal(segment(photograph, profile, {"merge.t0": chosen.t0}).labels, chosen.labels)


def test_c1_falls_back_on_the_best_score_and_says_so():
    # The disc merges away before the bands of the shaded ground do, and those are never distinct.
    disc = cv2.circle(np.zeros((60, 300)), (50, 30), 22, 60, -1)
    image = np.uint8(np.rint(np.linspace(20, 220, 300) + disc))
    result = segment(image, "merge-c1")
    assert result.regions > 1
    assert "eq. 13" in result.notes[0]


@both_criteria
def test_hundreds_of_objects_on_one_background_are_all_found(profile):
    image, truth = scenes.many_objects(per_side=16)
    assert_finds(segment(image, profile).labels, truth, least_iou=0.7)


def test_srm_only_merges_the_graphs_regions_and_less_so_as_q_grows(photograph):
    graph = segment(photograph, "graph", {"graph.k": 350, "graph.premerge": 3.4})
    coarse, fine = (segment(photograph, "graph-srm", {"srm.q": q}) for q in (8, 512))
    assert coarse.regions < fine.regions <= graph.regions
    assert len(set(zip(graph.labels.flat, coarse.labels.flat, strict=True))) == graph.regions


@pytest.mark.parametrize(
    ("profile", "least"), [("graph-srm", 0.53), ("merge-c1", 0.48), ("merge-c2", 0.48)]
)
def test_covering_of_the_validation_set(profile, least, validation_covering):
    assert validation_covering(profile) >= least


def test_c1_hardly_ever_leaves_a_photograph_undivided(validation):
    assert sum(segment(image, "merge-c1").regions == 1 for image, _ in validation) <= 2
