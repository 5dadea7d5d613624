"""What one output folder needs. Planning writes nothing, and loads no kernel."""

# ruff: noqa: PTH100, PTH112, PTH118

import os
import time
from dataclasses import dataclass, field

from segtool.batch.inputs import Inputs
from segtool.batch.request import Request
from segtool.batch.targets import refuse_forgotten_options
from segtool.batch.vanished import refuse_vanished_folders
from segtool.errors import UsageError
from segtool.store.destination import Destination, is_prepared
from segtool.store.folder import is_written
from segtool.store.freshness import clash, judge
from segtool.store.layout import SUMMARY
from segtool.store.promises import read_promises
from segtool.store.records import Record, iter_records
from segtool.store.sources import Source, file_name, may_exist
from segtool.store.summary import summary_bytes

_GONE = "the source is gone"


@dataclass
class Plan:
    """Unless noted, a dictionary maps a NAME to the reason."""

    segment: dict[str, str] = field(default_factory=dict)
    mark_missing: dict[str, str] = field(default_factory=dict)
    prune: dict[str, str] = field(default_factory=dict)
    refresh: list[str] = field(default_factory=list)  # up to date, but for the record or times
    waiting: set[str] = field(default_factory=set)
    missing: set[str] = field(default_factory=set)  # whether marked by this run or an earlier one
    promise: dict[str, str] = field(default_factory=dict)  # without a record: the path from OUT
    forget: set[str] = field(default_factory=set)  # promised earlier, and no longer due
    records: int = 0
    is_idle: bool = False


def make_plan(request: Request, inputs: Inputs, destination: Destination) -> Plan:
    """Compare the inputs with a folder's records, and list what would bring it up to date.

    Raises UsageError if an image would overwrite the results of another, or if a disk seems not to
    be mounted.
    """
    planner = _Planner(request, inputs, destination)
    # One pass over the records serves both the plan and the check of the summary.
    summary = summary_bytes(map(planner.consider, iter_records(destination.out)))
    plan = planner.plan
    for name in sorted(planner.unrecorded):
        planner.schedule(inputs.sources[name], "new")
    if not request.allow_missing:
        refuse_vanished_folders(inputs, planner.gone, planner.remaining, prune=request.prune)
    planner.review_promises()
    plan.is_idle = (
        not (plan.segment or plan.mark_missing or plan.prune or plan.refresh or request.touch)
        and not (plan.promise or plan.forget)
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
        self.uses_by_path = {
            file.path: f"a {file.role} file of {name}"
            for name, source in inputs.sources.items()
            for file in source.companions
            if file.role != "sidecar"  # A VRT's tiles are still images of their own.
        } | {path: f"named {name}" for path, name in self.names_by_path.items()}
        self.recorded: set[str] = set()
        self.gone: list[str] = []  # the paths of sources whose loss this run would act on
        self.remaining: list[str] = []
        self.now = time.time()

    def consider(self, record: Record) -> Record:
        refuse_forgotten_options(self.request, record, self.destination.out)
        self.plan.records += 1
        self.recorded.add(record.name)
        if source := self.inputs.sources.get(record.name):
            self.unrecorded.remove(record.name)
            self.remaining.append(source.path)
            self._consider_input(record, source)
        else:
            self._consider_other(record)
        return record

    def schedule(self, source: Source, reason: str) -> None:
        # The change time stands in for a modification time that a wrong clock put in the future.
        written = max(min(file.state.mtime_ns, file.state.ctime_ns) for file in source.files)
        if self.request.min_age and self.now - written / 1e9 < self.request.min_age:
            self.plan.waiting.add(source.name)
        else:
            self.plan.segment[source.name] = reason

    def review_promises(self) -> None:
        """Promise the images that have no record, and forget promises that are kept or void."""
        due = (self.plan.segment.keys() | self.inputs.unreadable.keys()) - self.recorded
        promised = read_promises(self.destination.out)
        root = self.destination.root_from_out
        self.plan.promise = {
            name: os.path.join(root, self._file_name(name)) for name in due - promised.keys()
        }
        for name in promised.keys() - due:
            path = os.path.abspath(os.path.join(self.destination.out, promised[name]))
            is_renamed = self.names_by_path.get(path, name) != name
            is_unwanted = self.request.prune and not self.inputs.covers(path)
            is_void = not may_exist(path) or (os.path.isdir(path) and os.access(path, os.R_OK))
            if name in self.recorded or is_renamed or is_unwanted or is_void:
                self.plan.forget.add(name)

    def _file_name(self, name: str) -> str:
        source = self.inputs.sources.get(name)
        return file_name(name, source.scene) if source else name

    def _consider_input(self, record: Record, source: Source) -> None:
        out = self.destination.out
        if message := clash(record, source, out):
            if not self.request.prune or record.find_source(out):
                raise UsageError(message)
            self.plan.prune[record.name] = _GONE
            self.schedule(source, "new")
            return
        verdict = judge(record, source, self.destination)
        if verdict.reason or self.request.force:
            self.schedule(source, verdict.reason or "--force")
        elif verdict.drifted or self.request.touch:
            self.plan.refresh.append(record.name)

    def _consider_other(self, record: Record) -> None:
        inputs, moved = self.inputs, record.moved_source(self.destination.out)
        if inputs.covers(moved) and not inputs.covers(record.source):
            # In a copy of a project, the copy's image counts, and not the original's.
            place, found = moved, moved if may_exist(moved) else None
        else:
            place, found = record.source, record.find_source(self.destination.out)
        if found is not None:
            self.remaining.append(found)
            if found not in self.uses_by_path:
                return
        reason = f"the source is now {self.uses_by_path[found]}" if found else _GONE
        # A source elsewhere may just be on a disk that is not mounted today.
        covered, is_news = inputs.covers(place), record.status != "missing"
        if covered and not found and record.files and (is_news or self.request.prune):
            self.gone.append(place)
        # Until a file can be read, its scenes are unknown, and it fails under its own name.
        is_placeholder = found and not record.files and record.status == "failed"
        if (self.request.prune or is_placeholder) and covered:
            self.plan.prune[record.name] = reason
            return
        if covered or is_news:
            self.plan.missing.add(record.name)
        if is_news:
            self.plan.mark_missing[record.name] = reason
