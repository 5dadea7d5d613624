"""GeoJSON: QuPath's and segtool's in pixels, and a GIS's on the map."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from segtool.errors import ImageError
from segtool.images.annotations.shapes import (
    BACKGROUND,
    IGNORED,
    Points,
    Shape,
    as_points,
    class_name,
    plane_at,
)
from segtool.images.image import Header

type Json = Mapping[str, Any]
type Placing = Callable[[Any], Points]  # from a list of the file's coordinates to pixels

CLASS_FIELDS = ("classification", "class", "class_name", "classname", "category", "label", "name")
_LONGITUDE_AND_LATITUDE = "OGC:CRS84"


def features_of(document: Any) -> list[Json]:
    """QuPath saves a collection, a bare list of features, or one feature."""
    return document if isinstance(document, list) else document.get("features", [document])


def is_qupaths(document: Any) -> bool:
    """Whether it is in QuPath's dialect, whose coordinates are always pixels."""
    return any("objectType" in _fields(feature) for feature in features_of(document))


def map_crs(document: Any, header: Header) -> str | None:
    """The CRS of the coordinates, or None if they are pixels."""
    if isinstance(document, dict) and document.get("crs"):
        name = document["crs"]["properties"]["name"]
        if name.endswith("CRS84"):
            return _LONGITUDE_AND_LATITUDE
        if code := re.search(r"(EPSG|ESRI):(?:[\d.]*:)?(\d+)$", name):
            return f"{code[1]}:{code[2]}"
        raise ImageError(f"its CRS, {name}, has no EPSG code. Save it as a GeoPackage.")
    is_on_map = header.georeference is not None and header.georeference.transform is not None
    return _LONGITUDE_AND_LATITUDE if is_on_map and not is_qupaths(document) else None


def feature_shapes(features: list[Json], header: Header, place: Placing = as_points) -> list[Shape]:
    """One shape for each feature that has a geometry."""
    shapes = []
    for feature in features:
        if geometry := feature["geometry"]:
            fields, parts = _fields(feature), list(_parts(geometry))
            polygons = [[*map(place, part)] for kind, part in parts if kind == "Polygon"]
            lines = [place(part) for kind, part in parts if kind != "Polygon"]
            plane = _plane(geometry, fields, header)
            shapes.append(Shape(_name(fields), polygons, lines=lines, plane=plane))
    return shapes


def _fields(feature: Json) -> Json:
    return feature.get("properties") or {}


def _parts(geometry: Json) -> Iterator[tuple[str, Any]]:
    kind = geometry["type"]
    if kind == "GeometryCollection":
        for member in geometry["geometries"]:
            yield from _parts(member)
    else:
        parts = geometry["coordinates"] if kind.startswith("Multi") else [geometry["coordinates"]]
        yield from ((kind.removeprefix("Multi"), part) for part in parts if len(part))


def _name(fields: Json) -> str:
    own = {key.casefold(): value for key, value in fields.items() if value not in (None, "")}
    if "objecttype" in own:  # In QuPath a name tells objects apart, and is not their class.
        given = own.get("classification", {})
        name = given.get("name") or ": ".join(given.get("names", ()))
        word = class_name(own.get("name"))
        return class_name(name) or (word if word in (BACKGROUND, IGNORED) else "")
    # A number under `label` or `name` counts objects.
    keys = (key for key in CLASS_FIELDS if key in own)
    value = next((own[key] for key in keys if "class" in key or isinstance(own[key], str)), "")
    name = class_name(value.get("name") if isinstance(value, dict) else value)
    return name or (BACKGROUND if own.get("is_background") else "")


def _plane(geometry: Json, fields: Json, header: Header) -> int:
    if "plane" in geometry:
        return plane_at(geometry["plane"].get("z", 0), geometry["plane"].get("t", 0), header)
    return int(fields.get("plane") or 0)
