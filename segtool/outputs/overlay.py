"""Boundaries drawn on the picture."""

import functools
import math
from collections.abc import Sequence

import cv2
import numpy as np

from segtool.images.image import Image
from segtool.outputs.display import Picture, reduced_labels
from segtool.outputs.encode import File, jpeg, write_chunks
from segtool.outputs.planes import LabelPlane
from segtool.profiles.schema import Profile
from segtool.structures.arrays import Array, Mask

LONGEST_SIDE = 2048

_LINE_COLOUR = (255, 235, 0)
_NO_DATA_COLOUR = (70, 80, 110)
_WIDE_LINES_FROM = 1200  # A picture this long is mostly viewed shrunk, which fades thin lines.
_CROWDED_SHARE = 0.12  # With more of its pixels on a boundary, bold lines would hide the picture.
_NARROWEST_STRETCH = 48  # Grey levels. Stretching fewer would only show noise.
_SAMPLED_SIDE = 256
_SHEET_GAP = 4


def write_overlay(file: File, image: Image, results: Sequence[LabelPlane], profile: Profile) -> str:
    """A video of a clip. Else one picture, on which a stack's planes lie in reading order."""
    height, width = results[0].shape
    if image.header.is_video:
        from segtool.outputs.video import write_webm

        size = fitted_size(height, width)
        # A stretch of each frame's own would flicker.
        frames = (
            draw_outlines(
                Picture(image, plane, profile).reduced(size), reduced_labels(result, size)
            )
            for plane, result in enumerate(results)
        )
        write_webm(file, frames, size, image.header.frame_interval)
        return ".webm"
    columns = min(len(results), math.ceil(math.sqrt(len(results) * height / width)))
    rows = math.ceil(len(results) / columns)
    gap = min(_SHEET_GAP, LONGEST_SIDE // (8 * max(rows, columns)))
    room = ((LONGEST_SIDE + gap) // rows - gap, (LONGEST_SIDE + gap) // columns - gap)
    size = fitted_size(height, width, room)
    cells = [
        draw_boundaries(Picture(image, plane, profile).reduced(size), reduced_labels(result, size))
        for plane, result in enumerate(results)
    ]
    write_chunks(file, [jpeg(cells[0] if len(cells) == 1 else _sheet(cells, rows, columns, gap))])
    return ".jpg"


def fitted_size(
    height: int, width: int, room: tuple[int, int] = (LONGEST_SIDE, LONGEST_SIDE)
) -> tuple[int, int]:
    """Height and width, reduced in proportion if they do not fit the room."""
    scale = min(1, room[0] / height, room[1] / width)
    return max(1, round(height * scale)), max(1, round(width * scale))


def draw_boundaries(picture: Array, labels: Array) -> Array:
    """A contrast-stretched copy of an 8-bit RGB picture, with the regions outlined."""
    return draw_outlines(stretch_contrast(picture, labels), labels)


def draw_outlines(canvas: Array, labels: Array, *, shown_shrunk: bool = False) -> Array:
    """Outline the regions, and mark no data. `canvas` is drawn on."""
    if not labels.all():
        _paint(canvas, labels == 0, _NO_DATA_COLOUR)
    lines = np.zeros(labels.shape, np.bool_)
    lines[:, :-1] = labels[:, :-1] != labels[:, 1:]
    lines[:-1] |= labels[:-1] != labels[1:]
    if np.count_nonzero(lines) > _CROWDED_SHARE * lines.size:
        return cv2.addWeighted(canvas, 0.5, _paint(canvas.copy(), lines, _LINE_COLOUR), 0.5, 0)
    if shown_shrunk or max(labels.shape) >= _WIDE_LINES_FROM:
        lines = _widened(lines)
    # A shadow keeps the line visible on white and on yellow.
    cv2.copyTo(canvas >> 1, _widened(lines).view(np.uint8), canvas)
    return _paint(canvas, lines, _LINE_COLOUR)


def stretch_contrast(picture: Array, labels: Array) -> Array:
    """A copy in which the pixels with data span the whole range."""
    step = max(1, math.isqrt(labels.size) // _SAMPLED_SIDE)
    has_data = (labels[::step, ::step] != 0).view(np.uint8).repeat(3, axis=1)
    samples = picture[::step, ::step].reshape(has_data.shape)
    below = cv2.calcHist([samples], [0], has_data, [256], [0, 256]).cumsum()
    low, high = below.searchsorted([0.001 * float(below[-1]), 0.999 * float(below[-1])]).tolist()
    return cv2.LUT(picture, _stretched_levels(low, high))


@functools.lru_cache(maxsize=1024)
def _stretched_levels(low: int, high: int) -> Array:
    span = max(high - low, _NARROWEST_STRETCH)
    # Where the span is wider than the values, a dark picture stays dark and a light one light.
    black = low * (255 - span) / max(255 - (high - low), 1)
    levels: Array = np.clip(np.rint((np.arange(256) - black) * 255 / span), 0, 255)
    return levels.astype(np.uint8)


def _widened(lines: Mask) -> Mask:
    """One pixel wider, to the right and downwards."""
    wide = lines.copy()
    wide[:, 1:] |= lines[:, :-1]
    wide[1:] |= lines[:-1]
    return wide


def _paint(canvas: Array, where: Mask, colour: tuple[int, int, int]) -> Array:
    canvas.reshape(-1, 3)[np.flatnonzero(where)] = colour
    return canvas


def _sheet(cells: Sequence[Array], rows: int, columns: int, gap: int) -> Array:
    height, width = cells[0].shape[:2]
    shape = (rows * (height + gap) - gap, columns * (width + gap) - gap, 3)
    sheet = np.full(shape, 255, np.uint8)
    for index, cell in enumerate(cells):
        top, left = index // columns * (height + gap), index % columns * (width + gap)
        sheet[top : top + height, left : left + width] = cell
    return sheet
