"""The one way from pixels to a segmentation, for Python callers and the commands alike."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from segtool.errors import ImageError
from segtool.pipelines.ranges.nodata import differs_from
from segtool.pipelines.runner import StageRunner
from segtool.pipelines.segmentation import Segmentation
from segtool.pipelines.working_image import ArrayPlane, Plane, WindowedImage, map_plane, whole
from segtool.profiles.load import builtin_names, load_profile
from segtool.profiles.models import own_model
from segtool.profiles.schema import C1Profile, C2Profile, LearnedProfile, Profile, SrmProfile

# Resolving a profile takes a tenth of the time of the fastest one on a small image.
_builtin_names, _builtin = functools.cache(builtin_names), functools.cache(load_profile)


def segment(
    array: ArrayLike,
    profile: str | Path = "default",
    overrides: Mapping[str, object] | None = None,
    mask: ArrayLike | None = None,
) -> Segmentation:
    """Split an H x W or H x W x bands array into regions. Three bands are R, G and B.

    `profile` is a built-in name or a path, and `overrides` maps dotted keys to values, as in
    `{"merge.detail": 0.7}`. `mask` is H x W and true where there is data. NaN, infinity and the
    masked values of a masked array are no data too.
    """
    pixels = np.asarray(array)
    if pixels.ndim not in (2, 3) or pixels.size == 0 or pixels.dtype.kind not in "buif":
        raise ImageError(
            "Expected real numbers in an H x W or H x W x bands array, "
            f"not {pixels.dtype} in the shape {pixels.shape}."
        )
    pixels = np.atleast_3d(pixels)
    valid = None if mask is None else np.asarray(mask, np.bool_)
    if valid is not None and valid.shape != pixels.shape[:2]:
        raise ImageError(f"The mask's shape is {valid.shape}; the image's is {pixels.shape[:2]}.")
    if isinstance(array, np.ma.MaskedArray):
        unmasked = np.asarray(~np.ma.getmaskarray(array).reshape(pixels.shape).any(axis=2))
        valid = unmasked if valid is None else valid & unmasked
    is_fixed = not overrides and profile in _builtin_names()
    settings = _builtin(profile) if is_fixed else load_profile(profile, overrides)
    if settings.input.nodata is not None:
        has_data = differs_from(pixels, settings.input.nodata)
        valid = has_data if valid is None else valid & has_data
    if not isinstance(settings, LearnedProfile) or own_model(settings):
        # The background may be judged later, when the caller has put other pixels in the arrays.
        pixels, valid = pixels.copy(), None if valid is None else valid.copy()
    colour = pixels.shape[2] == 3 and settings.input.layers != "bands"
    return segment_plane(ArrayPlane(pixels, valid, colour), settings)


def segment_plane(
    plane: Plane,
    profile: Profile,
    *,
    cache: dict[str, Any] | None = None,
    threads: int = 1,
    progress: Callable[[int, int], None] | None = None,
) -> Segmentation:
    """Segment one plane. Of a streamed one, a watershed profile holds only a few tiles at once.

    One `cache` for many profiles on one plane computes the stages that they share once.
    `progress` hears how many tiles are done, and of how many.
    """

    def mapped() -> WindowedImage:
        image = map_plane(plane, profile.input)
        return image if plane.is_streamed else whole(image)

    runner = StageRunner(cache, threads, progress)
    return segment_image(runner.shared("image", profile.input, mapped), profile, runner)


def judging_profile() -> LearnedProfile:
    """The profile that judges the background for those that do not."""
    return cast(LearnedProfile, _builtin())


def segment_image(image: WindowedImage, profile: Profile, runner: StageRunner) -> Segmentation:
    """Segment a plane whose range is already mapped."""
    uncut = msgspec.structs.replace(profile, regions=None, region_size=None)
    result = runner.shared("tree", uncut, lambda: _run_pipeline(image, uncut, runner))
    if result.background is None:
        unshared = StageRunner(threads=runner.threads, scale=runner.scale)
        judge = functools.partial(_run_pipeline, image, judging_profile(), unshared)
        result = dataclasses.replace(result, background=judge)
    if profile.region_size is not None:
        area = result.area
        return result.stopped_at(max(round(area / profile.region_size), min(area, 1)))
    return result if profile.regions is None else result.stopped_at(profile.regions)


def _run_pipeline(image: WindowedImage, profile: Profile, runner: StageRunner) -> Segmentation:
    # Imported late: a process pays only for the kernels of its own pipeline.
    if isinstance(profile, LearnedProfile):
        from segtool.pipelines.learned import segment_by_model

        return segment_by_model(image, profile, runner)
    if isinstance(profile, C1Profile | C2Profile):
        from segtool.pipelines.natural_clusters import segment_by_criterion

        return segment_by_criterion(image, profile, runner)
    from segtool.pipelines.graph import segment_by_graph, segment_by_srm

    if isinstance(profile, SrmProfile):
        return segment_by_srm(whole(image), profile)
    return segment_by_graph(whole(image), profile, runner)
