"""The scores that `eval` or `sweep` left in an output folder, if they are of the present labels."""

import csv
import datetime
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from segtool.evaluation.scored import Scored, TruthFile, read_scored
from segtool.evaluation.scores import DIRECTIONS, Score, pool
from segtool.outputs.csv_text import as_stored
from segtool.store.files import checksum_if_readable
from segtool.store.records import Record

type ResultKey = tuple[str, str]  # a sweep setting's folder ("" in a run), and an image's name

_ARCHIVE_ROUNDING_SECONDS = 2


class StoredScores(NamedTuple):
    measures: dict[ResultKey, dict[str, float]]
    truths: dict[ResultKey, TruthFile]
    pooled: dict[str, float]  # over all of `measures`


def read_scores(out: Path, table: str, records: Mapping[ResultKey, Record]) -> StoredScores:
    """The scores that still apply to these records.

    The CSV `table` is read only where `scored.json` is lacking, as in folders of version 0.1.
    """
    if scored := read_scored(out):
        return _of_same_labels(out, scored, records)
    return StoredScores(_newer_than_labels(out / table, records), {}, {})


def _of_same_labels(out: Path, scored: Scored, records: Mapping[ResultKey, Record]) -> StoredScores:
    scores: dict[ResultKey, Score] = {}
    truths = {}
    for name, image in scored.images.items():
        for folder, labels, score in zip(scored.folders, image.labels, image.scores, strict=False):
            record = records.get((folder, name))
            if record and checksum_if_readable(f"{out}/{folder}/{record.file('labels')}") == labels:
                scores[folder, name] = score
                if image.truth:
                    truths[folder, name] = image.truth
    measures = {key: _judging(score.measures()) for key, score in scores.items()}
    return StoredScores(measures, truths, _judging(pool(scores.values()).measures()))


def _newer_than_labels(
    path: Path, records: Mapping[ResultKey, Record]
) -> dict[ResultKey, dict[str, float]]:
    try:
        written = path.stat().st_mtime
        written += _ARCHIVE_ROUNDING_SECONDS * written.is_integer()
        wanted = {
            tuple(map(as_stored, key)): key
            for key, record in records.items()
            if datetime.datetime.fromisoformat(record.finished).timestamp() <= written
        }
        with path.open(encoding="utf-8-sig", newline="") as table:
            return {
                key: _judging({name: float(row[name]) for name in DIRECTIONS if row.get(name)})
                for row in csv.DictReader(table)
                if (key := wanted.get((row.get("setting", ""), row["image"])))
            }
    except OSError, ValueError, KeyError, csv.Error:
        return {}  # absent, or no longer a table of scores


def _judging(measures: Mapping[str, float]) -> dict[str, float]:
    """Only the measures by which one result is better than another, rounded."""
    return {name: round(value, 5) for name, value in measures.items() if DIRECTIONS.get(name)}
