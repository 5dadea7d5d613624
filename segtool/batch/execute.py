"""Carry out the plans. NumPy and all that follows it load only if an image is to be segmented."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from msgspec.structs import replace

from segtool.batch.inputs import Inputs
from segtool.batch.plan import Plan
from segtool.batch.request import Failure, Listener, Request, Tally
from segtool.errors import SegtoolError, UsageError
from segtool.profiles.schema import LearnedProfile
from segtool.store import files, publish
from segtool.store.destination import Destination, prepare
from segtool.store.folder import SUMMARY, touch_run_file
from segtool.store.summary import rebuild_summary

if TYPE_CHECKING:
    from segtool.batch.schedule import Workers
    from segtool.batch.work import Outcome

Planned = Sequence[tuple[Destination, Plan]]

# An interrupted run must stop at once, so it leaves a longer summary to the next run.
_QUICK_SUMMARY_RECORDS = 5000
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def keep_blas_to_one_thread() -> None:
    """Call it before NumPy is imported, which is when these are read."""
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))


@dataclass
class Execution:
    request: Request
    inputs: Inputs
    tally: Tally
    listener: Listener

    def carry_out(self, planned: Planned) -> None:
        names = sorted({name for _, plan in planned for name in plan.segment})
        with contextlib.ExitStack() as scratch_folders, contextlib.ExitStack() as running:
            workers = self._find_workers(planned, names, running) if names else None
            planned = [(_with_scratch(each, scratch_folders), plan) for each, plan in planned]
            for destination, plan in planned:
                self._tidy(destination, plan)
            try:
                if workers:
                    self._segment(planned, names, workers)
            except (KeyboardInterrupt, SegtoolError):
                running.close()
                rows = sum(plan.records + len(plan.segment) for _, plan in planned)
                if rows < _QUICK_SUMMARY_RECORDS:
                    with contextlib.suppress(files.OutputError):
                        self._sum_up(planned, is_complete=False)
                raise
            self._sum_up(planned, is_complete=self.tally.is_complete)

    def _find_workers(
        self, planned: Planned, names: Sequence[str], stack: contextlib.ExitStack
    ) -> Workers:
        """The last checks that can refuse a run before it has written anything."""
        keep_blas_to_one_thread()
        destinations = [destination for destination, plan in planned if plan.segment]
        for destination in destinations:
            _check_model(destination)
        if self.request.scheduler is None:
            from segtool.batch.local import LocalWorkers

            local = LocalWorkers(destinations, self.request.jobs, self.listener)
            return stack.enter_context(contextlib.closing(local))
        from segtool.batch.cluster import ClusterWorkers

        cluster = ClusterWorkers(self.request.scheduler, self.listener)
        stack.callback(cluster.close)
        # An image that cannot be read here either is no fault of a worker's.
        paths = (self.inputs.sources[name].path for name in names)
        sample = islice((path for path in paths if os.access(path, os.R_OK)), 1)
        cluster.check(destinations, [self.inputs.root, *sample])
        return cluster

    def _tidy(self, destination: Destination, plan: Plan) -> None:
        """All of a plan that needs no worker."""
        self._warn([prepare(destination)])
        for name in plan.prune:
            self._warn(publish.prune(destination, name))
        for name, reason in plan.mark_missing.items():
            publish.mark_missing(destination, name, reason)
        for name in plan.refresh:
            publish.refresh(destination, self.inputs.sources[name], touch=self.request.touch)

    def _segment(self, planned: Planned, names: Sequence[str], workers: Workers) -> None:
        from segtool.batch.schedule import run_all
        from segtool.batch.work import Job

        jobs = [
            Job(
                self.inputs.sources[name],
                tuple(destination for destination, plan in planned if name in plan.segment),
                self.request.force,
            )
            for name in names
        ]
        self.listener.begin(len(jobs))
        try:
            for outcome in run_all(jobs, workers):
                self._count(outcome)
        finally:
            self.listener.end()
        self.tally.failures.sort()

    def _count(self, outcome: Outcome) -> None:
        self._warn(outcome.warnings)
        for note in outcome.notes:
            self.listener.note(f"{outcome.name}: {note}")
        if outcome.status == "failed":
            self.tally.failures.append(Failure(outcome.name, outcome.error))
            self.listener.fail(self.tally.failures[-1])
        self.tally.segmented += outcome.status == "segmented"
        self.tally.up_to_date += outcome.status == "up_to_date"
        self.tally.waiting += outcome.status == "waiting"
        self.listener.advance()

    def _sum_up(self, planned: Planned, is_complete: bool) -> None:
        for destination, _ in planned:
            self._warn([rebuild_summary(destination)])
            if self.request.touch:
                touch_run_file(destination.out, SUMMARY, is_complete=is_complete)

    def _warn(self, messages: Iterable[str | None]) -> None:
        for message in filter(None, messages):
            self.listener.warn(message)


def _check_model(destination: Destination) -> None:
    profile = destination.profile
    if isinstance(profile, LearnedProfile) and profile.merge.model != "builtin":
        from segtool.pipelines.model import load_model

        load_model(profile.merge.model)


def _with_scratch(destination: Destination, stack: contextlib.ExitStack) -> Destination:
    try:
        scratch = stack.enter_context(files.scratch_folder(destination.out))
    except files.OutputError as error:
        raise UsageError(str(error)) from error
    return replace(destination, scratch=scratch)
