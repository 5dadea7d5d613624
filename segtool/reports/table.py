"""One region table for a whole run."""

import itertools
import re
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from segtool.outputs.csv_text import csv_bytes
from segtool.outputs.regions.table import LATER_COLUMNS, csv_chunks, region_tables
from segtool.reports.export import Export
from segtool.reports.selection import Selection
from segtool.store.records import Record
from segtool.store.stored import is_as_written, open_labels, open_source

_BAND_COLUMN = re.compile(r"(intensity_[a-z]+)(?:-(\d+))?")


class ImageTable(NamedTuple):
    """An image's region table, as lines of CSV. Splitting only on demand keeps an export quick."""

    columns: list[str]
    lines: list[bytes]

    def cells(self, *names: str) -> Iterator[list[bytes]]:
        """For each line, its cells in these columns: empty in a column that it lacks."""
        places = [self.columns.index(name) if name in self.columns else -1 for name in names]
        for line in self.lines:
            # No cell holds a line break, and only the last column, `class`, may hold a comma.
            cells = [*line.split(b",", len(self.columns) - 1), b""]
            yield [cells[place] for place in places]


def image_table(export: Export, selection: Selection, record: Record) -> ImageTable:
    """The selected rows of an image's region table."""
    header, *lines = _table_bytes(export, record).splitlines()
    table = ImageTable(header.decode().split(","), lines)
    if selection == Selection():
        return table
    facts = table.cells("area", "touches_border", "is_background")
    kept = (
        selection.keeps(int(area), *(flag == b"true" for flag in flags)) for area, *flags in facts
    )
    return table._replace(lines=list(itertools.compress(lines, kept)))


def _table_bytes(export: Export, record: Record) -> bytes:
    """As saved, else measured now, from the labels alone if need be."""
    out = export.out
    if is_as_written(out, record, "regions") and is_as_written(out, record, "labels"):
        saved = (out / str(record.file("regions"))).read_bytes()
        # A table of version 0.1 lacks columns, but it is better than one without intensities.
        if LATER_COLUMNS[0].encode() in saved or record.unchanged_source(out) is None:
            return saved
    with open_labels(out, record) as planes, open_source(out, record) as image:
        if image is None:
            export.without_pixels.add(record.name)
        return b"".join(csv_chunks(region_tables(image, planes)))


def table_chunks(export: Export, *, band_names: bool) -> Iterator[bytes]:
    """Images may differ in their columns, so rows wait on disk until all columns are known."""
    known = dict.fromkeys(["plane", "label"])
    parts = []
    with tempfile.TemporaryFile() as waiting:
        for record, table in export.each(partial(image_table, export, export.selection)):
            own = _named(table.columns, record.band_names) if band_names else table.columns
            known |= dict.fromkeys(own)
            parts.append((record.name, own, waiting.write(b"\n".join(table.lines))))
        waiting.seek(0)
        columns = sorted(known, key=lambda column: column in LATER_COLUMNS)
        export.metadata.refuse_clash(["image", *columns])
        yield _line(["image", *columns, *export.metadata.columns]) + b"\n"
        for name, own, size in parts:
            table = ImageTable(own, waiting.read(size).splitlines())
            lines = table.lines if own == columns else map(b",".join, table.cells(*columns))
            facts = export.metadata.of(name).values()
            before, after = _line([name]), _line([None, *facts]) if facts else b""
            yield b"".join(b"%b,%b%b\n" % (before, line, after) for line in lines)


def _line(cells: Sequence[object]) -> bytes:
    return csv_bytes([cells]).removesuffix(b"\r\n")


def _named(columns: list[str], band_names: Sequence[str]) -> list[str]:
    """Bands by name. One that has none, or shares it with another, keeps its number."""

    def rename(match: re.Match[str]) -> str:
        band = int(match[2] or 0)
        name = band_names[band] if band < len(band_names) else ""
        is_clear = name and not name.isdigit() and band_names.count(name) == 1
        return f"{match[1]}-{name}" if is_clear else match[0]

    return [_BAND_COLUMN.sub(rename, column) for column in columns]
