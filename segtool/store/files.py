"""Locks, checksums and temporary files: what makes a write whole or absent."""

# ruff: noqa: PTH102, PTH103, PTH105, PTH120, PTH122, PTH123, PTH207

import contextlib
import glob
import itertools
import os
import shutil
import sys
import time
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from segtool.errors import SegtoolError

WORK_FOLDER = ".segtool-work"

# Seconds between tries for a lock. Most are held for a few renames, but some for a whole run.
_FIRST_PAUSE, _LONGEST_PAUSE = 1e-4, 0.05

# What goes into a file: its bytes, or a finished temporary file, which is moved and not copied.
type Content = bytes | Path


class OutputError(SegtoolError):
    """The output folder cannot be written, so there is no use in going on."""


def cannot_write(out: str | Path, error: OSError) -> str:
    cure = "Free some space, check the permissions, or choose another output folder."
    if sys.platform == "win32" and isinstance(error, PermissionError):
        cure = "Close any program that has its files open, or check the permissions."
    return f"cannot write to {out}: {error.strerror or error}. {cure}"


@contextlib.contextmanager
def writing_to(out: str | Path) -> Iterator[None]:
    """Turn a full disk or a lack of permission into one clear error."""
    try:
        yield
    except OSError as error:
        raise OutputError(cannot_write(out, error)) from error


@contextlib.contextmanager
def locked(path: str, *, wait: bool = True) -> Iterator[None]:
    """Hold a lock that dies with its process. Without `wait`, a held one is a BlockingIOError."""
    from filelock import unlock_descriptor

    with open(path, "a+b", buffering=0) as file:
        pause = _FIRST_PAUSE
        while not _try_lock(file.fileno(), path):
            if not wait:
                raise BlockingIOError(f"{path} is locked")
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        try:
            yield
        finally:
            unlock_descriptor(file.fileno())  # Closing is not enough: a forked worker has it open.


def _try_lock(descriptor: int, path: str) -> bool:
    # Not `FileLock`, which on a disk without locks settles for one that outlives a killed run.
    from filelock import lock_descriptor

    try:
        return lock_descriptor(descriptor, blocking=False)
    except OSError as error:
        raise OutputError(
            f"cannot lock {path}: {error.strerror or error}. Use a folder on a file system with "
            "locks, or mount this one with them."
        ) from error


def is_locked(path: str) -> bool:
    try:
        with locked(path, wait=False):
            return False
    except BlockingIOError:
        return True


def folder_lock(out: str | Path) -> contextlib.AbstractContextManager[None]:
    """Guards the marker and the whole-run files."""
    os.makedirs(f"{out}/{WORK_FOLDER}", exist_ok=True)
    return locked(f"{out}/{WORK_FOLDER}/folder.lock")


def scoring_lock(out: str | Path) -> contextlib.AbstractContextManager[None]:
    """Makes sweeps into one folder score in turn, so that the last one's tables are complete."""
    os.makedirs(f"{out}/{WORK_FOLDER}", exist_ok=True)
    return locked(f"{out}/{WORK_FOLDER}/scoring.lock")


def publish_lock(out: str) -> contextlib.AbstractContextManager[None]:
    """Guards the records and their outputs. Hold it only to check and rename files."""
    return locked(f"{out}/{WORK_FOLDER}/publish.lock")


@contextlib.contextmanager
def scratch_folder(out: str | Path) -> Iterator[str]:
    """A folder for unfinished files, on OUT's disk. If the run is killed, the next removes it."""
    folder = f"{out}/{WORK_FOLDER}/run-{os.urandom(8).hex()}"
    remove_litter(out)
    with contextlib.ExitStack() as stack:
        with writing_to(out), folder_lock(out):
            os.mkdir(folder)
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            stack.enter_context(locked(f"{folder}/alive.lock"))
        yield folder


def remove_litter(out: str | Path) -> None:
    """Remove the unfinished files of runs that are no longer alive."""
    work = Path(out, WORK_FOLDER)
    if not glob.glob("run-*", root_dir=work):
        return
    with writing_to(out), folder_lock(out):
        for folder in work.glob("run-*"):
            with contextlib.suppress(OSError):
                if not is_locked(f"{folder}/alive.lock"):
                    shutil.rmtree(folder)


def relative_path(path: str | Path, start: str | Path) -> str:
    """The way from `start` to `path`, as it is stored. To another of Windows' drives, all of it."""
    try:
        return os.path.relpath(path, start).replace(os.sep, "/")
    except ValueError:
        return Path(path).absolute().as_posix()


def temporary_path(scratch: str) -> str:
    return f"{scratch}/.segtool-{os.urandom(8).hex()}.tmp"


def stage(content: Content | Iterable[bytes], scratch: str) -> str:
    """The path of a finished temporary file that holds `content`, which may come in chunks."""
    if isinstance(content, Path):
        return str(content)
    path = temporary_path(scratch)
    try:
        with open(path, "xb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
    except BaseException:
        Path(path).unlink(missing_ok=True)
        raise
    return path


def move(source: str, destination: str) -> None:
    """Rename a file into place, making its folder if need be."""
    try:
        os.replace(source, destination)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(destination), exist_ok=True)
        os.replace(source, destination)


def checksum(content: Content | str) -> int:
    """The CRC-32 of some bytes, or of the file at a path."""
    if isinstance(content, bytes):
        return zlib.crc32(content)
    total = 0
    with open(content, "rb", buffering=0) as file:
        while block := file.read(1 << 20):
            total = zlib.crc32(block, total)
    return total


def checksum_if_readable(path: str) -> int | None:
    try:
        return checksum(path)
    except OSError:
        return None


def move_aside(out: str | Path, path: str) -> str:
    """Move `OUT/path` into `OUT/replaced/` under a free name. Returns a message for the user."""
    stem, suffix = os.path.splitext(f"{out}/replaced/{path}")
    numbered = (f"{stem}.{number}{suffix}" for number in itertools.count(2))
    names = itertools.chain([stem + suffix], numbered)
    destination = next(name for name in names if not os.path.lexists(name))
    move(f"{out}/{path}", destination)
    return f"{path} was not as segtool wrote it, so it was moved to {destination}"
