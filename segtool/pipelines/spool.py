"""Keeps one value for each plane on disk, so that memory does not grow with their number."""

import os
import pickle
from typing import BinaryIO, cast

import imagecodecs


class Spool[Value]:
    """`file` is an empty temporary file of this process alone. Threads may read together."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._places: dict[int, tuple[int, int]] = {}

    def __setitem__(self, plane: int, value: Value) -> None:
        data = imagecodecs.zstd_encode(pickle.dumps(value), level=1)
        self._places[plane] = len(data), self._file.tell()
        self._file.write(data)
        self._file.flush()

    def __getitem__(self, plane: int) -> Value:
        data = os.pread(self._file.fileno(), *self._places[plane])
        return cast(Value, pickle.loads(imagecodecs.zstd_decode(data)))
