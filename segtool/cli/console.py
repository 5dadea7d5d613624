"""How a batch shows on the terminal: a bar, messages and a closing line, on standard error."""

import sys
from collections.abc import Iterable
from typing import Any

import click

from segtool.batch.request import Failure, Listener, Tally
from segtool.cli import printable


class Console(Listener):
    def __init__(self, quiet: bool) -> None:
        self.quiet = quiet
        self.bar: Any = None
        self.tile_bar: Any = None

    def begin(self, count: int, unit: str = "image") -> None:
        if not self.quiet and sys.stderr.isatty():
            from tqdm import tqdm

            self.bar = tqdm(total=count, unit=unit, leave=False)

    def advance(self) -> None:
        if self.bar is not None:
            self.bar.update()

    def tiles(self, done: int, total: int, unit: str = "tile") -> None:
        if self.tile_bar is not None and (total != self.tile_bar.total or done < self.tile_bar.n):
            self.tile_bar.close()
            self.tile_bar = None
        if self.bar is None or not total:
            return
        if self.tile_bar is None:
            from tqdm import tqdm

            self.tile_bar = tqdm(total=total, initial=done, unit=unit, leave=False)
        self.tile_bar.update(done - self.tile_bar.n)

    def end(self) -> None:
        self.tiles(0, 0)
        if self.bar is not None:
            self.bar.close()
            self.bar = None

    def note(self, message: str) -> None:
        if not self.quiet:
            self.warn(message)

    def warn(self, message: str) -> None:
        if self.bar is None:
            click.echo(_one_line(message), err=True)
        else:
            self.bar.write(_one_line(message), file=sys.stderr)

    def fail(self, failure: Failure) -> None:
        self.warn(f"Failed: {failure.image}: {failure.error}")

    def show_plan(self, tally: Tally) -> None:
        """The result of a dry run, on standard output."""
        several = len({step.folder for step in tally.planned}) > 1
        for step in tally.planned:
            where = f" in {step.folder}" if several else ""
            click.echo(_one_line(f"would {step.action} {step.image}{where}: {step.reason}"))

    def show_counts(self, tally: Tally, *, dry_run: bool = False) -> None:
        counts = {
            "to segment" if dry_run else "segmented": tally.segmented,
            "up to date": tally.up_to_date,
            "failed": len(tally.failures),
            "still being written": tally.waiting,
            "missing (--prune deletes their outputs)": tally.missing,
            "to prune" if dry_run else "pruned": tally.pruned,
            "passed over (hidden, excluded, outputs or not images)": tally.passed_over,
        }
        if not (tally.segmented or tally.up_to_date or tally.failures or tally.waiting):
            self.note("No images found.")
        if parts := [f"{count} {what}" for what, count in counts.items() if count]:
            self.note(", ".join(parts) + ".")


def write_standard_output(chunks: Iterable[bytes]) -> None:
    for chunk in chunks:
        click.echo(chunk, nl=False)


def tally_fields(tally: Tally) -> dict[str, object]:
    """The tally as `--json` prints it."""
    return {
        "format_version": 1,
        **vars(tally),
        "failed": len(tally.failures),
        "failures": [failure._asdict() for failure in tally.failures],
        "planned": [step._asdict() for step in tally.planned],
        "written": [
            {"image": name, "files": paths} for name, paths in sorted(tally.written.items())
        ],
    }


def _one_line(message: str) -> str:
    return printable(message).replace("\n", "\\n")
