"""What one output folder needs. Planning writes nothing, and loads no kernel."""

import time
from dataclasses import dataclass, field

from segtool.batch.inputs import Inputs
from segtool.batch.request import Request
from segtool.errors import UsageError
from segtool.store.destination import Destination, is_prepared
from segtool.store.folder import SUMMARY, is_written
from segtool.store.freshness import clash, judge
from segtool.store.records import Record, iter_records
from segtool.store.sources import Source
from segtool.store.summary import summary_bytes


@dataclass
class Plan:
    """Each dictionary maps a NAME to the reason."""

    segment: dict[str, str] = field(default_factory=dict)
    mark_missing: dict[str, str] = field(default_factory=dict)
    prune: dict[str, str] = field(default_factory=dict)
    refresh: list[str] = field(default_factory=list)  # up to date, but for the record or times
    waiting: set[str] = field(default_factory=set)
    missing: set[str] = field(default_factory=set)  # whether marked by this run or an earlier one
    records: int = 0
    is_idle: bool = False


def make_plan(request: Request, inputs: Inputs, destination: Destination) -> Plan:
    """Raises UsageError if an image would overwrite the results of another."""
    planner = _Planner(request, inputs, destination)
    # One pass over the records serves both the plan and the check of the summary.
    summary = summary_bytes(map(planner.consider, iter_records(destination.out)))
    plan = planner.plan
    for name in sorted(planner.unrecorded):
        planner.schedule(inputs.sources[name], "new")
    plan.is_idle = (
        not (plan.segment or plan.mark_missing or plan.prune or plan.refresh or request.touch)
        and is_written(destination.out, SUMMARY, summary)
        and is_prepared(destination)
    )
    return plan


class _Planner:
    def __init__(self, request: Request, inputs: Inputs, destination: Destination) -> None:
        self.request, self.inputs, self.destination = request, inputs, destination
        self.plan = Plan()
        self.unrecorded = set(inputs.sources)
        self.names_by_path = {source.path: name for name, source in inputs.sources.items()}
        self.now = time.time()

    def consider(self, record: Record) -> Record:
        self.plan.records += 1
        if source := self.inputs.sources.get(record.name):
            self.unrecorded.remove(record.name)
            self._consider_input(record, source)
        else:
            self._consider_other(record)
        return record

    def schedule(self, source: Source, reason: str) -> None:
        # The change time stands in for a modification time that a wrong clock put in the future.
        age = self.now - min(source.state.mtime_ns, source.state.ctime_ns) / 1e9
        if self.request.min_age and age < self.request.min_age:
            self.plan.waiting.add(source.name)
        else:
            self.plan.segment[source.name] = reason

    def _consider_input(self, record: Record, source: Source) -> None:
        out = self.destination.out
        if message := clash(record, source, out):
            if not self.request.prune or record.find_source(out):
                raise UsageError(message)
            self.plan.prune[record.name] = "the source is gone"
            self.schedule(source, "new")
            return
        verdict = judge(record, source, self.destination)
        if verdict.reason or self.request.force:
            self.schedule(source, verdict.reason or "--force")
        elif verdict.drifted or self.request.touch:
            self.plan.refresh.append(record.name)

    def _consider_other(self, record: Record) -> None:
        out = self.destination.out
        found = record.find_source(out)
        if found is None:
            reason = "the source is gone"
        elif found in self.names_by_path:
            reason = f"the source is now named {self.names_by_path[found]}"
        else:
            return
        # A source elsewhere may just be on a disk that is not mounted today.
        covered = self.inputs.covers(record.source) or self.inputs.covers(record.moved_source(out))
        if self.request.prune and covered:
            self.plan.prune[record.name] = reason
            return
        if covered or record.status != "missing":
            self.plan.missing.add(record.name)
        if record.status != "missing":
            self.plan.mark_missing[record.name] = reason
