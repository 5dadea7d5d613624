"""Shapes on the map, in any CRS: GeoPackages and shapefiles. Needs the `geo` extra."""

import importlib.util
from pathlib import Path
from typing import Any

import numpy as np

from segtool.errors import ImageError
from segtool.images.annotations.geojson import Placing, feature_shapes
from segtool.images.annotations.shapes import Points, Shape, as_points
from segtool.images.decoding import missing_extra
from segtool.images.formats import first_bytes
from segtool.images.gdal_access import gdal
from segtool.images.image import Header

# GDAL goes by content, and some of its other formats can name any file or address.
_SIGNATURES = {".gpkg": b"SQLite format 3\0", ".shp": b"\0\0\x27\x0a"}
_OFF_THE_MAP = -1e7  # pixels


def read_layers(path: Path, header: Header) -> list[Shape]:
    """The shapes of every layer."""
    _check_extra()
    import pyogrio
    import shapely

    if not first_bytes(str(path), 16).startswith(_SIGNATURES[path.suffix.lower()]):
        raise ImageError("it is not a GeoPackage or a shapefile.")
    shapes = []
    try:
        for layer, kind in pyogrio.list_layers(path.absolute()):
            if kind is not None:
                about, _, geometries, columns = pyogrio.raw.read(path.absolute(), layer=layer)
                rows = zip(shapely.from_wkb(geometries), *map(_values, columns), strict=True)
                features: list[Any] = [
                    {
                        "geometry": geometry and geometry.__geo_interface__,
                        "properties": dict(zip(about["fields"], values, strict=True)),
                    }
                    for geometry, *values in rows
                ]
                shapes += feature_shapes(features, header, placing(about["crs"], header))
    except (RuntimeError, shapely.errors.ShapelyError) as error:  # pyogrio's are RuntimeErrors
        raise ValueError(str(error)) from error
    return shapes


def placing(crs: str | None, header: Header) -> Placing:
    """From coordinates in a CRS to the image's pixels. With no CRS, they are in the image's own."""
    if header.georeference is None or header.georeference.transform is None:
        raise ImageError("its shapes lie on a map, and the image has no georeference.")
    _check_extra()
    from rasterio import warp

    x, x_column, x_row, y, y_column, y_row = header.georeference.transform
    inverse = np.linalg.inv([[x_column, y_column], [x_row, y_row]])
    own = header.georeference.crs()
    with gdal() as rasterio:
        given = rasterio.CRS.from_user_input(crs) if crs and own else own
    is_same = given == own

    def place(coordinates: Any) -> Points:
        points = as_points(coordinates)
        if not is_same:
            try:
                with gdal():
                    points = np.column_stack(warp.transform(given, own, *points.T))
            except Exception:  # rasterio has no public class for "beyond the projection's reach".
                return np.full_like(points, _OFF_THE_MAP)
        pixels: Points = (points - (x, y)) @ inverse
        return np.nan_to_num(pixels, False, *[_OFF_THE_MAP] * 3)

    return place


def _values(column: Any) -> list[Any]:
    """pyogrio gives a column of whole numbers with gaps as floats, and the gaps as NaN."""
    if column.dtype.kind != "f":
        return list(column.tolist())
    return [None if np.isnan(value) else _whole(value) for value in column.tolist()]


def _whole(value: float) -> float:
    return int(value) if value.is_integer() else value


def _check_extra() -> None:
    if not all(map(importlib.util.find_spec, ("pyogrio", "rasterio", "shapely"))):
        raise missing_extra("a file of shapes on a map", "geo")
