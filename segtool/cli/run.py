"""`segtool run`."""

from pathlib import Path
from typing import Any

import click

from segtool.batch.garbage import kept_for_good
from segtool.cli.options import make_request, run_options, take_profile
from segtool.errors import UsageError


@click.command("run")
@run_options
def command(out: Path, quiet: bool, as_json: bool, **options: Any) -> None:
    """Segment images into the folder OUT. Only what is new or changed is done.

    INPUT is a file, a folder (searched recursively), or - for paths on standard input.

    \b
    Examples:
      segtool run photos -o out
      segtool run scans -o out -p graph-srm --regions 50 --save mean,regions
      find photos -name '*.jpg' | segtool run - --root photos -o out
    """
    import json

    with kept_for_good():
        from segtool.batch.request import Target
        from segtool.batch.run import run_batch
        from segtool.cli.console import Console, tally_fields
        from segtool.profiles.load import load_profile
        from segtool.store.folder import read_marker
        from segtool.store.layout import MANIFEST

    if MANIFEST in read_marker(out).checksums and (out / MANIFEST).exists():
        raise UsageError(f"{out} holds a sweep. Give the run a folder of its own.")
    name, overrides = take_profile(options)
    profile = load_profile("default" if name is None else name, overrides)
    target = Target(out, profile, chosen=name is not None or bool(overrides))
    request = make_request(**options)
    console = Console(quiet)
    tally = run_batch(request, [target], console)
    if as_json:
        click.echo(json.dumps(tally_fields(tally)))
    else:
        console.show_plan(tally)
    console.show_counts(tally, dry_run=request.dry_run)
    click.get_current_context().exit(tally.exit_status)
