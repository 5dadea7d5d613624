"""`segtool export`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from segtool.cli.options import OUTPUT_FILE, STANDARD_OUTPUT, as_output_folder
from segtool.errors import UsageError

if TYPE_CHECKING:
    from segtool.reports.export import Export

_FILE_FORMATS = ("table", "counts", "linked", "coco")
# The formats to which each option applies, unless it applies to all.
_FORMATS_OF = {
    "band_names": ("table",),
    "metadata": _FILE_FORMATS,
    **dict.fromkeys(("category", "polygons", "simplify"), ("coco",)),
}


@click.command("export")
@click.argument("out", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--table", type=OUTPUT_FILE, help="Write one CSV row per region of the run.")
@click.option("--counts", type=OUTPUT_FILE, help="Write one CSV row per image and plane.")
@click.option("--linked", type=OUTPUT_FILE, help="Write one CSV row per track or 3D object.")
@click.option("--coco", type=OUTPUT_FILE, help="Write COCO instance annotations.")
@click.option(
    "--crops",
    type=click.Path(file_okay=False),
    callback=as_output_folder,
    metavar="FOLDER",
    help="Write a picture of each object.",
)
@click.option("--no-background", is_flag=True, help="Leave out background regions.")
@click.option("--no-border", is_flag=True, help="Leave out regions that touch the image's edge.")
@click.option("--min-area", type=click.IntRange(0), default=0, metavar="PIXELS", help="Least area.")
@click.option("--max-area", type=click.IntRange(1), metavar="PIXELS", help="Greatest area.")
@click.option(
    "--metadata",
    multiple=True,
    metavar="PATTERN",
    help="A regular expression for the images' names. Its named groups become columns.",
)
@click.option("--band-names", is_flag=True, help="Table: name the bands, instead of counting them.")
@click.option("--category", default="region", metavar="NAME", help="COCO: the category's name.")
@click.option("--polygons", is_flag=True, help="COCO: polygons instead of masks.")
@click.option(
    "--simplify",
    type=click.FloatRange(0, 1e9),
    metavar="PIXELS",
    help="COCO: how far a polygon may move. Default: the run's polygons.simplify.",
)
@click.option("--force", is_flag=True, help="Replace a file that is not an unedited export of OUT.")
@click.option("-q", "--quiet", is_flag=True, help="Print only what is missing from the export.")
def command(out: Path, force: bool, quiet: bool, **options: Any) -> None:
    """Write the finished run OUT as tables, COCO annotations or a picture of each object.

    The filters apply to every format. - as a FILE is standard output.

    \b
    Examples:
      segtool export out --table regions.csv
      segtool export out --counts - --no-border --metadata '(?P<well>[A-H]\\d+)'
      segtool export out --coco cells.json --category cell --no-background --min-area 50
      segtool export out --linked tracks.csv
      segtool export out --crops cells --no-border
    """
    _check_destinations(options)
    _check_values(options)

    from segtool.cli.console import Console
    from segtool.reports.export import open_export
    from segtool.reports.selection import Metadata, Selection
    from segtool.store.exports import check_destination, check_folder_destination

    selection = Selection(*(options[name] for name in Selection._fields))
    export = open_export(out, Console(quiet), selection, Metadata(options["metadata"]))
    for name in _FILE_FORMATS:
        if options[name] not in (None, STANDARD_OUTPUT):
            check_destination(out, Path(options[name]), force=force)
    if options["crops"]:
        check_folder_destination(out, options["crops"])
    _write(export, options)
    if lacking := export.without_pixels:
        export.listener.warn(
            f"The source is gone or unreadable for {len(lacking)} of {len(export.records)} images, "
            f"such as {min(lacking)}. Their regions have no intensities or physical area. "
            "To get those, run segtool again with --save regions where the sources are."
        )
    click.get_current_context().exit(1 if export.failed else 0)


def _write(export: Export, options: dict[str, Any]) -> None:
    from segtool.cli.console import write_standard_output
    from segtool.reports.coco import CocoOptions, coco_chunks
    from segtool.reports.counts import count_chunks
    from segtool.reports.crops import crop_files
    from segtool.reports.linked import linked_chunks
    from segtool.reports.table import table_chunks
    from segtool.store.exports import write_export, write_folder_export

    contents = {
        "table": table_chunks(export, band_names=options["band_names"]),
        "counts": count_chunks(export),
        "linked": linked_chunks(export),
        "coco": coco_chunks(export, CocoOptions(*(options[name] for name in CocoOptions._fields))),
    }
    for name, chunks in contents.items():
        if options[name] == STANDARD_OUTPUT:
            write_standard_output(chunks)
        elif options[name] is not None:
            write_export(export.out, Path(options[name]), chunks)
            export.listener.note(f"Wrote {options[name]}.")
    if folder := options["crops"]:
        write_folder_export(export.out, folder, crop_files(export, folder))
        export.listener.note(f"Wrote {folder}.")


def _check_destinations(options: dict[str, Any]) -> None:
    given = {name: options[name] for name in (*_FILE_FORMATS, "crops") if options[name] is not None}
    if not given:
        raise UsageError(
            "say what to write: --table FILE.csv, --counts FILE.csv, --linked FILE.csv, "
            "--coco FILE.json or --crops FOLDER."
        )
    taken: dict[object, str] = {}
    for name, path in given.items():
        place = path if path == STANDARD_OUTPUT else Path(path).resolve()
        if (other := taken.setdefault(place, name)) != name:
            raise UsageError(f"--{other} and --{name} name the same file. Give each its own.")
        if name != "crops" and "crops" in given and given["crops"].resolve() in Path(place).parents:
            raise UsageError(f"--{name} lies in the folder of --crops, which holds only crops.")
    source_of = click.get_current_context().get_parameter_source
    for name, formats in _FORMATS_OF.items():
        is_given = source_of(name) is click.core.ParameterSource.COMMANDLINE
        if is_given and given.keys().isdisjoint(formats):
            flags = ", ".join(f"--{each}" for each in formats)
            raise UsageError(f"--{name.replace('_', '-')} applies only to {flags}.")


def _check_values(options: dict[str, Any]) -> None:
    if options["simplify"] is not None:
        if not options["polygons"]:
            raise UsageError("--simplify applies only to polygons. Add --polygons.")
        if math.isnan(options["simplify"]):
            raise UsageError("--simplify must be a number of pixels, such as 1.5.")
    if options["min_area"] > (options["max_area"] or math.inf):
        raise UsageError("--min-area is above --max-area, so no region would be left.")
    if not options["category"].strip():
        raise UsageError("--category is empty. Give a name, such as --category cell.")
