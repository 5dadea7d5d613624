"""A small network: the logarithms of some features, two hidden layers, and one logit."""

from typing import NamedTuple

import numpy as np

from segtool.stages.learned.layer import BLOCK_ROWS, BLOCK_UNITS, rectified_layer
from segtool.structures.arrays import Floats
from segtool.structures.compiled import helper, kernel, single, unsigned

FIRST_UNITS, SECOND_UNITS = 64, 32


class Network(NamedTuple):
    """Each layer has a row per input, and a last row of biases."""

    first: Floats
    second: Floats
    output: Floats


class Spectrum(NamedTuple):
    """How a classifier sees an image's bands: by their logarithms, but linearly near 0."""

    bands: int
    dark: float  # what is near 0, in the file's own values


class Classifier(NamedTuple):
    """A network like the background's, with an input for each band and an output for each class."""

    names: tuple[str, ...]
    spectrum: Spectrum
    network: Network


class Head(NamedTuple):
    """The layers that turn a pretrained network's patches into maps. See `stages.deep.head`.

    Each has a row per input, and a last row of biases.
    """

    axes: Floats  # to the principal axes of each of its layers, side by side
    first: Floats
    second: Floats  # this and the next see 3 x 3 patches, and add to what they see
    third: Floats
    cells: Floats
    lines: Floats


class DeepNetworks(NamedTuple):
    """The networks of the profile `deep`. Where one is None, the model's own is used."""

    patches: int  # about how many the pretrained network cuts a scene into
    depth: int  # how many of that network's layers are run
    head: Head
    scenes: Network  # the pair network for scenes
    fields: Network | None = None  # and that for fields of objects
    background: Network | None = None


class Model(NamedTuple):
    """The networks of a model file."""

    edges: Network  # how likely an edge between two atoms is to lie on a true boundary
    pairs: Network  # how likely two adjacent regions are to be distinct
    # Models of format 1 have none of these.
    background: Network | None = None  # how likely a finished region is to be background
    maps: tuple[Floats, ...] | None = None  # the layers of the map network
    classifier: Classifier | None = None  # only in a model that was trained with classes
    scale: Network | None = None  # how well a working size suits the objects that the maps show
    scale_maps: tuple[Floats, ...] | None = None  # those that `scale` knows, if `maps` were tuned
    deep: DeepNetworks | None = None
    fields: Model | None = None  # takes over for fields of objects; only in built-in models

    def suited(self, *, is_scene: bool) -> Model:
        """The networks for a scene, or else those for a field of objects."""
        own = self if is_scene or self.fields is None else self.fields
        return own._replace(deep=self.deep, fields=None)


def layer_shapes(inputs: int, outputs: int = 1) -> list[tuple[int, int]]:
    return [(inputs + 1, FIRST_UNITS), (FIRST_UNITS + 1, SECOND_UNITS), (SECOND_UNITS + 1, outputs)]


def widened(network: Network, inputs: int) -> Network:
    """The same network with `inputs` inputs. The added ones have a weight of 0."""
    added = np.zeros((inputs + 1 - len(network.first), FIRST_UNITS), np.float32)
    return network._replace(first=np.vstack([network.first[:-1], added, network.first[-1]]))


def workspace(network: Network) -> Floats:
    """Room for one row of features, and then its hidden units."""
    return np.empty(len(network.first) - 1 + FIRST_UNITS + SECOND_UNITS, np.float32)


@helper
def put(features: Floats, count: int, value: float, floor: float) -> int:
    """Append a feature. The network sees log(value + floor), so less than `floor` counts little."""
    features[unsigned(count)] = single(value) + single(floor)
    return count + 1


@helper
def put_chance(features: Floats, count: int, chance: float) -> int:
    """Append a probability and its complement, so that the network sees both ends finely."""
    return put(features, put(features, count, chance, 0.02), single(1) - single(chance), 0.02)


@helper
def take_logarithms(features: Floats, count: int) -> None:
    """Replace the first `count` features by an approximate log2.

    Read as an integer, a float's bits are its log2, linear between powers of two. That is fast, and
    the same on every machine.
    """
    for index in range(count):
        bits = np.float32(max(features[index], single(1e-6))).view(np.int32)
        features[index] = single(np.int32(bits - 0x3F800000)) * single(2.0**-23)


@helper
def logit(network: Network, values: Floats) -> float:
    """The network's output for the features at the start of `values`, a `workspace`."""
    inputs = len(network.first) - 1
    first, second = values[inputs:], values[inputs + FIRST_UNITS :]
    rectified_layer(values, (0, 1, 0), network.first, 0, first, 1, FIRST_UNITS)
    rectified_layer(first, (0, 1, 0), network.second, 0, second, 1, SECOND_UNITS)
    return _output(network, second)


def logits(network: Network, features: Floats) -> Floats:
    """Evaluate each row of features. A row's result does not depend on the others."""
    result = np.empty(len(features), np.float32)
    first = np.empty((BLOCK_ROWS, FIRST_UNITS), np.float32)
    second = np.empty((BLOCK_ROWS, SECOND_UNITS), np.float32)
    if len(features) < BLOCK_ROWS:
        return logits(network, np.resize(features, (BLOCK_ROWS, features.shape[1])))[
            : len(features)
        ]
    _logits(network, features, first, second, result)
    return result


@kernel
def _logits(
    network: Network, features: Floats, first: Floats, second: Floats, result: Floats
) -> None:
    for block in range(0, len(features), BLOCK_ROWS):
        start = min(block, len(features) - BLOCK_ROWS)
        _block(features[start:], network.first, first)
        _block(first, network.second, second)
        for row in range(BLOCK_ROWS):
            result[start + row] = _output(network, second[row])


@helper
def _block(inputs: Floats, weights: Floats, outputs: Floats) -> None:
    rectified_layer(inputs, (inputs.shape[1], 1, 0), weights, 0, outputs, BLOCK_ROWS, BLOCK_UNITS)


@helper
def _output(network: Network, units: Floats) -> float:
    total = network.output[SECOND_UNITS, 0]
    for unit in range(SECOND_UNITS):
        total += units[unit] * network.output[unit, 0]
    return float(total)
