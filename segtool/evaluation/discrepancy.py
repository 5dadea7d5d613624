"""The number and the position of mis-segmented pixels (Fahad and Morris's D-PE and ND).

Both were defined for classes. A region's class is the true region that it overlaps most.
"""

import math

import cv2
import numpy as np
from scipy import ndimage

from segtool.evaluation.overlap import Overlap
from segtool.structures.arrays import AnyLabels, Mask


def discrepancies(
    found: AnyLabels, true: AnyLabels, table: Overlap, valid: Mask | None
) -> tuple[float, float]:
    """D-PE and ND, as percentages of the area. `table` is the overlap of `found` and `true`.

    They are 100 x wrong pixels / area, and 100 x sqrt(sum of d^2) / area, where d is the distance
    in pixels from a wrong pixel to the true region that it was assigned to.
    """
    by_area = np.lexsort((-table.area, table.found))  # ties go to the lower true label
    largest = by_area[np.unique(table.found[by_area], return_index=True)[1]]
    actual = _number(true, table.true_values, np.arange(len(table.true_values)) + 1, valid)
    assigned = _number(found, table.found_values, table.true[largest] + 1, valid)
    assigned[assigned == actual] = 0
    area = float(table.area.sum())
    wrong = int(np.count_nonzero(assigned))
    return 100 * wrong / area, 100 * math.sqrt(_squared_distances(assigned, actual)) / area


def _number(
    labels: AnyLabels, values: AnyLabels, numbers: AnyLabels, valid: Mask | None
) -> AnyLabels:
    """Replace each of the sorted `values` by its number, and no data by 0."""
    places = np.minimum(np.searchsorted(values, labels), len(values) - 1)
    numbered = numbers.astype(np.int32)[places]
    return numbered if valid is None else numbered * valid


def _squared_distances(wrongly_assigned: AnyLabels, actual: AnyLabels) -> float:
    """Sum, over the wrong pixels, the squared distance to the class that they were given."""
    true_boxes = ndimage.find_objects(actual)
    total = 0.0
    for index, wrong_box in enumerate(ndimage.find_objects(wrongly_assigned)):
        if wrong_box is None:
            continue
        box = tuple(
            slice(min(one.start, other.start), max(one.stop, other.stop))
            for one, other in zip(wrong_box, true_boxes[index], strict=True)
        )
        outside = (actual[box] != index + 1).astype(np.uint8)
        distances = cv2.distanceTransform(outside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        total += np.square(distances[wrongly_assigned[box] == index + 1], dtype=np.float64).sum()
    return total
