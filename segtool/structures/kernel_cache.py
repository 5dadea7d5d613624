"""Where kernels' machine code is kept, and the lock under which any process adds to it.

Numba's own cache lets two processes number their entries alike, and stops at a damaged file.
"""

import contextlib
import fcntl
import functools
import os
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache


def keep_on_disk(dispatcher: Any, folder_name: str) -> None:
    """Have a Numba function load from the cache without waiting, and compile under the lock."""
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_root() / folder_name)
    try:
        dispatcher._cache = _SharedCache(dispatcher.py_func)
    finally:
        numba.config.CACHE_DIR = users_folder
    load_or_compile = dispatcher.compile

    def compile_in_turn(signature: Any) -> Any:
        with contextlib.suppress(_LockNeededError):
            return load_or_compile(signature)
        with COMPILE_LOCK.held():  # Whoever had the lock may have compiled this very kernel.
            return load_or_compile(signature)

    dispatcher.compile = compile_in_turn


@functools.cache
def cache_root() -> Path:
    """The first usable of NUMBA_CACHE_DIR, the user's cache folder and a private temporary one."""
    home_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    for parent in (os.environ.get("NUMBA_CACHE_DIR"), home_cache, tempfile.gettempdir()):
        if not parent or parent.startswith("~"):
            continue
        folder = Path(parent, f"segtool-{os.getuid()}").absolute()
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError:
            continue
        # Cached kernels are code: never load them from a folder that someone else made.
        if folder.lstat().st_uid == os.getuid() and os.access(folder, os.W_OK):
            return folder
    return Path(tempfile.mkdtemp(prefix="segtool-"))


class _CompileLock:
    """Keeps other processes out. Threads share it, since Numba makes them take turns itself."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._holders: list[int] = []
        self._open_file = contextlib.ExitStack()

    def is_held_by_this_thread(self) -> bool:
        return threading.get_ident() in self._holders

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        with self._guard:
            if not self._holders:
                with contextlib.ExitStack() as stack:
                    file = stack.enter_context((cache_root() / "compile.lock").open("ab"))
                    fcntl.flock(file, fcntl.LOCK_EX)
                    self._open_file = stack.pop_all()
            self._holders.append(threading.get_ident())
        try:
            yield
        finally:
            with self._guard:
                self._holders.remove(threading.get_ident())
                if not self._holders:
                    self._open_file.close()


COMPILE_LOCK = _CompileLock()


class _LockNeededError(Exception):
    """A kernel is not in the cache, and this thread may not compile it yet."""


class _SharedCache(FunctionCache):  # type: ignore[misc]
    """Takes a damaged entry for an absent one. Unpickling a cut file can raise anything."""

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            loaded = super().load_overload(signature, target_context)
        except Exception:
            loaded = None
        if loaded is None and not COMPILE_LOCK.is_held_by_this_thread():
            raise _LockNeededError
        return loaded

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception:
            self.flush()  # Start a new index. A full disk raises again.
            super().save_overload(signature, compiled)
