"""An image at half, a quarter or twice its size, still read a window at a time."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from segtool.pipelines.runner import StageRunner
from segtool.pipelines.tiling.tiles import ALIGNMENT, split
from segtool.pipelines.working_image import ImageConstants, WindowedImage, WorkingImage
from segtool.stages.resampling import Level, halved, resized
from segtool.stages.smoothing import fill_no_data
from segtool.structures.arrays import Mask
from segtool.structures.tiled_labels import Tile

MOST_TILED_HALVINGS = int(math.log2(ALIGNMENT))  # more would split a reduced pixel between tiles
PASTED_SIDE, MOST_PASTED_PIXELS = 64, 25_000_000  # the picture is held in memory
HELD_PIXELS = 4_000_000


class Pyramid:
    """The small sizes are kept in memory, from one pass over the image's tiles."""

    def __init__(self, full_size: WindowedImage, tiles: list[Tile], runner: StageRunner) -> None:
        self.full_size, self.tiles, self._runner = full_size, tiles, runner
        excess = math.log(math.prod(full_size.shape) / HELD_PIXELS, 4)
        self.first_held = min(max(math.ceil(excess), 0), MOST_TILED_HALVINGS)
        self._held: list[WorkingImage] = []

    def shape(self, halvings: int) -> tuple[int, int]:
        return _scaled_shape(self.full_size, halvings)

    def at(self, halvings: int) -> WindowedImage:
        """The image after so many halvings. A negative number enlarges it."""
        if halvings < 0:
            return _Enlarged(self.full_size, halvings)
        if halvings == 0:
            return self.full_size
        return (
            self.held(halvings)
            if halvings >= self.first_held
            else _Halved(self.full_size, halvings)
        )

    def held(self, halvings: int) -> WorkingImage:
        """The image after so many halvings, all of it in memory."""
        if halvings < self.first_held:
            return self._read(halvings)
        if not self._held:
            self._held.append(self._read(self.first_held))
        while len(self._held) <= halvings - self.first_held:
            last = self._held[-1]
            self._held.append(WorkingImage(*halved(Level(last.pixels, last.valid)), last.constants))
        return self._held[halvings - self.first_held]

    def _read(self, halvings: int) -> WorkingImage:
        if halvings == 0 and isinstance(self.full_size, WorkingImage):
            return self.full_size
        reduced = self._runner.over_tiles(
            lambda tile: halve_window(self.full_size, tile, halvings)[-1], self.tiles
        )
        parts = list(reduced)
        pixels = np.empty((*self.shape(halvings), parts[0].pixels.shape[2]), np.uint8)
        valid = np.ones(self.shape(halvings), np.bool_)
        for tile, part in zip(self.tiles, parts, strict=True):
            pixels[scaled_tile(tile, halvings)] = part.pixels
            valid[scaled_tile(tile, halvings)] = True if part.valid is None else part.valid
        return WorkingImage(pixels, None if valid.all() else valid, self.full_size.constants)


def without_padding(pyramid: Pyramid, runner: StageRunner) -> Pyramid:
    """That of a picture which was pasted into a far larger frame of one colour, or else the same.

    The frame says nothing of what the picture shows, or at what size.
    """
    pixels, shape = pyramid.held(pyramid.first_held).pixels, pyramid.full_size.shape
    lines = (pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1])
    if not (colours := [line[0] for line in lines if (line == line[0]).all()]):
        return pyramid
    differs = (pixels != colours[0]).any(axis=2)
    box = _bounds(differs)
    height, width = differs[box].shape
    # Objects on a flat ground leave much of their box empty, and a flat shape is no picture.
    is_small = min(width, height) >= PASTED_SIDE and width * height < differs.size / 2
    if not is_small or differs[box].mean() < 0.95 or (pixels[box] == pixels[box.origin]).all():
        return pyramid
    window = scaled_tile(box, -pyramid.first_held).widened(0, shape)
    if math.prod(side.stop - side.start for side in window) > MOST_PASTED_PIXELS:
        return pyramid
    picture = pyramid.full_size.window(*window)
    picture = picture.window(*_bounds((picture.pixels != colours[0]).any(axis=2)))  # to the pixel
    return Pyramid(picture, split(picture.shape, "auto"), runner)


def _bounds(mask: Mask) -> Tile:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return Tile(slice(top, top + height), slice(left, left + width))


def halve_window(full_size: WindowedImage, tile: Tile, halvings: int) -> list[Level]:
    """A window, padded to a whole number of reduced pixels, and each halving of it."""
    window = full_size.window(*tile)
    levels = [Level(window.pixels, window.valid).padded(2**halvings)]
    for _ in range(halvings):
        levels.append(halved(levels[-1]))
    return levels


def scaled_tile(tile: Tile, halvings: int) -> Tile:
    """The pixels that a tile touches after so many halvings, or doublings if negative."""
    ratio = 2.0**-halvings
    return Tile(*(slice(math.floor(s.start * ratio), math.ceil(s.stop * ratio)) for s in tile))


def _scaled_shape(full_size: WindowedImage, halvings: int) -> tuple[int, int]:
    height, width = (math.ceil(length * 2.0**-halvings) for length in full_size.shape)
    return height, width


@dataclass(frozen=True)
class _Rescaled:
    full_size: WindowedImage
    halvings: int

    @property
    def shape(self) -> tuple[int, int]:
        return _scaled_shape(self.full_size, self.halvings)

    @property
    def constants(self) -> ImageConstants:
        return self.full_size.constants

    def _source(self, tile: Tile, margin: int) -> Tile:
        return scaled_tile(tile, -self.halvings).widened(margin, self.full_size.shape)


class _Halved(_Rescaled):
    def window(self, rows: slice, columns: slice) -> WorkingImage:
        levels = halve_window(self.full_size, self._source(Tile(rows, columns), 0), self.halvings)
        return WorkingImage(*levels[-1], self.constants)


class _Enlarged(_Rescaled):
    def window(self, rows: slice, columns: slice) -> WorkingImage:
        source, zoom = self._source(Tile(rows, columns), 2), 2**-self.halvings
        small = self.full_size.window(*source)
        shape = (zoom * small.shape[0], zoom * small.shape[1])
        pixels = resized(fill_no_data(small.pixels, small.valid), shape, cv2.INTER_CUBIC)
        valid = None if small.valid is None else small.valid.repeat(zoom, 0).repeat(zoom, 1)
        wanted = Tile(rows, columns).shifted(scaled_tile(source, self.halvings).origin)
        return WorkingImage(pixels, valid, self.constants).window(*wanted)
