"""Choose what training starts from: the model that suits the truth, and the working scale."""

import math
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace

from segtool.evaluation.boundaries import touches_another
from segtool.evaluation.partial import overlooks_objects
from segtool.pipelines.learned import find_scale
from segtool.pipelines.model import load_model
from segtool.pipelines.rescaling.scale import Scale
from segtool.pipelines.runner import StageRunner
from segtool.pipelines.tiling.tiles import split
from segtool.profiles.schema import LearnedProfile
from segtool.stages.learned.census import WORKING_DIAMETER
from segtool.stages.smoothing import fill_no_data, find_gradient
from segtool.training.examples import LabelledPlane
from segtool.training.judging import merit, score_plane, segment_for_scoring
from segtool.training.truth_summary import typical_diameter

PROBE_SIDE = 512  # of the window on which a model is tried, in pixels at the working size
# The widths of objects that can be learned, in pixels at the working size. WIDEST is generous,
# because reducing an image blurs the thin walls between objects.
NARROWEST, WIDEST = 16, 68
# The merit from which a model is trusted to find the scale of other such images. Fewer planes than
# SEVERAL cannot show that a set's objects are of one size, so then the lower merit is enough.
FAMILIAR, RECOGNISED, SEVERAL = 0.775, 0.4, 3

# Shapes under both limits are sample areas. Outlines of objects have an edge contrast from about
# 1.17 up, and the same shapes laid at random have about 1.
SAMPLES_CONTRAST, SAMPLES_MERIT = 1.15, 0.4
SURROUND = 10  # pixels on either side of an outline


class ModelTrial(NamedTuple):
    """How one model fares on one plane."""

    merit: float
    overlooked: bool  # whether it finds that the truth leaves most objects out
    scale: Scale  # that it chooses by itself
    diameter: float | None  # of the truth's objects, in pixels at full size
    edge_contrast: float  # of its outlines


def with_model(profile: LearnedProfile, model: str) -> LearnedProfile:
    return replace(profile, merge=replace(profile.merge, model=model))


def with_diameter(profile: LearnedProfile, diameter: float) -> LearnedProfile:
    """With `scale.diameter` fixed, in pixels at full size."""
    return replace(profile, scale=replace(profile.scale, diameter=max(round(diameter, 1), 1.0)))


def at_full_size(profile: LearnedProfile) -> LearnedProfile:
    """Never reduce, unless the user set the scale: a class map must not coarsen with size."""
    never = replace(profile, scale=replace(profile.scale, reduce="never"))
    return never if _may_scale(profile) else profile


def scale_of(plane: LabelledPlane, profile: LearnedProfile) -> Scale:
    """The scale at which a run would segment the plane."""
    rescaling, atom_settings = find_scale(
        plane.image, profile, load_model(profile.merge.model), StageRunner()
    )
    return Scale(rescaling.scale, atom_settings.is_scene)


def try_model(plane: LabelledPlane, profile: LearnedProfile, *, partial: bool) -> ModelTrial:
    """Segment the most labelled part of a plane, at the scale of its objects."""
    scale, diameter = scale_of(plane, profile), typical_diameter(plane)
    if diameter and _may_scale(profile):
        reduction = 2.0 ** _halvings(diameter)
        profile = with_diameter(profile, WORKING_DIAMETER * reduction)
        tiles = split(plane.image.shape, max(round(PROBE_SIDE * reduction), 64))
        is_labelled = plane.truth.labels[0] != 0
        plane = plane.window(max(tiles, key=lambda tile: np.count_nonzero(is_labelled[tile])))
    found = segment_for_scoring(plane, profile)
    result = score_plane(found, plane, partial=partial, has_objects=True)
    overlooked = overlooks_objects(found, plane.truth.marks, plane.image.pixels)
    return ModelTrial(merit(result), overlooked, scale, diameter, edge_contrast(plane))


def edge_contrast(plane: LabelledPlane) -> float:
    """The gradient along the outlines, over that around them."""
    pixels = np.ascontiguousarray(fill_no_data(plane.image.pixels, plane.image.valid))
    gradient = find_gradient(pixels, 1.0).magnitude
    is_off = ~touches_another(plane.truth.labels[0])
    distance = cv2.distanceTransform(is_off.view(np.uint8), cv2.DIST_L2, 3)
    along, around = gradient[distance <= 1], gradient[(distance > 2) & (distance <= SURROUND)]
    return float((along.mean() + 1e-3) / (around.mean() + 1e-3)) if around.size else math.inf


def are_samples(trials: Sequence[ModelTrial]) -> bool:
    """Whether the outlines lie within things, as training areas on a map do, and not round them."""
    is_flat = median(trial.edge_contrast for trial in trials) < SAMPLES_CONTRAST
    return is_flat and fmean(trial.merit for trial in trials) < SAMPLES_MERIT


def with_learned_scale(profile: LearnedProfile, trials: Sequence[ModelTrial]) -> LearnedProfile:
    """Fix the diameter, unless the model follows the objects' size from image to image."""
    sized = [(trial.diameter, trial.scale) for trial in trials if trial.diameter]
    if not sized or not _may_scale(profile):
        return profile
    halvings = _halvings(median(width for width, _ in sized))

    def octaves_off(width: float, scale: Scale) -> float:
        """How far objects so wide end up from a width that can be learned. A scene adds 1."""
        working = width * scale.ratio
        beyond = max(math.log2(NARROWEST / working), math.log2(working / WIDEST), 0)
        return beyond + scale.is_scene

    fixed = Scale(2.0**-halvings, is_scene=False)
    gain = fmean(octaves_off(width, own) - octaves_off(width, fixed) for width, own in sized)
    needed = FAMILIAR if len(sized) >= SEVERAL else RECOGNISED
    is_trusted = fmean(trial.merit for trial in trials) >= needed
    is_better = gain > (0.5 if is_trusted else -0.1)
    return with_diameter(profile, WORKING_DIAMETER * 2.0**halvings) if is_better else profile


def _halvings(diameter: float) -> int:
    """The fewest that bring objects to a width that can be learned. Doublings are negative."""
    if diameter > WIDEST:
        return math.ceil(math.log2(diameter / WIDEST))
    return min(math.floor(math.log2(diameter / NARROWEST)), 0)


def _may_scale(profile: LearnedProfile) -> bool:
    return profile.scale.diameter == "auto" and profile.scale.reduce == "auto"
