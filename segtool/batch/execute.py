"""Carry out the plans. NumPy and all that follows it load only if an image is to be segmented."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from msgspec.structs import replace

from segtool.batch.garbage import kept_for_good
from segtool.batch.inputs import Inputs
from segtool.batch.plan import Plan
from segtool.batch.request import Failure, Listener, Request, Tally
from segtool.errors import SegtoolError, UsageError
from segtool.pipelines import ALGORITHM_VERSION
from segtool.profiles.models import is_deep, own_model
from segtool.store import files, publish
from segtool.store.class_summary import rebuild_class_summary
from segtool.store.destination import Destination, prepare_folder
from segtool.store.folder import touch_run_file
from segtool.store.layout import SUMMARY
from segtool.store.promises import update_promises
from segtool.store.summary import match_profile_to_labels, rebuild_summary
from segtool.store.turns import turn

if TYPE_CHECKING:
    from segtool.batch.jobs import Outcome
    from segtool.batch.schedule import Workers

type Planned = Sequence[tuple[Destination, Plan]]

# An interrupted run must stop at once, so it leaves a longer summary to the next run.
_QUICK_SUMMARY_RECORDS = 5000
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def keep_blas_to_one_thread() -> None:
    """Call it before NumPy is imported, which is when these are read."""
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))


def shared_folder(planned: Planned) -> str:
    """Where a batch keeps its locks and unfinished files. One for each target would be too many."""
    return os.path.commonpath([destination.out for destination, _ in planned])


class Execution:
    """The part of a batch that writes. Call `take_turn`, then `carry_out`, then `close`."""

    def __init__(self, request: Request, listener: Listener) -> None:
        self.request, self.listener = request, listener
        self._workers: Workers | None = None
        self._running, self._held = contextlib.ExitStack(), contextlib.ExitStack()
        self._scratch = ""

    def take_turn(self, inputs: Inputs, planned: Planned) -> bool:
        """Wait for runs with other settings. True if one may have made the plans out of date."""
        self._find_workers(inputs, planned)
        out = shared_folder(planned)
        digests = sorted(destination.digest for destination, _ in planned)
        settings = f"{ALGORITHM_VERSION} {digests}"
        waiting = f"Waiting for a run with other settings to finish in {out}."
        try:
            self._scratch = self._held.enter_context(files.scratch_folder(out))
            return self._held.enter_context(
                turn(self._scratch, settings, lambda: self.listener.note(waiting))
            )
        except files.OutputError as error:
            raise UsageError(str(error)) from error

    def carry_out(self, inputs: Inputs, planned: Planned, tally: Tally) -> None:
        workers = self._find_workers(inputs, planned)
        planned = [
            (replace(destination, scratch=self._scratch), plan)
            for destination, plan in planned
            if not plan.is_idle
        ]
        for destination, plan in planned:
            self._tidy(inputs, destination, plan)
        try:
            if workers:
                self._segment(inputs, planned, workers, tally)
        except KeyboardInterrupt, SegtoolError:
            self._running.close()
            with contextlib.suppress(files.OutputError):
                self._sum_up_cut_short(planned)
            raise
        for destination, _ in planned:
            self._sum_up(destination)
            self._warn(match_profile_to_labels(destination))

    def close(self) -> None:
        with self._held:
            self._running.close()

    def _find_workers(self, inputs: Inputs, planned: Planned) -> Workers | None:
        """None if there is nothing to segment."""
        if not (names := _names_to_segment(planned)):
            return None
        self._workers = self._workers or self._new_workers(inputs, planned, names)
        return self._workers

    def _new_workers(self, inputs: Inputs, planned: Planned, names: Sequence[str]) -> Workers:
        """The last checks that can refuse a run before it has written anything."""
        keep_blas_to_one_thread()
        destinations = [destination for destination, plan in planned if plan.segment]
        for destination in destinations:
            _check_model(destination)
        if self.request.scheduler is None:
            with kept_for_good():
                from segtool.batch.local import LocalWorkers

            if any(is_deep(destination.profile) for destination in destinations):
                from segtool.pipelines import dinov2

                dinov2.fetch(self.listener.note)
            local = LocalWorkers(destinations, self.request.jobs, self.listener)
            return self._running.enter_context(contextlib.closing(local))
        from segtool.batch.cluster import ClusterWorkers

        cluster = ClusterWorkers(self.request.scheduler, self.listener)
        self._running.callback(cluster.close)
        # An image that cannot be read here either is no fault of a worker's.
        paths = (inputs.sources[name].path for name in names)
        sample = islice((path for path in paths if os.access(path, os.R_OK)), 1)
        cluster.check(destinations, [inputs.root, *sample])
        return cluster

    def _tidy(self, inputs: Inputs, destination: Destination, plan: Plan) -> None:
        """All of a plan that needs no worker."""
        self._warn(prepare_folder(destination))
        update_promises(destination.out, destination.scratch, add=plan.promise, drop=plan.forget)
        for name in plan.prune:
            self._warn(publish.prune(destination, name))
        for name, reason in plan.mark_missing.items():
            publish.mark_missing(destination, name, reason)
        for name in plan.refresh:
            publish.refresh(destination, inputs.sources[name], touch=self.request.touch)

    def _segment(self, inputs: Inputs, planned: Planned, workers: Workers, tally: Tally) -> None:
        from segtool.batch.jobs import Job
        from segtool.batch.schedule import run_all

        jobs = [
            Job(
                inputs.sources[name],
                tuple(destination for destination, plan in planned if name in plan.segment),
                self.request.force,
            )
            for name in _names_to_segment(planned)
        ]
        self.listener.begin(len(jobs))
        try:
            for outcome in run_all(jobs, workers):
                self._count(outcome, tally)
        finally:
            self.listener.end()
        tally.failures.sort()

    def _count(self, outcome: Outcome, tally: Tally) -> None:
        self._warn(outcome.warnings)
        for note in outcome.notes:
            self.listener.note(f"{outcome.name}: {note}")
        if outcome.status == "failed":
            tally.failures.append(Failure(outcome.name, outcome.error))
            self.listener.fail(tally.failures[-1])
        if outcome.written:
            tally.written[outcome.name] = outcome.written
        tally.segmented += outcome.status == "segmented"
        tally.up_to_date += outcome.status == "up_to_date"
        tally.waiting += outcome.status == "waiting"
        self.listener.advance()

    def _sum_up(self, destination: Destination) -> None:
        update_promises(destination.out, destination.scratch)
        self._warn([rebuild_summary(destination), rebuild_class_summary(destination)])

    def _sum_up_cut_short(self, planned: Planned) -> None:
        if sum(plan.records + len(plan.segment) for _, plan in planned) >= _QUICK_SUMMARY_RECORDS:
            return
        for destination, _ in planned:
            self._sum_up(destination)
            if self.request.touch:
                touch_run_file(destination.out, SUMMARY, is_complete=False)

    def _warn(self, messages: Iterable[str | None]) -> None:
        for message in filter(None, messages):
            self.listener.warn(message)


def _names_to_segment(planned: Planned) -> list[str]:
    return sorted({name for _, plan in planned for name in plan.segment})


def _check_model(destination: Destination) -> None:
    if path := own_model(destination.profile):
        from segtool.pipelines.model import load_model

        load_model(path)
