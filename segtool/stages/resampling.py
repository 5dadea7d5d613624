"""Reduce an image, and enlarge labels so that their boundaries follow the larger image."""

from typing import NamedTuple, cast

import cv2
import numpy as np

from segtool.structures.arrays import Array, Bytes, Floats, Indices, Labels, Mask
from segtool.structures.compiled import helper, kernel, single, unsigned

SPREAD = 0.9  # of a reduced pixel's vote, in reduced pixels: wide enough to round off its corners
COLOUR_TOLERANCE = 12.0  # grey levels at which a vote counts half


class Level(NamedTuple):
    """An image at one size, and where it has data. `valid` is None if it has everywhere."""

    pixels: Bytes  # H x W x bands
    valid: Mask | None

    def padded(self, multiple: int) -> Level:
        """With the last row and column repeated until each side is a multiple of this."""
        padding = [(0, -length % multiple) for length in self.pixels.shape[:2]]
        if padding == [(0, 0), (0, 0)]:
            return self
        valid = None if self.valid is None else edge_padded(self.valid, *padding)
        return Level(edge_padded(self.pixels, *padding), valid)


class _Axis(NamedTuple):
    """For each row or column of the larger image: three of the smaller, and their weights."""

    nearest: Indices
    weights: Floats
    ends: Indices  # for each of the smaller's: where those that are nearest to it end


def edge_padded(image: Array, rows: tuple[int, int], columns: tuple[int, int]) -> Array:
    """As `np.pad` in the mode "edge", which is slow with a few bands. The result is contiguous."""
    (height, width), (top, left) = image.shape[:2], (rows[0], columns[0])
    padded = np.empty((height + sum(rows), width + sum(columns), *image.shape[2:]), image.dtype)
    middle = padded[top : top + height]
    middle[:, left : left + width] = image
    middle[:, :left] = image[:, :1].repeat(left, axis=1)
    middle[:, left + width :] = image[:, -1:].repeat(columns[1], axis=1)
    padded[:top], padded[top + height :] = middle[0], middle[-1]
    return padded


def reduced(level: Level, shape: tuple[int, int]) -> Level:
    """Shrink to `shape`, averaging valid pixels only. A pixel is valid if any under it is."""
    if level.valid is None:
        return Level(resized(level.pixels, shape), None)
    weights = level.valid[:, :, None].astype(np.float32)
    share = resized(weights, shape)
    means = resized(level.pixels * weights, shape) / np.maximum(share, 1e-9)
    return Level(np.rint(means).astype(np.uint8), share[:, :, 0] > 0)


def halved(level: Level) -> Level:
    even = level.padded(2)
    return reduced(even, (even.pixels.shape[0] // 2, even.pixels.shape[1] // 2))


def resized(image: Array, shape: tuple[int, int], interpolation: int = cv2.INTER_AREA) -> Array:
    parts = [  # OpenCV takes up to four bands
        np.atleast_3d(
            cv2.resize(image[:, :, at : at + 4], shape[::-1], interpolation=interpolation)
        )
        for at in range(0, image.shape[2], 4)
    ]
    return cast(Array, parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2))


def enlarge_labels(labels: Labels, small: Level, large: Level) -> Labels:
    """Labels for `large`, from those of `small`, which is the same image at a lower resolution.

    The 3 x 3 nearest pixels of `small` vote for each pixel's label. A vote counts for more the
    nearer it is in place and in colour, so boundaries move onto the edges of `large`.
    """
    height, width, bands = large.pixels.shape
    enlarged = np.empty((height, width), np.int32)
    _vote(
        np.ascontiguousarray(labels),
        np.require(small.pixels, requirements=["C", "W"]),
        np.require(large.pixels, requirements=["C", "W"]),
        _axis(height, labels.shape[0]),
        _axis(width, labels.shape[1]),
        bands * COLOUR_TOLERANCE**2,
        np.empty((3, 9), np.int32),
        np.empty(9, np.float32),
        enlarged,
    )
    if large.valid is not None:
        enlarged *= large.valid
    return enlarged


def _axis(length: int, reduced_length: int) -> _Axis:
    centres = (np.arange(length) + 0.5) * (reduced_length / length)
    nearest = centres.astype(np.int32)
    distances = nearest[:, None] + np.arange(-1, 2) + 0.5 - centres[:, None]
    weights = np.exp(-0.5 * (distances / SPREAD) ** 2).astype(np.float32)
    ends = np.searchsorted(nearest, np.arange(reduced_length), "right").astype(np.int32)
    return _Axis(nearest, weights, ends)


_LABEL, _PIXEL, _SLOT = range(3)  # rows of the voters' table


@kernel
def _vote(
    labels: Labels,
    small: Bytes,
    large: Bytes,
    down: _Axis,
    across: _Axis,
    tolerance: float,
    voters: Indices,
    votes: Floats,
    enlarged: Labels,
) -> None:
    for row in range(labels.shape[0]):
        top, left = down.ends[row - 1] if row else 0, 0
        for column in range(labels.shape[1]):
            contested = _list_voters(labels, row, column, voters)
            for y in range(top, down.ends[row]):
                for x in range(left, across.ends[column]):
                    label = labels[row, column]
                    if contested:
                        weights = down.weights[y], across.weights[x]
                        label = _elect(small, large[y, x], weights, tolerance, voters, votes)
                    enlarged[unsigned(y), unsigned(x)] = label
            left = across.ends[column]


@helper
def _list_voters(labels: Labels, row: int, column: int, voters: Indices) -> bool:
    """List the 3 x 3 reduced pixels around this one, and return whether their labels differ.

    If they do, each gets a slot in the tally. Pixels with one label share the slot of the first of
    them, so that their votes add up.
    """
    contested = False
    for voter in range(9):
        y = min(max(row + voter // 3 - 1, 0), labels.shape[0] - 1)
        x = min(max(column + voter % 3 - 1, 0), labels.shape[1] - 1)
        voters[_LABEL, voter] = labels[unsigned(y), unsigned(x)]
        voters[_PIXEL, voter] = y * labels.shape[1] + x
        contested |= voters[_LABEL, voter] != labels[row, column]
    if contested:
        for voter in range(9):
            slot = voter
            for other in range(8, -1, -1):
                slot = other if voters[_LABEL, other] == voters[_LABEL, voter] else slot
            voters[_SLOT, voter] = slot
    return contested


@helper
def _elect(
    small: Bytes,
    colour: Bytes,
    weights: tuple[Floats, Floats],
    tolerance: float,
    voters: Indices,
    votes: Floats,
) -> int:
    for voter in range(9):
        votes[voter] = 0
    best, most, bands = 0, single(0), len(colour)
    for voter in range(9):
        distance, start = 0, voters[_PIXEL, voter] * bands
        for band in range(bands):
            gap = np.int64(colour[band]) - np.int64(small.flat[unsigned(start + band)])
            distance += int(gap * gap)
        vote = (
            weights[0][voter // 3] * weights[1][voter % 3] / (single(distance) + single(tolerance))
        )
        label, slot = voters[_LABEL, voter], unsigned(voters[_SLOT, voter])
        total = votes[slot] + vote * single(label != 0)
        votes[slot] = total
        best, most = label if total > most else best, max(most, total)
    return best
