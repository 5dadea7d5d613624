"""How fine a map of classes must be. Strokes do not say where a region ends."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from segtool.images.annotations.marks import CLASS_STROKE
from segtool.pipelines.api import segment_image
from segtool.pipelines.runner import StageRunner
from segtool.pipelines.tiling.tiles import split
from segtool.profiles.schema import LearnedProfile
from segtool.structures.arrays import Array
from segtool.training.examples import LabelledPlane
from segtool.training.start import PROBE_SIDE

# Values of `merge.detail`, from the default up. The last gives a speckled map, which serves only to
# judge the others.
DETAILS = (0.5, 0.7, 0.85, 0.95, 0.99)
LEAST_AGREEMENT = 0.96


def agreements(plane: LabelledPlane, profile: LearnedProfile) -> Array:
    """For each of DETAILS, how many pixels have the class that they have at the finest.

    Only the window with the most strokes is mapped.
    """
    is_drawn = plane.truth.marks.where(CLASS_STROKE)
    tile = max(split(plane.image.shape, PROBE_SIDE), key=lambda tile: is_drawn[tile].sum())
    window, runner = plane.image.window(*tile), StageRunner(cache={})
    results = (segment_image(window, _with_detail(profile, each), runner) for each in DETAILS)
    maps = np.array([np.take(result.classes, result.labels) for result in results])
    return np.asarray(((maps == maps[-1]) & (maps != 0)).sum(axis=(1, 2)))


def with_enough_detail(profile: LearnedProfile, by_plane: Iterable[Array]) -> LearnedProfile:
    """The coarsest regions that do not merge patches of one class into another."""
    totals = np.sum(list(by_plane), axis=0)
    coarsest = int(np.argmax(totals >= LEAST_AGREEMENT * totals[-1]))
    return _with_detail(profile, min(DETAILS[coarsest], DETAILS[-2]))


def _with_detail(profile: LearnedProfile, detail: float) -> LearnedProfile:
    return replace(profile, merge=replace(profile.merge, detail=detail))
