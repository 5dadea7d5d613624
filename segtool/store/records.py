"""`OUT/records/NAME.json`: what was done to one image. Everything else derives from these."""

# Paths are strings here: pathlib would double the time of a run with nothing to do.
# ruff: noqa: PTH100, PTH113, PTH116, PTH118, PTH123

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from segtool.errors import UsageError
from segtool.store.sources import SourceState

FORMAT_VERSION = 1

Status = Literal["done", "failed", "pending", "missing"]


class WrittenFile(Struct, frozen=True, gc=False):
    """One output as segtool wrote it. `path` is below OUT, and `checksum` is a CRC-32."""

    kind: str
    path: str
    size: int
    mtime_ns: int
    checksum: int

    def __post_init__(self) -> None:
        if self.path.startswith("/") or ".." in self.path.split("/"):
            raise ValueError("an output lies below its output folder")


class Record(Struct, frozen=True, kw_only=True):
    """Only a `done` record has results to use. `regions` to `scale` hold one value per plane.

    `pending`: a run is replacing the files, or was killed while it did. `missing`: the source
    is gone. Equal `settings_digest` and `algorithm_version` mean equal treatment.
    """

    format_version: int = FORMAT_VERSION
    name: str
    status: Status
    source: str
    source_from_out: str = ""  # still right when OUT and its sources have moved together
    source_state: SourceState = SourceState(0, 0, 0)
    source_checksum: int = 0
    height: int = 0
    width: int = 0
    bands: int = 0
    planes: int = 0
    regions: tuple[int, ...] = ()
    t0: tuple[float | None, ...] = ()
    objects: tuple[int | None, ...] = ()  # None for a plane whose objects were not judged
    scale: tuple[float, ...] = ()  # the working size over the full size
    settings: dict[str, Any] = {}
    settings_digest: str = ""
    algorithm_version: int = 0
    segtool_version: str = ""
    files: tuple[WrittenFile, ...] = ()
    seconds: float = 0.0
    times: dict[str, float] = {}  # seconds to read, segment and render
    finished: str = ""  # UTC, ISO 8601
    error: str = ""
    notes: tuple[str, ...] = ()

    def file(self, kind: str) -> str | None:
        """The path below OUT of one kind of output, if it was written."""
        return next((file.path for file in self.files if file.kind == kind), None)

    def find_source(self, out: str | Path) -> str | None:
        """Where the source is now, or None if it is gone."""
        if _may_exist(self.source):
            return self.source
        moved = self.moved_source(out)
        return moved if os.path.isfile(moved) else None

    def moved_source(self, out: str | Path) -> str:
        """Where the source would be, had it moved along with OUT."""
        return os.path.abspath(os.path.join(out, self.source_from_out))


def _may_exist(path: str) -> bool:
    """A file behind a locked door or on a failing disk is not gone."""
    try:
        os.stat(path)
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True


def record_path(name: str) -> str:
    """The path below OUT of an image's record."""
    return f"records/{name}.json"


def encode(stored: Struct) -> bytes:
    """JSON by the standard library, which alone keeps the undecodable bytes of a file name."""
    return json.dumps(msgspec.to_builtins(stored)).encode() + b"\n"


def check_format(format_version: int, path: str) -> None:
    if format_version > FORMAT_VERSION:
        raise UsageError(f"{path} was written by a newer segtool. Upgrade segtool to use it.")


def read_record(out: str | Path, name: str) -> Record | None:
    """The record of one image, or None where there is none or the file is something else."""
    path = f"{out}/{record_path(name)}"
    try:
        with open(path, "rb", buffering=0) as file:
            content = file.read()
    except PermissionError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.") from error
    except OSError:
        return None
    try:
        fields = json.loads(content)
        format_version = int(fields["format_version"])
    except (ValueError, TypeError, KeyError):
        return None
    check_format(format_version, path)
    try:
        record = msgspec.convert(fields, Record)
    except msgspec.ValidationError:
        return None
    return record if record.name == name else None


def iter_records(out: str | Path) -> Iterator[Record]:
    """Every record in order of name, one at a time."""
    top = f"{out}/records"
    names = [
        f"{folder}/{file}"[len(top) + 1 : -len(".json")]
        for folder, _, files in os.walk(top)
        for file in files
        if file.endswith(".json")
    ]
    for name in sorted(names):
        if record := read_record(out, name):
            yield record


def read_records(out: str | Path) -> list[Record]:
    """Every record in order of name, whatever its status. Empty if `out` holds no run."""
    return list(iter_records(out))
