"""`segtool train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from segtool.cli.eval import TRUTH_HELP, format_table, partial_option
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
from segtool.errors import SegtoolError, UsageError
from segtool.store.layout import PROFILE

if TYPE_CHECKING:
    from segtool.training.train import Trained


@click.command("train")
@input_options
@click.option(
    "--truth",
    required=True,
    type=click.Path(exists=True, path_type=Path),
    metavar="PATH",
    help=TRUTH_HELP,
)
@partial_option
@out_option("FOLDER", "Where profile.yaml and its model go.")
@profile_options
@click.option(
    "--hold-out",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.2,
    show_default=True,
    metavar="SHARE",
    help="The share of the truth that is only scored.",
)
@click.option("--force", is_flag=True, help="Replace what is in FOLDER, even by a worse model.")
@jobs_option
@quiet_option
@json_option
def command(
    truth: Path,
    partial: bool | None,
    out: Path,
    hold_out: float,
    force: bool,
    jobs: int | None,
    quiet: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Teach a model your objects and classes, from label images or a few outlines.

    \b
    Examples:
      segtool train plates/a.tif --truth RoiSet.zip --partial -o cells
      segtool train images --truth masks -o cells
      segtool run plates -o out -p cells/profile.yaml
    """
    from segtool.batch.execute import keep_blas_to_one_thread

    keep_blas_to_one_thread()  # or the model would depend on the number of cores
    import json

    from segtool.batch.resources import usable_cores
    from segtool.cli.console import Console
    from segtool.profiles.load import load_profile
    from segtool.profiles.schema import LearnedProfile
    from segtool.training.examples import find_labelled
    from segtool.training.train import TrainingOptions, check_folder, save, train

    name, overrides = take_profile(options)
    profile = load_profile("default" if name is None else name, overrides)
    if not isinstance(profile, LearnedProfile):
        raise UsageError(f"the profile {name} has no model to fit. Start from default or photo.")
    check_folder(out, force=force)
    images = find_labelled(make_request(save=(), **options), truth, partial=bool(partial))
    is_named = name is not None or "merge.model" in overrides
    models = [profile.merge.model] if is_named else ["objects", "builtin"]
    console, threads = Console(quiet), jobs or usable_cores()
    result = train(images, profile, TrainingOptions(models, partial, hold_out, threads), console)
    written = out / PROFILE if force or not result.worse else None
    if written:
        save(result, out)

    before, after = result.before.measures(), result.after.measures()
    if as_json:
        click.echo(json.dumps(_fields(result, written) | {"before": before, "after": after}))
    elif not quiet:
        title = f"held-out {result.split.unit}"
        rows = [{title: key, "before": before.get(key), "after": after[key]} for key in after]
        click.echo(format_table(rows))
    if result.worse:
        changes = (
            f"{key} from {before[key]:.3f} to {after.get(key, 0):.3f}" for key in result.worse
        )
        loss = f"The trained model is worse on held-out truth: {', '.join(changes)}."
        if not written:
            raise SegtoolError(f"{loss} Nothing was written. Label more, or keep it with --force.")
        console.warn(f"{loss} It was written because of --force.")
    if classifier := result.model.classifier:
        numbered = (f"{number} {name}" for number, name in enumerate(classifier.names, 1))
        console.note(f"Classes: {', '.join(numbered)}.")
    console.note(f"Use it with: -p {written}")


def _fields(result: Trained, profile: Path | None) -> dict[str, object]:
    split, classifier = result.split, result.model.classifier
    return {
        "format_version": 1,
        "profile": profile and str(profile),
        "fitted": list(dict.fromkeys(name for name, _ in split.fitted)),
        "held_out": list(dict.fromkeys(name for name, _ in split.held_out)),
        "held_out_unit": split.unit,
        "start": result.profile.merge.model,
        "diameter": result.profile.scale.diameter,
        "classes": classifier.names if classifier else (),
        "worse": result.worse,
    }
