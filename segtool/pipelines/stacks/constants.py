"""The range and the working scale of a whole stack or clip, so that its results do not flicker."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from segtool.pipelines.runner import StageRunner
from segtool.pipelines.working_image import ArrayPlane, MappedPlane, Plane, map_plane, whole
from segtool.profiles.schema import InputSettings, LearnedProfile

if TYPE_CHECKING:
    from segtool.pipelines.rescaling.scale import Scale

_FEWEST_SAMPLED, _MOST_SAMPLED = 3, 64  # planes
_SAMPLED_VALUES = 1 << 24
_MOST_MEASURED = 5  # planes in which the objects' size is measured


def sample_planes(planes: Sequence[Plane]) -> list[ArrayPlane]:
    """Planes spread evenly from the first to the last, in memory."""
    room = _SAMPLED_VALUES // math.prod(planes[0].shape)
    count = min(max(room, _FEWEST_SAMPLED), _MOST_SAMPLED)
    return [held(planes[index]) for index in spread_evenly(len(planes), count)]


def spread_evenly(count: int, most: int) -> list[int]:
    """At most so many of `count` indices, from the first to the last."""
    return [round(index) for index in np.linspace(0, count - 1, min(count, most)).tolist()]


def held(plane: Plane) -> ArrayPlane:
    """The plane, read into memory."""
    pixels, valid = plane.read(slice(0, plane.shape[0]), slice(0, plane.shape[1]))
    return ArrayPlane(pixels, valid, plane.colour, plane.band_names)


def map_stack(sample: Sequence[ArrayPlane], settings: InputSettings) -> MappedPlane:
    """The first plane, with one range mapping that is fitted to all of the sample.

    To map another plane alike, replace the result's `source`.
    """
    valid = None
    if any(plane.valid is not None for plane in sample):
        everywhere = np.ones(sample[0].shape[:2], np.bool_)
        valid = np.concatenate([everywhere if p.valid is None else p.valid for p in sample])
    column = replace(sample[0], pixels=np.concatenate([p.pixels for p in sample]), valid=valid)
    return replace(map_plane(column, settings), source=sample[0])


def stack_scale(
    sample: Sequence[ArrayPlane], mapped: MappedPlane, profile: LearnedProfile, runner: StageRunner
) -> Scale:
    """The median working scale of a few planes, from the half with the most contrast."""
    from segtool.pipelines.learned import find_scale
    from segtool.pipelines.model import load_model
    from segtool.pipelines.rescaling.scale import Scale

    model = load_model(profile.merge.model)
    images = [whole(replace(mapped, source=plane)) for plane in sample]
    contrast = np.array([image.pixels[::4, ::4].std() for image in images])
    telling = np.flatnonzero(contrast >= np.median(contrast))
    chosen = spread_evenly(len(telling), _MOST_MEASURED)
    found = (find_scale(images[at], profile, model, runner) for at in telling[chosen])
    scales = sorted(
        Scale(rescaling.scale, atom_settings.is_scene) for rescaling, atom_settings in found
    )
    return scales[len(scales) // 2]
