"""The boundaries of a label image, as lists of pixel sides."""

from typing import NamedTuple

import numpy as np

from segtool.structures.arrays import Array, Indices, Labels, Totals
from segtool.structures.compiled import helper, kernel, unsigned


class Boundaries(NamedTuple):
    """Boundary b parts the labels `ends[b]` (lower first), along `sides[start[b]:start[b + 1]]`.

    Boundaries are sorted by their ends. A side is twice a pixel's flat index, for the side to its
    right, plus one for the side below it. Sides against no data belong to no boundary.
    """

    ends: Indices
    start: Indices
    sides: Indices


def pair_keys(ends: Array) -> Totals:
    """One integer for each unordered pair of labels, which sorts as boundaries do."""
    first, second = ends[:, 0].astype(np.int64), ends[:, 1].astype(np.int64)
    keys: Totals = np.minimum(first, second) << 32 | np.maximum(first, second)
    return keys


def pairs_of_keys(keys: Totals) -> Indices:
    return np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1).astype(np.int32)


def distinct(keys: Array) -> Array:
    """The sorted keys without repeats. Sorts `keys` in place, which is faster than np.unique."""
    keys.sort()
    is_new = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=is_new[1:])
    return np.asarray(keys[is_new])


def find_boundaries(labels: Labels, count: int) -> Boundaries:
    """The boundaries between `count` labels, each of which is one connected piece."""
    flat, width = labels.ravel(), labels.shape[1]
    sides = np.empty(_count_sides(flat, width) + 1, np.int32)
    sides = sides[: _list_sides(flat, width, sides)]
    # A planar graph has under 3 edges a node, so the table stays under half full.
    table = np.zeros(1 << (6 * count + 1).bit_length(), np.int64)
    slots, keys = np.empty_like(sides), np.empty(len(table), np.int64)
    keys = keys[: _hash_sides(flat, width, sides, table, slots, keys)]
    keys.sort()
    found = Boundaries(pairs_of_keys(keys), np.zeros(len(keys) + 1, np.int32), np.empty_like(sides))
    _group_sides(sides, slots, table, keys, np.zeros(len(table), np.int32), found)
    return found


def paint_boundaries(labels: Labels, boundaries: Boundaries, values: Array) -> Array:
    """An image of each boundary's value, on the pixels left of and above it; the larger wins."""
    image = np.zeros(labels.size, values.dtype)
    np.maximum.at(image, boundaries.sides >> 1, np.repeat(values, np.diff(boundaries.start)))
    return image.reshape(labels.shape)


@helper
def side_pixels(side: int, width: int) -> tuple[int, int]:
    """The flat indices of the two pixels at a side."""
    pixel = side >> 1
    return pixel, pixel + (width if side & 1 else 1)


@kernel
def _count_sides(labels: Indices, width: int) -> int:
    """An upper bound on the sides that `_list_sides` finds."""
    count = 0
    for pixel in range(len(labels) - 1):
        count += labels[unsigned(pixel)] != labels[unsigned(pixel + 1)]
    for pixel in range(len(labels) - width):
        count += labels[unsigned(pixel)] != labels[unsigned(pixel + width)]
    return count


@kernel
def _list_sides(labels: Indices, width: int, sides: Indices) -> int:
    count = 0
    for row_start in range(0, len(labels), width):
        below = width if row_start + width < len(labels) else 0
        for down, step, length in ((0, 1, width - 1), (1, below, width)):
            for block in range(row_start, row_start + length, 32):
                end = min(block + 32, row_start + length)
                if end - block == 32 and _block_matches(labels, block, step):
                    continue
                # Always write, and advance only on a side: a branch here would be mispredicted.
                for pixel in range(block, end):
                    here, there = labels[unsigned(pixel)], labels[unsigned(pixel + step)]
                    sides[unsigned(count)] = 2 * pixel + down
                    count += (here != there) & (min(here, there) != 0)
    return count


@helper
def _block_matches(labels: Indices, start: int, step: int) -> bool:
    different = 0
    for offset in range(32):
        different |= labels[unsigned(start + offset)] ^ labels[unsigned(start + offset + step)]
    return different == 0


@kernel
def _hash_sides(
    labels: Indices, width: int, sides: Indices, table: Totals, slots: Indices, keys: Totals
) -> int:
    """Find the slot of each side's pair of labels. Lists each pair's key once, and counts them."""
    count = 0
    for index in range(len(sides)):
        pixel, across = side_pixels(sides[index], width)
        here, there = labels[unsigned(pixel)], labels[unsigned(across)]
        key = (min(here, there) << 32) | max(here, there)
        slot = _slot_of(table, key)
        keys[unsigned(count)] = key
        count += table[slot] == 0
        table[slot], slots[index] = key, slot
    return count


@helper
def _slot_of(table: Totals, key: int) -> int:
    """The slot that holds a key, or else the empty one where it belongs."""
    mask = len(table) - 1
    slot = ((key * 0x2545F4914F6CDD1D) >> 34) & mask
    # One test for both, since whether a key is new cannot be predicted.
    while min(unsigned(table[unsigned(slot)] ^ key), unsigned(table[unsigned(slot)])) != 0:
        slot = (slot + 1) & mask
    return unsigned(slot)


@kernel
def _group_sides(
    sides: Indices, slots: Indices, table: Totals, keys: Totals, cursor: Indices, found: Boundaries
) -> None:
    for slot in slots:
        cursor[unsigned(slot)] += 1
    for boundary in range(len(keys)):
        own = _slot_of(table, keys[boundary])
        found.start[boundary + 1] = found.start[boundary] + cursor[own]
        cursor[own] = found.start[boundary]
    for index in range(len(sides)):
        slot = unsigned(slots[index])
        found.sides[unsigned(cursor[slot])] = sides[index]
        cursor[slot] += 1
