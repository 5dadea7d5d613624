"""Back-propagation through the map network, so that training can tune it without PyTorch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segtool.stages.learned.layer import BLOCK_UNITS, rectified_layer
from segtool.stages.learned.map_input import LAYERS, Layer
from segtool.stages.learned.maps import convolve, framed
from segtool.structures.arrays import Array, Floats
from segtool.structures.compiled import kernel

_BLOCK_INPUTS = 4  # divides every layer's number of inputs


class Trace(NamedTuple):
    """One pass through the network."""

    maps: Array  # before their activation
    inputs: list[Floats]  # of each layer, framed
    outputs: list[Array]


def trace(weights: Sequence[Floats], values: Array) -> Trace:
    """`values` is the network's input, with sides that are multiples of its stride."""
    inputs: list[Floats] = []
    outputs: list[Array] = []
    for layer, filters in zip(LAYERS, weights, strict=False):
        if layer.skip is not None:
            values = values.repeat(2, axis=0).repeat(2, axis=1) + outputs[layer.skip]
        inputs.append(_in_frame(values))
        height, width = (length // layer.stride for length in values.shape[:2])
        output = framed(height, width, layer.units)
        convolve(inputs[-1], filters, layer.size, layer.stride, 0.0, height, width, output)
        values = output[1 : height + 1, 1 : width + 1]
        outputs.append(values)
    return Trace(values @ weights[-1][:-1] + weights[-1][-1], inputs, outputs)


def reversed_filters(weights: Sequence[Floats]) -> list[Floats]:
    """For each layer, the weights that carry an error from its outputs back to its inputs."""
    results = []
    for layer, filters in zip(LAYERS, weights, strict=False):
        result = np.zeros((layer.size**2 * layer.units + 1, layer.inputs), np.float32)
        taps = filters[:-1].reshape(-1, layer.inputs, layer.units)
        result[:-1].reshape(-1, layer.units, layer.inputs)[:] = taps[::-1].mT
        results.append(result)
    return [*results, weights[-1][:-1].T]


def back_propagate(reverse: Sequence[Floats], traced: Trace, error: Array) -> list[Array]:
    """Each layer's gradient, from that of the maps. `reverse` is from `reversed_filters`."""
    head = np.tensordot(traced.outputs[-1], error, ([0, 1], [0, 1]))
    gradients = [np.vstack([head, error.sum(axis=(0, 1))])]
    error = error @ reverse[-1]
    skipped: dict[int, Array] = {}
    for index, layer in reversed(list(enumerate(LAYERS))):
        if index in skipped:
            error = error + skipped[index]
        error = error * (traced.outputs[index] > 0)
        gradients.append(_weight_gradient(traced.inputs[index], error, layer))
        if index:
            error = _input_error(error, reverse[index], layer)
        if layer.skip is not None:
            skipped[layer.skip] = error
            error = error[::2, ::2] + error[1::2, ::2] + error[::2, 1::2] + error[1::2, 1::2]
    return gradients[::-1]


def _in_frame(values: Array, stride: int = 1) -> Floats:
    """A stride spreads the values out, with zeros between them."""
    height, width = (stride * length for length in values.shape[:2])
    result = framed(height, width, values.shape[2])
    result[1 : height + 1 : stride, 1 : width + 1 : stride] = values
    return result


def _input_error(error: Array, reverse: Floats, layer: Layer) -> Array:
    height, width = (layer.stride * length for length in error.shape[:2])
    result = framed(height, width, layer.inputs)
    convolve(_in_frame(error, layer.stride), reverse, layer.size, 1, -np.inf, height, width, result)
    return result[1 : height + 1, 1 : width + 1]


def _weight_gradient(inputs: Floats, error: Array, layer: Layer) -> Floats:
    (height, width, units), stride = error.shape, layer.stride
    # A plane for each input and each place within a stride, so that one tap's inputs lie in rows.
    seen = inputs[: stride * height + 2, : stride * width + 2]
    planes = seen.reshape(len(seen) // stride, stride, -1, stride, layer.inputs)
    planes = np.ascontiguousarray(planes.transpose(1, 3, 4, 0, 2))
    errors = np.vstack([error.reshape(-1, units), np.zeros(units, np.float32)])
    gradient = np.empty((layer.size**2 * layer.inputs + 1, units), np.float32)
    _correlate(planes, errors, layer.size, height, gradient)
    gradient[-1] = np.einsum("ij->j", errors)
    return gradient


@kernel
def _correlate(planes: Floats, errors: Floats, size: int, height: int, gradient: Floats) -> None:
    """The errors take the place of a layer's weights, with a last row of zeros for its biases."""
    stride, _, inputs, rows, columns = planes.shape
    layout = (rows * columns, height, columns)
    for tap in range(size * size):
        down, across = divmod(tap, size)
        phase = planes[down % stride, across % stride]
        for first in range(0, inputs, _BLOCK_INPUTS):
            window = phase[first, down // stride, across // stride :]
            block = gradient[tap * inputs + first]
            rectified_layer(window, layout, errors, -np.inf, block, _BLOCK_INPUTS, BLOCK_UNITS)
