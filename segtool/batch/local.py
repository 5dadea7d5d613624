"""Workers on this machine.

Each is a joblib (loky) executor with one process, because a death breaks a whole executor and
must cost one task alone. Even a lone image gets a worker: the parent must outlive a kill for
memory, and hear signals.
"""

import multiprocessing
import threading
import warnings
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from typing import Any

from segtool.batch import processes
from segtool.batch.garbage import kept_for_good
from segtool.batch.jobs import Outcome, run_jobs
from segtool.batch.request import Listener
from segtool.batch.resources import memory_budget, usable_cores
from segtool.batch.schedule import Task
from segtool.store.destination import Destination

_PROGRESS_SECONDS = 0.2
_NO_TILES = (0, 0, False)

_tile_pipe: Any = None  # in a worker: where it tells of its tiles
_TILE_PIPE_LOCK = threading.Lock()


class _Worker:
    def __init__(self, uses: set[str]) -> None:
        # A pipe for each worker: a kill would break a queue that they shared.
        self._news, self._workers_end = multiprocessing.Pipe(duplex=False)
        self.executor = processes.new_executor(1, _set_up, self._workers_end, uses)
        self._tiles = _NO_TILES

    def tiles(self) -> tuple[int, int, bool]:
        """How many are done, of how many, and whether they are frames."""
        while self._news.poll():
            self._tiles = self._news.recv()
        return self._tiles

    def forget_tiles(self) -> None:
        self.tiles()
        self._tiles = _NO_TILES

    def close(self) -> None:
        self.executor.shutdown()
        self._news.close()
        self._workers_end.close()


class LocalWorkers:
    isolates = True

    def __init__(
        self, destinations: Sequence[Destination], cores: int | None, listener: Listener
    ) -> None:
        self.capacity = cores or usable_cores()
        self.memory = memory_budget()
        self._destinations, self._listener = destinations, listener
        self._is_loaded = False
        self._left_to_load: set[str] = set()  # by each worker: a forked one inherits its kernels
        self._idle: list[_Worker] = []
        self._busy: dict[Future[list[Outcome]], tuple[Task, _Worker]] = {}
        self._other_children = set(multiprocessing.active_children())

    def submit(self, task: Task, threads: int) -> None:
        if not self._is_loaded:
            self._load()
        worker = self._idle.pop() if self._idle else _Worker(self._left_to_load)
        try:
            with processes.signals_deferred():
                future = worker.executor.submit(run_jobs, task.jobs, threads, _post_tiles)
                self._busy[future] = task, worker
        except BrokenExecutor:  # Its worker was killed while it had nothing to do.
            self.submit(task, threads)

    def collect(self) -> tuple[Task, list[Outcome] | None]:
        while not (finished := wait(self._busy, _PROGRESS_SECONDS, FIRST_COMPLETED).done):
            self._show_tiles()
        future = finished.pop()
        task, worker = self._busy.pop(future)
        self._show_tiles()
        if isinstance(future.exception(), BrokenExecutor):
            worker.close()
            return task, None
        worker.forget_tiles()
        self._idle.append(worker)
        return task, future.result()

    def close(self) -> None:
        if self._busy:
            processes.kill_children(but=self._other_children)
        for worker in (*self._idle, *(worker for _, worker in self._busy.values())):
            worker.close()

    def _show_tiles(self) -> None:
        counts = [worker.tiles() for _, worker in self._busy.values()]
        done, total, frames = map(sum, zip(_NO_TILES, *counts, strict=True))
        self._listener.tiles(done, total, "frame" if frames else "tile")

    def _load(self) -> None:
        """Not before the first task, so that a file refused from its header waits for no Numba."""
        # loky warns if it cannot look for the children of a dead worker, which has none.
        warnings.filterwarnings("ignore", module=r"joblib\.externals\.loky")
        with kept_for_good():
            import cv2

            from segtool.batch import kernels

            cv2.setNumThreads(1)  # OpenCV's threads would not survive a fork.
            uses = kernels.uses_of(self._destinations)
            if not kernels.load_cached(uses):
                kernels.compile_missing(uses, self.capacity, self._announce)
                kernels.load_cached(uses)
        self._left_to_load = set() if processes.START_METHOD == "fork" else uses
        self._is_loaded = True

    def _announce(self) -> None:
        self._listener.note("Compiling for this machine. This happens only once.")


def _set_up(pipe: object, uses: set[str]) -> None:
    global _tile_pipe
    _tile_pipe = pipe
    if uses:  # now, or the time would be put down to the first image
        with kept_for_good():
            from segtool.batch.kernels import load_cached

            load_cached(uses)


def _post_tiles(done: int, total: int, unit: str) -> None:
    with _TILE_PIPE_LOCK:
        _tile_pipe.send((done, total, unit == "frame"))
