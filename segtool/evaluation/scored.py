"""`OUT/scored.json`: each score with the labels and the truth that it was taken from."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from segtool.evaluation.scores import Score
from segtool.store import files
from segtool.store.files import relative_path
from segtool.store.layout import SCORED
from segtool.store.records import FORMAT_VERSION, check_format, encode


class TruthFile(Struct, frozen=True):
    path: str
    path_from_out: str  # still right when OUT and the truth have moved together
    checksum: int
    partial: bool = False

    def find(self, out: Path) -> Path | None:
        """Where the very file that was scored against is now, if anywhere."""
        places = (self.path, os.path.normpath(out.absolute() / self.path_from_out))
        same = (place for place in places if files.checksum_if_readable(place) == self.checksum)
        return next(map(Path, same), None)


class ScoredImage(Struct, frozen=True):
    """`labels` (the label files' checksums) and `scores` have an item for each of the folders."""

    labels: list[int | None]
    scores: list[Score]
    truth: TruthFile | None = None


class Scored(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    folders: list[str]  # a sweep's settings, or "" for a run
    images: dict[str, ScoredImage]


def scored_image(
    out: Path, label_files: Sequence[Path], truth: Path | None, scores: list[Score], partial: bool
) -> ScoredImage:
    """Note which labels and truth gave these scores."""
    labels = [files.checksum_if_readable(str(path)) for path in label_files]
    if truth is None:
        return ScoredImage(labels, scores)
    checksum = files.checksum_if_readable(str(truth)) or 0
    place = TruthFile(str(truth.absolute()), relative_path(truth, out), checksum, partial)
    return ScoredImage(labels, scores, place)


def scored_bytes(folders: Sequence[str], images: Mapping[str, ScoredImage]) -> bytes:
    """The content of the file."""
    return encode(Scored(folders=list(folders), images=dict(images)))


def read_scored(out: Path) -> Scored | None:
    """None if the file is absent or damaged."""
    try:
        fields = json.loads((out / SCORED).read_bytes())
        format_version = int(fields["format_version"])
    except OSError, ValueError, TypeError, KeyError:
        return None
    check_format(format_version, str(out / SCORED))
    try:
        return msgspec.convert(fields, Scored)
    except msgspec.ValidationError:
        return None
