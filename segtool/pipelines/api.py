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
from segtool.pipelines.allocator import reuse_freed_memory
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
    """Split an image into its natural regions.

    The default profile cuts the image into small atoms, and merges them until all neighbours are
    distinct, after Tan and Yung, "Merging toward natural clusters" (2009). A fitted model judges
    what is distinct. The first call after installing compiles the kernels that it needs.

    Args:
        array: H x W or H x W x bands, of any real type and range. Three bands are R, G and B.
        profile: A built-in name, as `segtool profiles` lists them, or the path of a YAML file.
        overrides: Settings by dotted key, as `--set` takes them. Sizes are in pixels.
        mask: H x W, true where there is data. NaN, infinity, the masked values of a masked array
            and the value `input.nodata` are no data too.

    Returns:
        The labels, which of them are background, and the merges that lead to other cuts.

    Raises:
        ImageError: The array or the mask has the wrong shape or type, or does not suit the profile.
        ProfileError: The profile or an override is invalid.

    Examples:
        Two squares on a dark ground are three regions, of which two are objects:

        >>> import numpy as np
        >>> import segtool
        >>> image = np.full((80, 120), 30, np.uint8)
        >>> image[20:50, 15:45], image[30:60, 70:100] = 220, 140
        >>> result = segtool.segment(image)
        >>> result
        <Segmentation of 120 x 80 pixels: 3 regions>
        >>> result.object_count
        2

        Another method, told how many regions to leave:

        >>> segtool.segment(image, "graph", {"regions": 2}).regions
        2

        Pixels outside the mask get the label 0:

        >>> has_data = np.ones(image.shape, bool)
        >>> has_data[:, :3] = False
        >>> segtool.segment(image, mask=has_data).labels[0, :6].tolist()
        [0, 0, 0, 1, 1, 1]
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

    Args:
        plane: An `ArrayPlane`, or one from `Image.plane`. Its values are the file's own.
        profile: From `load_profile`.
        cache: Give one dictionary, empty at first, to calls with several profiles on one plane. The
            stages that they share are then computed once.
        threads: How many tiles or strips may be worked on at once.
        progress: Is told how many tiles are done, and of how many.
    """

    def mapped() -> WindowedImage:
        image = map_plane(plane, profile.input)
        return image if plane.is_streamed else whole(image)

    runner = StageRunner(cache, threads, progress)
    return segment_image(runner.shared("image", profile.input, mapped), profile, runner)


def judging_profile() -> LearnedProfile:
    """`default`, which finds the background for profiles that have no model to do so."""
    return cast(LearnedProfile, _builtin())


def segment_image(image: WindowedImage, profile: Profile, runner: StageRunner) -> Segmentation:
    """Segment an image that is already in 8 bits, and cut it at any `regions` or `region_size`."""
    reuse_freed_memory()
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
