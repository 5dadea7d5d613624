"""Turn a labelled plane into examples: small views of it, at the size that merging sees."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from segtool.evaluation.truth import Truth
from segtool.images.annotations.marks import CLASS_STROKE, GROUND, OUTLINE, Marks
from segtool.outputs.display import centres
from segtool.pipelines.rescaling.scale import Scale
from segtool.pipelines.working_image import WorkingImage
from segtool.stages.resampling import resized
from segtool.stages.smoothing import fill_no_data
from segtool.structures.arrays import Array, Labels
from segtool.structures.tiled_labels import Tile
from segtool.training.augment import log_uniform, random_exposure, random_hues, random_view
from segtool.training.examples import LabelledPlane, counted_pixels, pieces
from segtool.training.fit import Example

FIELD_SIDE, SCENE_SIDE = 192, 480  # of a view, in pixels at the working size
MOST_VIEWS_PER_MEGAPIXEL = 100  # which bounds the work on tiny images
ZOOM = 1.25  # at most, either way
STRENGTHS = (0.0, 0.5, 0.0, 1.0, 0.5)  # of the change of exposure, view by view
WIDEST_WALL = 7  # pixels of background between objects that fill an image
WIDEST_LINE = 5  # pixels at the working size: thinner background is only a drawn boundary


class View(NamedTuple):
    example: Example
    marks: Marks
    has_true_colours: bool  # only such views can teach classes
    had_lines: bool  # whether the truth parted its objects by lines, which the example lacks


def views_of(
    plane: LabelledPlane, scale: Scale, pixels: int, rng: np.random.Generator, *, partial: bool
) -> Iterator[View]:
    """Random windows of a plane, turned, zoomed and exposed in various ways.

    Args:
        plane: At full size.
        scale: The working size, which the views have, and whether the plane is a scene.
        pixels: About how many all the views hold together.
        rng: Draws their places and changes.
        partial: Whether what is not drawn is unknown. Each view then shows something drawn.
    """
    if scale.ratio < 1:
        plane, scale = _reduced(plane, scale.ratio), scale._replace(ratio=1.0)
    marks, counted = plane.truth.marks, counted_pixels(plane)
    if not counted.any():
        return
    side = SCENE_SIDE if scale.is_scene else FIELD_SIDE
    height, width = (min(max(round(n * scale.ratio), 8), side) for n in plane.image.shape)
    count = math.ceil(pixels / max(height * width, 1e6 / MOST_VIEWS_PER_MEGAPIXEL))
    places = _places(marks, counted, count, rng, partial=partial)
    may_recolour = not (partial or scale.is_scene) and _is_mosaic(plane, counted)
    has_lines = not partial and _is_drawn_in_lines(plane, counted, scale.ratio)
    for turn, centre in enumerate(places, int(rng.integers(len(STRENGTHS)))):
        zoom = scale.ratio * log_uniform(rng, 1 / ZOOM, ZOOM)
        tile = _around(centre, math.ceil(1.4 * side / zoom), plane.image.shape)
        source = plane.image.window(*tile)
        layers = [counted, marks.shapes, *plane.truth.labels]
        image, (valid, shapes, *truths) = random_view(
            rng,
            fill_no_data(source.pixels, source.valid),
            [layer[tile] for layer in layers],
            zoom,
            (height, width),
            upright=scale.is_scene,
        )
        if not valid.any():
            continue
        if has_lines:
            truths = [_without_lines(truth) for truth in truths]
        if is_recoloured := may_recolour and turn % len(STRENGTHS) != 0:
            image = random_hues(rng, image)
        if strength := STRENGTHS[turn % len(STRENGTHS)]:
            image = random_exposure(rng, image, strength)
        own = marks._replace(shapes=shapes)
        example = Example(
            WorkingImage(image, None if valid.all() else valid != 0, source.constants),
            tuple(map(pieces, truths)),
            np.array([truth == 0 for truth in truths]).mean(0, np.float16),
            scale.is_scene,
            marks=own if partial else None,
        )
        yield View(example, own, not (strength or is_recoloured), has_lines)


def _is_mosaic(plane: LabelledPlane, counted: Array) -> bool:
    """Whether objects fill a colour image, so that no hue can tell them from a background."""
    if plane.image.pixels.shape[2] != 3:
        return False
    return bool(_open_ground(plane, counted, WIDEST_WALL) < 0.01 * counted.sum())


def _is_drawn_in_lines(plane: LabelledPlane, counted: Array, ratio: float) -> bool:
    """Whether the truth's 0 only parts its objects. `ratio` is the working size over the full."""
    width = math.ceil(WIDEST_LINE / ratio)
    return _open_ground(plane, counted, width) < 0.03 * _open_ground(plane, counted, 1)


def _open_ground(plane: LabelledPlane, counted: Array, width: int) -> int:
    """How many pixels lie amid a square of background that is so many pixels wide."""
    is_ground = (plane.truth.labels[0] == 0) & counted
    return cv2.countNonZero(cv2.erode(is_ground.view(np.uint8), np.ones((width,) * 2, np.uint8)))


def _without_lines(labels: Labels) -> Labels:
    """Give each 0 to the nearest object, so that objects meet in the middle of a line."""
    nearest = distance_transform_edt(labels == 0, return_distances=False, return_indices=True)
    return np.asarray(labels[tuple(nearest)])


def _reduced(plane: LabelledPlane, ratio: float) -> LabelledPlane:
    image, marks = plane.image, plane.truth.marks
    height, width = (math.ceil(length * ratio) for length in image.shape)
    nearest = np.ix_(*map(centres, image.shape, (height, width), strict=True))
    shapes = marks.shapes[nearest]
    # Sampling would lose strokes that are thinner than the new pixels.
    rows, columns = np.nonzero(np.isin(marks.kinds, (GROUND, CLASS_STROKE))[marks.shapes])
    places = rows * height // image.shape[0], columns * width // image.shape[1]
    shapes[places] = np.where(shapes[places], shapes[places], marks.shapes[rows, columns])
    pixels = resized(fill_no_data(image.pixels, image.valid), (height, width), cv2.INTER_AREA)
    valid = None if image.valid is None else image.valid[nearest]
    labels = [each[nearest] for each in plane.truth.labels]
    truth = Truth(labels, marks=marks._replace(shapes=shapes))
    return LabelledPlane(WorkingImage(pixels, valid, image.constants), truth)


def _places(
    marks: Marks, counted: Array, count: int, rng: np.random.Generator, *, partial: bool
) -> Array:
    """Rows and columns. Each shape of partial truth is as likely as any other, however small."""
    step = math.isqrt(counted.size // 4_000_000) + 1
    shapes, chances = marks.shapes[::step, ::step], counted[::step, ::step] + 1e-12
    if partial:
        is_drawn = np.isin(marks.kinds, (OUTLINE, GROUND, CLASS_STROKE))
        chances = chances * ((is_drawn + 1e-9) / marks.areas().clip(1))[shapes]
    places = rng.choice(chances.size, count, p=chances.ravel() / chances.sum())
    return step * np.column_stack(np.unravel_index(places, chances.shape))


def _around(centre: Array, side: int, shape: tuple[int, int]) -> Tile:
    starts = (centre - side // 2).clip(0, np.maximum(np.subtract(shape, side), 0)).tolist()
    return Tile(*(slice(start, start + side) for start in starts))
