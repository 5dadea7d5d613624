"""Decide at what size to merge.

The models know objects of about WORKING_DIAMETER pixels, and scenes of about `scale.megapixels`.
A larger photograph is the same scene in more pixels; a larger field of cells is more cells of the
same size. The map network tells the two apart, and counts the objects by size at each
halving. From those counts a fitted network chooses among the halvings and doublings.
"""

import math
from itertools import chain
from statistics import fmean
from typing import NamedTuple

import cv2
import numpy as np

from segtool.pipelines.rescaling.pyramid import Pyramid, without_padding
from segtool.pipelines.runner import StageRunner
from segtool.pipelines.tiling.tiles import split
from segtool.pipelines.working_image import WorkingImage
from segtool.profiles.schema import ScaleSettings
from segtool.stages.learned.census import (
    WORKING_DIAMETER,
    Census,
    pool_censuses,
    scale_features,
    take_census,
)
from segtool.stages.learned.map_input import MAPS
from segtool.stages.learned.maps import MapNetwork
from segtool.stages.learned.network import Network, logits
from segtool.stages.smoothing import fill_no_data
from segtool.structures.arrays import Array
from segtool.structures.tiled_labels import Tile

MOST_DOUBLINGS, MOST_ENLARGED_PIXELS = 2, 100_000_000
LEAST_SIDE = 48  # that halving leaves of the longer side
LEAST_SCENE_FACTOR = 1.6  # the model copes with this much by itself
MOST_SCENE_FACTOR = 16  # past this, an image is a mosaic rather than one view

THUMBNAIL_PIXELS = 70_000
PROBE_SIDE, PROBES = 160, 6
SURE = 0.8  # a thumbnail's chance of being a scene, or a field, that needs no second look
# A scene is a field after all if this many objects are seen at one size: the first if it barely
# looked like a scene, and the second if it surely did.
FIELD_OBJECTS = (8, 30)


class Scale(NamedTuple):
    ratio: float  # the working length over the full length
    is_scene: bool


def choose_scale(
    pyramid: Pyramid,
    settings: ScaleSettings,
    network: MapNetwork,
    field_network: MapNetwork,
    chooser: Network | None,
    runner: StageRunner,
) -> Scale:
    """Whether an image is a scene or a field of objects, and the size at which to merge it.

    Args:
        network: the map network that tells a scene from a field.
        field_network: the one that counts a field's objects, which may be the same.
        chooser: scores each size by those counts. Without it, a field keeps its size.
    """
    if settings.diameter != "auto":
        halvings = round(math.log2(settings.diameter / WORKING_DIAMETER))
        return Scale(2.0 ** -_within_limits(pyramid, halvings), is_scene=False)
    factor = math.sqrt(math.prod(pyramid.full_size.shape) / (1e6 * settings.megapixels))
    factor = 1 if settings.reduce == "never" or factor < LEAST_SCENE_FACTOR else factor
    if settings.reduce == "always" or (factor == 1 and chooser is None):
        return Scale(1 / factor, is_scene=True)
    content = without_padding(pyramid, runner)
    if looks_like_scene(content, network, runner):
        return Scale(1 / min(factor, MOST_SCENE_FACTOR), is_scene=True)
    if chooser is None:
        return Scale(1, is_scene=False)
    censuses = count_objects(content, field_network, runner)
    candidates = range(_within_limits(pyramid, -MOST_DOUBLINGS), _most_halvings(content) + 1)
    halvings = candidates[int(logits(chooser, scale_features(censuses, candidates)).argmax())]
    return Scale(2.0 ** -(min(halvings, 0) if settings.reduce == "never" else halvings), False)


def _within_limits(pyramid: Pyramid, halvings: int) -> int:
    room = math.floor(math.log(MOST_ENLARGED_PIXELS / math.prod(pyramid.full_size.shape), 4))
    return min(max(halvings, -MOST_DOUBLINGS, -max(room, 0)), _most_halvings(pyramid))


def _most_halvings(pyramid: Pyramid) -> int:
    return max(math.floor(math.log2(max(pyramid.full_size.shape) / LEAST_SIDE)), 0)


def looks_like_scene(pyramid: Pyramid, network: MapNetwork, runner: StageRunner) -> bool:
    """A thumbnail decides, with the next size if it is unsure, unless many objects are seen."""
    pixels = math.prod(pyramid.full_size.shape)
    thumbnail = max(math.ceil(math.log(pixels / THUMBNAIL_PIXELS, 4)), 0)
    views = [_census(pyramid, thumbnail, network, runner)]
    if thumbnail and 1 - SURE < views[0].scene < SURE:
        views.append(_census(pyramid, thumbnail - 1, network, runner))
    if (chance := fmean(view.scene for view in views)) < 0.5:
        return False
    enough = np.interp(chance, (0.5, 1), FIELD_OBJECTS)
    closer = (_census(pyramid, halvings, network, runner) for halvings in range(thumbnail - 1))
    return all(census.seen < enough for census in chain(views, closer))


def count_objects(pyramid: Pyramid, network: MapNetwork, runner: StageRunner) -> dict[int, Census]:
    """A census for each number of halvings."""
    sizes = range(_most_halvings(pyramid) + 1)
    return {halvings: _census(pyramid, halvings, network, runner) for halvings in sizes}


def _census(pyramid: Pyramid, halvings: int, network: MapNetwork, runner: StageRunner) -> Census:
    if math.prod(pyramid.shape(halvings)) <= PROBES * PROBE_SIDE**2:
        return _window_census(pyramid.held(halvings), network)
    image = pyramid.at(halvings)
    tiles, weights = _probes(pyramid, halvings)
    parts = list(runner.map(lambda tile: _window_census(image.window(*tile), network), tiles))
    return pool_censuses(parts, weights)


def _window_census(window: WorkingImage, network: MapNetwork) -> Census:
    # Telling a field from a scene, and counting its objects, may look at the same windows.
    maps = network(fill_no_data(window.pixels, window.valid), keep=True)
    return take_census(
        maps.reshape(-1, MAPS) if window.valid is None else maps[window.valid[::2, ::2]]
    )


def _probes(pyramid: Pyramid, halvings: int) -> tuple[list[Tile], Array]:
    """Windows to look at, and how many each stands for.

    A third are drawn evenly, a third by detail, which finds a patch in an empty frame, and a third
    by how far the sharpest spot stands out, which finds sparse objects beside a grainy bench.
    """
    tiles = split(pyramid.shape(halvings), PROBE_SIDE)
    rows = len({tile.rows.start for tile in tiles})
    small = pyramid.held(max(halvings + 1, pyramid.first_held))  # which hides noise
    bands = np.moveaxis(fill_no_data(small.pixels, small.valid), 2, 0)
    grey = np.asarray(sum(bands, np.float32(0)))  # NumPy's own sum is slow along so short an axis
    energy = np.square(cv2.Laplacian(grey, -1))
    ratio = small.shape[0] / pyramid.shape(halvings)[0]
    starts = [
        np.minimum(
            ratio * np.array([tile[axis].start for tile in line]), small.shape[axis] - 1
        ).astype(int)
        for axis, line in enumerate((tiles[:: len(tiles) // rows], tiles[: len(tiles) // rows]))
    ]

    def over_tiles(operation: np.ufunc, values: Array) -> Array:
        return np.asarray(
            operation.reduceat(operation.reduceat(values, starts[1], 1), starts[0], 0)
        ).ravel()

    data = over_tiles(
        np.add, np.ones_like(grey) if small.valid is None else small.valid.astype(np.float32)
    )
    detail = over_tiles(np.add, energy) / data.clip(1) * (data > 0)
    peak = over_tiles(np.maximum, energy) / (detail + 1) * (data > 0)
    shares = [
        data + 1e-9,
        *((values - np.median(values)).clip(0) + 1e-9 for values in (detail, peak)),
    ]
    chances = np.mean([share / share.sum() for share in shares], axis=0)
    order = np.argsort(chances, kind="stable")
    drawn = order[np.searchsorted(np.cumsum(chances[order]), (np.arange(PROBES) + 0.5) / PROBES)]
    places, draws = np.unique(drawn, return_counts=True)
    return [tiles[place] for place in places], draws / (PROBES * chances[places])
