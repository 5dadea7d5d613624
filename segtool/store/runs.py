"""A run as the commands that pool it see it: what is finished, and what is not. Light to import."""

import csv
import io
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from segtool.errors import UsageError
from segtool.outputs.csv_text import as_stored
from segtool.profiles.load import flat_settings
from segtool.store.folder import is_written
from segtool.store.layout import SUMMARY
from segtool.store.promises import read_promises
from segtool.store.records import Record, read_records, record_names, record_path
from segtool.store.sources import may_exist

_AGAIN = "Run segtool again."


class LeftOut(NamedTuple):
    """Why an image has no results to use."""

    status: Literal["failed", "pending", "outdated", "missing"]
    reason: str


class Run(NamedTuple):
    records: list[Record]  # all of them, whatever their status
    left_out: dict[str, LeftOut]  # by NAME; some have no record

    @property
    def finished(self) -> list[Record]:
        return [record for record in self.records if record.name not in self.left_out]

    @property
    def unfinished(self) -> list[str]:
        """The images that keep the run from being whole. One whose source is gone does not."""
        return [name for name, why in self.left_out.items() if why.status != "missing"]


def read_run(out: Path) -> Run | None:
    """None if `out` holds no run."""
    records = read_records(out)
    left_out = dict(_without_record(out, {record.name for record in records}))
    sources_came_along = any(
        (moved := record.moved_source(out)) != record.source and record.compare_at(moved) == "same"
        for record in records
    )
    for record in records:
        places = [record.source, record.moved_source(out)]
        if why := _why_left_out(record, places[::-1] if sources_came_along else places):
            left_out[record.name] = why
    return Run(records, dict(sorted(left_out.items()))) if records or left_out else None


def _why_left_out(record: Record, places: Sequence[str]) -> LeftOut | None:
    if record.status == "missing":
        return LeftOut("missing", "its source is gone.")
    if record.status == "pending":
        return LeftOut("pending", f"a run is writing it, or was stopped while it did. {_AGAIN}")
    if record.outdated or not record.has_results:
        return LeftOut("failed", record.error)
    place = next(filter(may_exist, places), None)
    if place and record.compare_at(place) == "changed":
        return LeftOut("outdated", f"its source has changed since it was segmented. {_AGAIN}")
    return None


def _without_record(out: Path, recorded: set[str]) -> Iterator[tuple[str, LeftOut]]:
    """The images of which the folder shows some trace, but no record that can be read."""
    promised = read_promises(out).keys() - recorded
    for name in promised:
        yield name, LeftOut("pending", f"no run has finished it. {_AGAIN}")
    damaged = {name for name in set(record_names(out)) - recorded if _has_labels(out, name)}
    for name in damaged:
        cure = f"Run segtool again or, if the image is gone, delete {record_path(name)}."
        yield name, LeftOut("failed", f"its record is damaged. {cure}")
    for name in _summarised(out).difference(map(as_stored, recorded | promised | damaged)):
        yield name, LeftOut("failed", f"its record is lost. {_AGAIN}")


def _has_labels(out: Path, name: str) -> bool:
    return any(os.path.lexists(f"{out}/labels/{name}{suffix}") for suffix in (".png", ".tif"))


def _summarised(out: Path) -> set[str]:
    """The names in the summary, unless someone has edited it."""
    try:
        content = (out / SUMMARY).read_bytes()
    except OSError:
        return set()
    if not is_written(out, SUMMARY, content):
        return set()
    return {row["image"] for row in csv.DictReader(io.StringIO(content.decode(), newline=""))}


def refuse_mixed_settings(out: Path, records: Sequence[Record]) -> None:
    """Raise UsageError, naming the differences, unless all the images were treated alike."""
    groups = defaultdict(list)
    for record in records:
        groups[record.settings_digest, record.algorithm_version].append(record)
    if len(groups) < 2:
        return
    described = [
        {"algorithm_version": group[0].algorithm_version, **flat_settings(group[0].settings)}
        for group in groups.values()
    ]
    lines = []
    for group, settings in zip(groups.values(), described, strict=True):
        own = [
            f"{key}={value}"
            for key, value in settings.items()
            if any(other.get(key, value) != value for other in described)
        ]
        lines.append(
            f"\n  {len(group)} such as {group[0].name}: {', '.join(own) or 'its own model file'}"
        )
    raise UsageError(
        f"the images in {out} were made with mixed settings. "
        f"Run all of them with one profile first.{''.join(lines)}"
    )
