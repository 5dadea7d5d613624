"""Score a profile on labelled planes, and say whether one score is worse than another."""

import numpy as np

from segtool.evaluation.measures import score_found
from segtool.evaluation.objects import match_objects
from segtool.evaluation.overlap import overlap_table
from segtool.evaluation.partial import PlaneResult
from segtool.evaluation.scores import DIRECTIONS, Score
from segtool.pipelines.api import segment_image
from segtool.pipelines.runner import StageRunner
from segtool.profiles.schema import LearnedProfile
from segtool.training.examples import LabelledPlane, counted_pixels

_OBJECT_MEASURES: tuple[str, ...] = ("object_f1", "counted_f1")
_SCENE_MEASURES = ("covering", "pri", "vi", "boundary_f")


def segment_for_scoring(
    plane: LabelledPlane, profile: LearnedProfile, threads: int = 1
) -> PlaneResult:
    """Segment the plane as a run would."""
    result = segment_image(plane.image, profile, StageRunner(threads=threads))
    background = np.flatnonzero(result.is_background).tolist()
    return PlaneResult(result.labels, background, result.class_names, result.classes)


def score_plane(
    found: PlaneResult, plane: LabelledPlane, *, partial: bool, has_objects: bool
) -> Score:
    """The measures of `eval`, and for complete truth of objects `counted_f1` too.

    That is the F1 of the regions that the model does not take for background.
    """
    truth, valid = plane.truth, counted_pixels(plane)
    result = score_found(found, truth, None if valid.all() else valid, partial=partial)
    if has_objects and not partial and valid.any():
        table = overlap_table(found.labels[valid], truth.labels[0][valid])
        sides = match_objects(table, found.background)
        wrong, total = sum(len(s.unmatched) for s in sides), sum(len(s.labels) for s in sides)
        result |= Score({"counted_f1": 1 - wrong / total if total else 1.0}, {})
    return result


def merit(result: Score) -> float:
    """The mean of the object F1s and the objects' IoU, from 0 to 1, to compare models by."""
    measures = result.measures()
    names = ("object_f1", "counted_f1", "object_iou")
    return float(np.mean([measures[name] for name in names if name in measures] or [0]))


def fallen(before: Score, after: Score, *, has_objects: bool) -> list[str]:
    """The measures by which the regions have become worse, or none."""
    old, new = before.measures(), after.measures()
    gains = {name: new[name] - old[name] for name in old if name in new}
    if has_objects:
        # `object_f1` ignores which regions the model calls background. `counted_f1` does not.
        judged = [name for name in _OBJECT_MEASURES if name in gains]
        is_worse = gains.get("object_f1", 0) < 0 or sum(gains[name] for name in judged) < 0
        return [name for name in judged if is_worse and gains[name] < 0]
    judged = [name for name in _SCENE_MEASURES if name in gains]
    worse = [name for name in judged if DIRECTIONS[name] * gains[name] < 0]
    return worse if 2 * len(worse) > len(judged) else []
