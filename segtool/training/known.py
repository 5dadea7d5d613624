"""What partial truth knows about regions. On the rest, the starting model's verdict stands."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from segtool.evaluation.partial import is_crossed
from segtool.images.annotations.marks import CLASS_STROKE, GROUND, OUTLINE, Marks
from segtool.stages.learned.network import Network, logits
from segtool.structures.arrays import Array, Floats, Indices, Labels, Mask

# Of a sample without truth. At 0, a few outlines would teach that every edge is an object's.
UNKNOWN_WEIGHT = 0.15

_AREA, _OUTLINED, _GROUND = range(3)  # then a column for the strokes of each class


class KnownPixels(NamedTuple):
    """Each region's pixels: all, those in outlines, on background, and under each class stroke."""

    counts: Array

    @staticmethod
    def of_regions(regions: Labels, count: int, marks: Marks) -> KnownPixels:
        """Count the marked pixels in regions 0..count."""
        strokes = np.unique([name.casefold() for name in marks.names], return_inverse=True)[1]
        kinds = [marks.kinds == kind for kind in (OUTLINE, GROUND, CLASS_STROKE)]
        columns = np.select(kinds, [_OUTLINED, _GROUND, _GROUND + 1 + strokes], _AREA)
        counts = tally(regions, count, columns[marks.shapes], max(int(columns.max()), _GROUND))
        counts[:, _AREA] = counts.sum(axis=1)
        return KnownPixels(counts)

    def grouped(self, numbers: Indices) -> KnownPixels:
        """After each region r has become part of region `numbers[r]`."""
        return KnownPixels(grouped(self.counts, numbers))

    @property
    def is_outlined(self) -> Mask:
        """Whether most of each region lies within outlines."""
        return np.asarray(2 * self.counts[:, _OUTLINED] > self.counts[:, _AREA])

    @property
    def strokes(self) -> Array:
        """What is drawn on each region outside outlines: 0 nothing, 1 background, or a class."""
        drawn = self.counts[:, _GROUND:].copy()
        drawn[:, 0] *= is_crossed(drawn[:, 0], self.counts[:, _AREA])
        return np.asarray((drawn.argmax(axis=1) + 1) * (drawn.any(axis=1) & ~self.is_outlined))

    def pairs(self, ends: Indices, by_outlines: Floats) -> Floats:
        """How distinct each pair is, or NaN. `by_outlines` is that for complete truth."""
        first, second = self.strokes[ends].T
        # Two strokes of one class may lie on two objects, so only background is known to be one.
        cases = [
            self.is_outlined[ends].any(axis=1),
            (first == 1) & (second == 1),
            (first > 0) & (second > 0) & (first != second),
        ]
        return np.select(cases, [by_outlines, 0, 1], np.nan).astype(np.float32)

    def background(self) -> Floats:
        """For each region from 1: 1 if it is background, 0 if it is not, or NaN."""
        strokes = self.strokes
        targets = np.select([strokes == 1, self.is_outlined | (strokes > 1)], [1, 0], np.nan)
        return targets[1:].astype(np.float32)


def tally(regions: Labels, count: int, values: Array, largest: int) -> Array:
    """For regions 0..count, their pixels of each value from 0 to `largest`."""
    cells = regions.ravel().astype(np.int64) * (largest + 1) + values.ravel()
    return np.bincount(cells, minlength=(count + 1) * (largest + 1)).reshape(count + 1, -1)


def grouped(table: Array, numbers: Indices) -> Array:
    """The sums of a table's rows, where row r belongs to group `numbers[r]`."""
    sums = np.zeros((numbers.max() + 1, table.shape[1]), table.dtype)
    np.add.at(sums, numbers, table)
    return sums


def trust(targets: Floats) -> Array:
    """The factor on each sample's weight: 1, or less where its target is NaN."""
    return np.where(np.isnan(targets), np.float32(UNKNOWN_WEIGHT), np.float32(1))


def filled(targets: Floats, features: Floats, teacher: Network | None) -> Floats:
    """With the teacher's verdict for each target that is NaN."""
    if teacher is None or not np.isnan(targets).any():
        return targets
    return np.where(np.isnan(targets), expit(logits(teacher, features)), targets)
