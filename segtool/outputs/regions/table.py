"""The region table: one row per region, under scikit-image's names and conventions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from segtool.images.image import Image, PixelSize
from segtool.images.strips import pixel_strips
from segtool.outputs.csv_text import csv_bytes
from segtool.outputs.encode import File, write_chunks
from segtool.outputs.planes import (
    LabelPlane,
    StackedPlane,
    class_names,
    classes_by_label,
    label_strips,
)
from segtool.outputs.regions.hulls import measure_hulls
from segtool.outputs.regions.sums import ShapeSums, ValueSums, sum_rims, sum_shapes, sum_values
from segtool.outputs.run_lengths import Runs, find_runs, thin_strips
from segtool.profiles.schema import Profile
from segtool.stages.linking.spans import Spans, overlaps_of
from segtool.structures.arrays import Array
from segtool.structures.boundaries import distinct

type Table = dict[str, Array]

# These follow all others, even in a table that joins images with different bands.
LATER_COLUMNS = (
    *("solidity", "equivalent_diameter_area", "feret_diameter_max"),
    *("t", "z", "linked", "class"),
)

_RUNS_AT_ONCE = 1 << 20
_ROWS_AT_ONCE = 1 << 12


def write_regions(file: File, image: Image, results: Sequence[LabelPlane], _: Profile) -> str:
    write_chunks(file, csv_chunks(region_tables(image, results)))
    return ".csv"


def region_tables(image: Image | None, results: Sequence[LabelPlane]) -> Iterator[Table]:
    return (measure_regions(result, image, plane) for plane, result in enumerate(results))


def measure_regions(result: LabelPlane, image: Image | None = None, plane: int = 0) -> Table:
    """Measure the regions of one plane. docs/outputs.md defines the columns.

    Lengths and areas are in pixels, except in `area_physical`. Intensities are the file's values.

    Args:
        result: The labels.
        image: Their source. Without it there are no intensities and no physical area.
        plane: The index of the labels' plane in the image.
    """
    runs = find_runs(label_strips(result))
    labels, sums = measure_shapes(runs)
    values = {} if image is None else measure_values(runs, pixel_strips(image, plane), labels)
    pixel_size = None if image is None else image.header.pixel_size
    return {
        "plane": np.full(len(labels), plane),
        "label": labels,
        **position_columns(sums),
        "perimeter": _perimeters(runs)[labels],
        **_ellipse_columns(sums),
        **band_columns(values),
        "touches_border": touches_border(runs, sums),
        "is_background": result.is_background[labels],
        "neighbors": _list_neighbors(runs, labels),
        **({} if pixel_size is None else _physical_columns(sums.area, pixel_size)),
        **_hull_columns(runs, labels, sums),
        **_stack_columns(result, labels),
        **_class_column(result, labels),
    }


def measure_shapes(runs: Runs) -> tuple[Array, ShapeSums]:
    """The labels that occur, in order, and the sums of each."""
    sums = ShapeSums.zeros(runs.regions + 1)
    sum_shapes(runs, sums)
    labels = np.flatnonzero(sums.area[1:]) + 1
    return labels, ShapeSums(*(column[labels] for column in sums))


def touches_border(runs: Runs, sums: ShapeSums) -> Array:
    touches_far_side = (sums.bottom == runs.height) | (sums.right == runs.width)
    return np.asarray((sums.top == 0) | (sums.left == 0) | touches_far_side)


def csv_chunks(tables: Iterable[Table]) -> Iterator[bytes]:
    """The tables of an image's planes as one CSV file."""
    for index, table in enumerate(tables):
        if index == 0:
            yield ",".join(table).encode() + b"\n"
        for first in range(0, len(table["label"]), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            yield _csv_lines({name: column[rows].tolist() for name, column in table.items()})


def _csv_lines(columns: dict[str, list[Any]]) -> bytes:
    classes = columns.pop("class", None)
    # Without users' text, rows are the same in JSON as in CSV, and msgspec prints far faster.
    rows = msgspec.json.encode(list(zip(*columns.values(), strict=True)))
    lines = rows[2:-2].replace(b",null", b",").split(b"],[")
    if classes is None:
        return b"\n".join(lines) + b"\n"
    ends = {name: csv_bytes([[None, " ".join(name.split())]]).rstrip() for name in set(classes)}
    return b"".join(line + ends[name] + b"\n" for line, name in zip(lines, classes, strict=True))


def position_columns(sums: ShapeSums) -> Table:
    return {
        "area": sums.area,
        "centroid-0": sums.top + sums.y / sums.area,
        "centroid-1": sums.first_column + sums.x / sums.area,
        "bbox-0": sums.top,
        "bbox-1": sums.left,
        "bbox-2": sums.bottom,
        "bbox-3": sums.right,
    }


def _ellipse_columns(sums: ShapeSums) -> Table:
    """The ellipse with the region's second moments."""
    area, x, y = (column.astype(np.float64) for column in (sums.area, sums.x, sums.y))
    across = (area * sums.xx - x * x) / area**2
    down = (area * sums.yy - y * y) / area**2
    covariance = (area * sums.xy - x * y) / area**2
    spread = np.hypot(down - across, 2 * covariance)
    major = (across + down + spread) / 2
    minor = np.maximum(major - spread, 0)
    diagonal = np.where(covariance > 0, np.pi / 4, -np.pi / 4)  # scikit-image's rule for a tie
    angle = np.arctan2(2 * covariance, down - across) / 2
    return {
        "axis_major_length": 4 * np.sqrt(major),
        "axis_minor_length": 4 * np.sqrt(minor),
        "eccentricity": np.sqrt((major - minor) / np.where(major > 0, major, 1)),
        "orientation": np.where(down == across, diagonal, angle),
    }


def _perimeters(runs: Runs) -> Array:
    labels, rims = np.zeros((2, 4, runs.width + 2), np.int32)
    perimeter = np.zeros(runs.regions + 1)
    sum_rims(runs, labels, rims, perimeter)
    return perimeter


def _hull_columns(runs: Runs, labels: Array, sums: ShapeSums) -> Table:
    convex_area, feret_diameter = measure_hulls(runs, labels, sums)
    return {
        "solidity": sums.area / convex_area,
        "equivalent_diameter_area": np.sqrt(4 * sums.area / np.pi),
        "feret_diameter_max": feret_diameter,
    }


def _stack_columns(result: LabelPlane, labels: Array) -> Table:
    """`linked` is the number that most of a region's pixels have in that output."""
    if not isinstance(result, StackedPlane):
        return {}
    columns = {axis: np.full(len(labels), index) for axis, index in result.position.items()}
    if result.read_linked:
        own, linked = Spans.of(result.label_rows(slice(None))), Spans.of(result.read_linked())
        commonest, _ = overlaps_of(own, linked)[0].commonest(int(own.label.max()) + 1)
        columns["linked"] = commonest[labels]
    return columns


def _class_column(result: LabelPlane, labels: Array) -> Table:
    if not class_names(result):
        return {}
    classes = classes_by_label(result)
    return {"class": np.array([classes.get(label, "") for label in labels.tolist()], object)}


def measure_values(runs: Runs, strips: Iterable[Array], labels: Array) -> Table:
    """Each statistic as regions x bands: NaN where a band has no finite value in a region."""
    top = 0
    for strip in thin_strips(strips):
        if top == 0:
            sums = ValueSums(*np.zeros((len(ValueSums._fields), runs.regions + 1, strip.shape[2])))
        sum_values(runs, np.array(strip, np.float64, order="C"), top, sums)
        top += len(strip)
    sums = ValueSums(*(np.where(sums.finite > 0, column, np.nan)[labels] for column in sums))
    offset = sums.total / sums.finite
    return {
        "mean": sums.first + offset,
        "std": np.sqrt(np.maximum(sums.squares / sums.finite - offset**2, 0)),
        "min": sums.lowest,
        "max": sums.highest,
    }


def band_columns(values: Table) -> Table:
    return {
        f"intensity_{statistic}" + (f"-{band}" if bands.shape[1] > 1 else ""): column
        for statistic, bands in values.items()
        for band, column in enumerate(bands.T)
    }


def plain_unit(pixel_size: PixelSize) -> str:
    """The unit is text from the file: only its letters and digits may reach a spreadsheet."""
    return " ".join(re.findall(r"\w+", pixel_size.unit))


def _physical_columns(area: Array, pixel_size: PixelSize) -> Table:
    return {
        "area_physical": area * (pixel_size.width * pixel_size.height),
        "area_unit": np.full(len(area), f"{plain_unit(pixel_size)}^2", object),
    }


def _list_neighbors(runs: Runs, labels: Array) -> Array:
    """For each label, the labels that share a pixel side with it, as text."""
    chunks = range(1, len(runs.label), _RUNS_AT_ONCE)
    pairs = np.concatenate([_touching_pairs(runs, first) for first in chunks])
    both_ways = distinct(np.concatenate([pairs, (pairs & 0xFFFFFFFF) << 32 | pairs >> 32]))
    bounds = np.searchsorted(both_ways >> 32, np.append(labels, runs.regions + 1)).tolist()
    names = np.array([str(label) for label in labels.tolist()], object)
    neighbors = names[np.searchsorted(labels, both_ways & 0xFFFFFFFF)].tolist()
    return np.array([" ".join(neighbors[first:end]) for first, end in pairwise(bounds)], object)


def _touching_pairs(runs: Runs, first: int) -> Array:
    """Two runs that touch do so at the first pixel of one of them. A pair is packed in an int64."""
    chunk = slice(first, first + _RUNS_AT_ONCE)
    own = runs.label[chunk]
    left = runs.label[first - 1 : first - 1 + len(own)]
    pairs = []
    for other in (left, runs.label[runs.above[chunk]], runs.label[runs.below[chunk]]):
        touches = (own != other) & (own > 0) & (other > 0)
        pairs.append(own[touches].astype(np.int64) << 32 | other[touches])
    return distinct(np.concatenate(pairs))
