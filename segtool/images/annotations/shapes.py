"""What every annotation format comes down to, and which pixels each shape covers.

Coordinates are x and y in pixels, from the top left corner of the image. So the centre of the
first pixel is (0.5, 0.5), and an outline holds the pixels whose centres lie inside it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from segtool.errors import ImageError
from segtool.images.image import Header
from segtool.structures.arrays import Mask
from segtool.structures.tiled_labels import Tile

type Points = NDArray[np.float64]  # N x 2

BACKGROUND, IGNORED = "background", "ignore"
STROKE_WIDTH = 3  # pixels, where the file gives none
_FARTHEST = 1e8  # pixels from the image: OpenCV draws with 32-bit coordinates


class Patch(NamedTuple):
    """Some pixels of a window."""

    window: Tile
    mask: Mask


class Shape(NamedTuple):
    """One thing that somebody drew. It has an area (`polygons` or `patches`), or is a stroke."""

    name: str = ""  # its class, BACKGROUND, IGNORED, or nothing
    polygons: Sequence[Sequence[Points]] = ()  # each an outer ring and its holes
    patches: Sequence[Patch] = ()
    lines: Sequence[Points] = ()  # a point is a line too
    width: float = STROKE_WIDTH
    plane: int = 0

    @property
    def is_stroke(self) -> bool:
        return not (self.polygons or self.patches)


def class_name(name: object) -> str:
    """A name as typed, with the tools' several words for background and for unknown made one."""
    text = " ".join(str("" if name is None else name).split())
    word = text.strip("_*").casefold()
    return word if word in (BACKGROUND, IGNORED) else text


def as_points(coordinates: ArrayLike) -> Points:
    """Without any third coordinate. Raises ValueError."""
    points = np.array(coordinates, np.float64, ndmin=2)[:, :2]
    if points.ndim != 2 or points.shape[1] != 2 or not np.isfinite(points).all():
        raise ValueError("a shape's coordinates are not pairs of numbers")
    return points


def box_ring(corners: Points) -> Points:
    """The rectangle between two opposite corners."""
    (left, top), (right, bottom) = corners
    return as_points([[left, top], [right, top], [right, bottom], [left, bottom]])


def ellipse_ring(corners: Points) -> Points:
    """The ellipse in the rectangle between two opposite corners."""
    angles = np.linspace(0, 2 * np.pi, 720, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return as_points(corners.mean(axis=0) + circle * (corners[1] - corners[0]) / 2)


def check_stated_size(width: Any, height: Any, header: Header) -> None:
    """Raise ImageError if a file says that it was drawn on an image of another size."""
    if width and height and (int(width), int(height)) != (header.width, header.height):
        raise ImageError(
            f"it was drawn on an image of {width} x {height} pixels, "
            f"not {header.width} x {header.height}."
        )


def plane_at(z: int, time: int, header: Header) -> int:
    """ImageJ and QuPath know only Z and T, so every other kind of plane counts as Z."""
    plane, stride = 0, 1
    for name, size in reversed(header.plane_axes):
        if name == "T":
            time, index = divmod(time, size)
        else:
            z, index = divmod(z, size)
        plane, stride = plane + index * stride, stride * size
    return plane + (z + time) * stride  # past the last plane, if either is too large


def covered(shape: Shape, size: tuple[int, int]) -> list[Patch]:
    """The shape's pixels in an image of this height and width. No patch if it lies outside."""
    patches = [
        *(_fill(rings, size) for rings in shape.polygons),
        *(_cut(patch, size) for patch in shape.patches),
        *(_stroke(line, shape.width, size) for line in shape.lines if shape.is_stroke),
    ]
    return [patch for patch in patches if patch.mask.size]


def _window(points: Points, margin: float, size: tuple[int, int]) -> tuple[Tile, tuple[int, int]]:
    left, top = np.floor(points.min(axis=0) - margin).clip(0, size[::-1]).astype(int).tolist()
    right, bottom = (np.floor(points.max(axis=0) + margin) + 1).clip(0, size[::-1]).astype(int)
    return Tile(slice(top, bottom), slice(left, right)), (bottom - top, right - left)


def _fill(rings: Sequence[Points], size: tuple[int, int]) -> Patch:
    """By the even-odd rule. OpenCV's own filling also takes the pixels that an outline touches."""
    start = np.concatenate(rings)
    window, (height, width) = _window(start, 0, size)
    start = start - window.origin[::-1]
    end = np.concatenate([np.roll(ring, -1, axis=0) for ring in rings]) - window.origin[::-1]
    ends = np.ceil(np.sort([start[:, 1], end[:, 1]], axis=0) - 0.5).clip(0, height).astype(int)
    counts = ends[1] - ends[0]
    side = np.repeat(np.arange(len(start)), counts)
    rows = np.arange(len(side)) + (ends[0] - np.cumsum(counts) + counts)[side]
    run, rise = (end - start)[side].T
    crossings = start[side, 0] + (rows + 0.5 - start[side, 1]) * run / rise
    switches = np.zeros((height, width + 1), np.bool_)
    np.logical_xor.at(switches, (rows, np.ceil(crossings - 0.5).clip(0, width).astype(int)), True)
    return Patch(window, np.logical_xor.accumulate(switches, axis=1)[:, :-1])


def _stroke(line: Points, width: float, size: tuple[int, int]) -> Patch:
    width = min(max(width, STROKE_WIDTH), 1000)
    window, shape = _window(line, width / 2, size)
    canvas = np.zeros(shape, np.uint8)
    if canvas.size:
        points = np.floor(line - window.origin[::-1]).clip(-_FARTHEST, _FARTHEST).astype(np.int32)
        # OpenCV draws no lone point, and a line one pixel wider than it is asked to.
        cv2.polylines(canvas, [np.vstack([points[:1], points])], False, (1,), round(width) - 1)
    return Patch(window, canvas.view(np.bool_))


def _cut(patch: Patch, size: tuple[int, int]) -> Patch:
    spans = zip(patch.window, size, strict=True)
    window = Tile(*(slice(*np.clip([span.start, span.stop], 0, most)) for span, most in spans))
    return Patch(window, patch.mask[window.shifted(patch.window.origin)])


def patch_at(top: int, left: int, mask: Mask) -> Patch:
    """A mask whose first pixel lies at this row and column."""
    return Patch(Tile(slice(top, top + mask.shape[0]), slice(left, left + mask.shape[1])), mask)
