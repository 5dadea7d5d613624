"""The folders that keep compiled kernels, one file each.

Each file starts with a checksum, and counts as absent if that is wrong. So a file that is damaged,
or that another process is still writing, is compiled again, and neither side needs a lock.
"""

import contextlib
import functools
import os
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from segtool.errors import SegtoolError

_CHECKSUM_BYTES = 4


def read_entry(name: str) -> bytes | None:
    """None if no folder has the whole entry."""
    for folder in _readable_folders():
        with contextlib.suppress(OSError):
            stored = (folder / name).read_bytes()
            content = stored[_CHECKSUM_BYTES:]
            if content and stored[:_CHECKSUM_BYTES] == _checksum(content):
                return content
    return None


def write_entry(name: str, content: bytes) -> None:
    with writing_to_cache() as folder:
        (folder / name).write_bytes(_checksum(content) + content)


@contextlib.contextmanager
def writing_to_cache() -> Iterator[Path]:
    """Gives the folder for new entries, and turns a full disk into one clear error."""
    try:
        yield cache_folder()
    except OSError as error:
        raise SegtoolError(
            f"cannot keep the compiled code in {cache_folder()}: {error.strerror or error}. "
            "Free some space, or set SEGTOOL_CACHE_DIR to another folder."
        ) from error


@functools.cache
def cache_folder() -> Path:
    """The first writable of SEGTOOL_CACHE_DIR and the user's own folders."""
    if (named := named_folder()) and _is_writable(named, mode=0o777):
        return named
    user = 0 if sys.platform == "win32" else os.getuid()  # as `stat` gives it
    parents = os.environ.get("NUMBA_CACHE_DIR"), _user_cache(), tempfile.gettempdir()
    for parent in filter(None, parents):
        folder = Path(parent, f"segtool-{user}").absolute()
        # Cached kernels are code: never load them from a folder that someone else made.
        if _is_writable(folder, mode=0o700) and folder.lstat().st_uid == user:
            return folder
    return Path(tempfile.mkdtemp(prefix="segtool-"))


def named_folder() -> Path | None:
    """The user vouches for it, so it may be another's, and read-only as in a container's image."""
    named = os.environ.get("SEGTOOL_CACHE_DIR")
    return Path(named).absolute() if named else None


def _readable_folders() -> Iterator[Path]:
    if named := named_folder():
        yield named
    if cache_folder() != named:
        yield cache_folder()


def _user_cache() -> str | None:
    try:
        return platformdirs.user_cache_dir()
    except RuntimeError:  # The user has no home.
        return None


def _is_writable(folder: Path, mode: int) -> bool:
    try:
        folder.mkdir(mode, parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)
