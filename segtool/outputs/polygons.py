"""One polygon per region: GeoJSON in pixel coordinates, or a GeoPackage for a map."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from segtool.images.image import Image
from segtool.outputs.encode import File, write_chunks
from segtool.outputs.geopackage import write_geopackage
from segtool.outputs.kinds import is_on_map
from segtool.outputs.planes import LabelPlane, label_bands
from segtool.outputs.polygons_simplify import simplify_rings
from segtool.outputs.polygons_trace import Rings, rings_by_region, trace_rings
from segtool.outputs.regions import region_tables
from segtool.outputs.runs import Array, find_runs
from segtool.profiles.schema import Profile
from segtool.structures.compiled import helper, kernel

Axes = Sequence[tuple[str, int]]

# QuPath reads objectType, name, measurements and the geometry's plane; other tools the rest.
_FEATURE = (
    b'{"type":"Feature","geometry":{"type":"Polygon","coordinates":[[%(rings)b]]%(slice)b},'
    b'"properties":{"objectType":"annotation","name":"%(label)d",'
    b'"measurements":{"label":%(label)d},"label":%(label)d,"plane":%(plane)d}}'
)
_LONGEST_POINT = len("[2147483647,2147483647],")
_OPEN, _COMMA, _CLOSE, _ZERO = b"[,]0"


def write_polygons(
    file: File, image: Image, results: Sequence[LabelPlane], profile: Profile
) -> str:
    outlines = (outline_regions(result, profile.polygons.simplify) for result in results)
    if not is_on_map(image.header.georeference):
        write_chunks(file, geojson_chunks(outlines, image.header.plane_axes))
        return ".geojson"
    write_geopackage(file, list(region_tables(image, results)), outlines, image.header.georeference)
    return ".gpkg"


def outline_regions(labels: LabelPlane, simplify: float) -> Rings:
    """The outlines of one plane, within `simplify` pixels of the pixel sides."""
    return simplify_rings(trace_rings(find_runs(label_bands(labels))), simplify)


def geojson_chunks(planes: Iterable[Rings], plane_axes: Axes = ()) -> Iterator[bytes]:
    """A FeatureCollection, a feature at a time."""
    yield b'{"type":"FeatureCollection","features":['
    separator = b"\n"
    for plane, rings in enumerate(planes):
        slice_ = b',"plane":{"c":-1,"z":%d,"t":%d}' % _slice_and_time(plane, plane_axes)
        buffer = np.empty(_LONGEST_POINT * np.diff(rings.first).max(initial=0), np.uint8)
        for label, outlines in rings_by_region(rings):
            text = b"],[".join(buffer[: _print_points(ring, buffer)].tobytes() for ring in outlines)
            fields = {b"rings": text, b"slice": slice_, b"label": label, b"plane": plane}
            yield separator + _FEATURE % fields
            separator = b",\n"
    yield b"\n]}\n"


def _slice_and_time(plane: int, axes: Axes) -> tuple[int, int]:
    """QuPath knows only Z and T, so every other kind of plane counts as Z."""
    z, time, slices = 0, 0, 1
    for name, size in reversed(axes):
        plane, index = divmod(plane, size)
        if name == "T":
            time = index
        else:
            z, slices = z + index * slices, slices * size
    return z + plane * slices, time


@kernel
def _print_points(points: Array, text: Array) -> int:
    """Write `[x,y],[x,y]` and return its length. A JSON library would need a list per point."""
    end = 0
    for point in range(len(points)):
        text[end] = _OPEN
        end = _print_number(points[point, 0], text, end + 1)
        text[end] = _COMMA
        end = _print_number(points[point, 1], text, end + 1)
        text[end], text[end + 1] = _CLOSE, _COMMA
        end += 2
    return end - 1


@helper
def _print_number(number: int, text: Array, start: int) -> int:
    end, limit = start + 1, 10
    while number >= limit:
        end, limit = end + 1, limit * 10
    for place in range(end - 1, start - 1, -1):
        text[place] = _ZERO + number % 10
        number //= 10
    return end
