"""The finished images of a run, for the commands that pool them. Light to import."""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from segtool.batch.request import Listener
from segtool.errors import UsageError
from segtool.store.manifest import read_manifest
from segtool.store.records import Record, read_records


class Finished(NamedTuple):
    records: list[Record]  # all made with the same settings
    unfinished: list[str]  # images that failed, or that an interrupted run left pending


def finished_images(out: Path, listener: Listener) -> Finished | None:
    """None if `out` holds no run. Names what is left out, and refuses mixed settings."""
    records = read_records(out)
    if not records:
        if manifest := read_manifest(out):
            raise UsageError(
                f"{out} holds a sweep. Name the folder of one setting, "
                f"such as {out / manifest.settings[0].folder}."
            )
        return None
    done = [record for record in records if record.status == "done"]
    _refuse_mixed_settings(out, done)
    unfinished = []
    for record in records:
        if record.status == "missing":
            listener.note(f"Left out {record.name}: its source is gone.")
        elif record.status != "done":
            listener.warn(f"Left out {record.name}: {record.error or 'its run did not finish.'}")
            unfinished.append(record.name)
    return Finished(done, unfinished)


def _refuse_mixed_settings(out: Path, records: list[Record]) -> None:
    groups = defaultdict(list)
    for record in records:
        groups[record.settings_digest, record.algorithm_version].append(record)
    if len(groups) < 2:
        return
    described = [_flat_settings(group[0]) for group in groups.values()]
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


def _flat_settings(record: Record) -> dict[str, Any]:
    flat: dict[str, Any] = {"algorithm_version": record.algorithm_version}
    for key, value in record.settings.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{name}": inner for name, inner in value.items()}
        else:
            flat[key] = value
    return flat
