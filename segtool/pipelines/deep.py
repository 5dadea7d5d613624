"""The profile `deep`, which adds cues from a pretrained network.

`default` makes the merges that it is sure of, and only the rest are judged with those cues.
"""

import functools
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from segtool.errors import ImageError
from segtool.pipelines import dinov2
from segtool.pipelines.atoms import AtomGraph
from segtool.pipelines.runner import StageRunner
from segtool.pipelines.tiling.tiles import split
from segtool.pipelines.working_image import WindowedImage
from segtool.stages.deep.head import PatchMaps, patch_maps
from segtool.stages.learned import patch_features as columns
from segtool.stages.learned.distinctness import merge_by_distinctness, merge_surely_alike
from segtool.stages.learned.feature_names import PATCH_BACKGROUND_FEATURES, PATCH_PAIR_FEATURES
from segtool.stages.learned.network import Model, Network, widened
from segtool.stages.merging.engine import Merger
from segtool.stages.smoothing import fill_no_data
from segtool.structures.arrays import Array, Indices, Labels
from segtool.structures.boundaries import pair_keys
from segtool.structures.merge_tree import MergeTree
from segtool.structures.region_graph import RegionGraph, sum_outlines
from segtool.structures.tiled_labels import Tile, TiledLabels

SURELY_ALIKE = 0.1  # the chance of being distinct under which a pair merges without the patches
# The side of a patch, in pixels at the working size. A scene's is chosen to give it about
# `DeepNetworks.patches`, within these limits.
FIELD_PITCH, SCENE_PITCHES = 14, (4, 23)
MARGIN = 2  # patches that a window sees beyond its own part of a large image


@dataclass(frozen=True)
class Patches:
    """An image's windows, and how to get the maps of each."""

    cores: list[Tile]
    windows: list[Tile]
    maps: Callable[[int], PatchMaps]
    is_scene: bool
    runner: StageRunner


def check_bands(image: WindowedImage) -> None:
    if (bands := image.constants.colour_axes.shape[1] - 1) not in (1, 3):
        raise ImageError(
            f"it has {bands} bands, and the profile deep takes grey or R, G and B. "
            "Choose one or three, as in --set 'input.bands=[3,2,1]', or use default."
        )


def needs_patches(model: Model, is_scene: bool) -> bool:
    """Whether this image is judged with patch cues.

    The built-in networks know only photographs, so a field of objects needs a trained model.
    """
    deep = model.deep
    return bool(deep and (is_scene or deep.fields or deep.background or model.classifier))


def for_patches(model: Model, is_scene: bool) -> Model:
    """The model with the networks that judge a graph with patch cues."""
    deep = model.deep
    assert deep is not None and model.background is not None
    pairs = deep.scenes if is_scene else deep.fields
    return model._replace(
        pairs=pairs or widened(model.pairs, len(PATCH_PAIR_FEATURES)),
        background=deep.background or widened(model.background, len(PATCH_BACKGROUND_FEATURES)),
    )


def patch_pitch(shape: tuple[int, int], patches: int, is_scene: bool) -> float:
    """The side of a patch in pixels, for an image of this shape. A scene gets about `patches`."""
    even = math.sqrt(math.prod(shape) / patches)
    return min(max(even, SCENE_PITCHES[0]), SCENE_PITCHES[1]) if is_scene else FIELD_PITCH


def patch_grid(shape: tuple[int, int], pitch: float) -> tuple[int, int]:
    return max(round(shape[0] / pitch), 1), max(round(shape[1] / pitch), 1)


def find_patches(
    image: WindowedImage, model: Model, is_scene: bool, runner: StageRunner, key: Hashable = None
) -> Patches:
    """Plan the windows in which the pretrained network sees an image. It runs on demand.

    Attention costs the square of the number of patches, so a large image is seen in several
    windows. With the runner's cache, their maps are kept for other profiles with the same `key`.
    """
    deep = model.deep
    assert deep is not None
    pitch = patch_pitch(image.shape, deep.patches, is_scene)
    is_one_view = math.prod(patch_grid(image.shape, pitch)) <= 1.5 * deep.patches
    side = max(image.shape) if is_one_view else round(pitch * math.sqrt(deep.patches))
    cores = split(image.shape, side)
    windows = [core.widened(round(MARGIN * pitch), image.shape) for core in cores]

    def maps_of(number: int) -> PatchMaps:
        window = image.window(*windows[number])
        pixels = window.constants.in_chosen_order(fill_no_data(window.pixels, window.valid))
        grid = patch_grid(window.shape, pitch)
        return patch_maps(deep.head, dinov2.patch_features(pixels, grid, deep.depth))

    maps = (
        maps_of
        if runner.cache is None
        else runner.shared("patches", key, lambda: functools.cache(maps_of))
    )
    return Patches(cores, windows, maps, is_scene, runner)


def merge_with_patches(
    atom_graph: AtomGraph,
    patches: Patches,
    first: Network,
    second: Network,
    *,
    detail: float,
    min_size: int,
) -> tuple[MergeTree, RegionGraph]:
    """As `merge_by_distinctness`, in two rounds.

    The `first` network makes the sure merges. The `second`, which takes patch cues, makes the rest.
    """
    atom_pairs, merger = atom_graph.graph.ends.copy(), Merger(atom_graph.graph)
    merge_surely_alike(merger, first, min(1 - detail, SURELY_ALIKE), min_size)
    graph, _ = _hand_over(atom_graph.atoms, merger, patches)
    atom_pairs, keys = atom_pairs[merger.live_boundaries()], pair_keys(graph.ends)
    later, regions = merge_by_distinctness(graph, second, detail=detail, min_size=min_size)
    boundaries = _finder(keys)(pair_keys(later.pairs))
    return _grafted(merger.tree(0), later._replace(pairs=atom_pairs[boundaries])), regions


def graph_with_patch_cues(atom_graph: AtomGraph, patches: Patches, model: Model) -> AtomGraph:
    """The regions that are left for the patches to judge, with their cues. The graph is used up."""
    assert isinstance(atom_graph.atoms, np.ndarray)
    merger = Merger(atom_graph.graph)
    merge_surely_alike(merger, model.pairs, SURELY_ALIKE, min_size=1)
    graph, numbers = _hand_over(atom_graph.atoms, merger, patches)
    return AtomGraph(numbers[atom_graph.atoms], graph)


def _hand_over(
    atoms: Labels | TiledLabels, merger: Merger, patches: Patches
) -> tuple[RegionGraph, Indices]:
    """The graph of the merger's regions with their patch cues, and each atom's region."""
    # Imported late, so that `default` does not wait for SciPy.
    from segtool.stages.deep.cues import PatchSums, sum_along_boundaries, sum_over_regions

    graph, numbers = merger.regions(), merger.tree(0).numbers(merger.merges)

    def sum_window(number: int) -> tuple[PatchSums, PatchSums]:
        window, maps = patches.windows[number], patches.maps(number)
        labels, core = numbers[atoms[window]], patches.cores[number].shifted(window.origin)
        return sum_over_regions(maps, labels, core), sum_along_boundaries(maps, labels, core)

    plain_regions, plain_boundaries = graph.region_cues.shape[1], graph.boundary_cues.shape[1]
    region_cues = np.pad(graph.region_cues, ((0, 0), (0, columns.ALL_REGION_CUES - plain_regions)))
    cues = np.pad(graph.boundary_cues, ((0, 0), (0, columns.ALL_BOUNDARY_CUES - plain_boundaries)))
    rows_of = _finder(pair_keys(graph.ends))
    for regions, boundaries in patches.runner.over_tiles(sum_window, range(len(patches.cores))):
        region_cues[regions.keys, plain_regions:] += regions.rows
        cues[rows_of(boundaries.keys), plain_boundaries:] += boundaries.rows
    region_cues[0] = 0
    outline = sum_outlines(graph.ends, cues, len(graph.area))
    return graph._replace(region_cues=region_cues, boundary_cues=cues, outline=outline), numbers


def _finder(keys: Array) -> Callable[[Array], Array]:
    """A function that gives the index in `keys` of each key that it is passed."""
    order = np.argsort(keys)
    return lambda wanted: order[np.searchsorted(keys, wanted, sorter=order)]


def _grafted(first: MergeTree, later: MergeTree) -> MergeTree:
    """One tree of both sequences, in which the forced merges of each come first."""

    def joined(one: Array, two: Array) -> Array:
        return np.concatenate(
            [one[: first.forced], two[: later.forced], one[first.forced :], two[later.forced :]]
        )

    pairs, costs = joined(first.pairs, later.pairs), joined(first.costs, later.costs)
    forced, stop = first.forced + later.forced, len(first.pairs) + later.stop
    return MergeTree(first.atoms, pairs, costs, forced, stop)
