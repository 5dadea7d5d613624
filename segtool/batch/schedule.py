"""Hands jobs to workers: small images in groups, and large ones only as memory allows."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from segtool.batch.jobs import Job, Outcome, describe_error, run_job
from segtool.batch.production import Cost, estimate

# A task is large enough to hide the cost of sending it, and small enough to repeat cheaply.
_TASK_PIXELS = 3_000_000
_TASK_IMAGES = 32

KILLED = (
    "its worker was killed, most likely for lack of memory. "
    "Use fewer workers (-j), or a larger machine."
)


@dataclass(eq=False)
class Task:
    jobs: list[Job] = field(default_factory=list)
    pixels: int = 0
    memory: int = 0
    is_retry: bool = False

    @property
    def file_bytes(self) -> int:
        return sum(job.source.state.size for job in self.jobs)


class Workers(Protocol):
    capacity: int  # tasks in flight
    memory: float  # bytes that they may take together
    isolates: bool  # whether a worker that dies takes only one task with it

    def submit(self, task: Task, threads: int) -> None: ...

    def collect(self) -> tuple[Task, list[Outcome] | None]:
        """Wait for any task. There are no outcomes if its worker died."""

    def close(self) -> None:
        """Stop, whatever is still running."""


def run_all(jobs: Sequence[Job], workers: Workers) -> Iterator[Outcome]:
    """One outcome for each job, as they finish."""
    unread, ready, running = deque(jobs), deque[Task](), set[Task]()
    # File sizes stand in for the work that is left, since most headers are not read yet.
    sizes = {job.source.name: job.source.state.size for job in jobs}
    bytes_left = sum(sizes.values())
    while unread or ready or running:
        outcomes: list[Outcome] = []
        if ready and _may_start(ready[0], running, workers):
            task = ready.popleft()
            running.add(task)
            workers.submit(task, _threads(task, bytes_left, workers))
        elif unread and len(ready) < workers.capacity:
            # Tasks shrink towards the end, so that the workers finish together.
            task, outcomes = _next_task(unread, len(unread) // (2 * workers.capacity))
            ready += [task] if task.jobs else []
        else:
            task, returned = workers.collect()
            running.remove(task)
            outcomes = _settle(task, returned, ready, workers)
        bytes_left -= sum(sizes[outcome.name] for outcome in outcomes)
        yield from outcomes


def _may_start(task: Task, running: set[Task], workers: Workers) -> bool:
    if not running:
        return True
    together = [task, *running]
    # Where tasks die together, only one that dies with no other running is surely to blame.
    if not workers.isolates and any(each.is_retry for each in together):
        return False
    memory = sum(each.memory for each in together)
    return len(together) <= workers.capacity and memory <= workers.memory


def _threads(task: Task, bytes_left: int, workers: Workers) -> int:
    """The threads for a task: its share of the work left, or more if memory keeps cores idle."""
    share = round(workers.capacity * task.file_bytes / max(bytes_left, 1))
    at_once = int(min(workers.capacity, workers.memory / max(task.memory, 1)))
    return max(1, share, workers.capacity // max(at_once, 1))


def _next_task(unread: deque[Job], most: int) -> tuple[Task, list[Outcome]]:
    """Group the next jobs, and fail those whose header already says that they must."""
    task, refused = Task(), []
    for _ in range(min(max(most, 1), _TASK_IMAGES)):
        job = unread.popleft()
        try:
            cost = _cost(job)
        except Exception as error:  # Whatever one image does, the others must finish.
            refused.append(run_job(job, error=describe_error(error)))
            continue
        task.jobs.append(job)
        task.pixels += cost.pixels
        task.memory = max(task.memory, cost.memory)
        if task.pixels >= _TASK_PIXELS:
            break
    return task, refused


def _cost(job: Job) -> Cost:
    profiles = [destination.profile for destination in job.destinations]
    kinds = {kind for destination in job.destinations for kind in destination.kinds}
    return estimate(job.source.image_files, profiles, kinds)


def _settle(
    task: Task, outcomes: list[Outcome] | None, ready: deque[Task], workers: Workers
) -> list[Outcome]:
    """After a death, find the image to blame by trying each one by itself."""
    if outcomes is None:
        if len(task.jobs) > 1 or not (workers.isolates or task.is_retry):
            ready += [Task([job], memory=task.memory, is_retry=True) for job in task.jobs]
            return []
        outcomes = [run_job(task.jobs[0], error=KILLED)]
    for outcome in outcomes:
        if task.is_retry and outcome.status == "up_to_date":
            outcome.status = "segmented"  # by the first try
    return outcomes
