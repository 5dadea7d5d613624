"""A table with a row for each image and plane: how many objects it has, and how large they are."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from statistics import median

from segtool.evaluation.scores import table_rows
from segtool.outputs.csv_text import csv_bytes
from segtool.reports.export import Export
from segtool.reports.table import ImageTable, image_table
from segtool.store.records import Record

type CountRow = dict[str, object]

_COLUMNS = ("image", "plane", "count", "area_total", "area_median")
_PHYSICAL_COLUMNS = ("area_physical_total", "area_physical_median", "area_unit")


def count_chunks(export: Export) -> Iterator[bytes]:
    """The CSV file. Background is never counted."""
    export.metadata.refuse_clash(_COLUMNS + _PHYSICAL_COLUMNS)
    tables = export.each(partial(image_table, export, export.selection.of_objects()))
    rows = [
        {"image": record.name, **export.metadata.of(record.name), **row}
        for record, table in tables
        for row in _plane_rows(record, table)
    ]
    yield csv_bytes(table_rows(rows) if rows else [_COLUMNS])


def _plane_rows(record: Record, table: ImageTable) -> Iterator[CountRow]:
    planes: list[list[list[bytes]]] = [[] for _ in range(record.planes)]
    (unit,) = next(table.cells("area_unit"), [b""])
    for plane, *areas in table.cells("plane", "area", "area_physical"):
        planes[int(plane)].append(areas)
    by_class = _class_columns(record, table) if "class" in table.columns else {}
    for number, objects in enumerate(planes):
        row: CountRow = {"plane": number, "count": len(objects)}
        row |= _total_and_median("area", [int(pixels) for pixels, _ in objects])
        if "area_physical" in table.columns:
            row |= _total_and_median("area_physical", [float(area) for _, area in objects])
            row["area_unit"] = unit.decode().strip('"')
        yield row | by_class.get(number, {})


def _class_columns(record: Record, table: ImageTable) -> dict[int, CountRow]:
    """For each plane, each class's count and area."""
    areas: dict[tuple[int, int], list[int]] = defaultdict(list)
    for plane, label, area, name in table.cells("plane", "label", "area", "class"):
        if name.strip(b'"'):  # The labels of an edited file have lost their classes.
            areas[int(plane), record.classes[int(plane)][int(label)]].append(int(area))
    return {
        plane: {
            f"{column}-{name}": total(areas[plane, number])
            for number, name in enumerate(record.class_names, 1)
            for column, total in (("count", len), ("area_total", sum))
        }
        for plane in range(record.planes)
    }


def _total_and_median(name: str, areas: list[float]) -> CountRow:
    return {f"{name}_total": sum(areas), f"{name}_median": median(areas) if areas else None}
