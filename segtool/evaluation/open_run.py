"""Open a run for `eval` or `export`, saying what it lacks. Light to import."""

from collections import defaultdict
from pathlib import Path

from segtool.batch.request import Listener
from segtool.errors import UsageError
from segtool.store.manifest import read_manifest
from segtool.store.runs import Run, read_run, refuse_mixed_settings

_NAMED_PER_REASON = 100


def open_run(out: Path, listener: Listener) -> Run | None:
    """None if `out` holds no run. Names what is left out, and refuses mixed settings."""
    run = read_run(out)
    if run is None:
        if manifest := read_manifest(out):
            raise UsageError(
                f"{out} holds a sweep. Name the folder of one setting, "
                f"such as {out / manifest.settings[0].folder}."
            )
        return None
    refuse_mixed_settings(out, run.finished)
    by_reason = defaultdict(list)
    for name, why in run.left_out.items():
        by_reason[why.reason].append(name)
    for reason, names in by_reason.items():
        for name in names[:_NAMED_PER_REASON]:
            listener.warn(f"Left out {name}: {reason}")
        if others := names[_NAMED_PER_REASON:]:
            listener.warn(f"Left out {len(others)} more images for that reason.")
    return run
