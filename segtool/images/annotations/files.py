"""Which files hold annotations. Light to import."""

import re
import zipfile
from pathlib import Path

from segtool.images.formats import first_bytes

GIS_SUFFIXES = (".gpkg", ".shp")
IMAGEJ_SUFFIXES = (".roi", ".zip")
JSON_SUFFIXES = (".geojson", ".json")
ANNOTATION_SUFFIXES = GIS_SUFFIXES + IMAGEJ_SUFFIXES + JSON_SUFFIXES

_JSON_KEY = re.compile(rb'"(shapes|features|geometry|annotations|categories|licenses|images)"\s*:')


def looks_like_annotations(path: Path) -> bool:
    """JSON and ZIP files have many other uses beside images, so their content decides."""
    suffix = path.suffix.lower()
    try:
        if suffix == ".json":
            return bool(_JSON_KEY.search(first_bytes(str(path), 1 << 16)))
        if suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                return any(map(is_roi_entry, archive.namelist()))
    except OSError, zipfile.BadZipFile:
        return True  # so that it fails by name, instead of being left out
    return suffix in ANNOTATION_SUFFIXES


def is_roi_entry(name: str) -> bool:
    """macOS adds a hidden twin of each file to an archive."""
    return name.lower().endswith(".roi") and not name.rpartition("/")[2].startswith("._")
