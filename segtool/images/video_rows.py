"""Uncompressed AVI, whose rows run from the bottom up, as ImageJ and many cameras write it.

OpenCV corrupts its own memory on such frames. So it is told that they run from the top down, and
its caller turns them over.
"""

import io
import re
import struct
from collections.abc import Buffer
from pathlib import Path

_HEADERS_BYTES = 1 << 16
# The first video stream's BITMAPINFOHEADER: its size, width, height, planes, bits and compression.
_FORMAT = re.compile(rb"RIFF....AVI (?>.*?strh....vids).*?strf.{12}(....)....(....)", re.DOTALL)


class TopDownFile(io.FileIO):
    """Reads as the file is, but for the height of bottom-up frames, which it negates."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._changed: dict[int, int] = {}  # bytes, by their place in the file
        if (found := _FORMAT.match(self.read(_HEADERS_BYTES))) and not any(found[2]):
            (height,) = struct.unpack("<i", found[1])
            if height > 0:
                self._changed = dict(enumerate(struct.pack("<i", -height), found.start(1)))
        self.seek(0)

    @property
    def is_upside_down(self) -> bool:
        return bool(self._changed)

    def readinto(self, buffer: Buffer, /) -> int:
        start, count = self.tell(), super().readinto(buffer) or 0
        for place, value in self._changed.items():
            if start <= place < start + count:
                memoryview(buffer)[place - start] = value
        return count
