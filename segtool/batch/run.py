"""A batch from start to end: find the images, plan, segment what is stale, sum up."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from segtool.batch.execute import Execution, Planned, shared_folder
from segtool.batch.inputs import Inputs, choose_root
from segtool.batch.plan import make_plan
from segtool.batch.request import Listener, Request, Step, Tally, Target
from segtool.batch.targets import resolve, stored_roots
from segtool.store import files
from segtool.store.folder import touch_run_file
from segtool.store.layout import SUMMARY


def run_batch(
    request: Request, targets: Sequence[Target], listener: Listener | None = None
) -> Tally:
    """Bring every target's folder up to date with the request's images.

    `run` has one target. A sweep has one sub-folder of its OUT for each setting, and each ends
    up as a whole run, with records, a summary and a profile. An image is decoded once for all
    the targets that need it, which share its stages: list targets with equal early stages next
    to each other. Read the results with `store.runs.read_run(target.folder)`.

    An image that fails is in the tally, and the rest go on. UsageError is raised before anything
    is written; OutputError when a folder can no longer be written.
    """
    listener = listener or Listener()
    inputs, planned = _plan(request, targets)
    if request.dry_run:
        tally = _first_tally(inputs, planned, listener)
        tally.planned = list(_steps(planned))
        tally.segmented = len({name for _, plan in planned for name in plan.segment})
        return tally
    for out in {shared_folder(planned), *(destination.out for destination, _ in planned)}:
        files.remove_litter(out)
    if all(plan.is_idle for _, plan in planned):
        return _first_tally(inputs, planned, listener)
    with contextlib.closing(Execution(request, listener)) as execution:
        if execution.take_turn(inputs, planned):
            inputs, planned = _plan(request, targets)
        tally = _first_tally(inputs, planned, listener)
        execution.carry_out(inputs, planned, tally)
    if request.touch:
        date_for_make([(target.folder, SUMMARY) for target in targets], inputs, tally)
    return tally


def find_inputs(request: Request, targets: Sequence[Target]) -> Inputs:
    """The images that a batch into these targets would take, under the names it would give."""
    root = choose_root(request, (root for target in targets for root in stored_roots(target)))
    return Inputs(request, root, [os.fspath(target.folder) for target in targets])


def date_for_make(run_files: Sequence[tuple[Path, str]], inputs: Inputs, tally: Tally) -> None:
    """Date whole-run files, each given as OUT and a path, so that make returns while work is left.

    The inputs are checked again after the dating. An image that arrives after that check is newer
    than the date, so make sees it anyway.
    """
    for out, path in run_files:
        touch_run_file(out, path, is_complete=tally.is_complete)
    if tally.is_complete and inputs.have_changed():
        for out, path in run_files:
            touch_run_file(out, path, is_complete=False)


def _plan(request: Request, targets: Sequence[Target]) -> tuple[Inputs, Planned]:
    inputs = find_inputs(request, targets)
    destinations = [resolve(target, request.save, inputs.root) for target in targets]
    return inputs, [(each, make_plan(request, inputs, each)) for each in destinations]


def _first_tally(inputs: Inputs, planned: Planned, listener: Listener) -> Tally:
    """What is known before any image is segmented. The listener hears of what is wrong."""
    plans = [plan for _, plan in planned]
    stale = {name for plan in plans for name in plan.segment}
    waiting = {name for plan in plans for name in plan.waiting}
    tally = Tally(
        up_to_date=len(inputs.sources) - len(stale | waiting),
        waiting=len(waiting),
        missing=len({name for plan in plans for name in plan.missing}),
        pruned=len({name for plan in plans for name in plan.prune}),
        passed_over=len(inputs.passed_over),
        unread=dict(sorted(Counter(inputs.unread.values()).items())),
        failures=sorted((inputs.unreadable | inputs.refused).values()),
    )
    for failure in tally.failures:
        listener.fail(failure)
    if tally.unread:
        kinds = ", ".join(f"{count} {kind}" for kind, count in tally.unread.items())
        listener.warn(
            f"Passed over files in formats that segtool does not read: {kinds} "
            f"(such as {min(inputs.unread)}). Convert them to TIFF, or --exclude them."
        )
    return tally


def _steps(planned: Planned) -> Iterator[Step]:
    for destination, plan in planned:
        actions = {"prune": plan.prune, "mark missing": plan.mark_missing, "segment": plan.segment}
        for action, reasons in actions.items():
            for name in sorted(reasons):
                yield Step(action, name, reasons[name], destination.out)
