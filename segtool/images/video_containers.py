"""What FFmpeg passes over in silence: a video file that is cut short, or has a stretch of zeros."""

import os
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

_LONGEST_HEAD = 16
_MP4_BOXES = b"ftyp styp moov mdat moof mfra sidx meta free skip wide uuid pnot".split()
_MATROSKA_SEGMENT, _MATROSKA_START = b"\x18\x53\x80\x67", b"\x1a\x45\xdf\xa3"
_MATROSKA_CLUSTER = b"\x1f\x43\xb6\x75"
_HOLDERS_OF_FRAMES = (b"RIFF", b"LIST", _MATROSKA_SEGMENT, _MATROSKA_CLUSTER)


class _Part(NamedTuple):
    """In bytes."""

    head: int
    whole: int


def is_cut_short(file: BinaryIO) -> bool:
    """Steps from one top-level part to the next, and sees whether the last ends with the file."""
    size, position, part_of = file.seek(0, os.SEEK_END), 0, _reader_of_parts(file)
    while position < size:
        file.seek(position)
        head = file.read(_LONGEST_HEAD)
        part = part_of(head)
        if not (part and part.whole) or (part_of is _avi_chunk and head[:4] != b"RIFF"):
            return False  # Cameras append data of their own.
        position += part.whole
        if head.startswith(_MATROSKA_SEGMENT) and part.whole > _LONGEST_HEAD:
            break
    return position > size


def has_blank_part(file: BinaryIO) -> bool:
    """Whether zeros stand where a frame should start, as after a download that broke off."""
    position, end, part_of = 0, 0, _reader_of_parts(file)
    while True:
        file.seek(position)
        head = file.read(_LONGEST_HEAD)
        if not any(head):
            return position < end
        if not ((part := part_of(head)) and part.whole):
            return False
        end = max(end, position + part.whole)
        position += part.head if head.startswith(_HOLDERS_OF_FRAMES) else part.whole


def _reader_of_parts(file: BinaryIO) -> Callable[[bytes], _Part | None]:
    file.seek(0)
    readers = {b"RIFF": _avi_chunk, _MATROSKA_START: _matroska_element}
    return readers.get(file.read(4), _mp4_box)


def _avi_chunk(head: bytes) -> _Part | None:
    length = int.from_bytes(head[4:8], "little")
    padding = length % 2 and not head.startswith(b"RIFF")
    return _Part(12, 8 + length + padding) if head[:4].isascii() else None


def _mp4_box(head: bytes) -> _Part | None:
    if head[4:8] not in _MP4_BOXES:
        return None
    length = int.from_bytes(head[:4])
    return _Part(16, int.from_bytes(head[8:16])) if length == 1 else _Part(8, length)


def _matroska_element(head: bytes) -> _Part | None:
    """A live recording leaves its lengths open. Such an element's parts follow its head."""
    head = head.ljust(2 * _LONGEST_HEAD, b"\x80")
    name_bytes = 9 - head[0].bit_length()
    length_bytes = 9 - head[name_bytes].bit_length()
    if name_bytes > 4 or length_bytes > 8:
        return None
    own, unknown = name_bytes + length_bytes, (1 << 7 * length_bytes) - 1
    length = int.from_bytes(head[name_bytes:own]) & unknown
    return _Part(own, own + (0 if length == unknown else length))
