"""Nock and Nielsen's statistical region merging on pixels."""

import numpy as np

from segtool.stages.merging.statistical import LEVELS, SrmBound, squared_bound
from segtool.stages.pixel_graph.edges import (
    absorb_undersized,
    bar_missing_edges,
    direction_steps,
    edge_pixels,
    renumber_components,
)
from segtool.structures.arrays import Array, Bytes, Floats, Indices, Labels, Mask, Totals
from segtool.structures.compiled import kernel, unsigned
from segtool.structures.union_find import find, singletons, unite


def merge_pixels(image: Bytes, valid: Mask | None, bound: SrmBound, min_size: int) -> Labels:
    """Merge the regions of each two 4-neighbours if they pass eq. 3 of Fahad and Morris.

    Edges are taken in order of their largest difference in any band, and then of their number.

    Args:
        image: H x W x bands.
        valid: H x W, true where there is data. None if there is everywhere.
        bound: From `srm_bound`.
        min_size: Regions of fewer pixels then merge across their first edge in that order.

    Returns:
        An id for each region, and 0 for no data. The ids may have gaps.
    """
    height, width, bands = image.shape
    steps = direction_steps(width, 4)
    edges = _sorted_edges(image, valid, steps)
    parent = singletons(height * width)
    means = image.reshape(-1, bands).astype(np.float32)
    refused = _merge_in_order(parent, steps, edges, means, bound, np.empty(len(parent), np.float32))
    del means
    ids = np.arange(len(parent), dtype=np.int32)
    parent = parent[renumber_components(ids, parent)]
    absorb_undersized(ids, parent, steps, edges[:refused], min_size)
    renumber_components(ids, parent)
    labels = ids.reshape(height, width) + 1
    return labels if valid is None else labels * valid


def _sorted_edges(image: Bytes, valid: Mask | None, steps: Totals) -> Indices:
    differences = np.zeros((len(steps), *image.shape[:2]), np.int16)
    flat = differences.reshape(len(steps), -1)
    for band in range(image.shape[2]):
        _raise_to_differences(image[:, :, band].flatten(), steps, flat)
    bar_missing_edges(differences, valid, LEVELS)
    edges = np.empty(differences.size, np.int32)
    return edges[: _counting_sort(flat, np.zeros(LEVELS + 2, np.int64), edges)]


@kernel
def _raise_to_differences(band: Bytes, steps: Totals, differences: Array) -> None:
    for direction in range(len(steps)):
        plane, step = differences[direction], steps[direction]
        for pixel in range(len(band) - step):
            difference = abs(np.int16(band[pixel]) - np.int16(band[unsigned(pixel + step)]))
            plane[pixel] = max(plane[pixel], difference)


@kernel
def _counting_sort(differences: Array, cursor: Totals, edges: Indices) -> int:
    """Returns how many edges exist; the barred ones come after them."""
    for pixel in range(differences.shape[1]):
        for direction in range(2):
            cursor[unsigned(differences[direction, pixel] + 1)] += 1
    for level in range(LEVELS):
        cursor[level + 1] += cursor[level]
    for pixel in range(differences.shape[1]):
        for direction in range(2):
            level = unsigned(differences[direction, pixel])
            edges[unsigned(cursor[level])] = 4 * pixel + direction
            cursor[level] += 1
    return int(cursor[LEVELS - 1])


@kernel
def _merge_in_order(
    parent: Indices, steps: Totals, edges: Indices, means: Floats, bound: SrmBound, slack: Floats
) -> int:
    """Moves the refused edges to the front and counts them. `slack` is b^2 at each root."""
    for pixel in range(len(slack)):
        slack[pixel] = squared_bound(bound, 1)
    refused = 0
    for edge in edges:
        first, second = edge_pixels(steps, edge)
        first, second = find(parent, first), find(parent, second)
        if first == second:
            continue
        gap = 0.0
        for band in range(means.shape[1]):
            gap = max(gap, abs(means[unsigned(first), band] - means[unsigned(second), band]))
        if gap * gap > slack[unsigned(first)] + slack[unsigned(second)]:
            edges[unsigned(refused)] = edge
            refused += 1
            continue
        absorbed_area = -max(parent[unsigned(first)], parent[unsigned(second)])
        root = unite(parent, first, second)
        kept, absorbed = unsigned(root), unsigned(first + second - root)
        share = absorbed_area / -parent[kept]
        for band in range(means.shape[1]):
            means[kept, band] += share * (means[absorbed, band] - means[kept, band])
        slack[kept] = squared_bound(bound, -parent[kept])
    return refused
