"""Find a large image's atoms tile by tile, and join the tiles' graphs into that of the whole.

A tile sees a margin round its core, so it finds the atoms that the whole image would have. It
reports the pieces of those atoms in its core, and which of them go on into the next tiles.
"""

import mmap
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from segtool.pipelines.atoms import (
    AtomGraph,
    AtomSettings,
    gather_cues,
    oversegment,
    score_edges,
    window_atom_graph,
    with_edges,
    with_region_cues,
)
from segtool.pipelines.runner import StageRunner
from segtool.pipelines.tiling.thinning import MOST_ATOMS, THINNED_ABOVE, thinning_numbers
from segtool.pipelines.working_image import WindowedImage, whole
from segtool.structures.arrays import Array, Indices, Labels, Totals
from segtool.structures.boundaries import Boundaries, find_boundaries, pair_keys
from segtool.structures.pieces import label_pieces
from segtool.structures.region_graph import RegionGraph, build_region_graph, contract
from segtool.structures.tiled_labels import PackedLabels, Tile, TiledLabels, pack
from segtool.structures.union_find import number_groups, renumber

MARGIN = 48
ALIGNMENT = 16  # so that every tile's pyramid has its pixels in the same places
AUTO_SIZE = 1024  # a tile's arrays then stay in the processor's cache
_LEAST_MAPPED_BYTES = 1 << 17  # a process may have only some 65,000 mappings


class Seams(NamedTuple):
    """A tile's labels along its own first row and column, and along those of the next tiles."""

    top: Indices
    left: Indices
    below: Indices
    beside: Indices


class TileGraph(NamedTuple):
    labels: PackedLabels
    graph: RegionGraph
    first_pixels: Totals  # flat indices in the whole image
    seams: Seams


class Pieces(NamedTuple):
    """The connected pieces of a window's ids in a tile, and one row and column beyond it."""

    labels: Labels  # the size of the window, and 0 outside the tile
    ids: Indices  # of each piece
    first_pixels: Totals
    boundaries: Boundaries
    length: Indices  # of each boundary, counting only the sides of this tile's pixels
    seams: Seams


def split(shape: tuple[int, int], size: int | str) -> list[Tile]:
    """Tiles of about equal size, in raster order. `size` is their side in pixels, or "auto"."""
    if isinstance(size, str):
        if shape[0] * shape[1] <= 1.5 * AUTO_SIZE**2:
            return [Tile(slice(0, shape[0]), slice(0, shape[1]))]
        size = AUTO_SIZE

    def spans(length: int) -> list[slice]:
        even = -(-length // -(-length // size))
        step = -(-even // ALIGNMENT) * ALIGNMENT
        return [slice(*ends) for ends in pairwise([*range(0, length, step), length])]

    return [Tile(rows, columns) for rows in spans(shape[0]) for columns in spans(shape[1])]


def image_atom_graph(
    image: WindowedImage, atom_settings: AtomSettings, size: int | str, runner: StageRunner
) -> AtomGraph:
    """An image's atoms and their graph, found in tiles of about `size` pixels a side, or "auto"."""
    tiles = split(image.shape, size)
    if len(tiles) == 1:
        return window_atom_graph(whole(image), atom_settings)
    return join_tiles(lambda tile: tile_atom_graph(image, atom_settings, tile), tiles, runner)


def tile_atom_graph(image: WindowedImage, atom_settings: AtomSettings, tile: Tile) -> TileGraph:
    """The pieces of atoms in one tile, and their graph. A huge image's are thinned."""
    seen = tile.widened(MARGIN, image.shape)
    found = oversegment(image.window(*seen), atom_settings)
    origin = (seen.rows.start - 1, seen.columns.start - 1)  # of the frame
    core = tile.shifted(origin)
    pieces = cut_pieces(found.atoms, core, origin, image.shape[1])
    graph = build_region_graph(pieces.labels, len(pieces.ids) - 1, found.image, pieces.boundaries)
    graph = graph._replace(length=pieces.length)
    edge_cues = None
    if atom_settings.edge_network is not None:
        cues = gather_cues(found, image.constants.colour_axes)
        edge_cues = score_edges(cues.edges, atom_settings.edge_network)
        corner = seen.origin
        graph = with_region_cues(graph, pieces.labels, found, cues.channels, corner)
    edges = np.searchsorted(pair_keys(found.boundaries.ends), pair_keys(pieces.ids[graph.ends]))
    graph = with_edges(graph, found.evidence, edge_cues, edges.astype(np.int32))
    labels, first_pixels, seams = pieces.labels[core], pieces.first_pixels, pieces.seams
    quota = MOST_ATOMS * labels.size // (image.shape[0] * image.shape[1])
    if image.shape[0] * image.shape[1] > THINNED_ABOVE and len(first_pixels) > quota:
        numbers = thinning_numbers(graph, quota)
        labels, graph = renumber(labels, numbers), contract([graph], [numbers])
        first_pixels = first_pixels[np.unique(numbers, return_index=True)[1]]
        seams = Seams(*(numbers[line] for line in seams))
    return TileGraph(pack(labels), graph, first_pixels, seams)


def cut_pieces(ids: Labels, core: Tile, origin: tuple[int, int], image_width: int) -> Pieces:
    """Cut a window's regions to a tile, and number their connected pieces.

    Args:
        ids: The window. It reaches at least one pixel past the tile's last row and column.
        core: The tile, within the window.
        origin: The row and column of the window's first pixel in the image.
        image_width: In pixels.
    """
    rows, columns = core
    labels = np.zeros_like(ids)
    reach = Tile(slice(rows.start, rows.stop + 1), slice(columns.start, columns.stop + 1))
    labels[reach] = ids[reach]
    labels[rows.stop, columns.stop] = 0
    first = label_pieces(labels)
    boundaries = find_boundaries(labels, len(first) - 1)
    seams = Seams(
        top=labels[rows.start, columns].copy(),
        left=labels[rows, columns.start].copy(),
        below=labels[rows.stop, columns].copy(),
        beside=labels[rows, columns.stop].copy(),
    )
    labels[rows.stop] = labels[:, columns.stop] = 0
    owned = np.append(0, np.cumsum(labels.ravel()[boundaries.sides >> 1] != 0))
    row, column = np.divmod(first.astype(np.int64), ids.shape[1])
    first_pixels = (row + origin[0]) * image_width + column + origin[1]
    length = np.diff(owned[boundaries.start]).astype(np.int32)
    return Pieces(labels, ids.ravel()[first], first_pixels, boundaries, length, seams)


def join_tiles(
    make: Callable[[Tile], TileGraph], tiles: Sequence[Tile], runner: StageRunner
) -> AtomGraph:
    """Make each tile's graph, and number the pieces that meet at a seam as one atom."""
    parts = [_releasable(part) for part in runner.over_tiles(make, tiles)]
    offsets = np.cumsum([0, *(len(part.first_pixels) for part in parts)], dtype=np.int32)
    place = {tile.origin: index for index, tile in enumerate(tiles)}
    same = [np.stack([offsets[:-1], 0 * offsets[:-1]], axis=1)]  # every tile's "no data"
    for index, (rows, columns) in enumerate(tiles):
        seams = parts[index].seams
        if (under := place.get((rows.stop, columns.start))) is not None:
            same.append(
                np.stack([seams.below, parts[under].seams.top], 1) + offsets[[index, under]]
            )
        if (right := place.get((rows.start, columns.stop))) is not None:
            same.append(
                np.stack([seams.beside, parts[right].seams.left], 1) + offsets[[index, right]]
            )

    first_pixels = np.concatenate([part.first_pixels for part in parts])
    first_pixels[offsets[:-1]] = -1
    rank = np.empty(len(first_pixels), np.int32)
    rank[np.argsort(first_pixels)] = np.arange(len(rank))
    numbers = number_groups(len(rank), rank[np.concatenate(same)])[rank]
    tables = np.split(numbers, offsets[1:-1])
    atoms = TiledLabels(tiles, [part.labels for part in parts], tables)
    graphs = [part.graph for part in parts]
    parts.clear()
    return AtomGraph(atoms, contract(graphs, tables))


def _releasable(part: TileGraph) -> TileGraph:
    """With a graph whose memory goes back to the system when it is dropped.

    The allocator would keep that of the tiles' graphs, beside the whole graph that replaces them.
    """
    tables: Sequence[Array] = part.graph
    return part._replace(graph=RegionGraph._make(map(_in_own_pages, tables)))


def _in_own_pages(table: Array) -> Array:
    if table.nbytes < _LEAST_MAPPED_BYTES:
        return table
    pages = mmap.mmap(-1, table.nbytes, access=mmap.ACCESS_COPY)
    copy = np.frombuffer(pages, table.dtype).reshape(table.shape)
    copy[:] = table
    return copy
