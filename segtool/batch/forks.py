"""Forked worker processes, which start at once and never outlive their parent."""

import contextlib
import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor
from typing import Any

from joblib.externals.loky import process_executor

from segtool.batch.kernels import STOP_SIGNALS
from segtool.errors import SegtoolError

_work: Any = None  # in a worker of `forked_map`: its function and its items


def forked_executor(workers: int, on_start: Callable[[], None]) -> Executor:
    """Submit to it within `signals_deferred`."""
    executor: Executor = process_executor.ProcessPoolExecutor(
        max_workers=workers,
        context=multiprocessing.get_context("fork"),
        initializer=lambda: _start_worker(on_start),
    )
    return executor


def forked_map[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], *, workers: int, together: int = 1
) -> Iterator[Result]:
    """Results in order. Workers inherit the function and the items, and take `together` at once."""
    shares = [slice(first, first + together) for first in range(0, len(items), together)]
    if min(workers, len(shares)) < 2:
        yield from map(function, items)
        return

    def inherit() -> None:
        global _work
        _work = function, items
        gc.freeze()  # Else each collection would walk, and so copy, all that was inherited.

    others = set(multiprocessing.active_children())
    executor = forked_executor(min(workers, len(shares)), inherit)
    try:
        with signals_deferred():
            futures = [executor.submit(_do_share, share) for share in shares]
        for future in futures:
            yield from future.result()
    except BrokenExecutor as error:
        raise SegtoolError("a worker was killed, perhaps for lack of memory.") from error
    except BaseException:
        kill_children(but=others)
        raise
    finally:
        executor.shutdown()


@contextlib.contextmanager
def kept_for_good() -> Iterator[None]:
    """For work that makes many objects and no garbage, such as imports.

    Frozen, they cost the collector nothing here, in the workers or at exit.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def kill_children(*, but: set[multiprocessing.process.BaseProcess]) -> None:
    for process in set(multiprocessing.active_children()) - but:
        process.kill()


@contextlib.contextmanager
def signals_deferred() -> Iterator[None]:
    """So that no signal reaches a new worker before it is ready, nor ever loky's threads."""
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _do_share(share: slice) -> list[Any]:
    function, items = _work
    return [function(item) for item in items[share]]


def _start_worker(on_start: Callable[[], None]) -> None:
    on_start()
    threading.Thread(target=_die_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C too, and decides.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    # With psutil, loky takes a large image for a leak and forks anew from one of its threads.
    process_executor._USE_PSUTIL = False
    # Once glibc has seen a block this large freed, it keeps smaller ones for the next image
    # instead of having the system clear their pages again.
    bytes(30 << 20)


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
