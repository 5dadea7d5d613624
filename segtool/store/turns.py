"""Runs with equal settings share an output folder. Runs with other settings take turns."""

import contextlib
import fcntl
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from segtool.store import files


@contextlib.contextmanager
def turn(out: str, settings: str, on_wait: Callable[[], None]) -> Iterator[bool]:
    """Keep runs with other settings out. Gives whether such a run was the last one in.

    All who hold the shared lock have the settings that its file names. A newcomer passes the
    queue's lock alone, so nobody slips in while it changes them.
    """
    work, wanted = Path(out, files.WORK_FOLDER), settings.encode()
    with contextlib.ExitStack() as stack:
        with files.writing_to(out):
            work.mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context((work / "settings.lock").open("a+b", buffering=0))
            with files.locked(str(work / "queue.lock")):
                previous = os.pread(lock.fileno(), len(wanted) + 1, 0)
                if previous != wanted:
                    try:
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    except BlockingIOError:
                        on_wait()
                        fcntl.flock(lock, fcntl.LOCK_EX)
                    lock.truncate(0)
                    lock.write(wanted)
                fcntl.flock(lock, fcntl.LOCK_SH)
        yield previous not in (b"", wanted)
