"""What the exports share: going through a run, and writing the user's file safely."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from segtool.batch.request import Listener
from segtool.errors import ImageError, UsageError
from segtool.evaluation.runs import finished_images
from segtool.store import files
from segtool.store.folder import read_marker, write_marker
from segtool.store.records import Record

Result = TypeVar("Result")

_EXPORTS = "(exports)"  # the marker's entry for the checksums of exported files
_EXPORTS_REMEMBERED = 256


@dataclass
class Export:
    """The finished images of a run, and what became of them."""

    out: Path
    records: list[Record]
    listener: Listener
    failed: set[str] = field(default_factory=set)
    without_pixels: set[str] = field(default_factory=set)

    def each(self, convert: Callable[[Record], Result]) -> Iterator[tuple[Record, Result]]:
        """Convert every image. One that cannot be converted is named, and the rest go on."""
        self.listener.begin(len(self.records))
        try:
            for record in self.records:
                try:
                    yield record, convert(record)
                except ImageError as error:
                    self.failed.add(record.name)
                    self.listener.warn(f"Left out {record.name}: {error}")
                self.listener.advance()
        finally:
            self.listener.end()


def open_export(out: Path, listener: Listener) -> Export:
    run = finished_images(out, listener)
    if not run or not run.records:
        raise UsageError(
            f"{out} holds no finished image. Give the folder that `segtool run` wrote with -o."
        )
    return Export(out, run.records, listener, failed=set(run.unfinished))


def check_destination(out: Path, path: Path, *, force: bool) -> None:
    """Raise UsageError unless the file is new, empty or an untouched export of this run."""
    with files.writing_to(path):
        if not path.exists():
            return
        if not path.is_file():
            raise UsageError(f"{path} is not a regular file. Give the name of a file to write.")
        if force or path.stat().st_size == 0:
            return
    if files.checksum_if_readable(str(path)) not in read_marker(out).checksums.get(_EXPORTS, []):
        raise UsageError(
            f"{path} exists, and is not an unedited export of {out}. "
            "Choose another name, or replace it with --force."
        )


def write_export(out: Path, path: Path, chunks: Iterable[bytes]) -> None:
    """Write the file whole or not at all."""
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".segtool-{os.urandom(8).hex()}.tmp")
    with files.writing_to(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("xb") as file:
                file.writelines(chunks)
            _remember(out, files.checksum(temporary))
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def _remember(out: Path, checksum: int) -> None:
    # A read-only run can still be exported; replacing that export then takes --force.
    with (
        contextlib.suppress(files.OutputError),
        files.scratch_folder(out) as scratch,
        files.folder_lock(out),
    ):
        marker = read_marker(out)
        known = marker.checksums.get(_EXPORTS, [])
        if checksum not in known:
            marker.checksums[_EXPORTS] = [checksum, *known][:_EXPORTS_REMEMBERED]
            write_marker(out, marker, scratch)
