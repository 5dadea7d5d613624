"""Where an image lies on the map, held as the GeoTIFF tags that its outputs get."""

import functools
import io
import math
import re
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from tifffile import TiffPage

type Transform = tuple[float, float, float, float, float, float]

PIXEL_SCALE, TIE_POINTS, TRANSFORMATION, RPC = 33550, 33922, 34264, 50844
GEO_KEYS, GEO_DOUBLES, GEO_TEXT = 34735, 34736, 34737
_PLACING_TAGS = (PIXEL_SCALE, TIE_POINTS, TRANSFORMATION, RPC)

_MODEL_KEY, _PROJECTED = 1024, 1
_RASTER_TYPE_KEY, _PIXEL_IS_POINT = 1025, 2
_PROJECTION_KEY, _METHOD_KEY, _LINEAR_UNIT_KEY = 3072, 3075, 3076
_METRES_PER_UNIT = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}
# On WGS 84, ETRS89, NAD83 and GDA94.
_UTM = (range(32601, 32761), range(25828, 25839), range(26901, 26924), range(28348, 28359))

# Mercator and its cylindrical kin, whose metres are far from metres on the ground: as WKT
# names them and, for use without GDAL, as GeoTIFF methods, EPSG codes and words.
_STRETCHED_METHOD = re.compile(r'METHOD\["(Mercator|Popular Vis|Equidistant Cyl|Miller)')
_STRETCHED_METHODS = (7, 17, 20)
_STRETCHED_CODES = (3857, 3395, 3785, 3832, 3994, 4087, 32662, 32663)
_STRETCHED_NAME = re.compile(rb"(?<!transverse.)(?<!oblique.)mercator", re.IGNORECASE)


class GeoTag(NamedTuple):
    """A TIFF tag, in the form that tifffile's `extratags` takes."""

    code: int
    datatype: int
    length: int
    value: Any


@dataclass(frozen=True)
class Georeference:
    """The raw GeoTIFF tags of a file."""

    tags: tuple[GeoTag, ...]

    def values(self, code: int) -> tuple[Any, ...]:
        """The numbers in one tag; none if it is absent."""
        found = [np.ravel(tag.value).tolist() for tag in self.tags if tag.code == code]
        return tuple(found[0]) if found else ()

    def key(self, key: int) -> int | None:
        """The value of a GeoKey that is a single code."""
        directory = self.values(GEO_KEYS)
        for start in range(4, len(directory) - 3, 4):
            if directory[start : start + 2] == (key, 0):
                return int(directory[start + 3])
        return None

    @property
    def transform(self) -> Transform | None:
        """From pixel corners to map coordinates, in GDAL's order. None if there is no such map.

        x = t[0] + column * t[1] + row * t[2], and y = t[3] + column * t[4] + row * t[5].
        A file that is placed by control points alone has none.
        """
        matrix, scale, tie = map(self.values, (TRANSFORMATION, PIXEL_SCALE, TIE_POINTS))
        if len(scale) >= 2 and len(tie) >= 6 and scale[0] and scale[1]:
            # As in GDAL, rows run southwards whatever the sign of the scale.
            x_column, x_row, y_column, y_row = scale[0], 0.0, 0.0, -abs(scale[1])
            x, y = tie[3] - tie[0] * x_column, tie[4] - tie[1] * y_row
        elif len(matrix) == 16:
            x_column, x_row, _, x, y_column, y_row, _, y = matrix[:8]
        else:
            return None
        if self.key(_RASTER_TYPE_KEY) == _PIXEL_IS_POINT:
            x, y = x - (x_column + x_row) / 2, y - (y_column + y_row) / 2
        return x, x_column, x_row, y, y_column, y_row

    @property
    def extratags(self) -> list[Any]:
        """For tifffile to write."""
        return [(*tag, True) for tag in self.tags]

    def crs(self) -> Any:
        """As a rasterio CRS, or None. GDAL reads the keys, so one with no EPSG code works too."""
        import tifffile

        file = io.BytesIO()
        tifffile.imwrite(file, np.zeros((1, 1), np.uint8), extratags=self.extratags)
        return _crs_of(file.getvalue())

    def ground_size(self) -> tuple[float, float] | None:
        """A pixel's width and height in metres, if map units are lengths on the ground."""
        if self.transform is None or (metres := self._metres_per_unit()) is None:
            return None
        _, x_column, x_row, _, y_column, y_row = self.transform
        width = math.hypot(x_column, y_column)
        area = abs(x_column * y_row - x_row * y_column)  # right under shear too
        return (width * metres, area / width * metres) if area else None

    def _metres_per_unit(self) -> float | None:
        code, unit = self.key(_PROJECTION_KEY), self.key(_LINEAR_UNIT_KEY)
        if any(code in zones for zones in _UTM) and unit in (None, 9001):
            return 1.0
        if find_spec("rasterio"):
            crs = self.crs()
            if not crs or not crs.is_projected:
                return None
            is_stretched = _STRETCHED_METHOD.search(crs.to_wkt(version="WKT2_2019"))
            return None if is_stretched else float(crs.linear_units_factor[1])
        citation = b"".join(tag.value for tag in self.tags if tag.code == GEO_TEXT)
        if (
            self.key(_MODEL_KEY) != _PROJECTED
            or self.key(_METHOD_KEY) in _STRETCHED_METHODS
            or code in _STRETCHED_CODES
            or _STRETCHED_NAME.search(citation)
        ):
            return None
        return _METRES_PER_UNIT.get(unit or 0)


@functools.lru_cache(maxsize=16)
def _crs_of(geotiff: bytes) -> Any:
    from segtool.images.gdal_access import gdal

    with gdal() as rasterio, rasterio.MemoryFile(geotiff) as file, file.open() as dataset:
        return dataset.crs


def is_georeferenced(page: TiffPage) -> bool:
    return any(code in page.tags for code in _PLACING_TAGS)


def read_georeference(page: TiffPage) -> Georeference | None:
    """The page's GeoTIFF tags, if they place it."""
    if not is_georeferenced(page):
        return None
    tags, file = [], page.parent.filehandle
    for code in sorted({*_PLACING_TAGS, GEO_KEYS, GEO_DOUBLES, GEO_TEXT}):
        if tag := page.tags.get(code):
            value = tag.value
            if code == GEO_TEXT:  # GeoKeys point into it by byte, so it must not change.
                file.seek(tag.valueoffset)
                value = file.read(tag.count)
            tags.append(GeoTag(code, int(tag.dtype), tag.count, value))
    return Georeference(tuple(tags))
