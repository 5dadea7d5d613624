"""The kinds of output that `--save` knows. Light to import."""

import importlib.util
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeGuard

from segtool.errors import ImageError, UsageError, extra_cure
from segtool.profiles.fields import suggestion
from segtool.profiles.models import has_classes
from segtool.profiles.schema import LearnedProfile, Profile, WatershedProfile

if TYPE_CHECKING:
    from segtool.images.georeference import Georeference

KINDS = (
    *("labels", "overlay", "mean", "atoms", "edges", "strength", "regions", "polygons"),
    *("objects", "cutout", "rois", "linked", "classes"),
)
# These need no background. For any other kind, a profile without a model runs `default` to find it.
KINDS_WITHOUT_BACKGROUND = ("labels", "overlay", "mean", "atoms", "edges", "strength", "linked")
# These are painted on the whole image at once, so it cannot be streamed.
WHOLE_IMAGE_KINDS = ("edges", "strength")


class Output(NamedTuple):
    """The content of OUT/<kind>/<NAME><suffix>, or a finished file that holds it."""

    suffix: str
    data: bytes | Path


def default_kinds(profile: Profile) -> tuple[str, ...]:
    """What a run into a new folder saves if it is not told."""
    if has_classes(profile):
        return ("labels", "overlay", "classes")
    counts = isinstance(profile, LearnedProfile) and profile.merge.model == "objects"
    return ("labels", "overlay", "objects") if counts else ("labels", "overlay")


def kinds_for(profile: Profile) -> tuple[str, ...]:
    """The kinds that a profile can give: only a watershed has reliable edges."""
    is_able = {"edges": isinstance(profile, WatershedProfile), "classes": has_classes(profile)}
    return tuple(kind for kind in KINDS if is_able.get(kind, True))


def check_kinds(kinds: Iterable[str], profile: Profile) -> None:
    """Raise UsageError for a kind that is unknown, or that this profile cannot give."""
    for kind in kinds:
        if kind not in KINDS:
            raise UsageError(
                f"unknown output kind '{kind}'.{suggestion(kind, KINDS)} "
                f"The kinds are {', '.join(KINDS)}."
            )
        if kind == "classes" and not has_classes(profile):
            raise UsageError(
                "this profile's model knows no classes. Leave that kind out, or make one with "
                "`segtool train` from annotations that have class names."
            )
        if kind not in kinds_for(profile):
            raise UsageError(
                f"this profile has no watershed, so it cannot save '{kind}'. "
                "Leave that kind out, or use a profile such as default or merge-c2."
            )


def is_on_map(georeference: Georeference | None) -> TypeGuard[Georeference]:
    """Whether an image's polygons are a GeoPackage. Control points alone do not place them."""
    return georeference is not None and georeference.transform is not None


def check_extras(kinds: Collection[str], georeference: Georeference | None) -> None:
    """Raise ImageError if an output of this image needs packages that are not installed."""
    needs_geo = "polygons" in kinds and is_on_map(georeference)
    if needs_geo and not all(map(importlib.util.find_spec, ("pyogrio", "rasterio", "shapely"))):
        raise ImageError(
            f"the polygons of a georeferenced image need the geo extra. {extra_cure('geo')}"
        )
