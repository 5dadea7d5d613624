"""What the map network should give for a labelled view."""

from collections.abc import Sequence

import cv2
import numpy as np

from segtool.stages.learned import map_input as maps
from segtool.structures.arrays import Array, Floats

DEEPEST = 144  # pixels: a greater distance from an outline counts as this
# The weight of each map in the loss, in the order of the maps.
WORTH = (0.8, 3.0, 0.15, 0.25, 1.5, 1.5, 0.8, 3.0)


def at_map_size(image: Array) -> Array:
    """Halve an image by averaging, which brings it to the size of the maps."""
    return cv2.resize(image.astype(np.float32), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _outlines(labels: Array) -> Array:
    return cv2.morphologyEx(labels.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0


def true_maps(truths: Sequence[Array], regions: Sequence[Array], is_scene: bool) -> Floats:
    """The true maps, and each pixel's weight in the maps that describe its object.

    `truths` have 0 for background, and `regions` a number for each piece of that too.
    """
    true = np.zeros((maps.MAPS + 1, *(side // 2 for side in truths[0].shape)), np.float32)
    outlines = [_outlines(labels) for labels in (regions if is_scene else truths)]
    drawn = np.mean([at_map_size(outline) for outline in outlines], axis=0)
    true[maps.BOUNDARY] = np.minimum(1.3 * drawn, 1) ** (0.7 if is_scene else 1)
    true[maps.GROUND] = np.mean([at_map_size(labels == 0) for labels in truths], axis=0)
    true[maps.SCENE] = is_scene
    true[maps.OBJECT] = 0 if is_scene else 1 - true[maps.GROUND]

    labels = regions[0] if is_scene else truths[0]
    flat, inside = labels.ravel(), labels > 0
    rows, columns = np.indices(labels.shape, np.float32)
    depth = (
        cv2.distanceTransform((~outlines[0]).view(np.uint8), cv2.DIST_L2, 3).clip(max=DEEPEST) + 0.5
    )
    area = np.bincount(flat).clip(1)
    deepest = np.ones(len(area), np.float32)
    np.maximum.at(deepest, flat, depth.ravel())
    radius = np.sqrt(area / np.pi, dtype=np.float32)
    share = np.maximum(at_map_size(inside), 1e-6)

    def put(index: int, values: Array) -> None:
        true[index] = at_map_size(values * inside) / share

    for index, places in ((maps.TO_CENTRE_X, columns), (maps.TO_CENTRE_Y, rows)):
        centres = (np.bincount(flat, places.ravel()) / area).astype(np.float32)
        put(index, ((centres[labels] - places) / radius[labels]).clip(-2, 2))
    # What must survive scaling in a worm or a line is its width, not its area.
    put(maps.RADIUS, np.log(np.minimum(radius, 3 * deepest + 1))[labels])
    true[maps.DEPTH] = at_map_size(inside * depth / deepest[labels])
    true[-1] = share * (0.1 if is_scene else at_map_size((14 / radius).clip(0.3, 2)[labels]))
    return true
