"""`segtool eval`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from segtool.batch.request import Listener
from segtool.cli import printable
from segtool.cli.options import OUTPUT_FILE, STANDARD_OUTPUT, jobs_option, json_option, quiet_option
from segtool.errors import UsageError
from segtool.evaluation.scores import DIRECTIONS, table_rows
from segtool.store.layout import SCORE_TABLE, SCORED

if TYPE_CHECKING:
    from segtool.evaluation.evaluate import Evaluation

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_BETTER = {1: "higher", -1: "lower", 0: ""}

TRUTH_HELP = (
    "A folder of files named like the images, or one file: label images, BSDS .mat, ImageJ ROIs, "
    "QuPath GeoJSON, LabelMe, COCO, or shapes on a map."
)
truth_option = click.option(
    "--truth", type=click.Path(exists=True, path_type=Path), metavar="PATH", help=TRUTH_HELP
)
partial_option = click.option(
    "--partial/--complete",
    default=None,
    help="Whether what the truth leaves out is unknown or background. "
    "[default: background, but stop if the truth looks partial]",
)


@click.command("eval")
@click.argument("out", type=_FOLDER)
@truth_option
@partial_option
@click.option(
    "--images",
    type=_FOLDER,
    metavar="DIR",
    help="The images that were segmented, for uniformity and contrast. A run knows its own.",
)
@click.option(
    "--csv",
    "csv_file",
    type=OUTPUT_FILE,
    metavar="FILE",
    help="For a row per image; - is standard output. [default for a run: OUT/scores.csv]",
)
@click.option("--force", is_flag=True, help="Let --csv replace a file that segtool did not write.")
@jobs_option
@quiet_option
@json_option
def command(
    out: Path,
    truth: Path | None,
    partial: bool | None,
    images: Path | None,
    csv_file: str | None,
    force: bool,
    jobs: int | None,
    quiet: bool,
    as_json: bool,
) -> None:
    """Score the run OUT, or a folder of label images made by any tool.

    \b
    Examples:
      segtool eval out --truth truth
      segtool eval other-tool/masks --truth truth --images photos --json
      segtool eval out
    """
    import json

    from segtool.cli.console import Console, write_standard_output
    from segtool.evaluation.evaluate import evaluate
    from segtool.store.exports import check_destination
    from segtool.store.folder import check_run_file
    from segtool.store.records import iter_records

    is_piped = csv_file == STANDARD_OUTPUT
    if is_piped and as_json:
        raise UsageError("--csv - and --json both write to standard output. Give --csv a file.")
    csv_path = None if csv_file is None else Path(csv_file)
    is_saved_by_run = not is_piped and any(iter_records(out))
    if is_saved_by_run and csv_path and csv_path.resolve() != (out / SCORE_TABLE).resolve():
        check_destination(out, csv_path, force=force)
    elif is_saved_by_run:
        csv_path = None
        check_run_file(out, SCORE_TABLE)
        check_run_file(out, SCORED)
    console = Console(quiet)
    result = evaluate(
        out, truth=truth, sources=images, jobs=jobs, listener=console, partial=partial
    )
    if is_piped:
        write_standard_output([result.table])
    elif is_saved_by_run:
        csv_path = _save_for_run(out, csv_path, result, console)
    elif csv_path:
        _save_plainly(csv_path, result.table, force)
    if as_json:
        counts = {"format_version": 1, "images": result.images, "unfinished": result.unfinished}
        click.echo(json.dumps(counts | result.pooled.measures()))
    elif not quiet:
        click.echo(_pooled_table(result), err=is_piped)
    if csv_path is None:
        console.note("For each image's scores, add --csv FILE.")
    elif not is_piped:
        console.note(f"Each image's scores: {csv_path}")
    click.get_current_context().exit(1 if result.unfinished else 0)


def _pooled_table(result: Evaluation) -> str:
    rows = [
        {"measure": name, "value": value, "better": _BETTER[DIRECTIONS.get(name, 0)]}
        for name, value in {"images": result.images, **result.pooled.measures()}.items()
    ]
    return format_table(rows)


def _save_for_run(
    out: Path, csv_path: Path | None, result: Evaluation, listener: Listener
) -> Path | None:
    import os

    from segtool.store.exports import write_export
    from segtool.store.folder import write_run_file

    if csv_path:
        write_export(out, csv_path, [result.table])
        return csv_path
    if not os.access(out, os.W_OK):
        return None
    for path, content in ((SCORE_TABLE, result.table), (SCORED, result.scored)):
        if message := write_run_file(out, path, content):
            listener.warn(message)
    (out / SCORE_TABLE).touch()  # for make, even if the scores are as before
    return out / SCORE_TABLE


def _save_plainly(path: Path, table: bytes, force: bool) -> None:
    """Another tool's folder gets no marker, so nothing says who wrote an existing table."""
    from segtool.store.exports import write_export
    from segtool.store.files import writing_to

    with writing_to(path):
        if not force and path.is_file() and path.read_bytes() not in (b"", table):
            raise UsageError(f"{path} exists. Choose another name, or replace it with --force.")
    write_export(None, path, [table])


def format_table(rows: Sequence[Mapping[str, object]]) -> str:
    """Aligned columns: text to the left, numbers to the right."""
    header, *body = table_rows(rows)
    columns = []
    for cells in zip(header, *body, strict=True):
        texts = [_format_cell(cell) for cell in cells]
        align = str.ljust if isinstance(cells[1], str) else str.rjust
        columns.append([align(text, max(map(len, texts))) for text in texts])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def _format_cell(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.4f}"
    return "" if cell is None else printable(str(cell))
