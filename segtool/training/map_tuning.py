"""Tune the map network to a user's objects."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit

from segtool.images.annotations.marks import GROUND as MARKED_GROUND
from segtool.pipelines.runner import StageRunner
from segtool.stages.learned.map_gradients import back_propagate, reversed_filters, trace
from segtool.stages.learned.map_input import (
    BOUNDARY,
    DEPTH,
    GROUND,
    OBJECT,
    SCENE,
    STRIDE,
    TO_CENTRE_X,
    map_input,
)
from segtool.stages.resampling import Level
from segtool.structures.arrays import Array, Floats
from segtool.structures.compiled import kernel, single
from segtool.training.fit import Example
from segtool.training.map_targets import WORTH, at_map_size, true_maps

SIDE, CROPS = 96, 2  # each step sees CROPS squares, SIDE pixels wide
# The weight of a pixel without truth, where the start sees an object and where it sees background.
# Outlines show almost no background, so the start's must be held more firmly or it sprouts objects.
UNKNOWN_WEIGHTS = (0.05, 0.15)
MARGIN = 2  # pixels round an outline that count as background
HUBER = 0.25  # the error from which a distance's loss grows linearly


class Tuning(NamedTuple):
    """How far to move the map network from its start."""

    steps: int
    rate: float  # of a step, as a share of the size of a unit's weights
    kept: float = 1.0  # the share of the change in the weights; less leaves the start more general


class MapExample(NamedTuple):
    """A view's input, and at half its size the true maps and their weights."""

    inputs: Floats
    true: Floats
    weights: Floats


def tune_maps(
    start: Sequence[Floats], examples: Sequence[Example], tuning: Tuning, runner: StageRunner
) -> tuple[Floats, ...]:
    """Adam, on crops of the examples. Where the truth is unknown, the start's own maps stand."""
    rng = np.random.default_rng(0)
    map_examples = list(runner.map(lambda example: _map_example(example, start), examples))
    layers = [layer.copy() for layer in start]
    # Normalisation was folded into the weights, so each unit has a scale of its own.
    sizes = [np.sqrt(np.square(layer[:-1]).mean(axis=0)) for layer in start]
    momenta, energies = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    for step in range(1, tuning.steps + 1):
        crops = [_crop(map_examples[at], rng) for at in rng.integers(len(map_examples), size=CROPS)]
        parts = list(
            runner.map(partial(map_loss_gradients, layers, reversed_filters(layers)), crops)
        )
        rate = tuning.rate * min(step / 10, 1, 1.5 * (1 - step / (tuning.steps + 1)))
        rate *= (1 - 0.98**step) ** 0.5
        for layer, size, momentum, energy, *own in zip(
            layers, sizes, momenta, energies, *parts, strict=True
        ):
            _adam_step(layer, reduce(np.add, own), momentum, energy, rate * size)
    layers = [old + tuning.kept * (new - old) for old, new in zip(start, layers, strict=True)]
    # As in a model file, so that the other networks are fitted to the very maps that they will get.
    return tuple(layer.astype(np.float16).astype(np.float32) for layer in layers)


def _map_example(example: Example, start: Sequence[Floats]) -> MapExample:
    image = example.image
    height, width = image.shape
    inputs = map_input(Level(image.pixels, None).padded(STRIDE).pixels, image.constants.colour_axes)
    margins = ((0, len(inputs) - height), (0, inputs.shape[1] - width))

    def padded(values: Array) -> Array:
        return np.pad(values, margins)

    labels = np.pad(example.truths[0] * (example.background < 0.5), margins, "edge")
    *maps, of_objects = true_maps([labels], [labels], is_scene=False)
    true = np.dstack(maps)
    weights = np.ones_like(true)
    weights[..., TO_CENTRE_X:] = of_objects[..., np.newaxis]
    weights[..., DEPTH] += 0.5  # the background has a depth too: 0
    if example.marks is not None:
        ground = padded(example.marks.where(MARKED_GROUND))
        known = (at_map_size((labels != 0) | ground) > 0.9)[..., np.newaxis].repeat(
            len(maps), axis=2
        )
        rim = cv2.dilate((labels != 0).view(np.uint8), np.ones((3, 3), np.uint8))
        known[..., BOUNDARY] |= at_map_size(rim) > 0.4
        # Shown only objects, the maps would learn to see them everywhere, in walls and gaps too.
        near = cv2.dilate((labels != 0).view(np.uint8), np.ones((2 * MARGIN + 1,) * 2, np.uint8))
        known[..., [OBJECT, GROUND, DEPTH]] |= at_map_size(near)[..., np.newaxis] > 0.7
        own = trace(start, inputs).maps
        own[..., :TO_CENTRE_X] = expit(own[..., :TO_CENTRE_X])
        trust = np.repeat(own[..., OBJECT, np.newaxis], len(maps), axis=2)
        trust[..., [OBJECT, BOUNDARY, SCENE, GROUND, DEPTH]] = 1
        trust *= np.interp(own[..., [GROUND]], (0, 1), UNKNOWN_WEIGHTS)
        true, weights = np.where(known, true, own), np.where(known, weights, trust)
    has_data = padded(np.ones(image.shape, np.bool_) if image.valid is None else image.valid)
    weights *= at_map_size(has_data)[..., np.newaxis] * np.array(WORTH, np.float32)
    return MapExample(inputs, true, weights)


def _crop(map_example: MapExample, rng: np.random.Generator) -> MapExample:
    """A square round a random place, most likely one whose boundary map has a high weight."""
    chances = map_example.weights[::4, ::4, BOUNDARY].astype(np.float64) ** 2 + 1e-9
    place = rng.choice(chances.size, p=chances.ravel() / chances.sum())
    centre, room = 4 * np.array(np.unravel_index(place, chances.shape)), map_example.true.shape[:2]
    top, left = (centre - SIDE // 4).clip(0, np.maximum(np.subtract(room, SIDE // 2), 0))
    small = np.s_[top : top + SIDE // 2, left : left + SIDE // 2]
    large = np.s_[2 * top : 2 * top + SIDE, 2 * left : 2 * left + SIDE]
    return MapExample(
        map_example.inputs[large], map_example.true[small], map_example.weights[small]
    )


def map_loss_gradients(
    layers: Sequence[Floats], reverse: Sequence[Floats], map_example: MapExample
) -> list[Array]:
    """Each layer's gradient of the mean loss: logistic for maps of odds, Huber's for the others.

    `reverse` is `reversed_filters(layers)`.
    """
    traced = trace(layers, map_example.inputs)
    error = ((traced.maps - map_example.true) / HUBER).clip(-1, 1)
    odds = np.s_[..., :TO_CENTRE_X]
    error[odds] = expit(traced.maps[odds]) - map_example.true[odds]
    return back_propagate(reverse, traced, error * map_example.weights / error[..., 0].size)


@kernel
def _adam_step(
    weights: Floats, gradient: Floats, momentum: Floats, energy: Floats, rates: Floats
) -> None:
    """The tiny terms keep an idle unit from decaying into slow subnormal numbers."""
    for row in range(len(weights)):
        for unit in range(len(rates)):
            at = row, unit
            momentum[at] += single(0.1) * (gradient[at] + single(1e-20) - momentum[at])
            energy[at] += single(0.02) * (gradient[at] * gradient[at] + single(1e-16) - energy[at])
            weights[at] -= rates[unit] * momentum[at] / np.sqrt(energy[at])
