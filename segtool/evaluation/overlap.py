"""Measures that need only the areas that found and true regions share."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segtool.structures.arrays import AnyLabels

MATCHING_IOU = 0.5  # Above it, no object can have two partners.


class Overlap(NamedTuple):
    """A sparse contingency table: one entry per found and true region that share pixels."""

    found: NDArray[np.intp]  # indices into found_values and found_area
    true: NDArray[np.intp]
    area: NDArray[np.float64]
    found_values: AnyLabels
    true_values: AnyLabels
    found_area: NDArray[np.float64]
    true_area: NDArray[np.float64]

    @property
    def iou(self) -> NDArray[np.float64]:
        return self.area / (self.found_area[self.found] + self.true_area[self.true] - self.area)


def overlap_table(found: AnyLabels, true: AnyLabels) -> Overlap:
    """Tabulate two label arrays of one shape. Labels may be any integers."""
    found, true = found.ravel(), true.ravel()
    # Runs of equal pairs are far fewer than pixels, so only they are sorted.
    changes = (found[1:] != found[:-1]) | (true[1:] != true[:-1])
    starts = np.concatenate(([0], np.flatnonzero(changes) + 1))
    lengths = np.diff(starts, append=found.size).astype(np.float64)
    found_values, found_run = np.unique(found[starts], return_inverse=True)
    true_values, true_run = np.unique(true[starts], return_inverse=True)
    pairs, pair_run = np.unique(found_run * len(true_values) + true_run, return_inverse=True)
    found_index, true_index = np.divmod(pairs, len(true_values))
    area, found_area, true_area = (
        np.asarray(np.bincount(run, lengths), np.float64) for run in (pair_run, found_run, true_run)
    )
    return Overlap(found_index, true_index, area, found_values, true_values, found_area, true_area)


def covered_area(table: Overlap) -> float:
    """The numerator of covering: each true region's area times its best IoU."""
    best = np.zeros(len(table.true_area))
    np.maximum.at(best, table.true, table.iou)
    return float((best * table.true_area).sum())


def rand_index(table: Overlap) -> float:
    """The share of pixel pairs on which both agree: in one region, or in two."""
    pixels = table.area.sum()
    apart = (table.found_area**2).sum() + (table.true_area**2).sum() - 2 * (table.area**2).sum()
    return float(1 - apart / max(pixels * (pixels - 1), 1))


def variation_of_information(table: Overlap) -> float:
    """H(found | true) + H(true | found), in bits."""
    odds = table.found_area[table.found] * table.true_area[table.true] / table.area**2
    return float((table.area * np.log2(odds)).sum() / table.area.sum())


def object_f1(table: Overlap) -> float:
    """F1 of the true objects (labels but 0) that some region matches with IoU above 0.5."""
    is_object = table.true_values != 0
    matched = np.count_nonzero((table.iou > MATCHING_IOU) & is_object[table.true])
    backgrounds = np.count_nonzero(~is_object)  # where there is one, one region is allowed for it
    candidates = max(len(table.found_area) - backgrounds, matched)
    total = np.count_nonzero(is_object) + candidates
    return float(2 * matched / total) if total else 1.0
