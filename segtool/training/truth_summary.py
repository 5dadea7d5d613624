"""The little that is kept of each labelled image, so that any number of them can be checked."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from segtool.errors import UsageError
from segtool.evaluation.partial import is_sketched
from segtool.images.annotations.marks import CLASS_STROKE, GROUND, OUTLINE
from segtool.training.examples import LabelledPlane, counted_pixels

MOST_CLASSES = 255


class TruthSummary(NamedTuple):
    """What one plane's truth holds, without its pixels."""

    bands: int
    shapes: tuple[tuple[int, int, str], ...]  # each one's number, kind and class
    has_background: bool  # whether the truth leaves any pixel at 0
    is_sketched: bool

    def count(self, *kinds: int) -> int:
        """How many shapes are of these kinds."""
        return sum(kind in kinds for _, kind, _ in self.shapes)

    @property
    def is_marked(self) -> bool:
        return bool(self.count(OUTLINE, GROUND, CLASS_STROKE))

    @property
    def shows_a_boundary(self) -> bool:
        return self.count(OUTLINE) + self.has_background > 1


def summarise_truth(plane: LabelledPlane) -> TruthSummary:
    marks, counted = plane.truth.marks, counted_pixels(plane)
    present = np.flatnonzero(np.bincount(marks.shapes[counted])).tolist()
    return TruthSummary(
        bands=plane.image.pixels.shape[2],
        shapes=tuple((at, int(marks.kinds[at]), marks.names[at]) for at in present if at),
        has_background=not plane.truth.labels[0][counted].all(),
        is_sketched=is_sketched(marks, counted),
    )


def truth_classes(planes: Sequence[TruthSummary]) -> list[str]:
    """The class names, sorted. Of those that differ only in case, the first stands for all."""
    names: dict[str, str] = {}
    for name in _names(planes):
        names.setdefault(name.casefold(), name)
    if len(names) > MOST_CLASSES:
        raise UsageError(f"the truth has {len(names)} classes, and a model holds {MOST_CLASSES}.")
    # An image whose bands are all alike has been cut to one.
    if names and len(counts := sorted({each.bands for each in planes} - {1})) > 1:
        raise UsageError(
            f"classes are learned from every band, and some images have {counts[0]} bands and "
            f"others {counts[-1]}. Choose the same ones with --set input.bands=..."
        )
    return [names[key] for key in sorted(names)]


def _names(planes: Iterable[TruthSummary]) -> Iterable[str]:
    return (name for each in planes for _, _, name in each.shapes if name)


def typical_diameter(plane: LabelledPlane) -> float | None:
    """The median width of the outlined objects as discs, in pixels, or None if there are none.

    Each counts by its width, so that specks do not decide.
    """
    marks = plane.truth.marks
    widths = np.sort(np.sqrt(4 / math.pi * marks.areas()[marks.kinds == OUTLINE]))
    if not widths.any():
        return None
    return float(widths[np.searchsorted(np.cumsum(widths), widths.sum() / 2)])
