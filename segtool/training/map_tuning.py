"""Tune the map network to a user's objects: back-propagation through the U-Net, in NumPy."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

from segtool.images.annotations.marks import GROUND as MARKED_GROUND
from segtool.pipelines.work import Work
from segtool.stages.learned.map_input import (
    BOUNDARY,
    DEPTH,
    GROUND,
    LAYERS,
    OBJECT,
    SCENE,
    STRIDE,
    TO_CENTRE_X,
    Layer,
    map_input,
)
from segtool.stages.resampling import Level
from segtool.structures.arrays import Array, Floats
from segtool.training.fit import Example
from segtool.training.map_targets import WORTH, halved, true_maps

SIDE, CROPS = 96, 2  # of each step
UNKNOWN_WEIGHT = 0.1
HUBER = 0.25  # the error from which a distance's loss grows linearly


class Tuning(NamedTuple):
    steps: int
    rate: float  # of a step, as a share of the size of a unit's weights


class _Sheet(NamedTuple):
    """A view's input, and at half its size the true maps and their weights."""

    inputs: Floats
    true: Floats
    weights: Floats


def tune_maps(
    start: Sequence[Floats], examples: Sequence[Example], tuning: Tuning, work: Work
) -> tuple[Floats, ...]:
    """Adam, on crops of the examples. Where the truth is unknown, the start's own maps stand."""
    rng = np.random.default_rng(0)
    sheets = list(work.map(lambda example: _sheet(example, start), examples))
    layers = [layer.copy() for layer in start]
    # Normalisation was folded into the weights, so each unit has a scale of its own.
    sizes = [np.sqrt(np.square(layer[:-1]).mean(axis=0)) for layer in start]
    momenta, energies = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    for step in range(1, tuning.steps + 1):
        crops = [_crop(sheets[at], rng) for at in rng.integers(len(sheets), size=CROPS)]
        parts = list(work.map(lambda crop: gradients(layers, *crop), crops))
        rate = tuning.rate * min(step / 10, 1, 1.5 * (1 - step / (tuning.steps + 1)))
        for layer, size, momentum, energy, *own in zip(
            layers, sizes, momenta, energies, *parts, strict=True
        ):
            gradient = sum(own)
            momentum += 0.1 * (gradient + 1e-20 - momentum)
            energy += 0.02 * (gradient * gradient + 1e-16 - energy)
            layer -= rate * (1 - 0.98**step) ** 0.5 * size * momentum / np.sqrt(energy)
    # As in a model file, so that the other networks are fitted to the very maps that they will get.
    return tuple(layer.astype(np.float16).astype(np.float32) for layer in layers)


def _sheet(example: Example, start: Sequence[Floats]) -> _Sheet:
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
        known = (halved((labels != 0) | ground) > 0.9)[..., np.newaxis].repeat(len(maps), axis=2)
        rim = cv2.dilate((labels != 0).view(np.uint8), np.ones((3, 3), np.uint8))
        known[..., BOUNDARY] |= halved(rim) > 0.4
        own = forward(start, inputs)[-1]
        own[..., :TO_CENTRE_X] = expit(own[..., :TO_CENTRE_X])
        trust = np.repeat(own[..., OBJECT, np.newaxis], len(maps), axis=2)
        trust[..., [OBJECT, BOUNDARY, SCENE, GROUND, DEPTH]] = 1
        true, weights = np.where(known, true, own), np.where(known, weights, UNKNOWN_WEIGHT * trust)
    has_data = padded(np.ones(image.shape, np.bool_) if image.valid is None else image.valid)
    weights *= halved(has_data)[..., np.newaxis] * np.array(WORTH, np.float32)
    return _Sheet(inputs, true, weights)


def _crop(sheet: _Sheet, rng: np.random.Generator) -> _Sheet:
    """Round a place that is drawn by its weight."""
    chances = sheet.weights[::4, ::4, BOUNDARY].astype(np.float64) ** 2 + 1e-9
    place = rng.choice(chances.size, p=chances.ravel() / chances.sum())
    centre, room = 4 * np.array(np.unravel_index(place, chances.shape)), sheet.true.shape[:2]
    top, left = (centre - SIDE // 4).clip(0, np.maximum(np.subtract(room, SIDE // 2), 0))
    small = np.s_[top : top + SIDE // 2, left : left + SIDE // 2]
    large = np.s_[2 * top : 2 * top + SIDE, 2 * left : 2 * left + SIDE]
    return _Sheet(sheet.inputs[large], sheet.true[small], sheet.weights[small])


def forward(
    layers: Sequence[Array], inputs: Array, patches: list[Array] | None = None
) -> list[Array]:
    """Each layer's output, and last the maps before activation. `patches` collects the inputs."""
    outputs: list[Array] = []
    values = inputs
    for layer, weights in zip(LAYERS, layers, strict=False):
        if layer.skip is not None:
            values = values.repeat(2, axis=0).repeat(2, axis=1) + outputs[layer.skip]
        shape = (values.shape[0] // layer.stride, values.shape[1] // layer.stride, layer.units)
        rows = _patches(values, layer.size, layer.stride)
        values = np.maximum(rows @ weights[:-1] + weights[-1], 0).reshape(shape)
        outputs.append(values)
        if patches is not None:
            patches.append(rows)
    return [*outputs, values @ layers[-1][:-1] + layers[-1][-1]]


def gradients(layers: Sequence[Array], inputs: Array, true: Array, weights: Array) -> list[Array]:
    """Of the mean loss: logistic for the maps that are odds, and Huber's for the others."""
    patches: list[Array] = []
    *outputs, found = forward(layers, inputs, patches)
    error = ((found - true) / HUBER).clip(-1, 1)
    error[..., :TO_CENTRE_X] = expit(found[..., :TO_CENTRE_X]) - true[..., :TO_CENTRE_X]
    error *= weights / error[..., 0].size
    results = [_layer_gradient(outputs[-1], error)]
    error = error @ layers[-1][:-1].T
    skipped: dict[int, Array] = {}
    for index, layer in reversed(list(enumerate(LAYERS))):
        error = (error + skipped.pop(index, 0)) * (outputs[index] > 0)
        results.append(_layer_gradient(patches[index], error))
        if index:
            error = _input_error(error, layers[index], layer)
        if layer.skip is not None:
            skipped[layer.skip] = error
            error = error[::2, ::2] + error[1::2, ::2] + error[::2, 1::2] + error[1::2, 1::2]
    return results[::-1]


def _patches(values: Array, size: int, stride: int) -> Array:
    """A row for each output pixel, of the inputs that it sees."""
    framed = np.zeros((values.shape[0] + 2, values.shape[1] + 2, values.shape[2]), values.dtype)
    framed[1:-1, 1:-1] = values
    windows = sliding_window_view(framed, (size, size, values.shape[2]))[::stride, ::stride]
    return windows.reshape(-1, size * size * values.shape[2])


def _layer_gradient(inputs: Array, error: Array) -> Array:
    error = error.reshape(-1, error.shape[-1])
    return np.vstack([inputs.reshape(len(error), -1).T @ error, error.sum(axis=0)])


def _input_error(error: Array, weights: Array, layer: Layer) -> Array:
    height, width = (layer.stride * length for length in error.shape[:2])
    framed = np.zeros((height + 2, width + 2, layer.inputs), error.dtype)
    taps = weights[:-1].reshape(layer.size, layer.size, layer.inputs, layer.units)
    flat = error.reshape(-1, layer.units)
    for down, across in np.ndindex(layer.size, layer.size):
        reached = framed[
            down : down + height : layer.stride, across : across + width : layer.stride
        ]
        reached += (flat @ taps[down, across].T).reshape(reached.shape)
    return framed[1:-1, 1:-1]
