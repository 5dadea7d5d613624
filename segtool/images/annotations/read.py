"""From an annotation file of any format to the marks on each plane of its image."""

import contextlib
import functools
import json
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from segtool.errors import ImageError
from segtool.images.annotations import geojson, gis
from segtool.images.annotations.coco import Coco
from segtool.images.annotations.files import GIS_SUFFIXES, IMAGEJ_SUFFIXES, JSON_SUFFIXES
from segtool.images.annotations.imagej import read_rois
from segtool.images.annotations.labelme import labelme_shapes
from segtool.images.annotations.marks import Marks, paint
from segtool.images.annotations.shapes import Shape
from segtool.images.image import Header

_DAMAGE = (
    *(ValueError, LookupError, TypeError, AttributeError, OverflowError, RuntimeError, EOFError),
    *(struct.error, zipfile.BadZipFile, zlib.error),
)


def read_marks(path: Path, header: Header, coco_name: str = "") -> list[Marks]:
    """The marks that an annotation file puts on each plane of an image. Raises ImageError.

    Args:
        path: An ImageJ, GeoJSON, LabelMe, COCO or GIS file.
        header: The image's, which gives its size, its planes and its place on the map.
        coco_name: The image's name in a COCO file, which describes many.
    """
    with _reading():
        shapes, is_on_map = _read_shapes(path, header, coco_name)
        by_plane: list[list[Shape]] = [[] for _ in range(header.planes)]
        for shape in shapes:
            if not 0 <= shape.plane < header.planes:
                raise ImageError(f"it has a shape on plane {shape.plane + 1} of {header.planes}.")
            if shape.lines or not shape.is_stroke:
                by_plane[shape.plane].append(shape)
        painted = [paint(own, (header.height, header.width)) for own in by_plane]
    # Shapes on a map may lie beyond the image. In pixels, they were drawn on another one.
    if not is_on_map and (outside := sum(count for _, count in painted)):
        raise ImageError(
            f"{outside} of its shapes lie outside the image's {header.width} x {header.height} "
            "pixels. Was it drawn on another image, or at another size?"
        )
    return [marks for marks, _ in painted]


def coco_names(path: Path) -> list[str] | None:
    """The images that a COCO file lists, or None for any other file. Raises ImageError."""
    with _reading():
        document = _document(path)
    return list(document.images) if isinstance(document, Coco) else None


def may_be_on_map(path: Path) -> bool:
    """Whether a file's shapes may lie on a map, and so on several images. Raises ImageError."""
    with _reading():
        document = _document(path)
        if document is None or isinstance(document, Coco) or "shapes" in document:
            return path.suffix.lower() in GIS_SUFFIXES
        return not geojson.is_qupaths(document)


def _read_shapes(path: Path, header: Header, coco_name: str) -> tuple[list[Shape], bool]:
    if path.suffix.lower() in GIS_SUFFIXES:
        return gis.read_layers(path, header), True
    if path.suffix.lower() in IMAGEJ_SUFFIXES:
        return read_rois(path, header), False
    document = _document(path)
    if isinstance(document, Coco):
        return document.shapes(coco_name, header), False
    if "shapes" in document:
        return labelme_shapes(document, header), False
    features = geojson.features_of(document)
    if crs := geojson.map_crs(document, header):
        return geojson.feature_shapes(features, header, gis.placing(crs, header)), True
    return geojson.feature_shapes(features, header), False


def _document(path: Path) -> Any:
    if path.suffix.lower() not in JSON_SUFFIXES:
        return None
    status = path.stat()
    return _parse(path.absolute(), (status.st_mtime_ns, status.st_size))


@functools.lru_cache(maxsize=1)  # One COCO file serves every image.
def _parse(path: Path, _state: tuple[int, int]) -> Any:
    document = json.loads(path.read_bytes())
    return Coco(document) if isinstance(document, dict) and "images" in document else document


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except ImageError:
        raise
    except OSError as error:
        raise ImageError(f"{error.strerror or error}.") from error
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ImageError(
            f"it is not a whole ImageJ, GeoJSON, LabelMe, COCO or GIS file ({cause})."
        ) from error
