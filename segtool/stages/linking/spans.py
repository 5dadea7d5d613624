"""Masks and label volumes as spans of pixels, so that linking costs little more than outlines."""

from typing import NamedTuple

import numpy as np

from segtool.structures.arrays import Array, Bytes, Indices, Labels, Totals
from segtool.structures.compiled import helper, kernel, unsigned

type VolumeShape = tuple[int, int, int]  # planes, rows and columns

_SCATTER = 0x61C8864680B583EB  # Fibonacci hashing


class Spans(NamedTuple):
    """Stretches of one label within a row. Those of a whole image are in raster order."""

    start: Totals  # in the flattened volume
    length: Totals
    label: Indices

    @classmethod
    def of(cls, labels: Array) -> Spans:
        """Encode a whole H x W plane of labels."""
        spans = _room_for(labels.size)
        return spans.where(slice(_encode(np.require(labels, np.int32, ["C", "W"]), spans))).copy()

    @classmethod
    def joined(cls, parts: list[Spans]) -> Spans:
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def where(self, chosen: Array | slice) -> Spans:
        return Spans(self.start[chosen], self.length[chosen], self.label[chosen])

    def with_labels(self, is_wanted: Array) -> Spans:
        """The spans whose labels are true in `is_wanted`."""
        chosen = _room_for(len(self.start))
        return chosen.where(slice(_choose(self, is_wanted, chosen)))

    def renumbered(self, numbers: Array) -> Spans:
        return self._replace(label=numbers.astype(np.int32).take(self.label))

    def painted(self, width: int) -> Labels:
        """The label image, if the spans are those of a whole plane."""
        return np.repeat(self.label, self.length).reshape(-1, width)

    def packed(self) -> Indices:
        """A whole plane's lengths and labels. The starts follow from the lengths."""
        return np.array([self.length, self.label], np.int32)

    @classmethod
    def unpacked(cls, packed: Indices, first: int = 0) -> Spans:
        """`first` is where the plane starts in its volume."""
        length = packed[0].astype(np.int64)
        return cls(np.cumsum(length) - length + first, length, packed[1])

    def copy(self) -> Spans:
        return Spans(self.start.copy(), self.length.copy(), self.label.copy())

    def moments(self, shape: VolumeShape, count: int) -> tuple[Array, Array]:
        """For each label, its area, and its mean plane, row and column."""
        area, sums = np.zeros(count), np.zeros((count, 3))
        _add_moments(self, shape, area, sums)
        return area, sums / np.maximum(area, 1)[:, None]

    def means(self, values: Bytes, count: int) -> Array:
        """The mean of the image `values` under each of the labels 0 to `count` - 1."""
        area, totals = np.zeros((2, count), np.int64)
        _add_values(self, values.ravel(), area, totals)
        return np.asarray(totals / np.maximum(area, 1))

    def shifted(self, shifts: Totals, shape: VolumeShape) -> Spans:
        """Each label moved by its planes, rows and columns, and cut to the volume."""
        moved = _room_for(len(self.start))
        return moved.where(slice(_shift(self, shifts, shape, moved)))


def _room_for(count: int) -> Spans:
    return Spans(np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.int32))


def _cut_by(masks: Spans, image: Spans) -> tuple[Spans, Indices]:
    """The masks, cut wherever the whole image's label changes, and that label for each piece."""
    room, count = 0, 2 * (len(masks.start) + len(image.start))  # nearly always enough
    while room < count:
        room = count
        pieces, under = _room_for(room), np.empty(room, np.int32)
        count = _cut(masks, image, pieces, under)
    return pieces.where(slice(count)), under[:count]


def patched(image: Spans, patches: Spans) -> Spans:
    """A whole image with the patches laid over it. Of two that overlap, the first to start wins."""
    if not len(patches.start):
        return image
    patches = patches.where(np.argsort(patches.start, kind="stable"))
    result = _room_for(len(image.start) + 2 * len(patches.start))
    return result.where(slice(_patch(image, patches, result)))


class SpanOverlaps(NamedTuple):
    """An entry for each mask and label that share pixels."""

    mask: Array
    label: Array
    area: Array

    def swapped(self) -> SpanOverlaps:
        return SpanOverlaps(self.label, self.mask, self.area)

    def commonest(self, count: int) -> tuple[Array, Array]:
        """For each mask, the label that covers most of it, and with what area. 0 for none."""
        order = np.argsort(self.area, kind="stable")
        label, area = np.zeros(count, np.int64), np.zeros(count)
        label[self.mask[order]], area[self.mask[order]] = self.label[order], self.area[order]
        return label, area


def overlaps_of(masks: Spans, image: Spans) -> tuple[SpanOverlaps, Spans]:
    """The area that each of the masks shares with each label of a whole image.

    Also returns the masks cut into pieces, each labelled with its index among those overlaps.
    """
    pieces, under = _cut_by(masks, image)
    keys, area = np.empty((2, len(under)), np.int64)
    table = np.full(2 << len(under).bit_length(), -1, np.int32)
    count = _pair_up(pieces, under, table, keys, area)
    order = np.argsort(keys[:count])  # so that ties go to the older track, wherever it lies
    overlaps = SpanOverlaps(keys[order] >> 32, keys[order] & 0xFFFFFFFF, area[order])
    return overlaps, pieces.renumbered(np.argsort(order))


@helper
def _put(spans: Spans, at: int, start: int, stop: int, label: int) -> int:
    spans.start[at], spans.length[at], spans.label[at] = start, stop - start, label
    return at + 1


@kernel
def _encode(labels: Labels, spans: Spans) -> int:
    count, width = 0, labels.shape[1]
    for row in range(len(labels)):
        left, line = 0, labels[row]
        while left < width:
            right, label = left + 1, line[left]
            while right < width and line[unsigned(right)] == label:
                right += 1
            count = _put(spans, count, row * width + left, row * width + right, label)
            left = right
    return count


@kernel
def _choose(spans: Spans, is_wanted: Array, chosen: Spans) -> int:
    count = 0
    for span in range(len(spans.start)):
        start, label = spans.start[span], spans.label[span]
        if is_wanted[label]:
            count = _put(chosen, count, start, start + spans.length[span], label)
    return count


@helper
def _place(start: int, shape: VolumeShape) -> tuple[int, int, int]:
    line, column = divmod(start, shape[2])
    plane, row = (0, line) if line < shape[1] else divmod(line, shape[1])
    return plane, row, column


@kernel
def _add_moments(spans: Spans, shape: VolumeShape, area: Array, sums: Array) -> None:
    for span in range(len(spans.start)):
        plane, row, column = _place(spans.start[span], shape)
        label, length = spans.label[span], spans.length[span]
        area[label] += length
        sums[label, 0] += length * plane
        sums[label, 1] += length * row
        sums[label, 2] += length * (column + (length - 1) / 2)


@kernel
def _add_values(spans: Spans, values: Array, area: Totals, totals: Totals) -> None:
    for span in range(len(spans.start)):
        total, start = np.uint32(0), spans.start[span]  # Narrow sums are vectorised better.
        for offset in range(spans.length[span]):
            total = np.uint32(total + values[unsigned(start + offset)])
        area[spans.label[span]] += spans.length[span]
        totals[spans.label[span]] += total


@kernel
def _shift(spans: Spans, shifts: Totals, shape: VolumeShape, moved: Spans) -> int:
    count = 0
    for span in range(len(spans.start)):
        plane, row, left = _place(spans.start[span], shape)
        label = spans.label[span]
        plane, row, left = plane + shifts[label, 0], row + shifts[label, 1], left + shifts[label, 2]
        left, right = max(left, 0), min(left + spans.length[span], shape[2])
        if left < right and 0 <= plane < shape[0] and 0 <= row < shape[1]:
            line = (plane * shape[1] + row) * shape[2]
            count = _put(moved, count, line + left, line + right, label)
    return count


@kernel
def _cut(masks: Spans, image: Spans, pieces: Spans, under: Indices) -> int:
    """Returns the number of pieces, even of those for which there is no room."""
    count, at = 0, 0
    for mask in range(len(masks.start)):
        start, stop = masks.start[mask], masks.start[mask] + masks.length[mask]
        # Masks come nearly in raster order, so the last place is a few steps from this one.
        while image.start[at] > start:
            at -= 1
        while start < stop:
            end = min(image.start[at] + image.length[at], stop)
            if end <= start:
                at += 1
                continue
            if count < len(under):
                under[count] = image.label[at]
                _put(pieces, count, start, end, masks.label[mask])
            count, start = count + 1, end
    return count


@kernel
def _pair_up(pieces: Spans, under: Indices, table: Indices, keys: Totals, area: Totals) -> int:
    """Relabels each piece by its pair of labels, through a hash table. Returns how many pairs."""
    count, last_slot = 0, len(table) - 1
    for piece in range(len(under)):
        key = np.int64(pieces.label[piece]) << 32 | under[piece]
        slot = (key * _SCATTER >> 32) & last_slot
        while table[slot] >= 0 and keys[table[slot]] != key:
            slot = (slot + 1) & last_slot
        if table[slot] < 0:
            table[slot], keys[count], area[count] = count, key, 0
            count += 1
        pieces.label[piece] = table[slot]
        area[table[slot]] += pieces.length[piece]
    return count


@kernel
def _patch(image: Spans, patches: Spans, result: Spans) -> int:
    count, done, patch = 0, 0, 0
    for span in range(len(image.start)):
        stop = image.start[span] + image.length[span]
        while patch < len(patches.start) and patches.start[patch] < stop:
            start, end = patches.start[patch], patches.start[patch] + patches.length[patch]
            if done < start:
                count, done = _put(result, count, done, start, image.label[span]), start
            if done < end:
                count, done = _put(result, count, done, end, patches.label[patch]), end
            patch += 1
        if done < stop:
            count, done = _put(result, count, done, stop, image.label[span]), stop
    return count
