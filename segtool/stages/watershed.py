"""Marker-controlled watershed with automatic markers (Tan and Yung, section 3)."""

from typing import cast

import cv2
import numpy as np

from segtool.structures.arrays import Bytes, Floats, Indices, Labels, Mask
from segtool.structures.compiled import helper, kernel, unsigned
from segtool.structures.pieces import label_pieces

LEVELS = 256
# Levels follow the square root of the gradient, to be fine where the image is smooth. The scale is
# fixed, so that every tile of an image floods alike.
LEVELS_PER_ROOT = 24.0
_BARRED = -1


def flood_levels(gradient: Floats) -> Bytes:
    """Quantise the gradient's magnitude, in grey levels per pixel, to the levels of the flood."""
    return cast(Bytes, cv2.convertScaleAbs(np.sqrt(gradient), alpha=LEVELS_PER_ROOT))


def find_markers(levels: Bytes, valid: Mask, radius: int, depth: float) -> Mask:
    """The pixels from which the flood starts: local minima, and the floors of narrow valleys.

    A thin line is such a valley. The ground beside it is lower, so it holds no local minimum.

    Args:
        levels: H x W, from `flood_levels`.
        valid: H x W, true where there is data.
        radius: A minimum is the lowest within this many pixels. A larger one gives fewer atoms.
        depth: How far a valley's rim must exceed twice its floor, in grey levels per pixel.
    """
    levels = levels | (valid.view(np.uint8) - np.uint8(1))  # no data is never the lowest
    markers = levels == cv2.erode(levels, _square(radius))
    rim = cv2.morphologyEx(levels, cv2.MORPH_CLOSE, _square(max(radius - 1, 2)))
    floor_gradient = (np.arange(LEVELS) / LEVELS_PER_ROOT) ** 2
    lowest_rim = LEVELS_PER_ROOT * np.sqrt(2 * floor_gradient + depth)
    deep = rim > cv2.LUT(levels, lowest_rim.clip(max=LEVELS - 1).astype(np.uint8))
    markers |= deep & (levels == cv2.erode(levels, _square(max(radius // 2, 1))))
    return cast(Mask, markers & valid)


def _square(radius: int) -> Bytes:
    return np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)


def flood(levels: Bytes, markers: Mask, valid: Mask) -> Labels:
    """Grow each connected marker, lowest level first, and first in, first out within a level.

    Args:
        levels: H x W, from `flood_levels`.
        markers: H x W, from `find_markers`.
        valid: H x W, true where there is data. It must be false all round the edge.

    Returns:
        The basins, as 1..N by first pixel, and 0 for no data. An island that holds no marker is
        a basin too.
    """
    count, found = cv2.connectedComponents(markers.view(np.uint8), connectivity=4)
    basins = cast(Labels, found)
    _flood(
        levels.ravel(),
        valid.ravel(),
        levels.shape[1],
        count,
        basins.ravel(),
        np.empty(2 * levels.size + LEVELS + 2, np.int32),
        np.zeros(LEVELS + 1, np.int32),
        np.empty(LEVELS + 1, np.int32),
    )
    numbers = np.zeros(count + 1, np.int32)
    _number_by_first_pixel(basins.ravel(), numbers)
    if numbers[count]:  # the id that the islands share
        label_pieces(basins)
    return basins


@kernel
def _flood(
    levels: Bytes,
    valid: Mask,
    width: int,
    spare_id: int,
    basins: Indices,
    queue: Indices,
    start: Indices,
    end: Indices,
) -> None:
    """`queue[start[level]:end[level]]` waits at each level. A pixel is labelled as it is queued."""
    for pixel in range(len(levels)):
        start[unsigned(levels[pixel] + 1)] += 1
    for level in range(LEVELS):
        start[level + 1] += start[level] + 1  # a spare slot for the write below
    for level in range(LEVELS + 1):
        end[level] = start[level]
    for pixel in range(len(levels)):
        if basins[pixel] != 0:
            queue[unsigned(end[levels[pixel]])] = pixel
            end[levels[pixel]] += 1
    for pixel in range(len(levels)):
        basins[pixel] = basins[pixel] if valid[pixel] else _BARRED

    # A wave first claims its free neighbours, and then sorts them: those above the level wait, and
    # the rest are the next wave. Neither test can be predicted, so no branch depends on them.
    for level in range(LEVELS):
        first, last, top = int(start[level]), int(end[level]), int(start[LEVELS])
        while first < last:
            claimed = top
            for position in range(first, last):
                pixel = queue[unsigned(position)]
                basin = basins[unsigned(pixel)]
                claimed = _claim(basins, pixel - width, basin, queue, claimed)
                claimed = _claim(basins, pixel - 1, basin, queue, claimed)
                claimed = _claim(basins, pixel + 1, basin, queue, claimed)
                claimed = _claim(basins, pixel + width, basin, queue, claimed)
            first = top
            for position in range(first, claimed):
                pixel = queue[unsigned(position)]
                own = levels[unsigned(pixel)]
                queue[unsigned(top)] = queue[unsigned(end[own])] = pixel
                top += own <= level
                end[own] += own > level
            last = top

    for pixel in range(len(levels)):
        basins[pixel] = spare_id if basins[pixel] == 0 else max(basins[pixel], 0)


@kernel
def _number_by_first_pixel(ids: Indices, numbers: Indices) -> None:
    """Relabel in place. `numbers` starts as zeros, and ends with each id's new number."""
    count = 0
    for pixel in range(len(ids)):
        old = unsigned(ids[pixel])
        if numbers[old] == 0 and old != 0:
            count += 1
            numbers[old] = count
        ids[pixel] = numbers[old]


@helper
def _claim(basins: Indices, pixel: int, basin: int, queue: Indices, end: int) -> int:
    """Label a pixel and queue it, if it is free. Returns the queue's new end."""
    owner = basins[unsigned(pixel)]
    free = int(owner == 0)
    basins[unsigned(pixel)] = owner | (basin & -free)
    queue[unsigned(end)] = pixel
    return end + free
