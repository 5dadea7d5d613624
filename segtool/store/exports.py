"""Files that are made from a run and go where the user says: tables, annotations, crops."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from segtool.errors import UsageError
from segtool.store import files
from segtool.store.folder import read_marker, write_marker

_EXPORTS = "(exports)"  # the marker's entry for the checksums of exported files
_EXPORTS_REMEMBERED = 256
_EXPORTED_PICTURE = re.compile(r".+-\d+\.png", re.DOTALL)
_SCRATCH_PREFIX = ".segtool-"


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


def check_folder_destination(out: Path, folder: Path) -> None:
    """Raise UsageError unless the folder is new, empty or an untouched export of this run."""
    with files.writing_to(folder):
        # The first file of another name settles it, so a large folder of the user's is not read.
        if all(_EXPORTED_PICTURE.fullmatch(path.name) for path in _visible_files(folder)):
            known = [0, *read_marker(out).checksums.get(_EXPORTS, [])]
            if _folder_checksum(folder) in known:
                return
    raise UsageError(
        f"{folder} holds files, and is not an unedited export of {out}. "
        "Choose a new folder, or delete that one."
    )


def write_folder_export(out: Path, folder: Path, contents: Iterable[tuple[str, bytes]]) -> None:
    """Fill a folder that has passed its check. The old files go once all the new are written."""
    with files.writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, dir=folder) as scratch:
            staged = Path(scratch)
            for name, content in contents:
                files.move(files.stage(content, scratch), f"{scratch}/{name}")
            check_folder_destination(out, folder)  # Someone may have added a file meanwhile.
            _remember(out, _folder_checksum(staged))
            _empty(folder)
            for path in list(_visible_files(staged)):
                files.move(str(path), str(folder / path.relative_to(staged)))


def _visible_files(folder: Path) -> Iterator[Path]:
    """In order. Links count as files. Hidden files, such as a file manager leaves, do not."""
    for path in sorted(folder.iterdir()) if folder.exists() else ():
        if path.is_dir() and not path.is_symlink():
            yield from () if path.name.startswith(_SCRATCH_PREFIX) else _visible_files(path)
        elif not path.name.startswith("."):
            yield path


def _folder_checksum(folder: Path) -> int:
    """0 for a folder without files."""
    listing = (
        f"{path.relative_to(folder)} {files.checksum_if_readable(str(path))}\n"
        for path in _visible_files(folder)
    )
    return files.checksum(os.fsencode("".join(listing)))


def _empty(folder: Path) -> None:
    for path in list(_visible_files(folder)):
        path.unlink()
        with contextlib.suppress(OSError):  # The first that still holds something ends it.
            for parent in path.relative_to(folder).parents[:-1]:
                (folder / parent).rmdir()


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
