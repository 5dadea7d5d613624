"""From the features of DINOv2's patches to maps that are finer than a patch.

A small convolutional head was fitted to people's segmentations. It places boundaries, and gives
each part of a patch an embedding that is near to those of the other parts of its region.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from segtool.stages.learned.feature_names import KEPT_AXES
from segtool.stages.learned.feature_names import PATCH_LAYERS as LAYERS
from segtool.stages.learned.network import Head
from segtool.stages.learned.patch_features import EMBEDDING
from segtool.structures.arrays import Array, Floats

WIDTH = 384  # of a patch's features in each layer
AXES = 96  # the principal axes of each layer that the head sees
UNITS = 64
CELLS, STEPS = 2, 4  # along a patch's side: of the embedding, and of the boundary maps
_NEIGHBOURS = [(y, x) for y in range(-2, 3) for x in range(-2, 3) if 0 < y * y + x * x <= 4]
INPUTS = len(LAYERS) * (AXES + len(_NEIGHBOURS))
CELL_OUTPUTS, LINE_OUTPUTS = EMBEDDING + 1, 2

HEAD_SHAPES = [
    (WIDTH + 1, len(LAYERS) * AXES),
    (INPUTS + 1, UNITS),
    (9 * UNITS + 1, UNITS),
    (9 * UNITS + 1, UNITS),
    (UNITS + 1, CELLS**2 * CELL_OUTPUTS),
    (UNITS + 1, STEPS**2 * LINE_OUTPUTS),
]


class PatchMaps(NamedTuple):
    """Each is rows x columns x values, and spans the window that the patches span."""

    embedding: Floats
    extent: Floats  # the logarithm of the share of the window that the place's region takes
    appearance: Floats  # KEPT_AXES of each layer, on the embedding's grid
    lines: Floats  # the log-odds that a given person, and that anyone, draws a boundary there


def patch_maps(head: Head, patches: Floats) -> PatchMaps:
    """Run the head on the features of one window.

    `patches` is rows x columns x layers x WIDTH, for the first few or all of LAYERS.
    """
    inputs = head_inputs(head.axes, patches)
    units = np.maximum(_apply(head.first, inputs), 0)
    for layer in (head.second, head.third):
        padded = np.pad(units, ((1, 1), (1, 1), (0, 0)))
        windows = sliding_window_view(padded, (3, 3), axis=(0, 1))
        units += np.maximum(_apply(layer, windows.reshape(*units.shape[:2], -1)), 0)
    cells = _spread(_apply(head.cells, units), CELLS)
    kept = (
        np.ascontiguousarray(inputs[:, :, start : start + KEPT_AXES])
        for start in range(0, len(LAYERS) * AXES, AXES)
    )
    enlarged = [cv2.resize(each, cells.shape[1::-1]) for each in kept]
    appearance = np.concatenate(enlarged, axis=2, dtype=np.float32)
    lines = _spread(_apply(head.lines, units), STEPS)
    return PatchMaps(cells[:, :, :EMBEDDING], cells[:, :, EMBEDDING:], appearance, lines)


def head_inputs(axes: Floats, patches: Floats) -> Floats:
    """Each patch along the principal axes, and its distances from its neighbours.

    The distances do not depend on what a patch shows, so they hold for unfamiliar things too.
    """
    rows, columns, layers, _ = patches.shape
    along = np.zeros((rows, columns, len(LAYERS), AXES), np.float32)
    for at, layer in enumerate(np.split(axes, len(LAYERS), axis=1)[:layers]):
        along[:, :, at] = _apply(layer, patches[:, :, at])
    padded = np.pad(along, ((2, 2), (2, 2), (0, 0), (0, 0)), mode="edge")
    gaps = (along - padded[2 + y :, 2 + x :][:rows, :columns] for y, x in _NEIGHBOURS)
    distances = [np.log(np.einsum("...i,...i", gap, gap) / AXES + 0.05) + 1 for gap in gaps]
    return np.dstack([along.reshape(rows, columns, -1), *distances])


def _apply(layer: Floats, values: Array) -> Floats:
    flat = values.reshape(-1, values.shape[-1]) @ layer[:-1] + layer[-1]
    return np.asarray(flat.reshape(*values.shape[:-1], -1))


def _spread(values: Floats, parts: int) -> Floats:
    """Lay each patch's outputs out on a grid that is so many times as fine."""
    rows, columns = values.shape[:2]
    blocks = values.reshape(rows, columns, -1, parts, parts).transpose(0, 3, 1, 4, 2)
    return blocks.reshape(rows * parts, columns * parts, -1)
