"""Whether a video file is as long as its container says. FFmpeg just stops where a cut one ends."""

import os
from collections.abc import Callable
from typing import BinaryIO

_LONGEST_HEAD = 16
_MP4_BOXES = b"ftyp styp moov mdat moof mfra sidx meta free skip wide uuid pnot".split()
_MATROSKA_SEGMENT, _MATROSKA_START = b"\x18\x53\x80\x67", b"\x1a\x45\xdf\xa3"


def is_cut_short(file: BinaryIO) -> bool:
    """Steps from one top-level part to the next, and sees whether the last ends with the file."""
    size, position = file.seek(0, os.SEEK_END), file.seek(0)
    start = file.read(4)
    readers: dict[bytes, Callable[[bytes], int | None]]
    readers = {b"RIFF": _avi_chunk, _MATROSKA_START: _matroska_element}
    length_of = readers.get(start, _mp4_box)
    while position < size:
        file.seek(position)
        head = file.read(_LONGEST_HEAD)
        if not (length := length_of(head)):
            return False  # Cameras append data of their own.
        position += length
        if head.startswith(_MATROSKA_SEGMENT) and length > _LONGEST_HEAD:
            break
    return position > size


def _avi_chunk(head: bytes) -> int | None:
    return 8 + int.from_bytes(head[4:8], "little") if head.startswith(b"RIFF") else None


def _mp4_box(head: bytes) -> int | None:
    if head[4:8] not in _MP4_BOXES:
        return None
    length = int.from_bytes(head[:4])
    return int.from_bytes(head[8:16]) if length == 1 else length


def _matroska_element(head: bytes) -> int | None:
    """A live recording leaves its lengths open. Such an element's parts follow its head."""
    head = head.ljust(2 * _LONGEST_HEAD, b"\x80")
    name_bytes = 9 - head[0].bit_length()
    length_bytes = 9 - head[name_bytes].bit_length()
    if name_bytes > 4 or length_bytes > 8:
        return None
    unknown = (1 << 7 * length_bytes) - 1
    length = int.from_bytes(head[name_bytes : name_bytes + length_bytes]) & unknown
    return name_bytes + length_bytes + (0 if length == unknown else length)
