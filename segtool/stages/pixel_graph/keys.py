"""The edges of some buckets that can still matter, as keys for sorting (steps 5 and 6).

A key is the weight's bits, which order as the weight does, and then the edge's number.

Of two edges between the same components, the later one changes nothing: the earlier has either
joined them, or been refused for a reason that lasts. Where the two lie close, it is left out.
"""

from itertools import accumulate, product
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from segtool.structures.arrays import Array, Floats, Indices, Map, Mask, Totals
from segtool.structures.compiled import helper, kernel, unsigned

STRETCH = 1 << 19  # pixels whose ids stay in the cache for all directions; a multiple of 64


def edge_keys(
    weights: Floats,
    steps: Totals,
    ids: Indices,
    low: float,
    high: float,
    map_: Map = map,
    first_direction: int = 0,
) -> Totals:
    """The unsorted keys of the edges that part two of the `ids`, with low <= weight < high.

    `weights` is directions x pixels, and `steps` is from `direction_steps`. Directions before
    `first_direction` are left out.
    """
    bits = weights.view(np.int32)
    low_bits, high_bits = np.array([low, high], np.float32).view(np.int32)

    def marks(part: tuple[int, int]) -> Array:
        start, direction = part
        wanted = np.zeros(min(-(-(len(ids) - start) // 64) * 64, STRETCH), np.bool_)
        mark = _mark_straight if direction < 2 else _mark_diagonal
        mark(bits, steps, direction, ids, start, low_bits, high_bits, wanted)
        return np.packbits(wanted, bitorder="little").view(np.uint64)

    parts = list(product(range(0, len(ids), STRETCH), range(first_direction, len(weights))))
    words = list(map_(marks, parts))
    places = [0, *accumulate(int(np.bitwise_count(part).sum()) for part in words)]
    keys = np.empty(places[-1], np.int64)

    def fill(index: int) -> None:
        start, direction = parts[index]
        _list_keys(bits[direction], start, direction, words[index], keys[places[index] :])

    list(map_(fill, range(len(parts))))
    return keys


@kernel
def _mark_straight(
    bits: Indices,
    steps: Totals,
    direction: int,
    ids: Indices,
    start: int,
    low: int,
    high: int,
    wanted: Mask,
) -> None:
    """Each edge is compared with the parallel one on each side of it, if it has both."""
    own, step, beside = bits[direction], steps[direction], steps[1 - direction]
    first, end = start, min(start + len(wanted), len(ids) - step)
    for last, reach in (beside, 0), (len(ids) - step - beside, beside), (end, 0):
        for offset in range(min(last, end) - first):
            pixel = first + offset
            weight, here, there = _at(own, pixel), _at(ids, pixel), _at(ids, pixel + step)
            before, after = pixel - reach, pixel + reach
            is_later = (
                (_at(ids, before) == here)
                & (_at(ids, before + step) == there)
                & (_at(own, before) <= weight)
                & (reach > 0)
            ) | (
                (_at(ids, after) == here)
                & (_at(ids, after + step) == there)
                & (_at(own, after) < weight)
            )
            is_due = (weight >= low) & (weight < high) & (here != there)
            wanted[unsigned(pixel - start)] = is_due & (not is_later)
        first = max(first, min(last, end))


@kernel
def _mark_diagonal(
    bits: Indices,
    steps: Totals,
    direction: int,
    ids: Indices,
    start: int,
    low: int,
    high: int,
    wanted: Mask,
) -> None:
    """Each edge is compared with the four sides of the square that it crosses."""
    own, across, down, step, width = bits[direction], bits[0], bits[1], steps[direction], steps[1]
    leftwards = int(step < width)
    first, end = max(start, leftwards), min(start + len(wanted), len(ids) - max(step, width))
    for offset in range(end - first):
        pixel = first + offset
        beside, left = pixel + step - width, pixel - leftwards
        weight, here, there = _at(own, pixel), _at(ids, pixel), _at(ids, pixel + step)
        upper, lower = _at(ids, beside), _at(ids, pixel + width)
        is_later = (
            ((upper == there) & (_at(across, left) < weight))
            | ((upper == here) & (_at(down, beside) < weight))
            | ((lower == there) & (_at(down, pixel) < weight))
            | ((lower == here) & (_at(across, left + width) < weight))
        )
        is_due = (weight >= low) & (weight < high) & (here != there)
        wanted[unsigned(pixel - start)] = is_due & (not is_later)


@helper
def _at(values: Indices, pixel: int) -> Any:
    return values[unsigned(pixel)]


@kernel
def _list_keys(bits: Indices, start: int, direction: int, words: Array, keys: Totals) -> None:
    count = 0
    for index in range(len(words)):
        word = np.int64(words[index])
        while word:
            pixel = start + 64 * index + trailing_zeros(word)
            keys[unsigned(count)] = (bits[unsigned(pixel)] << 32) | (4 * pixel + direction)
            count, word = count + 1, word & (word - 1)
