"""Options that several commands share, and what their values mean."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from segtool.errors import UsageError

if TYPE_CHECKING:
    from segtool.batch.request import Request

type Decorator = Callable[[Any], Any]

STANDARD_OUTPUT = "-"
# Its value stays text, because `Path` would take the file ./- for standard output.
OUTPUT_FILE = click.Path(dir_okay=False, allow_dash=True)

_COUNT = click.IntRange(min=1)
_NONE = "none"  # for --mask and --band-files, in a folder that was made with them


def _together[Command: Callable[..., Any]](*decorators: Decorator) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _flag(*names: str, help: str) -> Decorator:
    return click.option(*names, is_flag=True, help=help)


def _parse_shard(_context: object, _option: object, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+)/(\d+)", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter(f"{text!r} is not I/N with I from 1 to N, as in 1/4 ... 4/4.")
    return int(match[1]), int(match[2])


def _check_mask(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if text is not None and text != _NONE:
        click.Path(exists=True).convert(text, option, context)
    return text


def _parse_band_files(_context: object, _option: object, text: str | None) -> tuple[str, ...]:
    parts = () if text is None else tuple(part.strip() for part in text.split(","))
    if not all(parts) or len(set(parts)) < len(parts):
        raise click.BadParameter(f"{text!r} is not a list of distinct parts, as in DAPI,GFP.")
    return parts


def as_output_folder(_context: object, _option: object, text: str | None) -> Path | None:
    """A callback for an option that names a folder to write."""
    if text == "":  # As from an unset variable. It would mean the current folder.
        raise click.BadParameter("it is empty. Name a folder.")
    if text == STANDARD_OUTPUT:
        raise click.BadParameter("a folder cannot go to standard output. Name one, such as out.")
    return None if text is None else Path(text)


quiet_option = _together(_flag("-q", "--quiet", help="Print only failures."))
json_option = _together(_flag("--json", "as_json", help="Print the result as one JSON object."))
jobs_option = _together(
    click.option("-j", "--jobs", type=_COUNT, metavar="N", help="Cores to use. [default: all]")
)

# Gives `profile`, `settings`, `regions`, `region_size`, `min_size` and `diameter`.
profile_options = _together(
    click.option("-p", "--profile", metavar="PROFILE", help="A built-in name or a YAML file."),
    click.option(
        "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Change one setting."
    ),
    click.option("--regions", type=_COUNT, metavar="N", help="Cut at exactly N regions."),
    click.option("--region-size", type=_COUNT, metavar="PIXELS", help="Cut at this mean size."),
    click.option("--min-size", type=_COUNT, metavar="PIXELS", help="The smallest region."),
    click.option(
        "--diameter",
        type=click.FloatRange(min=1),
        metavar="PIXELS",
        help="The usual width of an object. It fixes the working scale, which is otherwise found.",
    ),
)

# For `make_request`.
input_options = _together(
    click.argument("inputs", nargs=-1, required=True, metavar="INPUT..."),
    click.option("--include", multiple=True, metavar="GLOB", help="Take only these images."),
    click.option("--exclude", multiple=True, metavar="GLOB", help="Leave these images out."),
    click.option(
        "--band-files",
        callback=_parse_band_files,
        metavar="A,B,C",
        help="Files whose names differ only in these parts are the bands of one image.",
    ),
    click.option(
        "--mask",
        type=click.Path(),
        callback=_check_mask,
        metavar="FILE-OR-FOLDER",
        help="Pixels that are 0 there are no data. One file for all images, or one for each.",
    ),
    _flag("-0", "--null", help="Paths on standard input end in NUL, as from find -print0."),
)


def out_option[Command: Callable[..., Any]](
    metavar: str, help: str
) -> Callable[[Command], Command]:
    folder = click.Path(file_okay=False)
    return click.option(
        "-o",
        "--out",
        required=True,
        type=folder,
        callback=as_output_folder,
        metavar=metavar,
        help=help,
    )


# All of `run`. The command takes `out`, `quiet`, `as_json` and `**options`, and hands `options`
# to `take_profile` and then to `make_request`.
run_options = _together(
    input_options,
    out_option("OUT", "The output folder."),
    profile_options,
    click.option(
        "--save",
        multiple=True,
        metavar="KIND,...",
        help="Outputs beside labels: overlay (the default), objects, classes, linked, mean, atoms, "
        "edges, strength, regions, polygons, cutout, rois.",
    ),
    jobs_option,
    quiet_option,
    json_option,
    click.option(
        "--root",
        type=click.Path(exists=True, file_okay=False),
        metavar="DIR",
        help="Name images by their path below this folder.",
    ),
    click.option(
        "--min-age",
        type=click.FloatRange(min=0),
        default=0.0,
        metavar="SECONDS",
        help="Leave files that changed more recently for the next run.",
    ),
    _flag("--force", help="Redo images that are up to date."),
    _flag("-n", "--dry-run", help="Say what would be done and why. Write nothing."),
    _flag("--touch", help="Refresh the times of up-to-date outputs, for make."),
    _flag("--prune", help="Delete the outputs of sources that are gone."),
    _flag("--allow-missing", help="Go on although all of a folder's sources are gone."),
    click.option("--shard", callback=_parse_shard, metavar="I/N", help="Take share I of N."),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
)


def take_profile(options: dict[str, Any]) -> tuple[str | None, dict[str, object]]:
    """Remove the values of `profile_options`; return the profile named and the overrides."""
    from segtool.profiles.load import parse_override

    overrides = dict(map(parse_override, options.pop("settings")))
    sizes = {key: options.pop(key) for key in ("regions", "region_size", "min_size")}
    sizes["scale.diameter"] = options.pop("diameter")
    if sizes["regions"] and sizes["region_size"]:
        raise UsageError("--regions and --region-size both say where to cut. Give one of them.")
    overrides |= {key: value for key, value in sizes.items() if value is not None}
    return options.pop("profile"), overrides


def make_request(
    *, inputs: Sequence[str], save: Sequence[str], null: bool, **options: Any
) -> Request:
    """The request that the rest of `run_options` describe. Reads standard input for `-`."""
    from segtool.batch.request import Request

    if options.get("mask") == _NONE:
        options |= {"mask": None, "without_mask": True}
    if options.get("band_files") == (_NONE,):
        options |= {"band_files": (), "without_band_files": True}
    return Request(
        inputs=[path for path in inputs if path != "-"],
        listed=_listed_paths(null) if "-" in inputs else None,
        save=[kind for kinds in save for kind in kinds.replace(",", " ").split()],
        **options,
    )


def _listed_paths(null: bool) -> list[str]:
    if sys.stdin is None:
        raise UsageError("the input - means standard input, which is closed.")
    text = os.fsdecode(sys.stdin.buffer.read()).removeprefix("\ufeff")
    if "\0" in text and not null:
        raise UsageError("standard input holds NUL bytes. If they end the paths, add --null.")
    return [path for path in re.split("\0" if null else "\r?\n", text) if path]
