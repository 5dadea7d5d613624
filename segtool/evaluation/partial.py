"""Score against truth that leaves most of an image unknown, and tell such truth from complete."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segtool.batch.names import itemise
from segtool.errors import UsageError
from segtool.evaluation.objects import match_objects
from segtool.evaluation.overlap import MATCHING_IOU, Overlap, overlap_table
from segtool.evaluation.scores import Score
from segtool.images.annotations.marks import CLASS_STROKE, GROUND, OUTLINE, UNMARKED, Marks
from segtool.structures.arrays import AnyLabels, Array, Mask

LEAST_OVERLOOKED, OVERLOOKED_PER_OUTLINE = 5, 1.5  # from these on, truth is plainly partial


class PlaneResult(NamedTuple):
    """One plane's result, as far as it is known."""

    labels: AnyLabels
    background: Collection[int] | None = None  # the labels that are no objects
    class_names: Sequence[str] = ()
    classes: Sequence[int] = ()  # for each label, from 0: its class from 1, or 0


def is_crossed(marked: Array, area: Array) -> Mask:
    """Whether `marked` pixels of a region of `area` pixels are a stroke into it, not a graze."""
    return np.asarray(marked >= np.maximum(np.sqrt(area) / 2, 1))


def score_partial(found: PlaneResult, marks: Marks, valid: Mask | None = None) -> Score:
    """Score against partial truth. An object can be false only in an outline or on background."""
    kept = ... if valid is None else valid
    table = overlap_table(found.labels[kept], marks.objects()[kept])
    means = {"regions": float(len(table.found_values))}
    true, candidates = match_objects(table, found.background)
    if not len(true.labels):
        return Score(means, {})
    false = np.isin(candidates.unmatched, judged_labels(found.labels, marks)).sum()
    matched = np.count_nonzero(true.best_iou > MATCHING_IOU)
    means["object_f1"] = float(2 * matched / (len(true.labels) + matched + false))
    means["object_iou"] = float(true.best_iou.mean())
    return Score(means, {})


def judged_labels(labels: AnyLabels, marks: Marks) -> AnyLabels:
    """The regions of which partial truth can tell whether they are false."""
    table = overlap_table(labels, marks.shapes)
    outlined, ground = (_under(table, marks, kind) for kind in (OUTLINE, GROUND))
    is_judged = (2 * outlined > table.found_area) | is_crossed(ground, table.found_area)
    return table.found_values[is_judged]


def score_classes(found: PlaneResult, marks: Marks) -> Score:
    """The share of the shapes with a class that got that class on most of their pixels."""
    if not len(found.classes) or not any(marks.names):
        return Score({}, {})
    has_data = found.labels != 0
    shapes, given = marks.shapes[has_data], np.asarray(found.classes)[found.labels[has_data]]
    is_right = (given == marks.class_numbers(found.class_names)[shapes]) & (given != 0)
    area, right = (np.bincount(shapes, each, len(marks.kinds)) for each in (None, is_right))
    is_asked = np.array(list(map(bool, marks.names))) & (area > 0)
    counts = float((2 * right > area)[is_asked].sum()), float(is_asked.sum())
    return Score({}, {"class_accuracy": counts} if is_asked.any() else {})


def is_sketched(marks: Marks, valid: Mask | None = None) -> bool:
    """Whether the file itself shows that it is partial.

    It does if it marks background, or has class strokes and no outline, and yet leaves more of the
    image unmarked than those cover.
    """
    areas = np.bincount(marks.kinds[marks.shapes[... if valid is None else valid]].ravel(), None, 5)
    is_marked = areas[GROUND] or (areas[CLASS_STROKE] and not areas[OUTLINE])
    return bool(is_marked and areas[UNMARKED] > areas[GROUND] + areas[CLASS_STROKE])


def overlooks_objects(found: PlaneResult, marks: Marks, pixels: Array) -> bool:
    """Whether the truth leaves out far more objects than it outlines, of their size and colour."""
    outlined_area = marks.areas() * (marks.kinds == OUTLINE)
    if found.background is None or not (is_outline := outlined_area > 0).any():
        return False
    table = overlap_table(found.labels, marks.shapes)
    area, labels = table.found_area, table.found_values
    is_alike = (_under(table, marks, UNMARKED) > 0.9 * area) & ~np.isin(
        labels, [0, *found.background]
    )
    smallest, largest = np.quantile(outlined_area[is_outline], [0.1, 0.9])
    is_alike &= (area > smallest / 2) & (area < 2 * largest)
    inside = marks.where(OUTLINE)
    for band in np.moveaxis(pixels, 2, 0):
        values = np.nan_to_num(band.astype(np.float64))
        means = np.bincount(found.labels.ravel(), values.ravel())[labels] / area
        is_alike &= np.abs(means - values[inside].mean()) <= 2 * values[inside].std()
    return bool(is_alike.sum() >= max(OVERLOOKED_PER_OUTLINE * is_outline.sum(), LEAST_OVERLOOKED))


def refuse_if_partial(verdicts: Sequence[tuple[str, bool]]) -> None:
    """Raise UsageError if half of these images, or more, have truth that looks partial."""
    names = [name for name, looks_partial in verdicts if looks_partial]
    if names and 2 * len(names) >= len(verdicts):
        raise UsageError(
            "the truth looks partial. Add --partial if what it leaves out is unknown, or "
            f"--complete if that is background. It leaves out most of:{itemise(sorted({*names}))}"
        )


def _under(table: Overlap, marks: Marks, kind: int) -> NDArray[np.float64]:
    """Each found region's pixels under shapes of one kind."""
    is_kind = marks.kinds[table.true_values[table.true]] == kind
    return np.asarray(np.bincount(table.found, table.area * is_kind, len(table.found_area)), float)
