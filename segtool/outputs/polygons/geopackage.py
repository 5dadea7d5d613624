"""Polygons on the map, with the region table as their attributes. Needs the `geo` extra."""

import contextlib
import warnings
from collections.abc import Iterable, Iterator
from itertools import batched, islice
from pathlib import Path

import numpy as np

from segtool.errors import ImageError
from segtool.images.georeference import Georeference, Transform
from segtool.outputs.encode import File
from segtool.outputs.polygons.trace import Rings, rings_by_region
from segtool.outputs.regions.table import Table
from segtool.structures.arrays import Array

_POLYGONS_AT_ONCE = 20_000
_PLACED_AT_ONCE = 256
_MOST_ATTRIBUTES = 1998  # SQLite has 2,000 columns, and the id and the geometry take two


def write_geopackage(
    file: File, tables: list[Table], outlines: Iterable[Rings], georeference: Georeference
) -> None:
    """Write each plane's table and outlines to one layer. The georeference needs a transform."""
    from pyogrio import raw

    transform, crs = georeference.transform, georeference.crs()
    assert transform is not None
    polygons = (polygon for rings in outlines for polygon in _as_wkb(rings, transform))
    table = {name: np.concatenate([each[name] for each in tables]) for name in tables[0]}
    if len(table) > _MOST_ATTRIBUTES:
        raise ImageError(
            f"its bands give {len(table)} attributes, and a GeoPackage holds {_MOST_ATTRIBUTES}. "
            "Keep fewer bands in the file, or use an output folder that does not save polygons."
        )
    count = max(1, len(table["label"]))  # an image of no data still gets its layer
    step = _POLYGONS_AT_ONCE if isinstance(file, Path) else count  # only a real file can grow
    with warnings.catch_warnings(), _disk_errors(file):
        warnings.filterwarnings("ignore", "'crs' was not provided")  # the source has none either
        warnings.filterwarnings("ignore", ".*extension")  # the file gets its name later
        for first in range(0, count, step):
            raw.write(
                file,
                np.array(list(islice(polygons, step)), object),
                [column[first : first + step] for column in table.values()],
                list(table),
                layer="regions",
                driver="GPKG",
                geometry_type="Polygon",
                crs=crs.to_wkt(version="WKT2_2019") if crs else None,
                dataset_options={"VERSION": "1.2"},  # older GDAL and QGIS warn about later ones
                append=first > 0,
            )


@contextlib.contextmanager
def _disk_errors(file: File) -> Iterator[None]:
    """A full disk must stop the run as for any other file, but GDAL does not name that cause."""
    from pyogrio.errors import DataSourceError, FeatureError

    try:
        yield
    except (DataSourceError, FeatureError) as error:
        if isinstance(file, Path):
            raise OSError("a GeoPackage could not be stored") from error
        raise


def _as_wkb(rings: Rings, transform: Transform) -> Iterator[bytes]:
    """Each region's polygon. Placing many at once spares NumPy's overhead for each ring."""
    import shapely

    regions = (outlines for _, outlines in rings_by_region(rings))
    for batch in batched(regions, _PLACED_AT_ONCE, strict=False):
        own = [ring for outlines in batch for ring in outlines]
        points = _placed(np.concatenate(own), transform)
        offsets = np.cumsum([0, *map(len, own)]), np.cumsum([0, *map(len, batch)])
        polygons = shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, offsets)
        yield from shapely.to_wkb(polygons)


def _placed(points: Array, transform: Transform) -> Array:
    # No matrix product: its rounding can vary, and neighbours must share their points exactly.
    x, x_column, x_row, y, y_column, y_row = transform
    columns, rows = points.T
    return np.column_stack(
        [x + columns * x_column + rows * x_row, y + columns * y_column + rows * y_row]
    )
