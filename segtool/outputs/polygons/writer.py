"""One polygon per region: GeoJSON in pixel coordinates, or a GeoPackage for a map."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from segtool.images.image import Header, Image
from segtool.outputs.display import class_colour
from segtool.outputs.encode import File, write_chunks
from segtool.outputs.kinds import is_on_map
from segtool.outputs.planes import LabelPlane, class_names, label_strips, slice_and_time
from segtool.outputs.polygons.geopackage import write_geopackage
from segtool.outputs.polygons.simplify import simplify_rings
from segtool.outputs.polygons.trace import Rings, rings_by_region, trace_rings
from segtool.outputs.regions.table import Table, region_tables
from segtool.outputs.run_lengths import find_runs
from segtool.profiles.schema import Profile

_FEATURE = (
    b'{"type":"Feature","geometry":{"type":"Polygon","coordinates":[%b],'
    b'"plane":{"c":-1,"z":%d,"t":%d}},"properties":%b}'
)
# QuPath leaves a class whose name ends in * out of its measurements.
_BACKGROUND_CLASS = {"name": "Background*", "color": (180, 180, 180)}
_ROWS_AT_ONCE = 1 << 12


def write_polygons(
    file: File, image: Image, results: Sequence[LabelPlane], profile: Profile
) -> str:
    outlines = (outline_regions(result, profile.polygons.simplify) for result in results)
    tables = region_tables(image, results)
    if not is_on_map(image.header.georeference):
        write_chunks(file, geojson_chunks(outlines, tables, class_names(results[0]), image.header))
        return ".geojson"
    write_geopackage(file, list(tables), outlines, image.header.georeference)
    return ".gpkg"


def outline_regions(labels: LabelPlane, simplify: float) -> Rings:
    """The outlines of one plane, within `simplify` pixels of the pixel sides."""
    return simplify_rings(trace_rings(find_runs(label_strips(labels))), simplify)


def geojson_chunks(
    outlines: Iterable[Rings], tables: Iterable[Table], classes: Sequence[str], header: Header
) -> Iterator[bytes]:
    """A FeatureCollection, a feature at a time, from each plane's outlines and region table."""
    yield b'{"type":"FeatureCollection","features":['
    separator = b"\n"
    for plane, (rings, table) in enumerate(zip(outlines, tables, strict=True)):
        position = slice_and_time(plane, header)
        for (_, own), row in zip(rings_by_region(rings), _rows(table), strict=True):
            text = b",".join(msgspec.json.encode(ring.tolist()) for ring in own)
            properties = msgspec.json.encode(_properties(row, classes))
            yield separator + _FEATURE % (text, *position, properties)
            separator = b",\n"
    yield b"\n]}\n"


def _rows(table: Table) -> Iterator[dict[str, Any]]:
    for first in range(0, len(table["label"]), _ROWS_AT_ONCE):
        columns = (column[first : first + _ROWS_AT_ONCE].tolist() for column in table.values())
        yield from (dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True))


def _properties(row: dict[str, Any], classes: Sequence[str]) -> dict[str, Any]:
    """QuPath reads objectType, name, measurements and classification; other tools the rest."""
    measurements = {
        name: +value  # QuPath takes only numbers, so a flag becomes 0 or 1.
        for name, value in row.items()
        if not isinstance(value, str) and math.isfinite(value) and name != "plane"
    }
    properties = {"objectType": "annotation", "name": str(row["label"])}
    if name := row.get("class"):
        own = {"classification": {"name": name, "color": class_colour(classes.index(name) + 1)}}
    else:
        own = {"classification": _BACKGROUND_CLASS} if row["is_background"] else {}
    plain = ("label", "plane", "is_background", "area_unit", "class")
    return (
        properties | own | {"measurements": measurements} | {k: row[k] for k in plain if k in row}
    )
