"""Worker processes that leave signals to their parent, and never outlive it."""

import contextlib
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor
from typing import Any

from joblib.externals.loky import process_executor

from segtool.errors import SegtoolError

# A forked worker starts at once, with all that its parent has loaded. But Windows cannot fork,
# and on macOS the system's libraries run threads that make a forked process crash.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

_work: Any = None  # in a worker of `map_in_workers`: its function and its items


def new_executor(workers: int, on_start: Callable[..., None], *arguments: object) -> Executor:
    """Each worker first calls `on_start(*arguments)`. Submit to it within `signals_deferred`."""
    executor: Executor = process_executor.ProcessPoolExecutor(
        max_workers=workers,
        context=multiprocessing.get_context(START_METHOD),
        initializer=_start_worker,
        initargs=(on_start, *arguments),
    )
    return executor


def map_in_workers[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    workers: int,
    together: int = 1,
    even_one: bool = False,
) -> Iterator[Result]:
    """Results in order. A worker takes `together` items at once. All must be fit to pickle.

    Work for one worker is done in this process, unless `even_one` is to be started.
    """
    shares = [slice(first, first + together) for first in range(0, len(items), together)]
    workers = max(min(workers, len(shares)), 1)
    if workers == 1 and not even_one:
        yield from map(function, items)
        return

    others = set(multiprocessing.active_children())
    executor = new_executor(workers, _keep_work, function, items)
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


def kill_children(*, but: set[multiprocessing.process.BaseProcess]) -> None:
    for process in set(multiprocessing.active_children()) - but:
        process.kill()


@contextlib.contextmanager
def signals_deferred() -> Iterator[None]:
    """Block SIGINT and SIGTERM for now. Workers and threads started within inherit the block.

    So no signal reaches a worker before it has set its handlers, and none reaches loky's threads.
    """
    if sys.platform == "win32":  # which has no signal masks
        yield
        return
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _keep_work(function: Callable[[Any], Any], items: Sequence[Any]) -> None:
    global _work
    _work = function, items
    gc.freeze()  # Else each collection would walk, and so copy, all that was inherited.


def _do_share(share: slice) -> list[Any]:
    function, items = _work
    return [function(item) for item in items[share]]


def _start_worker(on_start: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=_die_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C too, and decides.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
    _stop_looking_for_leaks()
    # Once glibc has seen a block this large freed, it keeps smaller ones for the next image
    # instead of having the system clear their pages again.
    bytes(30 << 20)
    on_start(*arguments)


def _stop_looking_for_leaks() -> None:
    """The one private name of loky's that is used, for which pyproject.toml bounds joblib.

    loky takes a worker that has grown by 300 MB for a leak. It would fork a new one from a thread,
    while the main thread may hold a lock that the new worker then waits on for ever.
    """
    process_executor._USE_PSUTIL = False


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
