"""Regions and their boundaries. Every statistic is a sum, so a merge is an addition."""

import math
from typing import NamedTuple

import numpy as np

from segtool.structures.arrays import Array, Bytes, Floats, Indices, Labels, Totals
from segtool.structures.boundaries import Boundaries, distinct, pair_keys, pairs_of_keys
from segtool.structures.compiled import helper, kernel, unsigned


class RegionGraph(NamedTuple):
    """A row per region, row 0 standing for no data, and a row per boundary."""

    area: Totals
    sums: Totals  # of each band
    moments: Totals  # of the coordinates; no columns unless the cost needs them
    region_cues: Floats  # see `stages.learned.region_cues`; no columns unless the cost needs them
    outline: Floats  # the first few boundary cues, summed round the region
    ends: Indices  # the two regions at each boundary
    length: Indices  # in pixel sides
    reliable: Indices  # the length that is reliable edge
    gradient: Floats  # summed along the boundary
    boundary_cues: Floats  # see `stages.learned.edge_cues`

    def copy(self) -> RegionGraph:
        return RegionGraph._make(field.copy() for field in self)

    def with_boundaries(self, chosen: Array) -> RegionGraph:
        return self._replace(
            **{name: getattr(self, name)[chosen] for name in ("ends", *BOUNDARY_FIELDS)}
        )


REGION_FIELDS = RegionGraph._fields[: RegionGraph._fields.index("outline")]
BOUNDARY_FIELDS = RegionGraph._fields[RegionGraph._fields.index("length") :]


def build_region_graph(
    labels: Labels, count: int, image: Bytes, boundaries: Boundaries
) -> RegionGraph:
    """The region adjacency graph, with areas, band sums and lengths. The other fields are zero.

    Args:
        labels: H x W, with the regions 1 to `count`, and 0 for no data.
        count: The number of regions.
        image: H x W x bands.
        boundaries: From `find_boundaries`.
    """
    edges = len(boundaries.ends)
    return RegionGraph(
        *sum_pixels(labels, count, image),
        moments=np.zeros((count + 1, 0), np.int64),
        region_cues=np.zeros((count + 1, 0), np.float32),
        outline=np.zeros((count + 1, 0), np.float32),
        ends=boundaries.ends,
        length=np.diff(boundaries.start),
        reliable=np.zeros(edges, np.int32),
        gradient=np.zeros(edges, np.float32),
        boundary_cues=np.zeros((edges, 0), np.float32),
    )


def sum_pixels(labels: Labels, count: int, image: Bytes) -> tuple[Totals, Totals]:
    """Each label's area, and its sum of each band. No data has none."""
    area, sums = np.zeros(count + 1, np.int64), np.zeros((count + 1, image.shape[2]), np.int64)
    _sum_pixels(labels.ravel(), image.ravel(), area, sums)
    area[0] = sums[0] = 0
    return area, sums


@kernel
def _sum_pixels(labels: Indices, samples: Bytes, area: Totals, sums: Totals) -> None:
    if sums.shape[1] == 3:  # a constant lets the compiler unroll the commonest case
        _sum_bands(labels, samples, area, sums, 3)
    else:
        _sum_bands(labels, samples, area, sums, sums.shape[1])


@helper
def _sum_bands(labels: Indices, samples: Bytes, area: Totals, sums: Totals, bands: int) -> None:
    for pixel in range(len(labels)):
        label = unsigned(labels[pixel])
        area[label] += 1
        for band in range(bands):
            sums[label, band] += samples[unsigned(pixel * bands + band)]


@helper
def add_row(table: Array, into: int, row: int) -> None:
    for column in range(table.shape[1]):
        table[unsigned(into), column] += table[unsigned(row), column]


@helper
def absorb_region(graph: RegionGraph, into: int, region: int, across: int) -> None:
    """Add a region's sums to those of `into`. The boundary `across` leaves both outlines."""
    graph.area[unsigned(into)] += graph.area[unsigned(region)]
    add_row(graph.sums, into, region)
    add_row(graph.moments, into, region)
    add_row(graph.region_cues, into, region)
    for cue in range(graph.outline.shape[1]):
        graph.outline[into, cue] += (
            graph.outline[region, cue] - 2 * graph.boundary_cues[across, cue]
        )


@helper
def absorb_boundary(graph: RegionGraph, into: int, boundary: int) -> None:
    graph.length[unsigned(into)] += graph.length[unsigned(boundary)]
    graph.reliable[unsigned(into)] += graph.reliable[unsigned(boundary)]
    graph.gradient[unsigned(into)] += graph.gradient[unsigned(boundary)]
    add_row(graph.boundary_cues, into, boundary)


def _add_rows(total: Array, table: Array, groups: Indices) -> None:
    """Add each row of `table` to its group's row of `total`."""
    columns = math.prod(table.shape[1:])
    _add_table_rows(total.reshape(len(total), columns), table.reshape(len(table), columns), groups)


@kernel
def _add_table_rows(total: Array, table: Array, groups: Indices) -> None:
    for row in range(len(table)):
        if groups[row] >= 0:
            for column in range(table.shape[1]):
                total[groups[row], column] += table[row, column]


def contract(graphs: list[RegionGraph], numbers: list[Indices]) -> RegionGraph:
    """One graph in which region r of graph g has become part of region `numbers[g][r]`.

    The list is emptied on the way, so that the parts and the whole are not all in memory at once.
    """
    keys = [pair_keys(table[part.ends]) for part, table in zip(graphs, numbers, strict=True)]
    ends, fused = _fuse_boundaries(keys)
    rows = dict.fromkeys(REGION_FIELDS, max(int(table.max()) for table in numbers) + 1)
    rows |= dict.fromkeys(BOUNDARY_FIELDS, len(ends))
    fields = {
        name: np.zeros((rows[name], *field.shape[1:]), field.dtype)
        for name, field in graphs[0]._asdict().items()
        if name in rows
    }
    outline_cues = graphs[0].outline.shape[1]
    for table, boundaries in zip(numbers, fused, strict=True):
        part = graphs.pop(0)
        for name, total in fields.items():
            _add_rows(total, getattr(part, name), table if name in REGION_FIELDS else boundaries)
    outline = sum_outlines(ends, fields["boundary_cues"][:, :outline_cues], rows["area"])
    return RegionGraph(ends=ends, outline=outline, **fields)


def _fuse_boundaries(keys: list[Totals]) -> tuple[Indices, list[Indices]]:
    """The distinct pairs, and each key's place among them: -1 for a region paired with itself."""
    pairs = distinct(np.concatenate(keys))
    pairs = pairs[_are_pairs(pairs)]
    places = [np.where(_are_pairs(part), np.searchsorted(pairs, part), -1) for part in keys]
    return pairs_of_keys(pairs), [place.astype(np.int32) for place in places]


def _are_pairs(keys: Totals) -> Array:
    return np.asarray(keys >> 32 != keys & 0xFFFFFFFF)


def sum_outlines(ends: Indices, cues: Floats, rows: int) -> Floats:
    """Each region's sum of the cues of its boundaries."""
    outline = np.zeros((rows, cues.shape[1]), np.float32)
    _add_rows(outline, cues.repeat(2, axis=0), ends.ravel())
    return outline
