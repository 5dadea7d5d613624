"""Run the map network, which sees far enough round each pixel to tell what object it is in."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from segtool.stages.learned.lanes import LANES, read, write
from segtool.stages.learned.layer import BLOCK_ROWS, BLOCK_UNITS, aligned, rectified_layer
from segtool.stages.learned.map_input import (
    BOUNDARY,
    DEPTH,
    LAYERS,
    MAPS,
    OBJECT,
    RADIUS,
    SCENE,
    STRIDE,
    TO_CENTRE_X,
    map_input,
)
from segtool.stages.learned.winograd import SIDE, convolve_patches, transform_filters
from segtool.stages.resampling import Level, edge_padded, halved
from segtool.structures.arrays import Bytes, Floats
from segtool.structures.compiled import helper, kernel, single, unsigned


class Maps(NamedTuple):
    """A window's maps. Odds have become probabilities, and the way to the centre is in pixels."""

    values: Floats  # rows x columns x MAPS
    step: int  # the window's pixels for each of these
    boundary: Floats  # BOUNDARY at each pixel of the window, and of a frame one pixel wide


def map_shapes() -> list[tuple[int, int]]:
    """The shape of each layer's weights: a row per input, and a last row of biases."""
    shapes = [(layer.size**2 * layer.inputs + 1, layer.units) for layer in LAYERS]
    return [*shapes, (LAYERS[-1].units + 1, MAPS)]


def blank_maps(framed_shape: tuple[int, ...]) -> Maps:
    """For a model that has no map network."""
    return Maps(np.zeros((1, 1, MAPS), np.float32), 2, np.zeros(framed_shape, np.float32))


class MapNetwork:
    """A U-Net (Ronneberger, Fischer and Brox, 2015), set up for the colours of one image.

    Args:
        weights: Each layer's, in the shapes of `map_shapes`.
        colour_axes: The image's, from `colour_axes`.
    """

    def __init__(self, weights: Sequence[Floats], colour_axes: Floats) -> None:
        self._weights, self._axes = _prepared(weights), colour_axes
        self._kept: list[tuple[Bytes, Floats]] = []

    def __call__(self, image: Bytes, *, keep: bool = False) -> Floats:
        """The maps of an H x W x bands image, as H/2 x W/2 x MAPS, rounded up.

        `keep` saves them for a later call with the same pixels.
        """
        for pixels, values in self._kept:
            if np.array_equal(pixels, image):
                return values
        raw = _forward(
            self._weights, map_input(Level(image, None).padded(STRIDE).pixels, self._axes)
        )
        values = np.empty((-(-image.shape[0] // 2), -(-image.shape[1] // 2), MAPS), np.float32)
        _activate(raw, values)
        if keep:
            self._kept.append((image, values))
        return values

    def maps(self, image: Bytes, *, is_scene: bool) -> Maps:
        """The maps for segmenting a window, with lengths in the window's pixels.

        A scene has large regions, so it is seen at half size, and it has no objects to count.
        """
        step, values = (
            (4, self(halved(Level(image, None)).pixels).copy()) if is_scene else (2, self(image))
        )
        if is_scene:
            values[:, :, TO_CENTRE_X:RADIUS] *= 2
            values[:, :, RADIUS] += math.log(2)
            values[:, :, OBJECT], values[:, :, SCENE] = 0, 1
        boundary = cv2.resize(values[:, :, BOUNDARY], None, fx=step, fy=step)
        in_frame = edge_padded(boundary[: image.shape[0], : image.shape[1]], (1, 1), (1, 1))
        return Maps(values, step, in_frame)


_recent: deque[tuple[list[Floats], list[Floats]]] = deque(maxlen=2)


def _prepared(weights: Sequence[Floats]) -> list[Floats]:
    """The weights as `_forward` takes them.

    A loaded model's are read-only, and known by their identity. Others are compared with a copy,
    since training changes them in place.
    """
    for known, prepared in list(_recent):
        if all(a is b or np.array_equal(a, b) for a, b in zip(known, weights, strict=True)):
            return prepared
    known = [filters.copy() if filters.flags.writeable else filters for filters in weights]
    prepared = [
        transform_filters(filters) if layer.stride == 1 else filters.copy()
        for layer, filters in zip(LAYERS, known, strict=False)
    ]
    prepared.append(np.pad(weights[-1], ((0, 0), (0, BLOCK_UNITS - MAPS))))
    _recent.append((known, prepared))
    return prepared


def _forward(weights: Sequence[Floats], inputs: Floats) -> Floats:
    height, width = inputs.shape[:2]
    values = _frame_cleared(_room(height, width, inputs.shape[2]), height, width)
    outputs: list[Floats] = []
    values[1 : height + 1, 1 : width + 1] = inputs
    for layer, filters in zip(LAYERS, weights, strict=False):
        if layer.skip is not None:
            _add_doubled(values, height, width, outputs[layer.skip])
            values, height, width = outputs[layer.skip], 2 * height, 2 * width
        height, width = height // layer.stride, width // layer.stride
        output = _room(height, width, layer.units)
        if layer.stride == 1:
            convolve_patches(values, filters, height, width, output)
        else:
            convolve(values, filters, layer.size, layer.stride, 0.0, height, width, output)
        values = _frame_cleared(output, height, width)
        outputs.append(values)
    convolve(values, weights[-1], 1, 1, -np.inf, height, width, outputs[0])
    return outputs[0]


def _frame_cleared(layer: Floats, height: int, width: int) -> Floats:
    layer[0] = layer[height + 1 :] = layer[:, 0] = layer[:, width + 1 :] = 0
    return layer


def _room(height: int, width: int, units: int) -> Floats:
    """For a layer, its frame, and the blocks of pixels that run over its far edges."""
    return aligned((height + 1 + SIDE, width + 2 + BLOCK_ROWS, units))


def framed(height: int, width: int, units: int) -> Floats:
    """A layer of zeros, in a frame of zeros."""
    layer = _room(height, width, units)
    layer.fill(0)
    return layer


@kernel
def convolve(
    inputs: Floats,
    filters: Floats,
    size: int,
    stride: int,
    floor: float,
    height: int,
    width: int,
    outputs: Floats,
) -> None:
    """One layer of `size` x `size` filters. Both arrays have a frame, as from `framed`.

    `height` and `width` are the output's. `floor` is 0 to rectify it, and minus infinity not to.
    """
    layout = (stride * inputs.shape[2], size, inputs.shape[1] * inputs.shape[2])
    inset = int(size == 1)  # a wider window starts in the frame
    for row in range(height):
        for column in range(0, width, BLOCK_ROWS):
            window = inputs[stride * row + inset, stride * column + inset]
            block = outputs[row + 1, column + 1]
            rectified_layer(window, layout, filters, floor, block, BLOCK_ROWS, BLOCK_UNITS)
        for unit in range(outputs.shape[2]):
            outputs[row + 1, width + 1, unit] = 0


@kernel
def _add_doubled(small: Floats, height: int, width: int, large: Floats) -> None:
    for row in range(2 * height):
        for column in range(2 * width):
            source, target = small[row // 2 + 1, column // 2 + 1], large[row + 1, column + 1]
            for first in range(0, len(source), LANES):
                sums = target[unsigned(first) :]
                write(sums, read(sums) + read(source[unsigned(first) :]))


@kernel
def _activate(raw: Floats, values: Floats) -> None:
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            given, maps = raw[row + 1, column + 1], values[row, column]
            for which in range(TO_CENTRE_X):
                maps[which] = single(1) / (single(1) + _exponential(-given[which]))
            maps[RADIUS] = min(max(given[RADIUS], single(0)), single(6))
            radius = _exponential(maps[RADIUS])
            for which in range(TO_CENTRE_X, RADIUS):
                maps[which] = given[which] * radius
            maps[DEPTH] = min(max(given[DEPTH], single(0)), single(1))


@helper
def _exponential(value: float) -> float:
    """(1 + x / 1024) ** 1024: within 2% up to |x| = 6, and several times as fast as `exp`."""
    power = single(1) + min(max(value, single(-12)), single(12)) * single(1 / 1024)
    for _ in range(10):
        power *= power
    return power
