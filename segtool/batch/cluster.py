"""Workers of an existing Dask cluster that shares a file system with this machine."""

import contextlib
import logging
import math
import os
import queue
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from segtool import __version__
from segtool.batch.jobs import Job, Outcome, run_jobs
from segtool.batch.kernels import compile_here
from segtool.batch.request import Listener
from segtool.batch.schedule import Task
from segtool.errors import SegtoolError, UsageError, extra_cure
from segtool.pipelines import ALGORITHM_VERSION
from segtool.profiles.load import profile_digest
from segtool.profiles.models import is_deep
from segtool.store.destination import Destination
from segtool.store.files import cannot_write

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 300  # A cluster that scales on demand may have to queue for its first one.
_RESTART_SECONDS = 60  # for a nanny or a queue to replace the last worker
_POLL_SECONDS = 2
_TASKS_PER_THREAD = 2  # One running and one waiting, so that no thread waits for the network.

# On a worker: the settings and kinds whose kernels it has.
_loaded: set[tuple[str, tuple[str, ...]]] = set()


class ClusterWorkers:
    isolates = False
    memory = math.inf  # Each worker has its own limit.

    def __init__(self, address: str, listener: Listener) -> None:
        try:
            import distributed
        except ImportError as error:
            raise UsageError(f"--scheduler needs Dask. {extra_cure('dask')}") from error
        for logger in ("distributed", "distributed.client"):
            logging.getLogger(logger).setLevel(logging.CRITICAL)
        self._address, self._listener = address, listener
        try:
            # A Client that is given a malformed address hangs when it is collected.
            distributed.comm.get_address_host_port(address)
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise UsageError(
                f"cannot reach a Dask scheduler at {address}: {error}. "
                "Give the address that 'dask scheduler' printed."
            ) from error
        self._finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._tasks: dict[Any, Task] = {}
        self.capacity = _TASKS_PER_THREAD

    def check(self, destinations: Sequence[Destination], paths: Sequence[str]) -> None:
        """Raise UsageError naming each worker that differs from here or cannot see `paths`."""
        if not self._client.nthreads():
            self._listener.note(f"Waiting for a worker to join {self._address}.")
            try:
                self._client.wait_for_workers(1, timeout=_WORKER_SECONDS)
            except TimeoutError as error:
                raise UsageError(f"{self._address} has no workers. Start some.") from error
        with contextlib.ExitStack() as stack:
            probes = [_with_probe(destination, stack) for destination in destinations]
            answers = self._client.run(_objection, _version(), probes, paths, on_error="return")
        faults = [
            f"worker {worker} {answer}"
            if isinstance(answer, str)
            else f"worker {worker} cannot run segtool {_version()}: {answer}"
            for worker, answer in sorted(answers.items())
            if answer
        ]
        if faults:
            raise UsageError(
                f"{'; '.join(faults)}. Every worker needs the same segtool, and the inputs and "
                "the output folder at the same paths."
            )
        self._count_threads()

    def submit(self, task: Task, threads: int) -> None:
        future = self._client.submit(_run_on_worker, _version(), task.jobs, pure=False)
        self._tasks[future] = task
        future.add_done_callback(self._finished.put)

    def collect(self) -> tuple[Task, list[Outcome] | None]:
        from distributed import KilledWorker

        try:
            future = self._wait_for(self._finished.get)
            task = self._tasks.pop(future)
            if future.status == "error":
                raise future.exception()
            # A result that dies with its worker is made again, so this can be a wait too.
            outcomes: list[Outcome] = self._wait_for(future.result)
            self._count_threads()
        except KilledWorker:
            return task, None
        except SegtoolError:
            raise
        except CancelledError as error:
            raise SegtoolError(
                f"lost the scheduler at {self._address}. Run again to do the rest."
            ) from error
        except Exception as error:
            raise SegtoolError(
                f"the cluster at {self._address} failed: {error}. Run again to do the rest."
            ) from error
        return task, outcomes

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._client.close(timeout=1)

    def _wait_for(self, fetch: Callable[..., Any]) -> Any:
        """Dask itself would hold the tasks for ever, in case a worker joins."""
        last_worker_seen = time.monotonic()
        while True:
            with contextlib.suppress(queue.Empty, TimeoutError):
                return fetch(timeout=_POLL_SECONDS)
            if self._client.nthreads():
                last_worker_seen = time.monotonic()
            elif time.monotonic() - last_worker_seen > _RESTART_SECONDS:
                raise SegtoolError(
                    f"{self._address} has had no worker for {_RESTART_SECONDS} seconds. "
                    "Start some, and run again to do the rest."
                )

    def _count_threads(self) -> None:
        """Workers come and go."""
        self.capacity = _TASKS_PER_THREAD * max(1, sum(self._client.nthreads().values()))


def _with_probe(destination: Destination, stack: contextlib.ExitStack) -> Destination:
    """The destination with a temporary scratch folder, so that a refused run leaves nothing."""
    out = Path(destination.out)
    nearest = next(folder for folder in (out, *out.parents) if folder.exists())
    try:
        probe = stack.enter_context(tempfile.TemporaryDirectory(prefix=".segtool-", dir=nearest))
    except OSError as error:
        raise UsageError(cannot_write(out, error)) from error
    return replace(destination, scratch=probe)


def _version() -> str:
    return f"{__version__} (algorithm {ALGORITHM_VERSION})"


def _objection(version: str, destinations: Sequence[Destination], paths: Sequence[str]) -> str:
    """Runs on a worker: why it cannot take part, or nothing."""
    if version != _version():
        return f"has segtool {_version()}, not {version}"
    for path in paths:
        if not os.access(path, os.R_OK):
            return f"cannot see {path}"
    for destination in destinations:
        # The scratch folder was made a moment ago, so a local folder of OUT's name lacks it.
        if not (Path(destination.scratch).is_dir() and os.access(destination.scratch, os.W_OK)):
            return f"cannot see or write to {destination.out}"
        if profile_digest(destination.profile) != destination.digest:
            return "has another model file"
        if is_deep(destination.profile):
            from segtool.pipelines import dinov2

            try:
                dinov2.fetch()
            except UsageError as error:
                return f"is not ready: {str(error).rstrip('.')}"
    return ""


def _run_on_worker(version: str, jobs: Sequence[Job]) -> list[Outcome]:
    needed = {(each.digest, each.kinds): each for job in jobs for each in job.destinations}
    # A worker that joined after the check must not fail good images, nor write other labels.
    if objection := _objection(version, list(needed.values()), [jobs[0].destinations[0].root]):
        from distributed import get_worker

        raise SegtoolError(f"worker {get_worker().address} {objection}. Stop it and run again.")
    if new := [needed[key] for key in needed.keys() - _loaded]:
        compile_here(new)
        _loaded.update(needed)
    return run_jobs(jobs, threads=1)
