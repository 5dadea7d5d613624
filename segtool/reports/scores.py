"""The scores that `eval` or `sweep` left in an output folder, by setting and image."""

import csv
from collections.abc import Mapping
from pathlib import Path

from segtool.evaluation.scores import DIRECTIONS
from segtool.store.csv_text import as_stored
from segtool.store.records import Record

Key = tuple[str, str]  # a sweep setting's folder ("" in a run), and an image's name

_SECOND_NS = 10**9


def read_scores(path: Path, records: Mapping[Key, Record]) -> dict[Key, dict[str, float]]:
    """An image whose labels are newer than the table has no scores."""
    measures = [name for name, direction in DIRECTIONS.items() if direction]
    try:
        written = path.stat().st_mtime_ns
        if written % _SECOND_NS == 0:
            written += 2 * _SECOND_NS  # archives round times down
        wanted = {
            tuple(map(as_stored, key)): key
            for key, record in records.items()
            if record.status == "done"
            and all(file.mtime_ns <= written for file in record.files if file.kind == "labels")
        }
        with path.open(encoding="utf-8-sig", newline="") as table:
            return {
                key: {name: round(float(row[name]), 5) for name in measures if row.get(name)}
                for row in csv.DictReader(table)
                if (key := wanted.get((row.get("setting", ""), row["image"])))
            }
    except (OSError, ValueError, KeyError, csv.Error):
        return {}  # absent, or no longer a table of scores
