"""One region table for a whole run."""

import tempfile
from collections.abc import Iterator
from functools import partial

from segtool.outputs.regions import csv_chunks, region_tables
from segtool.reports.export import Export
from segtool.store.csv_text import csv_bytes
from segtool.store.records import Record
from segtool.store.stored import is_as_written, open_labels, open_source


def image_table(export: Export, record: Record) -> bytes:
    """An image's region table: as saved, else measured now, from the labels alone if need be."""
    out = export.out
    if is_as_written(out, record, "regions") and is_as_written(out, record, "labels"):
        return (out / str(record.file("regions"))).read_bytes()
    with open_labels(out, record) as planes, open_source(out, record) as image:
        if image is None:
            export.without_pixels.add(record.name)
        return b"".join(csv_chunks(region_tables(image, planes)))


def table_chunks(export: Export) -> Iterator[bytes]:
    """Images may differ in their columns, so rows wait on disk until all columns are known."""
    columns = dict.fromkeys([b"plane", b"label"])
    sizes = []
    with tempfile.TemporaryFile() as waiting:
        for record, table in export.each(partial(image_table, export)):
            columns |= dict.fromkeys(table[: table.index(b"\n")].split(b","))
            sizes.append((record.name, waiting.write(table)))
        waiting.seek(0)
        yield b",".join([b"image", *columns]) + b"\n"
        for name, size in sizes:
            image = csv_bytes([[name]]).removesuffix(b"\r\n")
            rows = _rows_with(waiting.read(size), list(columns))
            yield b"".join(b"%b,%b\n" % (image, row) for row in rows)


def _rows_with(table: bytes, columns: list[bytes]) -> list[bytes]:
    """The rows under these columns. No cell of a region table holds a comma or a line break."""
    header, *rows = table.splitlines()
    own = header.split(b",")
    if own == columns:
        return rows
    places = [own.index(column) if column in own else -1 for column in columns]
    padded = ([*row.split(b","), b""] for row in rows)
    return [b",".join(cells[place] for place in places) for cells in padded]
