"""What is derived from all the records: `OUT/summary.csv`, and whose profile the folder shows."""

import contextlib
import itertools
from collections.abc import Iterable

from msgspec.structs import replace

from segtool.errors import ImageError, ProfileError
from segtool.outputs.csv_text import csv_bytes
from segtool.profiles.load import load_profile, profile_digest
from segtool.store import files
from segtool.store.destination import Destination, prepare_folder
from segtool.store.folder import replace_run_file
from segtool.store.freshness import gives_same_labels
from segtool.store.layout import SUMMARY
from segtool.store.records import Record, iter_records

COLUMNS = (
    *("image", "status", "regions", "seconds", "error", "width", "height", "bands", "planes"),
    *("t0", "labels", "settings", "source", "notes", "objects", "scale"),
)


def summary_bytes(records: Iterable[Record]) -> bytes:
    return csv_bytes(itertools.chain([COLUMNS], map(_row, records)))


def _row(record: Record) -> tuple[object, ...]:
    if record.outdated:  # Nobody must count the last good results as this image's.
        kept = {field: getattr(record, field) for field in ("name", "status", "source", "error")}
        record = Record(**kept)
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


def match_profile_to_labels(destination: Destination) -> list[str | None]:
    """Make `profile.yaml` describe labels that are in the folder. Returns messages for the user.

    If this run has made none, it is the profile of the newest results.
    """
    newest = None
    for record in iter_records(destination.out):
        if record.has_results:
            if gives_same_labels(record, destination):
                return prepare_folder(destination)
            newest = record if newest is None or record.finished > newest.finished else newest
    with contextlib.suppress(ImageError, ProfileError):  # Its model may be gone.
        if newest and profile_digest(profile := newest.profile()) == newest.settings_digest:
            is_custom = profile != load_profile()
            return prepare_folder(replace(destination, profile=profile, custom_settings=is_custom))
    return []
