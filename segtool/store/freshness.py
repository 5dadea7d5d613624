"""Whether a record still describes its source, its settings and its files."""

# ruff: noqa: PTH116

import os
from typing import NamedTuple

from segtool.pipelines import ALGORITHM_VERSION
from segtool.profiles.load import flat_settings, settings_digest, with_values
from segtool.store.destination import Destination
from segtool.store.files import checksum_if_readable
from segtool.store.records import Record, WrittenFile
from segtool.store.sources import Source, compare

_SHOW_LINKS = ("regions", "polygons")  # These have a column `linked` once that kind is saved.

# Settings that leave the labels alone, and the kinds that each can alter. Any other alters all.
KINDS_ALTERED_BY: dict[str, tuple[str, ...]] = {
    "polygons.simplify": ("polygons",),
    **dict.fromkeys(("link.gap", "link.distance", "link.waist"), ("linked", *_SHOW_LINKS)),
}

UNREADABLE = "the image cannot be read"


class Verdict(NamedTuple):
    reason: str = ""  # why the image must be segmented; empty if it need not be
    drifted: bool = False  # the results stand, but the record's paths or times are out of date


def judge(record: Record | None, source: Source, destination: Destination) -> Verdict:
    """What a run into the destination has to do about one image."""
    if record is None:
        return Verdict("new")
    verdict = _judge_results(record, source, destination)
    return Verdict("failed last time") if verdict.reason and record.status == "failed" else verdict


def _judge_results(record: Record, source: Source, destination: Destination) -> Verdict:
    if reason := why_outdated(record, source, destination):
        return Verdict(reason)
    drifted = (
        record.status != "done"
        or record.settings_digest != destination.digest
        or [(file.path, file.state) for file in record.source_files(record.source)]
        != [(file.path, file.state) for file in source.files]
    )
    altered = altered_kinds(record, destination)
    for file in record.files:
        if file.kind in altered:
            return Verdict(f"the settings of {file.kind} changed")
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
    if not record.has_results:
        return "unfinished last time"
    if not gives_same_labels(record, destination):
        return "the settings or the model changed"
    if record.algorithm_version != ALGORITHM_VERSION:
        return "the algorithm changed"
    if source.problem or record.band_files != source.band_files:
        return "its files changed"
    likeness = compare(record.source_files(record.source), source.files)
    return {"same": "", "changed": "the image changed", "unknown": UNREADABLE}[likeness]


def gives_same_labels(record: Record, destination: Destination) -> bool:
    """Whether the two differ at most in settings that leave the labels alone."""
    if record.settings_digest == destination.digest:
        return True
    recorded = flat_settings(record.settings)
    harmless = {key: recorded[key] for key in KINDS_ALTERED_BY if key in recorded}
    return settings_digest(with_values(destination.digested, harmless)) == record.settings_digest


def altered_kinds(record: Record, destination: Destination) -> set[str]:
    """The kinds that would come out differently even from the same labels."""
    gains_links = "linked" in destination.kinds and not record.file("linked")
    altered = set(_SHOW_LINKS if gains_links and record.planes > 1 else ())
    if record.settings_digest == destination.digest:
        return altered
    old, new = flat_settings(record.settings), flat_settings(destination.settings)
    changed = [key for key in KINDS_ALTERED_BY if old.get(key) != new.get(key)]
    return altered | {kind for key in changed for kind in KINDS_ALTERED_BY[key]}


def is_intact(out: str, file: WrittenFile) -> bool:
    """Whether an output still holds what segtool wrote."""
    return checksum_if_readable(f"{out}/{file.path}") == file.checksum


def _looks_untouched(out: str, file: WrittenFile) -> bool:
    try:
        status = os.stat(f"{out}/{file.path}")
    except OSError:
        return False
    return (status.st_size, status.st_mtime_ns) == (file.size, file.mtime_ns)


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
        likeness = compare(record.source_files(record.source)[:1], source.files[:1])
        return "" if likeness == "same" else f"{problem} {cure}"
    if os.path.realpath(other) == os.path.realpath(source.path):
        return ""
    common = os.path.commonpath([other, source.path])
    return (
        f"{problem} Add --root {common} so that their names differ, or use another output folder."
    )
