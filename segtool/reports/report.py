"""`OUT/report`: a folder that stands alone, with a page for looking through a run or a sweep."""

from collections.abc import Iterator
from pathlib import Path

import cv2

from segtool.batch.garbage import kept_for_good
from segtool.batch.processes import map_in_workers
from segtool.batch.request import Listener
from segtool.batch.resources import usable_cores
from segtool.errors import UsageError
from segtool.reports.page_data import ReportData, render_page
from segtool.reports.previews import ImageInRun, Preview, Previews
from segtool.reports.scores import ResultKey, read_scores
from segtool.store import files
from segtool.store.folder import check_run_file, write_run_file
from segtool.store.layout import REPORT_PAGE, SCORE_TABLE, SWEEP_TABLE
from segtool.store.manifest import read_manifest
from segtool.store.records import Record
from segtool.store.runs import LeftOut, read_run

_PIXELS_IN_FLIGHT = 200_000_000
_PIXELS_IN_A_TASK = 1_000_000
_IMAGE_OVERHEAD_PIXELS = 20_000  # opening and writing an image's files costs as much as these


def write_report(out: Path, listener: Listener) -> Path:
    """Write the page and its pictures, and return the page's path."""
    manifest = read_manifest(out)
    folders = [setting.folder for setting in manifest.settings] if manifest else [""]
    with kept_for_good():
        records, left_out = _read_runs(out, folders)
    check_run_file(out, REPORT_PAGE)
    current = {key: record for key, record in records.items() if key not in left_out}
    scores = read_scores(out, SWEEP_TABLE if manifest else SCORE_TABLE, current)
    names = sorted({name for _, name in (*records, *left_out)})
    runs = {folder: out / folder for folder in folders}
    rows = [
        [
            ImageInRun(run, records.get((folder, name)), scores.truths.get((folder, name)))
            for folder, run in runs.items()
        ]
        for name in names
    ]
    with files.scratch_folder(out) as scratch, files.writing_to(out):
        previews = Previews(out, scratch)
        drawn = {
            (folder, name): preview
            for row, name in zip(_draw(previews, rows, listener), names, strict=True)
            for folder, preview in zip(folders, row, strict=True)
        }
        records |= {key: each.recounted for key, each in drawn.items() if each.recounted}
        data = ReportData(manifest, folders, names, records, left_out, scores, drawn)
        if message := write_run_file(out, REPORT_PAGE, render_page(out.resolve().name, data)):
            listener.warn(message)
        previews.remove_all_but({name for each in drawn.values() for name in each.files.values()})
    return out / REPORT_PAGE


def _read_runs(
    out: Path, folders: list[str]
) -> tuple[dict[ResultKey, Record], dict[ResultKey, LeftOut]]:
    stored = {folder: found for folder in folders if (found := read_run(out / folder))}
    records = {(folder, each.name): each for folder, run in stored.items() for each in run.records}
    if not records:
        raise UsageError(
            f"{out} holds no run and no finished sweep. "
            "Give the folder that `segtool run` or `segtool sweep` wrote with -o."
        )
    left_out = {
        (folder, name): why for folder, run in stored.items() for name, why in run.left_out.items()
    }
    return records, left_out


def _draw(
    previews: Previews, rows: list[list[ImageInRun]], listener: Listener
) -> Iterator[list[Preview]]:
    """Each row's previews, in order, from as many cores as memory allows."""
    records = (each.record for row in rows for each in row if each.record)
    largest = max(record.planes * record.height * record.width for record in records)
    workers = min(usable_cores(), _PIXELS_IN_FLIGHT // (largest + 1) + 1)
    together = _PIXELS_IN_A_TASK // ((largest + _IMAGE_OVERHEAD_PIXELS) * len(rows[0])) + 1

    cv2.setNumThreads(1)  # OpenCV's threads would not survive the fork.
    listener.begin(len(rows))
    try:
        for drawn in map_in_workers(previews.of_image, rows, workers=workers, together=together):
            listener.advance()
            yield drawn
    finally:
        listener.end()
