"""Workers on this machine.

Each is a joblib (loky) executor with one process, because a death breaks a whole executor and
must cost one task alone. They are forked once the kernels are loaded, so they start at once.
Even a lone image gets a worker: the parent must outlive a kill for memory, and hear signals.
"""

import gc
import mmap
import multiprocessing
import warnings
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from typing import Any, NamedTuple

import joblib

from segtool.batch.forks import forked_executor, kept_for_good, kill_children, signals_deferred
from segtool.batch.kernels import load_kernels
from segtool.batch.memory import memory_budget
from segtool.batch.request import Listener
from segtool.batch.schedule import Task
from segtool.batch.work import Outcome, run_jobs
from segtool.store.destination import Destination

_PROGRESS_SECONDS = 0.2

_own_tiles: Any = None  # in a worker: its `_Worker.tiles`


class _Worker(NamedTuple):
    executor: Executor
    tiles: memoryview  # done, in all, and 1 for frames. Shared memory: a kill would break a queue.


class LocalWorkers:
    isolates = True

    def __init__(
        self, destinations: Sequence[Destination], cores: int | None, listener: Listener
    ) -> None:
        self.capacity: int = cores or joblib.cpu_count()
        self.memory = memory_budget()
        self._destinations, self._listener = destinations, listener
        self._is_loaded = False
        self._idle: list[_Worker] = []
        self._busy: dict[Future[list[Outcome]], tuple[Task, _Worker]] = {}
        self._other_children = set(multiprocessing.active_children())

    def submit(self, task: Task, threads: int) -> None:
        if not self._is_loaded:
            self._load()
        worker = self._idle.pop() if self._idle else _new_worker()
        try:
            with signals_deferred():
                future = worker.executor.submit(run_jobs, task.jobs, threads, _post_tiles)
                self._busy[future] = task, worker
        except BrokenExecutor:  # Its worker was killed while it had nothing to do.
            self.submit(task, threads)

    def collect(self) -> tuple[Task, list[Outcome] | None]:
        while not (finished := wait(self._busy, _PROGRESS_SECONDS, FIRST_COMPLETED).done):
            self._show_tiles()
        future = finished.pop()
        task, worker = self._busy.pop(future)
        worker.tiles[0] = worker.tiles[1] = worker.tiles[2] = 0
        self._show_tiles()
        if isinstance(future.exception(), BrokenExecutor):
            worker.executor.shutdown()
            return task, None
        self._idle.append(worker)
        return task, future.result()

    def close(self) -> None:
        if self._busy:
            kill_children(but=self._other_children)
        for worker in (*self._idle, *(worker for _, worker in self._busy.values())):
            worker.executor.shutdown()

    def _show_tiles(self) -> None:
        counts = [worker.tiles for _, worker in self._busy.values()]
        done, total, frames = (sum(count[at] for count in counts) for at in range(3))
        self._listener.tiles(done, total, "frame" if frames else "tile")

    def _load(self) -> None:
        with kept_for_good():
            load_kernels(self._destinations, self._announce)
        # loky warns if it cannot look for the children of a dead worker, which has none.
        warnings.filterwarnings("ignore", module=r"joblib\.externals\.loky")
        self._is_loaded = True

    def _announce(self) -> None:
        gc.enable()
        self._listener.note("Compiling for this machine. This happens only once.")


def _new_worker() -> _Worker:
    tiles = memoryview(mmap.mmap(-1, 24)).cast("q")

    def keep_tiles() -> None:
        global _own_tiles
        _own_tiles = tiles

    return _Worker(forked_executor(1, keep_tiles), tiles)


def _post_tiles(done: int, total: int, unit: str) -> None:
    _own_tiles[0], _own_tiles[1], _own_tiles[2] = done, total, unit == "frame"
