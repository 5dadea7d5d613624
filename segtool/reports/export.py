"""What the exports share: going through the finished images of a run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from segtool.batch.request import Listener
from segtool.errors import ImageError, UsageError
from segtool.evaluation.runs import open_run
from segtool.store.records import Record

Result = TypeVar("Result")


@dataclass
class Export:
    """The finished images of a run, and what became of them."""

    out: Path
    records: list[Record]
    listener: Listener
    failed: set[str] = field(default_factory=set)
    without_pixels: set[str] = field(default_factory=set)

    def each(self, convert: Callable[[Record], Result]) -> Iterator[tuple[Record, Result]]:
        """Convert every image. One that cannot be converted is named, and the rest go on."""
        self.listener.begin(len(self.records))
        try:
            for record in self.records:
                try:
                    yield record, convert(record)
                except ImageError as error:
                    self.failed.add(record.name)
                    self.listener.warn(f"Left out {record.name}: {error}")
                self.listener.advance()
        finally:
            self.listener.end()


def open_export(out: Path, listener: Listener) -> Export:
    run = open_run(out, listener)
    if not run or not run.finished:
        raise UsageError(
            f"{out} holds no finished image. Give the folder that `segtool run` wrote with -o."
        )
    return Export(out, run.finished, listener, failed=set(run.unfinished))
