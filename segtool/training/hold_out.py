"""Which part of the truth is fitted, and which is only scored: images, windows or shapes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from segtool.errors import UsageError
from segtool.evaluation.truth import Truth
from segtool.images.annotations.marks import CLASS_STROKE, GROUND, OUTLINE
from segtool.structures.tiled_labels import Tile
from segtool.training.examples import LabelledPlane
from segtool.training.truth_summary import TruthSummary

# an image's name, and the place of one of its planes among those with data
type PlaneKey = tuple[str, int]
type Unit = Literal["images", "windows", "shapes"]

MOST_FITTED, MOST_SCORED = 100, 20  # planes


class Split(NamedTuple):
    """The planes to fit and to score. Unless `unit` is "images", a plane may be in both."""

    unit: Unit
    fitted: list[PlaneKey]
    held_out: list[PlaneKey]
    share: float  # of the truth that is held out, from 0 to 1
    held_shapes: Mapping[PlaneKey, list[int]] = {}  # their numbers, if `unit` is "shapes"

    def part_to_fit(self, key: PlaneKey, plane: LabelledPlane) -> LabelledPlane:
        """The plane without its held-out shapes or window."""
        if self.unit == "shapes":
            return plane._replace(truth=self._shapes(key, plane.truth, held=False))
        return plane.window(self._windows(plane)[0]) if self.unit == "windows" else plane

    def part_to_score(self, key: PlaneKey, plane: LabelledPlane) -> tuple[LabelledPlane, Tile]:
        """The plane to segment, and the window of it that counts."""
        if self.unit == "windows":
            return plane, self._windows(plane)[1]
        if self.unit == "shapes":
            plane = plane._replace(truth=self._shapes(key, plane.truth, held=True))
        return plane, Tile(slice(None), slice(None))

    def _shapes(self, key: PlaneKey, truth: Truth, *, held: bool) -> Truth:
        is_held = np.isin(np.arange(len(truth.marks.kinds)), self.held_shapes.get(key, []))
        return Truth.of_marks(truth.marks.only(is_held == held))

    def _windows(self, plane: LabelledPlane) -> tuple[Tile, Tile]:
        """A cut across the longer side that leaves the share of the labelled pixels beyond it."""
        height, width = plane.image.shape
        is_labelled = plane.truth.labels[0] != 0
        totals = np.cumsum(is_labelled.sum(axis=int(height > width)) + 1e-6)
        cut = int(
            np.clip(np.searchsorted(totals, (1 - self.share) * totals[-1]), 1, len(totals) - 1)
        )
        near, far = slice(0, cut), slice(cut, len(totals))
        if height > width:
            return Tile(near, slice(0, width)), Tile(far, slice(0, width))
        return Tile(slice(0, height), near), Tile(slice(0, height), far)


def split_truth(
    summaries: Mapping[PlaneKey, TruthSummary], share: float, *, partial: bool
) -> Split:
    """Hold out a share, from 0 to 1, of the truth.

    Of partial truth that is shapes. Of complete truth it is whole images, or a window of each if
    the share comes to less than one image.
    """
    rng = np.random.default_rng(0)
    if partial:
        marked = _sample([key for key in summaries if summaries[key].is_marked], MOST_FITTED, rng)
        held = _held_shapes({key: summaries[key] for key in marked}, share, rng)
        scored = _sample(sorted(held), MOST_SCORED, rng)
        return Split("shapes", marked, scored, share, {key: held[key] for key in scored})
    names = list(dict.fromkeys(name for name, _ in summaries))
    if share * len(names) < 1 or len(names) == 1:
        keys = _sample(list(summaries), MOST_FITTED, rng)
        return Split("windows", keys, _sample(keys, MOST_SCORED, rng), share)
    count = min(round(share * len(names)), len(names) - 1)
    held_names = {names[at] for at in rng.permutation(len(names))[:count]}
    fitted = _sample([key for key in summaries if key[0] not in held_names], MOST_FITTED, rng)
    scored = _sample([key for key in summaries if key[0] in held_names], MOST_SCORED, rng)
    return Split("images", fitted, scored, share)


def _held_shapes(
    summaries: Mapping[PlaneKey, TruthSummary], share: float, rng: np.random.Generator
) -> dict[PlaneKey, list[int]]:
    """The share of each kind and class of shape, but never the last one."""
    groups = defaultdict(list)
    for key, plane in summaries.items():
        for number, kind, name in plane.shapes:
            if kind in (OUTLINE, GROUND, CLASS_STROKE):
                groups[kind, name.casefold()].append((key, number))
    if not any(len(shapes) > 1 for (kind, _), shapes in groups.items() if kind != GROUND):
        raise UsageError(
            "training needs two outlines, or two strokes of one class, so as to hold one out."
        )
    held = defaultdict(list)
    for shapes in groups.values():
        count = min(max(round(share * len(shapes)), 1), len(shapes) - 1)
        for at in rng.permutation(len(shapes))[:count]:
            held[shapes[at][0]].append(shapes[at][1])
    return held


def _sample(keys: Sequence[PlaneKey], most: int, rng: np.random.Generator) -> list[PlaneKey]:
    return [keys[at] for at in sorted(rng.permutation(len(keys))[:most])]
