"""`segtool report`."""

from pathlib import Path

import click

from segtool.cli import printable


@click.command("report")
@click.argument("out", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-q", "--quiet", is_flag=True, help="Print only failures.")
def command(out: Path, quiet: bool) -> None:
    """Write OUT/report/index.html, a page for looking through a run or a sweep.

    It opens from disk, with no server and no network, and OUT/report can be sent by itself.
    After `segtool eval` it shows the scores, and the truth against the result.

    \b
    Example:
      segtool report out
    """
    from segtool.cli.console import Console
    from segtool.reports.report import write_report

    page = write_report(out, Console(quiet))
    if not quiet:
        click.echo(printable(str(page)))
