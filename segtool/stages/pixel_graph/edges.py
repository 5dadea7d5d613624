"""The edges between neighbouring pixels. Edge 4p + d leaves pixel p in direction d."""

import numpy as np

from segtool.structures.arrays import Array, Indices, Mask, Totals
from segtool.structures.compiled import helper, kernel, unsigned
from segtool.structures.prefetch import prefetch
from segtool.structures.union_find import climb, find, renumber, unite

DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))  # rows and columns; 4 neighbours use the first two
MAX_PIXELS = 2**29  # edge numbers are 32 bits wide
_AHEAD = 32  # edges: time enough to fetch their pixels from memory


def direction_steps(width: int, neighbours: int) -> Totals:
    """For each direction, how far the neighbour lies in the flattened image."""
    return np.array([rows * width + columns for rows, columns in DIRECTIONS[: neighbours // 2]])


def bar_missing_edges(weights: Array, valid: Mask | None, barred: float) -> None:
    """Mark the edges that leave the image or touch no data. `weights` is directions x H x W."""
    width = weights.shape[2]
    for plane, (rows, columns) in zip(weights, DIRECTIONS, strict=False):
        if rows:
            plane[-1] = barred
        if columns:
            plane[:, -1 if columns > 0 else 0] = barred
        if valid is not None:
            step, flat = rows * width + columns, valid.ravel()
            inside = max(flat.size - step, 0)
            np.copyto(plane.ravel()[:inside], barred, where=~(flat[:inside] & flat[step:]))


@helper
def edge_pixels(steps: Totals, edge: int) -> tuple[int, int]:
    return edge >> 2, (edge >> 2) + steps[unsigned(edge & 3)]


@helper
def edge_ends(ids: Indices, steps: Totals, edge: int) -> tuple[int, int]:
    """The ids of the two pixels that an edge joins."""
    pixel, other = edge_pixels(steps, edge)
    return ids[unsigned(pixel)], ids[unsigned(other)]


@kernel
def absorb_undersized(
    ids: Indices, parent: Indices, steps: Totals, edges: Indices, min_size: int
) -> None:
    """Merge across each edge, in the given order, that has an undersized component at an end."""
    for index in range(len(edges)):
        later = edges[unsigned(min(index + _AHEAD, len(edges) - 1))]
        for pixel in edge_pixels(steps, later):
            prefetch(ids, pixel)
        first, second = edge_ends(ids, steps, edges[index])
        first, second = find(parent, climb(parent, first)), find(parent, climb(parent, second))
        smaller = -max(parent[unsigned(first)], parent[unsigned(second)])
        if (first != second) & (smaller < min_size):
            unite(parent, first, second)


def renumber_components(ids: Indices, parent: Indices) -> Array:
    """Replace each id by its root's place among the roots, which are returned."""
    roots = np.flatnonzero(parent < 0)
    numbers = np.empty(len(parent), np.int32)
    _number_by_root(parent, roots, numbers)
    renumber(ids, numbers, out=ids)
    return roots


@kernel
def _number_by_root(parent: Indices, roots: Totals, numbers: Indices) -> None:
    for number in range(len(roots)):
        numbers[unsigned(roots[number])] = number
    for member in range(len(parent)):
        numbers[member] = numbers[unsigned(find(parent, climb(parent, member)))]
