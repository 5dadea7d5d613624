"""A label image kept as compressed tiles, for images whose labels would not fit in memory."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import imagecodecs
import numpy as np

from segtool.structures.arrays import Indices, Labels
from segtool.structures.union_find import renumber


class Tile(NamedTuple):
    rows: slice
    columns: slice

    @property
    def origin(self) -> tuple[int, int]:
        return self.rows.start, self.columns.start

    def shifted(self, origin: tuple[int, int]) -> Tile:
        """The same pixels, counted from this row and column."""
        return Tile(*(slice(s.start - by, s.stop - by) for s, by in zip(self, origin, strict=True)))

    def widened(self, margin: int, shape: tuple[int, int]) -> Tile:
        spans = zip(self, shape, strict=True)
        return Tile(*(slice(max(s.start - margin, 0), min(s.stop + margin, n)) for s, n in spans))


class PackedLabels(NamedTuple):
    data: bytes
    width: int
    area: int  # the pixels that hold data

    def unpack(self) -> Labels:
        flat = np.frombuffer(bytearray(imagecodecs.zstd_decode(self.data)), np.int32)
        return flat.reshape(-1, self.width)


def pack(labels: Labels) -> PackedLabels:
    labels = np.ascontiguousarray(labels)
    data = bytes(imagecodecs.zstd_encode(cast(bytes, labels), level=1))
    return PackedLabels(data, labels.shape[1], int(np.count_nonzero(labels)))


class TiledLabels:
    """Tiles in raster order, each with a table from its own labels to the image's."""

    def __init__(
        self, tiles: Sequence[Tile], packed: Sequence[PackedLabels], tables: Sequence[Indices]
    ) -> None:
        self.shape = (tiles[-1].rows.stop, tiles[-1].columns.stop)
        self.area = sum(part.area for part in packed)
        self._tiles, self._packed, self.tables = tiles, packed, tables
        self._unfinished: dict[int, Labels] = {}  # tiles that the next rows will need again

    def __getitem__(self, window: Tile) -> Labels:
        """The labels in a window. Unlike `read`, this keeps no state, so threads may call it."""
        labels = np.empty([span.stop - span.start for span in window], np.int32)
        for tile, packed, table in zip(self._tiles, self._packed, self.tables, strict=True):
            spans = zip(tile, window, strict=True)
            common = Tile(*(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in spans))
            if all(span.start < span.stop for span in common):
                part = packed.unpack()[common.shifted(tile.origin)]
                labels[common.shifted(window.origin)] = renumber(part, table)
        return labels

    def read(self, rows: slice, numbers: Indices | None = None) -> Labels:
        """Rows of full width, with each label replaced by its entry in `numbers`."""
        top, bottom, _ = rows.indices(self.shape[0])
        labels = np.empty((max(bottom - top, 0), self.shape[1]), np.int32)
        at_hand, unfinished = self._unfinished, {}
        for index, (span, columns) in enumerate(self._tiles):
            first, last = max(top, span.start), min(bottom, span.stop)
            if first >= last:
                continue
            own = at_hand[index] if index in at_hand else self._packed[index].unpack()
            if last < span.stop:
                unfinished[index] = own
            table = self.tables[index] if numbers is None else numbers[self.tables[index]]
            part = own[first - span.start : last - span.start]
            labels[first - top : last - top, columns] = renumber(part, table)
        self._unfinished = unfinished
        return labels
