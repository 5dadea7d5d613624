"""What the exports share: going through the finished images of a run, and their regions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from segtool.batch.request import Listener
from segtool.errors import ImageError, UsageError
from segtool.evaluation.open_run import open_run
from segtool.outputs.planes import LabelPlane, label_strips
from segtool.outputs.regions.table import measure_shapes, touches_border
from segtool.outputs.run_lengths import find_runs
from segtool.reports.selection import Metadata, Selection
from segtool.store.records import Record


class Region(NamedTuple):
    label: int
    area: int
    top: int
    left: int
    bottom: int  # This and `right` lie just outside the region.
    right: int


@dataclass
class Export:
    """The finished images of a run, and what became of them."""

    out: Path
    records: list[Record]
    listener: Listener
    selection: Selection
    metadata: Metadata
    failed: set[str] = field(default_factory=set)
    without_pixels: set[str] = field(default_factory=set)

    def each[Result](self, convert: Callable[[Record], Result]) -> Iterator[tuple[Record, Result]]:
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


def open_export(out: Path, listener: Listener, selection: Selection, metadata: Metadata) -> Export:
    run = open_run(out, listener)
    if not run or not run.finished:
        raise UsageError(
            f"{out} holds no finished image. Give the folder that `segtool run` wrote with -o."
        )
    if unmatched := [each.name for each in run.finished if not metadata.matches(each.name)]:
        listener.warn(
            f"--metadata does not match {len(unmatched)} of {len(run.finished)} names, "
            f"such as {unmatched[0]}. Their cells are empty."
        )
    return Export(out, run.finished, listener, selection, metadata, set(run.unfinished))


def measure_selected(plane: LabelPlane, selection: Selection) -> list[Region]:
    """The regions that pass the filters, in order of label."""
    runs = find_runs(label_strips(plane))
    labels, sums = measure_shapes(runs)
    # Asking for a background that no run has judged would segment the image.
    is_background = plane.is_background[labels] if selection.no_background else labels < 0
    columns = (labels, sums.area, sums.top, sums.left, sums.bottom, sums.right)
    regions = map(Region, *(column.tolist() for column in columns), strict=True)
    facts = zip(regions, touches_border(runs, sums).tolist(), is_background.tolist(), strict=True)
    return [region for region, *flags in facts if selection.keeps(region.area, *flags)]
