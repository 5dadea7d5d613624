"""Reads rectangles of stored samples from one TIFF page, from any number of threads."""

import functools
import itertools
import math
import os
import sys
import threading
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import COMPRESSION, TiffFrame, TiffPage

from segtool.errors import ImageError
from segtool.images.decoding import truncated_error
from segtool.structures.arrays import Array

_LARGEST_SEGMENT_BYTES = 64 * 2**20
_CACHED_TILE_BYTES = 32 * 2**20
# Every window in a row of windows needs the same strips. Keep two such rows, within reason.
_CACHED_STRIP_ROWS = 2400
_CACHED_STRIP_BYTES = 512 * 2**20


def can_read_windows(page: TiffPage) -> bool:
    """One large compressed strip can only be decoded whole."""
    return page.imagedepth == 1 and (
        page.is_final or _segment_bytes(page) <= _LARGEST_SEGMENT_BYTES
    )


def check_tile_size(page: TiffPage) -> None:
    """A tile is decoded whole, however little of it lies within the image."""
    if page.is_tiled and _segment_bytes(page) > max(_LARGEST_SEGMENT_BYTES, 4 * page.nbytes):
        raise ImageError(
            f"its tiles of {page.tilewidth} x {page.tilelength} pixels are far larger than the "
            "image. Save it again with tiles of 512 pixels or so."
        )


def has_lerc_mask(page: TiffPage) -> bool:
    """LERC keeps NaN in a mask of its own, which only PageReader applies."""
    return page.compression == COMPRESSION.LERC and np.dtype(page.dtype).kind == "f"


def _segment_bytes(page: TiffPage) -> int:
    return math.prod(page.chunks) * np.dtype(page.dtype).itemsize


class PageReader:
    """Reads windows of one page, and caches its decoded strips or tiles.

    `fill` is the value of the tiles that a sparse file omits. The cache's budget is divided among
    `sharers` pages.
    """

    def __init__(self, page: TiffPage | TiffFrame, fill: Any = 0, sharers: int = 1) -> None:
        self._format = key = page.keyframe or page.aspage()
        self._offsets, self._lengths = page.dataoffsets, page.databytecounts
        self._descriptor = page.parent.filehandle.fileno()
        self._dtype = np.dtype(key.dtype)
        self._fill = fill
        self._decode = functools.partial(
            key.decode, jpegtables=page.jpegtables, jpegheader=key.jpegheader
        )
        # A planar page has a layer of segments for each sample; any other has one for them all.
        self._layers, _, self._height, self._width, self._layer_samples = key.shaped
        self._segment_height = key.tilelength if key.is_tiled else key.rowsperstrip
        self._segment_width = key.tilewidth if key.is_tiled else self._width
        self._segment = functools.lru_cache(self._cache_size(sharers))(self._decode_segment)
        self._locks = [threading.Lock() for _ in range(64)]

    def read(self, rows: range, columns: range) -> Array:
        """Height x width x samples. The ranges lie within the page."""
        shape = (len(rows), len(columns), self._layers, self._layer_samples)
        window = np.empty(shape, self._dtype)
        copy = self._copy_rows if self._format.is_final else self._copy_segments
        for layer in range(self._layers):
            copy(window[:, :, layer], layer, rows, columns)
        return window.reshape(len(rows), len(columns), self._layers * self._layer_samples)

    def close(self) -> None:
        """Free the cache now, and forget a descriptor that another file may soon get."""
        self._segment.cache_clear()
        self._descriptor = -1

    def _cache_size(self, sharers: int) -> int:
        segment_bytes = _segment_bytes(self._format) * sharers
        if self._format.is_tiled:
            return max(1, _CACHED_TILE_BYTES // segment_bytes)
        wanted = (_CACHED_STRIP_ROWS // self._segment_height + 2) * self._layers
        return max(1, min(wanted, _CACHED_STRIP_BYTES // segment_bytes))

    def _copy_rows(self, window: Array, layer: int, rows: range, columns: range) -> None:
        """Uncompressed samples are read where they lie. A memory map would count as memory used."""
        stored_type = self._dtype.newbyteorder(self._format.parent.byteorder)
        pixel_bytes = self._layer_samples * stored_type.itemsize
        for target, row in zip(window, rows, strict=True):
            first_pixel = (layer * self._height + row) * self._width + columns.start
            data = self._bytes(self._offsets[0] + first_pixel * pixel_bytes, target.nbytes)
            target[:] = np.frombuffer(data, stored_type).reshape(target.shape)

    def _copy_segments(self, window: Array, layer: int, rows: range, columns: range) -> None:
        down = math.ceil(self._height / self._segment_height)
        across = math.ceil(self._width / self._segment_width)
        for (row, from_rows, to_rows), (column, from_columns, to_columns) in itertools.product(
            _overlaps(rows, self._segment_height), _overlaps(columns, self._segment_width)
        ):
            index = (layer * down + row) * across + column
            with self._locks[index % len(self._locks)]:  # Or two threads would both decode it.
                segment = self._segment(index)
            part = self._fill if segment is None else segment[from_rows, from_columns]
            window[to_rows, to_columns] = part

    def _decode_segment(self, index: int) -> Array | None:
        if not self._offsets[index] or not self._lengths[index]:
            return None
        data = self._bytes(self._offsets[index], self._lengths[index])
        segment, _, _ = self._decode(data, index)
        if segment is not None and has_lerc_mask(self._format):
            import imagecodecs

            if (masks := imagecodecs.lerc_decode(data, masks=True)[1]) is not None:
                has_data = masks.reshape(-1, *masks.shape[-2:])[:, : segment.shape[1]]
                segment = np.where(np.moveaxis(has_data, 0, -1), segment, np.nan)
        return None if segment is None else np.asarray(segment[0])

    def _bytes(self, offset: int, length: int) -> bytes:
        if sys.platform == "win32":  # which has no `pread`, and tifffile's position must not move
            with Path(self._format.parent.filehandle.path).open("rb") as file:
                file.seek(offset)
                data = file.read(length)
        else:
            data = os.pread(self._descriptor, length, offset)
        if len(data) < length:
            raise truncated_error()
        return data


def _overlaps(span: range, step: int) -> list[tuple[int, slice, slice]]:
    """Each segment that a span meets: its index, and their overlap in it and in the span."""
    overlaps = []
    for index in range(span.start // step, math.ceil(span.stop / step)):
        origin = index * step
        start, stop = max(span.start, origin), min(span.stop, origin + step)
        in_segment = slice(start - origin, stop - origin)
        overlaps.append((index, in_segment, slice(start - span.start, stop - span.start)))
    return overlaps
