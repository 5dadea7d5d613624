"""The files beside an image that belong to it. Light to import."""

# Paths are strings here, since this runs for every file of a folder.
# ruff: noqa: PTH113, PTH122

import contextlib
import os
import re
from collections.abc import Callable

from segtool.images.formats import envi_header, first_bytes

_LONGEST_AUX_XML = 1 << 24
# GIS programs also leave mere statistics in an .aux.xml, whenever they show an image.
_MEANINGFUL_AUX_XML = re.compile(rb"<(SRS|GeoTransform|GCPList|NoDataValue|GeodataXform)\b")
_SIDECAR_NAME = re.compile(
    r"\.(aux\.xml|aux|msk|ovr|rrd|ige|hdr|prj|wld|lifext|(tf|jg|pg|j2|gf|bp|tiff?|jpe?g|png|jp2)w)$",
    re.IGNORECASE,
)


def is_sidecar_name(name: str) -> bool:
    """Whether a file has the suffix of one that only describes an image."""
    return bool(_SIDECAR_NAME.search(name))


def _is_file(path: str) -> bool:
    # Nearly every sidecar is absent, and `access` says so without the cost of an exception.
    return os.access(path, os.F_OK) and os.path.isfile(path)


def world_file(path: str, exists: Callable[[str], bool] = _is_file) -> str | None:
    """Such as `a.tfw`, `a.tifw` or `a.wld` for `a.tif`."""
    stem, suffix = os.path.splitext(path)
    endings = [f".{suffix[1]}{suffix[-1]}w", f"{suffix}w"] if len(suffix) > 2 else []
    cases = (case(ending) for ending in (*endings, ".wld") for case in (str.lower, str.upper))
    return next((stem + ending for ending in cases if exists(stem + ending)), None)


def gdal_sidecars(path: str, exists: Callable[[str], bool] = _is_file) -> list[str]:
    """The `.aux.xml` and `.msk` files that place or mask the image."""
    found = [path + ending for ending in (".msk", ".MSK") if exists(path + ending)][:1]
    if exists(aux := path + ".aux.xml"):
        with contextlib.suppress(OSError):
            if not _MEANINGFUL_AUX_XML.search(first_bytes(aux, _LONGEST_AUX_XML)):
                return found
        found.append(aux)
    return found


def sidecars(path: str, exists: Callable[[str], bool] = _is_file) -> list[str]:
    """Every other file whose change would change the image, those that a VRT names too."""
    stem, suffix = os.path.splitext(path)
    if suffix.lower() == ".vrt":
        from segtool.images.vrt import vrt_files

        return [*gdal_sidecars(path, exists), *vrt_files(path)]
    spill = stem + ".ige" if suffix.lower() == ".img" and exists(stem + ".ige") else None
    named = (world_file(path, exists), envi_header(path), spill)
    return [*filter(None, named), *gdal_sidecars(path, exists)]
