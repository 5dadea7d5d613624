"""`segtool train`."""

from pathlib import Path
from typing import Any

import click

from segtool.cli.eval import format_table
from segtool.cli.options import (
    input_options,
    jobs_option,
    json_option,
    make_request,
    out_option,
    profile_options,
    quiet_option,
    take_profile,
)
from segtool.errors import UsageError
from segtool.evaluation.scores import CHOOSING_MEASURES, DIRECTIONS


@click.command("train")
@input_options
@click.option(
    "--truth",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="A label image or BSDS .mat file of the same name for each image.",
)
@out_option("FOLDER", "Where profile.yaml and its model go.")
@profile_options
@click.option(
    "--hold-out",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.2,
    show_default=True,
    metavar="SHARE",
    help="The share of the images that is only scored.",
)
@click.option("--force", is_flag=True, help="Replace a profile and a model in FOLDER.")
@jobs_option
@quiet_option
@json_option
def command(
    truth: Path,
    out: Path,
    hold_out: float,
    force: bool,
    jobs: int | None,
    quiet: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Fit the merging model to your own labelled images, starting from that of a profile.

    \b
    Example:
      segtool train images --truth masks -o cells
      segtool run plates -o out -p cells/profile.yaml
    """
    from segtool.batch.execute import keep_blas_to_one_thread

    keep_blas_to_one_thread()  # or the model would depend on the number of cores
    import json

    import joblib

    from segtool.cli.console import Console
    from segtool.profiles.load import load_profile
    from segtool.profiles.schema import LearnedProfile
    from segtool.store.layout import PROFILE
    from segtool.training.examples import find_labelled
    from segtool.training.train import check_folder, train

    name, overrides = take_profile(options)
    profile = load_profile("default" if name is None else name, overrides)
    if not isinstance(profile, LearnedProfile):
        raise UsageError(f"the profile {name} has no model to fit. Start from default or photo.")
    check_folder(out, force=force)
    images = find_labelled(make_request(save=(), **options), truth)
    console, threads = Console(quiet), jobs or joblib.cpu_count()
    result = train(images, profile, out, hold_out=hold_out, threads=threads, listener=console)

    before, after = result.before.measures(), result.after.measures()
    if as_json:
        fields = {"format_version": 1, "profile": str(out / PROFILE), **result._asdict()}
        click.echo(json.dumps(fields | {"before": before, "after": after}))
    elif not quiet:
        rows = [{"held out": key, "before": before[key], "after": after[key]} for key in before]
        click.echo(format_table(rows))
    judged = [key for key in CHOOSING_MEASURES if key in before]
    if sum(DIRECTIONS[key] * (after[key] - before[key]) > 0 for key in judged) < len(judged) / 2:
        console.note("Most measures did not improve. More labelled images may help.")
    console.note(f"Fitted to {len(result.fitted)} images. Use it with: -p {out / PROFILE}")
