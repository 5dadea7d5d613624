"""JPEG 2000 that is not georeferenced. Pillow would take the last of 2 or 4 bands for alpha."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from segtool.images.image import Alpha, DecodedByPlanes, Header, Window

_CODESTREAM = b"\xff\x4f\xff\x51"
_GEOJP2 = bytes.fromhex("b14bf8bd083d4b43a5ae8cd7d5a6ce03")
_GREY_SPACES = (b"\1\0\0\0\0\0\x11", b"\1\0\0\0\0\0\0")  # grey, and unknown


def _boxes(file: BinaryIO, end: int) -> Iterator[tuple[bytes, bytes]]:
    """The kind and the first bytes of each box, those within the header box too."""
    while (start := file.tell()) + 8 <= end:
        length, kind = struct.unpack(">I4s", file.read(8))
        if length == 1:
            (length,) = struct.unpack(">Q", file.read(8))
        stop = min(start + max(length, 8), end) if length else end
        if kind == b"jp2h":
            yield from _boxes(file, stop)
        else:
            yield kind, file.read(max(0, min(stop - file.tell(), 4096)))
        file.seek(stop)


def _read_boxes(path: Path) -> list[tuple[bytes, bytes]]:
    with path.open("rb") as file:
        if (start := file.read(64)).startswith(_CODESTREAM):
            return [(b"jp2c", start)]
        file.seek(0)
        return list(_boxes(file, os.fstat(file.fileno()).st_size))


def has_georeference_box(path: Path) -> bool:
    """Whether the file has a GeoJP2 or a GMLJP2 box."""
    return any(
        (kind == b"uuid" and start.startswith(_GEOJP2))
        or (kind == b"asoc" and b"gml.data" in start)
        for kind, start in _read_boxes(path)
    )


class Jpeg2000Image(DecodedByPlanes):
    def __init__(self, path: Path) -> None:
        self._path, boxes = path, dict(reversed(_read_boxes(path)))
        if b"jp2c" not in boxes:
            raise ValueError("it has no image data")
        right, bottom, left, top, bands, depth = struct.unpack_from(">8x4I16xHB", boxes[b"jp2c"])
        if b"pclr" in boxes:
            bands, depth = struct.unpack_from(">2xBB", boxes[b"pclr"])
        size = next(size for size in (1, 2, 4, 8) if 8 * size > depth & 127)
        channels = struct.iter_unpack(">3H", boxes.get(b"cdef", b"")[2:])
        role, alpha = {band: role for band, role, _ in channels}.get(bands - 1), None
        if bands > 1 and role in (1, 2):
            alpha = Alpha(bands - 1, "doubtful" if role == 1 else "premultiplied")
        header = Header(
            *(bottom - top, right - left, bands, np.dtype(f"{'i' if depth & 128 else 'u'}{size}")),
            colour=bands - (alpha is not None) == 3 and boxes.get(b"colr") not in _GREY_SPACES,
            is_picture=True,
            alpha=alpha,
        )
        super().__init__(header)

    def decode(self, plane: int) -> Window:
        import imagecodecs

        samples = imagecodecs.jpeg2k_decode(self._path.read_bytes(), planar=False)
        return samples.reshape(self.shape), None
