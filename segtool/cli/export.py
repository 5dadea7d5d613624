"""`segtool export`."""

import math
from pathlib import Path
from typing import Any

import click

from segtool.errors import UsageError

_FILE = click.Path(dir_okay=False, path_type=Path)
_COCO_ONLY = ("category", "polygons", "simplify", "no_background", "min_area", "max_area")


@click.command("export")
@click.argument("out", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--table", type=_FILE, help="Write one CSV row per region of the run.")
@click.option("--coco", type=_FILE, help="Write COCO instance annotations, as CVAT imports them.")
@click.option("--category", default="region", metavar="NAME", help="COCO: the category's name.")
@click.option("--polygons", is_flag=True, help="COCO: polygons instead of masks.")
@click.option(
    "--simplify",
    type=click.FloatRange(0, 1e9),
    metavar="PIXELS",
    help="COCO: how far a polygon may move. Default: the run's polygons.simplify.",
)
@click.option("--no-background", is_flag=True, help="COCO: leave out background regions.")
@click.option(
    "--min-area", type=click.IntRange(0), default=0, metavar="PIXELS", help="COCO: least area."
)
@click.option("--max-area", type=click.IntRange(1), metavar="PIXELS", help="COCO: greatest area.")
@click.option("--force", is_flag=True, help="Replace a file that is not an unedited export of OUT.")
@click.option("-q", "--quiet", is_flag=True, help="Print only what is missing from the export.")
def command(
    out: Path, table: Path | None, coco: Path | None, force: bool, quiet: bool, **for_coco: Any
) -> None:
    """Write the finished run OUT as one table, or as COCO annotations.

    \b
    Examples:
      segtool export out --table regions.csv
      segtool export out --coco cells.json --category cell --no-background --min-area 50
    """
    _check_options(table, coco, for_coco)

    from segtool.cli.console import Console
    from segtool.reports.coco import CocoOptions, coco_chunks
    from segtool.reports.export import open_export
    from segtool.reports.table import table_chunks
    from segtool.store.exports import check_destination, write_export

    console = Console(quiet)
    export = open_export(out, console)
    wanted = [(table, table_chunks(export)), (coco, coco_chunks(export, CocoOptions(**for_coco)))]
    products = [(path, chunks) for path, chunks in wanted if path]
    for path, _ in products:
        check_destination(out, path, force=force)
    for path, chunks in products:
        write_export(out, path, chunks)
        console.note(f"Wrote {path}.")
    if lacking := export.without_pixels:
        console.warn(
            f"The source is gone or unreadable for {len(lacking)} of {len(export.records)} images, "
            f"such as {min(lacking)}. Their regions have no intensities or physical area. "
            "To get those, run segtool again with "
            "--save regions where the sources are."
        )
    click.get_current_context().exit(1 if export.failed else 0)


def _check_options(table: Path | None, coco: Path | None, for_coco: dict[str, Any]) -> None:
    if not table and not coco:
        raise UsageError("say what to write: --table FILE.csv, --coco FILE.json, or both.")
    if Path("-") in (table, coco):
        raise UsageError("export writes to files, not to standard output. Give a file name.")
    if table and coco and table.resolve() == coco.resolve():
        raise UsageError("--table and --coco name the same file. Give each its own.")
    source_of = click.get_current_context().get_parameter_source
    for name in _COCO_ONLY:
        if not coco and source_of(name) is click.core.ParameterSource.COMMANDLINE:
            raise UsageError(f"--{name.replace('_', '-')} applies only to --coco FILE.")
    if for_coco["simplify"] is not None:
        if not for_coco["polygons"]:
            raise UsageError("--simplify applies only to polygons. Add --polygons.")
        if math.isnan(for_coco["simplify"]):
            raise UsageError("--simplify must be a number of pixels, such as 1.5.")
    if for_coco["min_area"] > (for_coco["max_area"] or math.inf):
        raise UsageError("--min-area is above --max-area, so no region would be left.")
    if not for_coco["category"].strip():
        raise UsageError("--category is empty. Give a name, such as --category cell.")
