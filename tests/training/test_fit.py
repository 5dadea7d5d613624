"""Targets and the optimiser."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, huber

from segtool.evaluation.overlap import overlap_table, variation_of_information
from segtool.pipelines.model import load_model
from segtool.stages.learned.colour import colour_axes
from segtool.stages.learned.map_gradients import reversed_filters, trace
from segtool.stages.learned.map_input import map_input
from segtool.stages.learned.maps import MapNetwork
from segtool.stages.learned.network import layer_shapes, logits
from segtool.training import map_tuning
from segtool.training.effort import GENTLE
from segtool.training.fit import fit_background
from segtool.training.optimiser import Descent, Samples, distil, fit_network, loss_gradients
from segtool.training.pair_targets import BOUNDARY_WORTH, count_overlaps
from tests.reference.inputs import blocks
from tests.reference.map_network import raw_maps

HALVES = np.tile(np.repeat(np.int32([1, 2]), 5), (10, 1))
THE_PAIR = np.int32([[1, 2]])


@pytest.mark.parametrize("seed", range(5))
def test_distinctness_gives_the_change_in_variation_of_information(seed):
    rng = np.random.default_rng(seed)
    atoms, truths = (
        np.int32(blocks(rng, (20, 20), 4, 3) + 1),
        [blocks(rng, (20, 20), 3, 9) for _ in "ab"],
    )
    distinct, stake = count_overlaps(atoms, 4, truths).distinctness(THE_PAIR)
    for truth, share in zip(truths, distinct[0], strict=True):
        apart, merged = (
            variation_of_information(overlap_table(labels, truth))
            for labels in (atoms, np.maximum(atoms, 2))
        )
        expected = (2 * share - 1) * stake[0] / atoms.size / np.log(2)
        assert merged - apart == pytest.approx(expected, abs=1e-6)


def test_a_boundary_that_one_truth_of_two_has_counts_for_more_than_half():
    overlaps = count_overlaps(HALVES, 2, [HALVES, 0 * HALVES])
    stake, line = 100 * np.log(2), 10 * BOUNDARY_WORTH
    expected = (stake / 2 + line) / (stake + line)
    assert overlaps.pair_targets(THE_PAIR, np.int32([10]), is_scene=True) == pytest.approx(expected)


def test_a_wall_between_two_objects_is_merged_but_a_small_object_is_not():
    atoms = np.int32([[1] * 9 + [2] * 2 + [3] * 9] * 10)
    wall_shared = np.int32([[1] * 10 + [2] * 10] * 10)
    for truth, expected in ((wall_shared, 0), (atoms, 1)):
        targets = count_overlaps(atoms, 3, [truth]).pair_targets(
            THE_PAIR, np.int32([10]), is_scene=False
        )
        assert targets == pytest.approx(expected, abs=0.1)


def test_gradients_equal_finite_differences():
    rng = np.random.default_rng(0)
    layers = [rng.normal(0, 0.3, shape) for shape in layer_shapes(5)]
    inputs, targets = rng.normal(size=(7, 5)), rng.random(7)

    def loss(layers):
        values = inputs
        for layer in layers:
            odds = values @ layer[:-1] + layer[-1]
            values = np.maximum(odds, 0)
        return np.mean(np.logaddexp(0, odds[:, 0]) - targets * odds[:, 0])

    for index, gradient in enumerate(loss_gradients(layers, inputs, targets)):
        step = 1e-7 * rng.normal(size=gradient.shape)
        moved = [layer + step if at == index else layer for at, layer in enumerate(layers)]
        assert loss(moved) - loss(layers) == pytest.approx((gradient * step).sum(), rel=1e-3)


def test_the_map_networks_gradients_equal_finite_differences():
    rng = np.random.default_rng(0)
    layers = load_model("objects").maps
    inputs, (true, weights) = rng.normal(size=(32, 48, 4)), rng.random((2, 16, 24, 8), np.float32)

    def loss(layers):
        found = raw_maps(layers, inputs)
        odds, off = found[..., :4], (found - true)[..., 4:]
        each = np.dstack([np.logaddexp(0, odds) - true[..., :4] * odds, 4 * huber(0.25, off)])
        return (each * weights).sum(axis=2).mean()

    map_example = map_tuning.MapExample(inputs, true, weights)
    gradients = map_tuning.map_loss_gradients(layers, reversed_filters(layers), map_example)
    assert len(gradients) == len(layers)
    for index, gradient in enumerate(gradients):
        step = 1e-9 * rng.normal(size=gradient.shape)
        moved = [layer + step if at == index else layer for at, layer in enumerate(layers)]
        assert loss(moved) - loss(layers) == pytest.approx((gradient * step).sum(), rel=0.01)


def test_tuning_runs_the_map_network_as_the_pipeline_does():
    image = np.uint8(blocks(np.random.default_rng(0), (32, 48), 9, 12) * 25)[..., np.newaxis]
    layers, axes = load_model("objects").maps, colour_axes(1, None)
    found = trace(layers, map_input(image, axes)).maps
    assert_allclose(expit(found[..., :4]), MapNetwork(layers, axes)(image)[..., :4], atol=0.005)


def test_a_network_learns_exclusive_or_and_passes_it_on():
    rng = np.random.default_rng(0)
    features = np.float32(rng.choice([10, 30], (400, 2)))
    samples = Samples(features, np.float32(features[:, 0] != features[:, 1]), np.ones(400, "f4"))
    network = fit_network(samples, None, Descent(400, 1e-2, 0), rng)
    assert_allclose(expit(logits(network, features)), samples.targets, atol=0.05)

    unmoved = fit_network(samples, network, Descent(1, 0, 0), rng)
    assert_allclose(logits(unmoved, features), logits(network, features), atol=1e-3)
    pupil = distil(
        [network], samples._replace(targets=1 - samples.targets), Descent(400, 1e-2, 0), rng
    )
    assert_allclose(expit(logits(pupil, features)), samples.targets, atol=0.05)


def test_unmarked_debris_follows_the_marked_against_the_first_model():
    rng = np.random.default_rng(0)
    features = rng.normal(0, 0.2, (600, 2)).astype(np.float32)
    is_debris = np.arange(600) % 2 == 0
    features[is_debris] += 1
    weights = np.ones(600, np.float32)
    all_objects = Samples(features, np.full(600, 0.1, np.float32), weights)
    first = fit_network(all_objects, None, Descent(300, 1e-2, 0), rng)
    targets = np.where(np.arange(600) < 20, is_debris, np.nan).astype(np.float32)
    schedule = GENTLE._replace(background=Descent(300, 1e-2, 0))
    network = fit_background(Samples(features, targets, weights), first, schedule, rng)
    assert ((logits(network, features) > 0) == is_debris).all()
