"""Files that are made from a run and go where the user says: tables, annotations and scores."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from segtool.errors import UsageError
from segtool.store import files
from segtool.store.folder import read_marker, write_marker

_EXPORTS = "(exports)"  # the marker's entry for the checksums of exported files
_EXPORTS_REMEMBERED = 256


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


def write_export(out: Path | None, path: Path, chunks: Iterable[bytes]) -> None:
    """Write the file whole or not at all. The run `out`, if any, will know it as its export."""
    with files.writing_to(path):
        if path.exists() and not path.is_file():  # A pipe or a device cannot be renamed over.
            path.write_bytes(b"".join(chunks))
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        staged = files.stage(chunks, str(target.parent))
        try:
            if out:
                _remember(out, files.checksum(staged))
            files.move(staged, str(target))
        finally:
            Path(staged).unlink(missing_ok=True)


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
