"""`OUT/summary.csv`: a row for each record."""

import itertools
from collections.abc import Iterable

from segtool.store import files
from segtool.store.csv_text import csv_bytes
from segtool.store.destination import Destination
from segtool.store.folder import SUMMARY, replace_run_file
from segtool.store.records import Record, iter_records

COLUMNS = (
    *("image", "status", "regions", "seconds", "error", "width", "height", "bands", "planes"),
    *("t0", "labels", "settings", "source", "notes", "objects", "scale"),
)


def summary_bytes(records: Iterable[Record]) -> bytes:
    return csv_bytes(itertools.chain([COLUMNS], map(_row, records)))


def _row(record: Record) -> tuple[object, ...]:
    measured = bool(record.regions)
    size = (record.width, record.height, record.bands, record.planes)
    counts = [count for count in record.objects if count is not None]
    return (
        record.name,
        record.status,
        sum(record.regions) if measured else None,
        record.seconds,
        record.error,
        *(size if measured else [None] * len(size)),
        " ".join(f"{t0:.4g}" for t0 in record.t0 if t0 is not None),
        record.file("labels"),
        record.settings_digest,
        record.source,
        "; ".join(record.notes),
        sum(counts) if counts and len(counts) == len(record.objects) else None,
        " ".join(dict.fromkeys(f"{scale:.4g}" for scale in record.scale)),
    )


def rebuild_summary(destination: Destination) -> str | None:
    """The records are read under the lock, so the last of several runs leaves a complete file."""
    out = destination.out
    with files.writing_to(out), files.folder_lock(out):
        return replace_run_file(out, SUMMARY, summary_bytes(iter_records(out)), destination.scratch)
