"""Masks and label volumes as spans of pixels, so that linking costs little more than outlines."""

from typing import NamedTuple

import numpy as np

from segtool.structures.arrays import Array, Bytes, Indices, Labels, Totals
from segtool.structures.compiled import kernel

Shape = tuple[int, int, int]  # planes, rows and columns


class Spans(NamedTuple):
    """Stretches of one label within a row. Those of a whole image are in raster order."""

    start: Totals  # in the flattened volume
    length: Totals
    label: Indices

    @classmethod
    def of(cls, labels: Labels) -> "Spans":
        is_start = np.ones(labels.shape, np.bool_)
        np.not_equal(labels[:, 1:], labels[:, :-1], out=is_start[:, 1:])
        start = np.flatnonzero(is_start)
        return cls(start, np.diff(start, append=labels.size), labels.ravel()[start])

    @classmethod
    def joined(cls, parts: "list[Spans]") -> "Spans":
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def where(self, chosen: Array | slice) -> "Spans":
        return Spans(self.start[chosen], self.length[chosen], self.label[chosen])

    def renumbered(self, numbers: Array) -> "Spans":
        return self._replace(label=numbers[self.label].astype(np.int32))

    def painted(self, width: int) -> Labels:
        """The label image, if the spans are those of a whole plane."""
        return np.repeat(self.label, self.length).reshape(-1, width)

    def areas(self, count: int) -> Array:
        return np.bincount(self.label, self.length, count)

    def centres(self, shape: Shape, count: int) -> Array:
        """For each label, its mean plane, row and column."""
        plane, row, column = np.unravel_index(self.start, shape)
        middles = plane, row, column + (self.length - 1) / 2
        sums = [np.bincount(self.label, self.length * middle, count) for middle in middles]
        return np.asarray(np.column_stack(sums) / self.areas(count).clip(1)[:, None])

    def means(self, values: Bytes, count: int) -> Array:
        totals = np.zeros(count, np.int64)
        _add_up(self, values.ravel(), totals)
        return np.asarray(totals / self.areas(count).clip(1))

    def shifted(self, shifts: Array, shape: Shape) -> "Spans":
        """Each label moved by its planes, rows and columns, and cut to the volume."""
        places = zip(np.unravel_index(self.start, shape), shifts.T, strict=True)
        plane, row, left = (place + shift[self.label] for place, shift in places)
        left, right = np.maximum(left, 0), np.minimum(left + self.length, shape[2])
        inside = (left < right) & (plane >= 0) & (plane < shape[0]) & (row >= 0) & (row < shape[1])
        start = (plane * shape[1] + row) * shape[2] + left
        return Spans(start, right - left, self.label).where(inside)


def cut_by(masks: Spans, image: Spans) -> tuple[Spans, Indices]:
    """The masks, cut wherever the whole image's label changes, and that label for each piece."""
    stop = masks.start + masks.length
    first = np.searchsorted(image.start, masks.start, side="right") - 1
    counts = np.searchsorted(image.start, stop) - first
    own = np.repeat(np.arange(len(first)), counts)
    under = np.arange(len(own)) + (first - np.cumsum(counts) + counts)[own]
    start = np.maximum(masks.start[own], image.start[under])
    stop = np.minimum(stop[own], image.start[under] + image.length[under])
    return Spans(start, stop - start, masks.label[own]), image.label[under]


def patched(image: Spans, patches: Spans) -> Spans:
    """A whole image with the patches laid over it."""
    if not len(patches.start):
        return image
    patches = patches.where(np.argsort(patches.start, kind="stable"))
    stops, size = patches.start + patches.length, image.start[-1] + image.length[-1]
    edges = np.sort(np.concatenate([image.start, patches.start, stops, [size]]))
    start, length = edges[:-1], np.diff(edges)
    under, over = (np.searchsorted(each.start, start, "right") - 1 for each in (image, patches))
    is_covered = (over >= 0) & (start < stops[over])
    label = np.where(is_covered, patches.label[over], image.label[under])
    return Spans(start, length, label).where(length > 0)


class Overlaps(NamedTuple):
    """An entry for each mask and label that share pixels."""

    mask: Array
    label: Array
    area: Array

    @classmethod
    def of(cls, pieces: Spans, under: Indices) -> "Overlaps":
        """From what `cut_by` returns."""
        pairs, pair = np.unique(pieces.label.astype(np.int64) << 32 | under, return_inverse=True)
        return cls(pairs >> 32, pairs & 0xFFFFFFFF, np.bincount(pair, pieces.length, len(pairs)))

    def swapped(self) -> "Overlaps":
        return Overlaps(self.label, self.mask, self.area)

    def commonest(self, count: int) -> tuple[Array, Array]:
        """For each mask, the label that covers most of it, and with what area. 0 for none."""
        order = np.argsort(self.area, kind="stable")
        label, area = np.zeros(count, np.int64), np.zeros(count)
        label[self.mask[order]], area[self.mask[order]] = self.label[order], self.area[order]
        return label, area


@kernel
def _add_up(spans: Spans, values: Array, totals: Totals) -> None:
    for span in range(len(spans.start)):
        total = 0
        for value in values[spans.start[span] : spans.start[span] + spans.length[span]]:
            total += value
        totals[spans.label[span]] += total
