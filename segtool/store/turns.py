"""Runs with equal settings share an output folder. Runs with other settings take turns."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path

from segtool.store import files


@contextlib.contextmanager
def turn(scratch: str, settings: str, on_wait: Callable[[], None]) -> Iterator[bool]:
    """Keep runs with other settings out. Gives whether such a run was the last one in.

    `scratch` is this run's `files.scratch_folder`. A run that is in holds a lock there, and has
    the settings that `settings.lock` names. A newcomer passes the queue's lock alone, so nobody
    slips in while it waits for those runs to end and then changes the settings.
    """
    work, wanted = Path(scratch).parent, settings.encode()
    with contextlib.ExitStack() as stack:
        with files.writing_to(work.parent), files.locked(str(work / "queue.lock")):
            in_force = work / "settings.lock"
            previous = in_force.read_bytes() if in_force.exists() else b""
            if previous != wanted:
                _wait_for_all(work, on_wait)
                in_force.write_bytes(wanted)
            stack.enter_context(files.locked(f"{scratch}/turn.lock"))
        yield previous not in (b"", wanted)


def _wait_for_all(work: Path, on_wait: Callable[[], None]) -> None:
    announce_once = functools.cache(on_wait)
    for lock in map(str, work.glob("run-*/turn.lock")):
        with contextlib.suppress(FileNotFoundError):  # That run has ended since.
            if files.is_locked(lock):
                announce_once()
                with files.locked(lock):
                    pass
