"""Keeps one value for each plane on disk, so that memory does not grow with their number."""

import pickle
import threading
from typing import BinaryIO, cast

import imagecodecs


class Spool[Value]:
    """`file` is an empty temporary file of this process alone. Threads may read together."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._size = file, 0
        self._position_lock = threading.Lock()
        self._places: dict[int, tuple[int, int]] = {}

    def __setitem__(self, plane: int, value: Value) -> None:
        data = imagecodecs.zstd_encode(pickle.dumps(value), level=1)
        with self._position_lock:
            self._places[plane] = self._file.seek(self._size), len(data)
            self._size += self._file.write(data)
            self._file.flush()

    def __getitem__(self, plane: int) -> Value:
        offset, length = self._places[plane]
        with self._position_lock:
            self._file.seek(offset)
            data = self._file.read(length)
        return cast(Value, pickle.loads(imagecodecs.zstd_decode(data)))
