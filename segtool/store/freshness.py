"""Whether a record still describes its source, its settings and its files."""

# ruff: noqa: PTH116

import os
from typing import NamedTuple

from segtool.pipelines import ALGORITHM_VERSION
from segtool.store.destination import Destination
from segtool.store.files import checksum_if_readable
from segtool.store.records import Record, WrittenFile
from segtool.store.sources import Source


class Verdict(NamedTuple):
    reason: str = ""  # why the image must be segmented; empty if it need not be
    drifted: bool = False  # the results stand, but the record's paths or times are out of date


def judge(record: Record | None, source: Source, destination: Destination) -> Verdict:
    if record is None:
        return Verdict("new")
    if record.status == "failed":
        return Verdict("failed last time")
    if reason := why_outdated(record, source, destination):
        return Verdict(reason)
    drifted = (record.status, record.source, record.source_state) != (
        "done",
        source.path,
        source.state,
    )
    for file in record.files:
        if not _looks_untouched(destination.out, file):
            if not is_intact(destination.out, file):
                exists = os.path.lexists(f"{destination.out}/{file.path}")
                return Verdict(f"{file.path} was {'edited' if exists else 'deleted'}")
            drifted = True
    written = {file.kind for file in record.files}
    if lacking := [kind for kind in destination.kinds if kind not in written]:
        return Verdict(f"no {', '.join(lacking)} yet")
    return Verdict(drifted=drifted)


def why_outdated(record: Record, source: Source, destination: Destination) -> str:
    """Why segmenting the source now might give other labels than the record's; else empty."""
    if record.status == "pending" or not record.settings_digest:
        return "unfinished last time"
    if not record.source_state.looks_like(source.state):
        return "the image changed"
    if record.settings_digest != destination.digest:
        return "the settings or the model changed"
    if record.algorithm_version != ALGORITHM_VERSION:
        return "the algorithm changed"
    # Another file of the same size and time may have been put in its place.
    if record.source_state != source.state and not _has_same_content(record, source):
        return "the image changed"
    return ""


def is_intact(out: str, file: WrittenFile) -> bool:
    return checksum_if_readable(f"{out}/{file.path}") == file.checksum


def _looks_untouched(out: str, file: WrittenFile) -> bool:
    try:
        status = os.stat(f"{out}/{file.path}")
    except OSError:
        return False
    return (status.st_size, status.st_mtime_ns) == (file.size, file.mtime_ns)


def _has_same_content(record: Record, source: Source) -> bool:
    return checksum_if_readable(source.path) == record.source_checksum


def clash(record: Record, source: Source, out: str) -> str:
    """A message if the record holds the results of another source with this NAME; else empty."""
    if record.source == source.path or not record.files:
        return ""
    if record.moved_source(out) == source.path:
        return ""
    problem = f"{source.path} would overwrite the results of {record.source} in {out}."
    other = record.find_source(out)
    if other is None:
        cure = "Use another output folder, or add --prune to delete the results of the lost image."
        return "" if _has_same_content(record, source) else f"{problem} {cure}"
    if os.path.realpath(other) == os.path.realpath(source.path):
        return ""
    common = os.path.commonpath([other, source.path])
    return (
        f"{problem} Add --root {common} so that their names differ, or use another output folder."
    )
