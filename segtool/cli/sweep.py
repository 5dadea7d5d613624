"""`segtool sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from segtool.cli.eval import format_table, partial_option, truth_option
from segtool.cli.options import make_request, run_options, take_profile
from segtool.errors import UsageError
from segtool.evaluation.scores import CHOOSING_MEASURES, PARTIAL_MEASURES

if TYPE_CHECKING:
    from segtool.store.manifest import Manifest


@click.command("sweep")
@click.option(
    "--vary",
    multiple=True,
    required=True,
    metavar="KEY=A,B,C",
    help="A setting and its values. Repeat it for a grid. Put lists in brackets.",
)
@truth_option
@partial_option
@click.option(
    "--measure",
    type=click.Choice(CHOOSING_MEASURES),
    help="What chooses best.yaml. [default: covering, or object_f1 with --partial]",
)
@run_options
def command(
    vary: tuple[str, ...],
    truth: Path | None,
    partial: bool | None,
    measure: str | None,
    out: Path,
    quiet: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Run every combination of some settings, each into a folder of OUT, and compare them.

    The stages that settings share are computed once. Only what is new or changed is segmented.

    \b
    Examples:
      segtool sweep photos -o tuning --vary merge.detail=0.3,0.5,0.7 --truth truth
      segtool run photos -o out -p tuning/best.yaml
      segtool sweep scenes -o look --vary regions=10,50 --vary 'input.bands=[1,2,3],[4]'
    """
    import json
    import shlex

    import msgspec

    from segtool.cli.console import Console, tally_fields
    from segtool.evaluation.grid import expand_grid, parse_grid
    from segtool.evaluation.sweep import Sweep, run_sweep

    if measure and truth is None:
        raise UsageError(f"--measure {measure} compares with ground truth. Add --truth PATH.")
    if partial is not None and truth is None:
        raise UsageError("--partial and --complete describe the truth. Add --truth PATH.")
    if partial and measure not in (None, *PARTIAL_MEASURES):
        raise UsageError(f"partial truth gives no {measure}. Use {' or '.join(PARTIAL_MEASURES)}.")
    name, overrides = take_profile(options)
    settings = expand_grid("default" if name is None else name, overrides, parse_grid(vary))
    sweep = Sweep(out, settings, truth, measure, name is not None or bool(overrides), partial)
    request = make_request(**options)
    console = Console(quiet)
    tally, manifest = run_sweep(request, sweep, console)
    if as_json:
        click.echo(json.dumps(tally_fields(tally) | (msgspec.to_builtins(manifest) or {})))
    else:
        console.show_plan(tally)
        if manifest and not quiet:
            _show(manifest)
    console.show_counts(tally, dry_run=request.dry_run)
    if manifest and manifest.measure:
        console.note(f"The best by {manifest.measure} is {manifest.best[manifest.measure].folder}.")
        profile = shlex.quote(str(out / "best.yaml"))
        console.note(f"To use it: segtool run IMAGES -o OUT -p {profile}")
    click.get_current_context().exit(tally.exit_status)


def _show(manifest: Manifest) -> None:
    shown = ("regions", *(manifest.best or ("uniformity", "contrast")))
    rows = [
        {"setting": result.folder}
        | {name: value for name, value in result.measures.items() if name in shown}
        for result in manifest.settings
    ]
    click.echo(format_table(rows))
    if manifest.best:
        best = [
            {"measure": name, "ODS": best.ods, "OIS": best.ois, "best setting": best.folder}
            for name, best in manifest.best.items()
        ]
        click.echo("\n" + format_table(best))
