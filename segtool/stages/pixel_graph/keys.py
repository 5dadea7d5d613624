"""The edges of some buckets that can still matter, as keys for sorting (steps 5 and 6).

A key is the weight's bits, which order as the weight does, and then the edge's number.
"""

from itertools import accumulate, product

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from segtool.structures.arrays import Array, Floats, Indices, Map, Mask, Totals
from segtool.structures.compiled import kernel, unsigned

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
        wanted = np.empty(min(-(-(len(ids) - start) // 64) * 64, STRETCH), np.bool_)
        step = steps[direction]
        _mark_wanted(bits[direction, start:], step, ids[start:], low_bits, high_bits, wanted)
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
def _mark_wanted(bits: Indices, step: int, ids: Indices, low: int, high: int, wanted: Mask) -> None:
    """An edge is not wanted if the one beside it parts the same components, and comes first."""
    edges = min(max(len(ids) - step, 0), len(wanted))
    for pixel in range(edges, len(wanted)):
        wanted[unsigned(pixel)] = False
    if edges:
        wanted[0] = (low <= bits[0] < high) & (ids[0] != ids[step])
    for before in range(edges - 1):
        weight, here = bits[unsigned(before + 1)], ids[unsigned(before + 1)]
        there = ids[unsigned(before + 1 + step)]
        new = (
            (ids[before] != here)
            | (ids[unsigned(before + step)] != there)
            | (bits[before] > weight)
        )
        wanted[unsigned(before + 1)] = (weight >= low) & (weight < high) & (here != there) & new


@kernel
def _list_keys(bits: Indices, start: int, direction: int, words: Array, keys: Totals) -> None:
    count = 0
    for index in range(len(words)):
        word = np.int64(words[index])
        while word:
            pixel = start + 64 * index + trailing_zeros(word)
            keys[unsigned(count)] = (bits[unsigned(pixel)] << 32) | (4 * pixel + direction)
            count, word = count + 1, word & (word - 1)
