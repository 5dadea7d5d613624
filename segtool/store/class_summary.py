"""`OUT/classes.csv`: how many regions of each class each image has, and their area."""

from collections import Counter
from collections.abc import Iterator

from segtool.outputs.csv_text import csv_bytes
from segtool.profiles.models import has_classes
from segtool.store import files
from segtool.store.destination import Destination
from segtool.store.folder import read_marker, replace_run_file
from segtool.store.layout import CLASS_SUMMARY
from segtool.store.records import Record, iter_records

COLUMNS = ("image", "plane", "class", "number", "count", "area")


def rebuild_class_summary(destination: Destination) -> str | None:
    """Only for a folder that has, or had, classes. Returns a message for the user."""
    out = destination.out
    if not has_classes(destination.profile) and CLASS_SUMMARY not in read_marker(out).checksums:
        return None
    with files.writing_to(out), files.folder_lock(out):
        rows = (row for record in iter_records(out) if not record.outdated for row in _rows(record))
        return replace_run_file(
            out, CLASS_SUMMARY, csv_bytes([COLUMNS, *rows]), destination.scratch
        )


def _rows(record: Record) -> Iterator[tuple[object, ...]]:
    for plane, (classes, areas) in enumerate(zip(record.classes, record.class_areas, strict=False)):
        counts = Counter(classes)
        for number, (name, area) in enumerate(zip(record.class_names, areas, strict=True), 1):
            yield record.name, plane, name, number, counts[number], area
