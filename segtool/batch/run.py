"""A batch from start to end: find the images, plan, segment what is stale, sum up."""

from collections.abc import Iterator, Sequence

from segtool.batch.execute import Execution, Planned
from segtool.batch.inputs import Inputs, choose_root
from segtool.batch.plan import Plan, make_plan
from segtool.batch.request import Listener, Request, Step, Tally, Target
from segtool.batch.targets import resolve, stored_roots
from segtool.store import files


def run_batch(
    request: Request, targets: Sequence[Target], listener: Listener | None = None
) -> Tally:
    """Bring every target's folder up to date with the request's images.

    `run` has one target. A sweep has one sub-folder of its OUT for each setting, and each ends
    up as a whole run, with records, a summary and a profile. An image is decoded once for all
    the targets that need it, which share its stages: list targets with equal early stages next
    to each other. Read the results with `records.read_records(target.folder)`.

    An image that fails is in the tally, and the rest go on. UsageError is raised before anything
    is written; OutputError when a folder can no longer be written.
    """
    listener = listener or Listener()
    root = choose_root(request, (root for target in targets for root in stored_roots(target)))
    destinations = [resolve(target, request.save, root) for target in targets]
    inputs = Inputs(request, root, (destination.out for destination in destinations))
    planned = [(each, make_plan(request, inputs, each)) for each in destinations]
    tally = _first_tally(inputs, [plan for _, plan in planned])
    for failure in tally.failures:
        listener.fail(failure)
    if request.dry_run:
        tally.planned = list(_steps(planned))
        tally.segmented = len({name for _, plan in planned for name in plan.segment})
        return tally
    for destination in destinations:
        files.remove_litter(destination.out)
    if busy := [(destination, plan) for destination, plan in planned if not plan.is_idle]:
        Execution(request, inputs, tally, listener).carry_out(busy)
    return tally


def _first_tally(inputs: Inputs, plans: Sequence[Plan]) -> Tally:
    stale = {name for plan in plans for name in plan.segment}
    waiting = {name for plan in plans for name in plan.waiting}
    return Tally(
        up_to_date=len(inputs.sources) - len(stale | waiting),
        waiting=len(waiting),
        missing=len({name for plan in plans for name in plan.missing}),
        pruned=len({name for plan in plans for name in plan.prune}),
        passed_over=len(inputs.passed_over),
        failures=sorted(inputs.unreadable.values()),
    )


def _steps(planned: Planned) -> Iterator[Step]:
    for destination, plan in planned:
        actions = {"prune": plan.prune, "mark missing": plan.mark_missing, "segment": plan.segment}
        for action, reasons in actions.items():
            for name in sorted(reasons):
                yield Step(action, name, reasons[name], destination.out)
