"""Segment an image at its working size, then fit the boundaries to the full-size pixels.

Labels of a reduced image go back up by halves, each of which moves a boundary by a pixel or so
towards the edge that it now shows. Those of an enlarged image are sampled.
"""

import math
from dataclasses import dataclass

import numpy as np

from segtool.pipelines.rescaling.pyramid import (
    MOST_TILED_HALVINGS,
    Pyramid,
    halve_window,
    scaled_tile,
)
from segtool.pipelines.runner import StageRunner
from segtool.pipelines.segmentation import Background, Segmentation
from segtool.pipelines.tiling.tiles import MARGIN, TileGraph, cut_pieces, join_tiles
from segtool.pipelines.working_image import WindowedImage, WorkingImage
from segtool.stages.merging.levels import merge_by_levels
from segtool.stages.resampling import Level, enlarge_labels, reduced
from segtool.structures.arrays import Indices, Labels
from segtool.structures.boundaries import pair_keys
from segtool.structures.merge_tree import MergeTree
from segtool.structures.region_graph import RegionGraph, build_region_graph
from segtool.structures.tiled_labels import Tile, TiledLabels, pack


@dataclass(frozen=True)
class Rescaling:
    """An image at its working size, and the steps that lead there from the full size."""

    full_size: WindowedImage
    tiles: list[Tile]
    image: WindowedImage  # at the working size
    scale: float
    halvings: int  # made tile by tile; negative for an enlargement
    levels: list[Level]  # any steps, in memory, from the size after those to the working size


def rescale(pyramid: Pyramid, scale: float) -> Rescaling:
    """Bring an image to its working size.

    `scale` is the working length over the full length. Above 1, it must be a power of two.
    """
    halvings = min(math.floor(-math.log2(scale)), MOST_TILED_HALVINGS)
    remaining = 1 / (scale * 2**halvings)
    if remaining <= 1.02:
        return Rescaling(
            pyramid.full_size, pyramid.tiles, pyramid.at(halvings), scale, halvings, []
        )
    held = pyramid.held(halvings)
    levels = [Level(held.pixels, held.valid)]
    while remaining > 1.02:
        step = min(remaining, 2)
        height, width = (max(round(length / step), 1) for length in levels[-1].pixels.shape[:2])
        levels.append(reduced(levels[-1], (height, width)))
        remaining /= step
    image = WorkingImage(*levels[-1], held.constants)
    return Rescaling(pyramid.full_size, pyramid.tiles, image, scale, halvings, levels)


def refit(
    found: Segmentation,
    reliable_pairs: Indices,
    rescaling: Rescaling,
    min_size: int,
    runner: StageRunner,
) -> Segmentation:
    """Carry a result's atoms and merges from the working size to the full size.

    Args:
        found: The result at the working size.
        reliable_pairs: The two atoms at each of its reliable edges.
        rescaling: From `rescale`.
        min_size: Pieces of fewer full-size pixels join a neighbour.
        runner: Runs the tiles.
    """
    ids = _enlarged(found.atoms, rescaling.levels) if rescaling.levels else found.atom_image
    origins: dict[tuple[int, int], Indices] = {}

    def fit(tile: Tile) -> TileGraph:
        part, origins[tile.origin] = _fit_tile(rescaling, ids, tile)
        return part

    atoms, graph = join_tiles(fit, rescaling.tiles, runner)
    assert isinstance(atoms, TiledLabels)
    working_atom = np.empty(len(graph.area), np.int32)
    for tile, table in zip(rescaling.tiles, atoms.tables, strict=True):
        working_atom[table] = origins[tile.origin]
    pairs = working_atom[graph.ends]
    is_reliable = np.isin(pair_keys(pairs), pair_keys(reliable_pairs))
    background, area = None, graph.area.copy()
    if isinstance(found.background, Background):
        background = Background(area * np.sign(found.background.votes[working_atom]))
    tree = _regraft(graph, found.tree, pairs, min_size)
    if classes := found.atom_classes:
        classes = classes._replace(numbers=classes.numbers[working_atom], area=area)
    return Segmentation(
        atoms, tree, is_reliable, scale=rescaling.scale, background=background, atom_classes=classes
    )


def _enlarged(labels: Labels, levels: list[Level]) -> Labels:
    for small, large in zip(levels[:0:-1], levels[-2::-1], strict=True):
        labels = enlarge_labels(labels, small, large)
    return labels


def _fit_tile(
    rescaling: Rescaling, ids: Labels | TiledLabels, tile: Tile
) -> tuple[TileGraph, Indices]:
    """A tile's pieces of the atoms at full size, and the atom of each."""
    full_size, halvings = rescaling.full_size, rescaling.halvings
    seen = tile.widened(MARGIN, full_size.shape)
    fitted = ids[scaled_tile(seen, halvings)]
    if halvings < 0:
        zoom = 2**-halvings
        fitted = fitted[zoom // 2 :: zoom, zoom // 2 :: zoom]
    else:
        fitted = _enlarged(fitted, halve_window(full_size, seen, halvings))
    height, width = (span.stop - span.start for span in seen)
    origin = seen.origin
    core = tile.shifted(origin)
    pieces = cut_pieces(np.pad(fitted[:height, :width], (0, 1)), core, origin, full_size.shape[1])
    no_bands = np.empty((*pieces.labels.shape, 0), np.uint8)
    graph = build_region_graph(pieces.labels, len(pieces.ids) - 1, no_bands, pieces.boundaries)
    graph = graph._replace(length=pieces.length)
    return TileGraph(
        pack(pieces.labels[core]), graph, pieces.first_pixels, pieces.seams
    ), pieces.ids


def _regraft(graph: RegionGraph, small: MergeTree, pairs: Indices, min_size: int) -> MergeTree:
    """Merge in the order of the working image's tree, although some neighbours have changed."""
    tree = merge_by_levels(graph, small.joined_by(pairs) + 1, small.stop, min_size)
    highest = np.maximum.accumulate(np.concatenate([[0], small.costs, [0]]), dtype=np.float32)
    return tree._replace(costs=highest.take(np.rint(tree.costs).astype(np.int64), mode="clip"))
