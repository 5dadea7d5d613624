"""Score one segmentation, and pool scores over images. docs/evaluation.md has the definitions."""

import math
from statistics import fmean

from segtool.errors import ImageError
from segtool.evaluation import overlap
from segtool.evaluation.boundaries import thin, touches_another
from segtool.evaluation.discrepancy import discrepancies
from segtool.evaluation.goodness import goodness
from segtool.evaluation.matching import TOLERANCE, match_boundaries
from segtool.evaluation.partial import PlaneResult, score_classes, score_partial
from segtool.evaluation.scores import Score
from segtool.evaluation.truth import Truth
from segtool.structures.arrays import AnyLabels, Array, Mask


def score(
    labels: AnyLabels,
    truth: Truth,
    *,
    boundaries: bool = True,
    discrepancy: bool = False,
    valid: Mask | None = None,
) -> Score:
    """Compare labels with their truth, by the BSDS500 benchmark's measures and by object F1.

    The benchmark is that of Arbelaez, Maire, Fowlkes and Malik (2011).

    Args:
        labels: H x W, of any integers.
        truth: Of the same size.
        boundaries: Whether to take boundary precision and recall too.
        discrepancy: Whether to take Fahad and Morris's D-PE and ND too.
        valid: H x W. Pixels where it is false count in no measure.
    """
    _check_size(labels, truth)
    kept = ... if valid is None else valid
    tables = [overlap.overlap_table(labels[kept], true[kept]) for true in truth.labels]
    means = {
        "regions": float(len(tables[0].found_area)),
        "pri": fmean(map(overlap.rand_index, tables)),
        "vi": fmean(map(overlap.variation_of_information, tables)),
        "object_f1": fmean(map(overlap.object_f1, tables)),
    }
    area = float(tables[0].area.sum()) * len(tables)
    ratios = {"covering": (sum(map(overlap.covered_area, tables)), area)}
    if boundaries:
        ratios |= score_boundaries(touches_another(labels), truth, valid).ratios
    if discrepancy:
        errors = [
            discrepancies(labels, true, table, valid)
            for true, table in zip(truth.labels, tables, strict=True)
        ]
        means["pixel_error"], means["distance_error"] = map(fmean, zip(*errors, strict=True))
    return Score(means, ratios)


def score_found(
    found: PlaneResult,
    truth: Truth,
    valid: Mask | None,
    *,
    partial: bool,
    discrepancy: bool = False,
) -> Score:
    """Every measure that a result and its truth allow, classes included."""
    _check_size(found.labels, truth)
    if (valid := truth.counted(valid)) is not None and not valid.any():
        return Score({}, {})
    classes = score_classes(found, truth.annotations) if truth.annotations else Score({}, {})
    if partial:
        return score_partial(found, truth.marks, valid) | classes
    return score(found.labels, truth, discrepancy=discrepancy, valid=valid) | classes


def _check_size(labels: AnyLabels, truth: Truth) -> None:
    if labels.shape != truth.shape:
        raise ImageError(f"the truth is {_size_text(truth.shape)}, not {_size_text(labels.shape)}.")


def score_without_truth(labels: AnyLabels, pixels: Array, valid: Mask | None = None) -> Score:
    """Judge H x W labels by the H x W x B pixels alone."""
    if labels.shape != pixels.shape[:2]:
        raise ImageError(
            f"the image is {_size_text(pixels.shape)}, not {_size_text(labels.shape)}."
        )
    found = goodness(labels, pixels, valid)
    return Score({} if found is None else found._asdict(), {})


def score_boundaries(found: Mask, truth: Truth, valid: Mask | None = None) -> Score:
    """Compare a boundary map, which is thinned first, with the truth's."""
    true = truth.boundaries
    if valid is not None:
        clear_of_gaps = valid & ~touches_another(valid)
        found, true = found & clear_of_gaps, tuple(drawn & clear_of_gaps for drawn in true)
    counts = match_boundaries(thin(found), true, TOLERANCE * math.hypot(*found.shape))
    precision, recall = (counts.found_matched, counts.found), (counts.true_matched, counts.true)
    return Score({}, {"boundary_precision": precision, "boundary_recall": recall})


def _size_text(shape: tuple[int, ...]) -> str:
    return f"{shape[1]} x {shape[0]} pixels"
