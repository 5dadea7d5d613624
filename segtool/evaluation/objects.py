"""Which true objects a segmentation missed, and which of its objects are false."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segtool.evaluation.overlap import MATCHING_IOU, Overlap
from segtool.structures.arrays import AnyLabels


class ObjectMatches(NamedTuple):
    """The objects of the truth, or those of the result."""

    labels: AnyLabels
    best_iou: NDArray[np.float64]  # with any object of the other side

    @property
    def unmatched(self) -> AnyLabels:
        return self.labels[self.best_iou <= MATCHING_IOU]


def match_objects(
    table: Overlap, background: Collection[int] | None
) -> tuple[ObjectMatches, ObjectMatches]:
    """The true objects, and the found ones. A match has an IoU above 0.5, as in object F1.

    `background` holds the found labels that are no objects. Where they are unknown (None), the
    region that covers most of the true background is taken for it.
    """
    is_true = table.true_values != 0
    if background is None:
        on_background = np.where(is_true[table.true], 0, table.area)
        largest = table.found[on_background.argmax()]
        background = [int(table.found_values[largest])] if on_background.any() else []
    is_found = ~np.isin(table.found_values, list(background))
    iou = np.where(is_true[table.true] & is_found[table.found], table.iou, 0)

    def side(
        values: AnyLabels, index: NDArray[np.intp], is_object: NDArray[np.bool_]
    ) -> ObjectMatches:
        best = np.zeros(len(values))
        np.maximum.at(best, index, iou)
        return ObjectMatches(values[is_object], best[is_object])

    true = side(table.true_values, table.true, is_true)
    return true, side(table.found_values, table.found, is_found)
