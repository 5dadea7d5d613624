"""Runs with equal settings share an output folder. Runs with other settings take turns."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path

from segtool.store import files


@contextlib.contextmanager
def turn(scratch: str, settings: str, on_wait: Callable[[], None]) -> Iterator[bool]:
    """Wait for runs with other settings to end, and keep such runs out until the `with` ends.

    Each active run holds a lock in its scratch folder, and `settings.lock` names the settings that
    they share. A new run holds `queue.lock` while it waits, so that no other can start before it.

    Args:
        scratch: This run's `files.scratch_folder`.
        settings: Any text that is equal for runs that may share the folder.
        on_wait: Is called once if there is a wait.

    Yields:
        Whether the previous run had other settings.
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
