"""What the truth says about merging two regions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.special import xlogy

from segtool.evaluation.overlap import overlap_table
from segtool.structures.arrays import AnyLabels, Array, Floats, Indices, Labels

# What a pixel side of boundary is worth, in pixels of region. Without it, a small object with a
# clear outline would merge away wherever half of those who drew the truths overlooked it.
BOUNDARY_WORTH = 46
# In a field, a distinctness up to SLIVER means "merge", and one from SMALL_OBJECT "keep apart".
# The first is typical of a wall that two objects share, which must not be counted as a third. The
# second is typical of a small object whose outline is a little off.
SLIVER, SMALL_OBJECT = 0.35, 0.72


class TruthOverlaps(NamedTuple):
    """The pixels that each region shares with each true region, the truths side by side."""

    table: Any  # sparse
    truth_of_column: Array

    def grouped(self, numbers: Indices) -> TruthOverlaps:
        """After each region r has become part of region `numbers[r]`."""
        ones = np.ones(len(numbers), np.float32)
        grouping = scipy.sparse.csr_array((ones, (numbers, np.arange(len(numbers)))))
        return self._replace(table=grouping @ self.table)

    def distinctness(self, pairs: Indices) -> tuple[Array, Array]:
        """How much being in one region or the other tells of a pixel's label: pairs x truths.

        It is 1 for regions within different true regions and 0 for two within the same. Under a
        half, merging them lowers the variation of information. Also returns what is at stake:
        the information in each split, in nats times pixels.
        """
        first, second = self.table[pairs[:, 0]], self.table[pairs[:, 1]]
        areas = [side.sum(axis=1) / self._truths for side in (first, second)]
        stake = _x_log_x(areas[0] + areas[1]) - _x_log_x(areas[0]) - _x_log_x(areas[1])
        unexplained = self._sums(first + second) - self._sums(first) - self._sums(second)
        return (1 - unexplained / stake[:, None]).clip(0, 1), stake

    def pair_targets(self, pairs: Indices, length: Indices, *, is_scene: bool) -> Floats:
        """For each pair of regions, from 0 (merge them) to 1 (keep them apart).

        It mixes the mean distinctness over the truths, weighted by the regions' areas, with the
        highest, weighted by `length`: that of their boundary, in pixel sides.
        """
        distinct, stake = self.distinctness(pairs)
        if not is_scene:
            distinct = ((distinct - SLIVER) / (SMALL_OBJECT - SLIVER)).clip(0, 1)
        line = BOUNDARY_WORTH * length
        mixed = (stake * distinct.mean(axis=1) + line * distinct.max(axis=1)) / (stake + line)
        return np.asarray(mixed, np.float32)

    @property
    def _truths(self) -> int:
        return int(self.truth_of_column[-1]) + 1

    def _sums(self, table: Any) -> Array:
        """Of x log x, for each row and truth."""
        rows = np.repeat(np.arange(table.shape[0]), np.diff(table.indptr))
        cells = rows * self._truths + self.truth_of_column[table.indices]
        sums = np.bincount(cells, _x_log_x(table.data), table.shape[0] * self._truths)
        return sums.reshape(-1, self._truths)


def count_overlaps(atoms: Labels, count: int, truths: Sequence[AnyLabels]) -> TruthOverlaps:
    """The overlaps of atoms 0..count with the regions of each truth."""
    blocks = []
    for truth in truths:
        shared = overlap_table(atoms, truth)
        places = (shared.found_values[shared.found], shared.true)
        shape = (count + 1, len(shared.true_values))
        blocks.append(scipy.sparse.csr_array((shared.area, places), shape))
    owners = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    return TruthOverlaps(scipy.sparse.hstack(blocks, format="csr"), owners)


def _x_log_x(values: Array) -> Array:
    return np.asarray(xlogy(values, values))
