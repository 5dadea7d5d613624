"""Which files may hold several separate images. Light to import."""

# ruff: noqa: PTH122, PTH123

import os
import struct
from typing import BinaryIO

from segtool.images.formats import SUFFIXES, file_format

_TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")
_MICROSCOPE_SUFFIXES = (".czi", ".nd2", ".lif")
_DESCRIPTION_TAG = 270
_MOST_TAGS_BEFORE_IT = 16  # Tags are in ascending order.


def may_hold_scenes(path: str) -> bool:
    """Whether `count_scenes`, which loads the file's reader, could give more than 1."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix in _MICROSCOPE_SUFFIXES:
        return True
    if suffix in SUFFIXES and suffix not in _TIFF_SUFFIXES:
        return False  # Opening every photograph would slow a run with nothing to do.
    try:
        if suffix not in _TIFF_SUFFIXES and (format_name := file_format(path)) != "tiff":
            return f".{format_name}" in _MICROSCOPE_SUFFIXES
        with open(path, "rb") as file:
            return _has_ome_description(file)
    except OSError, ValueError, struct.error:
        return True  # Its reader will tell.


def _has_ome_description(file: BinaryIO) -> bool:
    start = file.read(16)
    order, is_big = "<" if start.startswith(b"II") else ">", b"+" in start[2:4]
    first_page, count, tag = ("8xQ", "Q", "HHQQ") if is_big else ("4xI", "H", "HHII")
    file.seek(struct.unpack_from(order + first_page, start)[0] + struct.calcsize(count))
    for _ in range(_MOST_TAGS_BEFORE_IT):
        code, _, length, offset = struct.unpack(order + tag, file.read(20 if is_big else 12))
        if code >= _DESCRIPTION_TAG:
            if code > _DESCRIPTION_TAG or length < 32:
                return False
            file.seek(offset + length - 32)
            return b"OME>" in (end := file.read(32)) or len(end) < 32  # or it is cut off
    return False
