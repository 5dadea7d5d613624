"""The head's maps as sums over regions and along their boundaries."""

import math
from typing import NamedTuple

import cv2
import numpy as np
import scipy.sparse
from scipy.special import expit

from segtool.stages.deep.head import PatchMaps
from segtool.stages.learned.patch_features import VECTOR_STARTS
from segtool.structures.arrays import Array, Floats, Indices, Labels, Totals
from segtool.structures.boundaries import pair_keys
from segtool.structures.tiled_labels import Tile

_MOST_LOG_ODDS = 8


class PatchSums(NamedTuple):
    """Rows of patch cues. `keys` are their regions, or their boundaries as from `pair_keys`."""

    keys: Totals | Indices
    rows: Floats


def sum_over_regions(maps: PatchMaps, labels: Labels, core: Tile) -> PatchSums:
    """The patch cues of the regions in `core`. The maps and `labels` span one window.

    A cell counts by the square of the region's share of it, since a cell on a boundary says more
    of the region that fills most of it.
    """
    grid = maps.embedding.shape[:2]
    row, column = (
        ((np.arange(length)[span] + 0.5) * cells / length).astype(np.int32)
        for span, cells, length in zip(core, grid, labels.shape, strict=True)
    )
    cells = (row[:, None] * grid[1] + column).ravel()
    regions, places = np.unique(labels[core].ravel(), return_inverse=True)
    pixels = np.ones(len(cells), np.float32)
    shared = scipy.sparse.csr_array((pixels, (places, cells)), (len(regions), math.prod(grid)))
    shared.data *= shared.data * np.float32(math.prod(grid) / labels.size)
    return PatchSums(regions, shared @ _cell_cues(maps, labels.size))


def _cell_cues(maps: PatchMaps, window_area: int) -> Floats:
    vectors = np.dstack([maps.embedding, maps.appearance])
    starts = np.subtract(VECTOR_STARTS[:-1], VECTOR_STARTS[0])
    line = cv2.resize(expit(maps.lines[:, :, 0]), vectors.shape[1::-1])
    extent = maps.extent.clip(max=0) + math.log(window_area)
    squares = np.add.reduceat(vectors * vectors, starts, axis=2)
    cues = np.dstack([np.ones_like(line), extent, line, squares, vectors])
    return cues.reshape(-1, cues.shape[2])


def sum_along_boundaries(maps: PatchMaps, labels: Labels, core: Tile) -> PatchSums:
    """The patch cues of the sides to the right of and below the pixels of `core`."""
    pairs, places = [], []
    for step in ((0, 1), (1, 0)):
        beyond = labels[core.shifted((-step[0], -step[1]))]
        own = labels[core][: beyond.shape[0], : beyond.shape[1]]
        at = np.nonzero((own != beyond) & (own != 0) & (beyond != 0))
        pairs.append(np.column_stack([own[at], beyond[at]]))
        places.append(np.column_stack(at) + core.origin + np.divide(step, 2))
    keys, boundary = np.unique(pair_keys(np.concatenate(pairs)), return_inverse=True)
    cues = _line_cues(maps)
    where = (np.concatenate(places) + 0.5) * cues.shape[:2] / labels.shape - 0.5
    sums = [np.bincount(boundary, cue, len(keys)) for cue in _interpolated(cues, where).T]
    return PatchSums(keys, np.stack(sums, axis=1).astype(np.float32))


def _line_cues(maps: PatchMaps) -> Floats:
    odds = maps.lines.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
    line, any_line = expit(odds[:, :, 0]), expit(odds[:, :, 1])
    nearby = cv2.dilate(line, np.ones((3, 3), np.uint8))
    slope = np.sqrt(np.square(np.gradient(maps.embedding, axis=(0, 1))).sum(axis=(0, 3)))
    return np.dstack([line, line * line, any_line, odds, nearby, cv2.resize(slope, line.T.shape)])


def _interpolated(image: Floats, where: Array) -> Array:
    """Bilinearly, at rows and columns. Beyond the image, its edge goes on."""
    last = np.subtract(image.shape[:2], 1)
    where = where.clip(0, last)
    corner = np.minimum(where.astype(np.int32), last - 1)
    (row, column), (down, across) = corner.T, (where - corner).T[:, :, None]
    upper, lower = (
        image[each, column] * (1 - across) + image[each, column + 1] * across
        for each in (row, row + 1)
    )
    return np.asarray(upper * (1 - down) + lower * down)
