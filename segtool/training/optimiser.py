"""Fit one network by weighted logistic loss: Adam with weight decay, on standardised features."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from segtool.stages.learned.network import Network, layer_shapes, logits
from segtool.structures.arrays import Array, Floats

BATCH = 512


class Samples(NamedTuple):
    """A row of features, a target and a weight for each sample."""

    features: Floats
    targets: Floats  # from 0, the same region, to 1, distinct; or a column for each class
    weights: Floats

    @staticmethod
    def joined(parts: list[Samples]) -> Samples:
        return Samples(*(np.concatenate(field) for field in zip(*parts, strict=True)))


class Descent(NamedTuple):
    """The settings of one fit. Each step takes BATCH samples."""

    steps: int
    rate: float
    decay: float  # towards the starting weights, or towards 0 from a random start
    jitter: float | Floats = 0.0  # noise on the features, or on each, in standard deviations

    def rate_at(self, step: int) -> float:
        """The learning rate rises for 100 steps, and falls to 0 along a cosine."""
        return self.rate * min(step / 100, 1) * (1 + math.cos(math.pi * step / self.steps)) / 2


def fit_network(
    samples: Samples, start: Network | None, descent: Descent, rng: np.random.Generator
) -> Network:
    """From `start`, or from random weights. The result takes features that are not standardised."""
    if start is not None and not len(samples.weights):
        return start
    probe = samples.features[:: len(samples.features) // 50_000 + 1]
    mean, spread = probe.mean(axis=0), np.maximum(probe.std(axis=0), 0.1)
    if start is None:
        layers = [
            _random_layer(shape, rng)
            for shape in layer_shapes(len(mean), *samples.targets.shape[1:])
        ]
    else:
        layers = _rescale_inputs(start, mean, spread)
    anchors = [layer * np.float32(start is not None) for layer in layers]
    momenta, energies = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    noise = descent.jitter * rng.standard_normal((16 * BATCH, len(mean)), np.float32)
    for step, batch in enumerate(_batches(samples.weights, descent.steps, rng), 1):
        inputs = samples.features.take(batch, axis=0)
        inputs -= mean
        inputs /= spread
        inputs += noise[rng.integers(15 * BATCH) :][:BATCH]
        gradients, rate = (
            loss_gradients(layers, inputs, samples.targets[batch]),
            descent.rate_at(step),
        )
        for layer, anchor, gradient, momentum, energy in zip(
            layers, anchors, gradients, momenta, energies, strict=True
        ):
            # The tiny terms keep an idle unit from decaying into slow subnormal numbers.
            momentum += 0.1 * (gradient + 1e-20 - momentum)
            energy += 0.01 * (gradient * gradient + 1e-14 - energy)
            layer -= rate * momentum / np.sqrt(energy / (1 - 0.99**step))
            layer[:-1] -= rate * descent.decay * (layer - anchor)[:-1]
    return Network(*_rescale_inputs(Network(*layers), -mean / spread, 1 / spread))


def distil(
    members: list[Network], samples: Samples, descent: Descent, rng: np.random.Generator
) -> Network:
    """One network that answers as the mean of several does."""
    verdicts = expit(np.mean([logits(member, samples.features) for member in members], axis=0))
    return fit_network(samples._replace(targets=verdicts), None, descent, rng)


def loss_gradients(layers: list[Array], inputs: Array, targets: Array) -> list[Array]:
    """Back-propagation of the mean logistic loss."""
    activations = [inputs]
    for layer in layers[:-1]:
        activations.append(np.maximum(activations[-1] @ layer[:-1] + layer[-1], 0))
    error = expit(activations[-1] @ layers[-1][:-1] + layers[-1][-1]) - targets.reshape(
        len(targets), -1
    )
    error /= len(targets)
    error[np.abs(error) < 1e-12] = 0
    gradients = []
    for layer, activation in zip(layers[::-1], activations[::-1], strict=True):
        gradients.append(np.vstack([activation.T @ error, error.sum(axis=0)]))
        if activation is not inputs:
            error = (error @ layer[:-1].T) * (activation > 0)
    return gradients[::-1]


def _batches(weights: Floats, steps: int, rng: np.random.Generator) -> Array:
    """Draw samples in proportion to their weights, so that no step is spent on negligible ones."""
    shares = weights.astype(np.float64)
    counts = rng.multinomial(steps * BATCH, shares / shares.sum())
    return rng.permutation(np.arange(len(shares), dtype=np.int32).repeat(counts)).reshape(-1, BATCH)


def _random_layer(shape: tuple[int, int], rng: np.random.Generator) -> Array:
    layer = rng.standard_normal(shape, np.float32) / np.float32(math.sqrt(shape[0]))
    layer[-1] = 0
    return layer


def _rescale_inputs(network: Network, shift: Array, scale: Array) -> list[Array]:
    """The same function, of (x - shift) / scale."""
    weights, biases = network.first[:-1], network.first[-1]
    first = np.vstack([weights * scale[:, None], biases + shift @ weights])
    return [first, network.second.copy(), network.output.copy()]
