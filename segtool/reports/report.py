"""`OUT/report/index.html`: a static page for looking through a run or a sweep."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import joblib
import yaml

from segtool.batch.request import Listener
from segtool.errors import UsageError
from segtool.evaluation.scores import DIRECTIONS, SCORE_TABLE
from segtool.reports.previews import Previews, Views
from segtool.reports.scores import Key, read_scores
from segtool.store import files
from segtool.store.folder import check_run_file, write_run_file
from segtool.store.manifest import SWEEP_TABLE, Manifest, read_manifest
from segtool.store.records import Record, read_records

PAGE = "report/index.html"

_PIXELS_IN_FLIGHT = 200_000_000
_PIXELS_WORTH_A_THREAD = 30_000  # on smaller images, threads only fight for the interpreter
_EXCUSES = {
    "pending": "A run is writing this image, or was stopped while it did. Run segtool again.",
    "absent": "This setting has no result for this image. Run the sweep again.",
}

Row = list[Record | None]  # one image under each setting


class _Run(NamedTuple):
    """A run's report has one of these. A sweep's has one for each setting."""

    folder: str
    values: dict[str, Any]
    measures: dict[str, float]


def write_report(out: Path, listener: Listener) -> Path:
    manifest = read_manifest(out)
    runs = [_Run("", {}, {})]
    if manifest:
        runs = [_Run(each.folder, each.values, each.measures) for each in manifest.settings]
    records = _read_records(out, runs)
    names = sorted({name for _, name in records})
    rows = {name: [records.get((run.folder, name)) for run in runs] for name in names}
    check_run_file(out, PAGE)
    scores = read_scores(out / (SWEEP_TABLE if manifest else SCORE_TABLE), records)
    with files.scratch_folder(out) as scratch, files.writing_to(out):
        previews = Previews(out / "report", scratch)
        views = _draw_previews(previews, [out / run.folder for run in runs], rows, listener)
        images: list[dict[str, Any]] = [
            {
                "name": name,
                "results": [
                    _result(record, view, scores.get((run.folder, name), {}))
                    for run, record, view in zip(runs, row, views[name], strict=True)
                ],
            }
            for name, row in rows.items()
        ]
        if message := write_run_file(out, PAGE, _page(out, manifest, runs, rows, images)):
            listener.warn(message)
        shown = (view for row in views.values() for view in row)
        previews.remove_all_but({address for view in shown for address in view.addresses.values()})
    return out / PAGE


def _read_records(out: Path, runs: list[_Run]) -> dict[Key, Record]:
    records = {
        (run.folder, record.name): record
        for run in runs
        for record in read_records(out / run.folder)
    }
    if not records:
        raise UsageError(
            f"{out} holds no run and no finished sweep. "
            "Give the folder that `segtool run` or `segtool sweep` wrote with -o."
        )
    return records


def _draw_previews(
    previews: Previews, folders: list[Path], rows: dict[str, Row], listener: Listener
) -> dict[str, list[Views]]:
    records = [record for row in rows.values() for record in row if record]
    largest = max(record.planes * record.height * record.width for record in records)
    cores = joblib.cpu_count() if largest > _PIXELS_WORTH_A_THREAD else 1
    threads = ThreadPoolExecutor(min(cores, _PIXELS_IN_FLIGHT // (largest + 1) + 1))
    listener.begin(len(rows))
    try:
        views = {}
        drawn = threads.map(lambda row: previews.of_image(folders, row), rows.values())
        for name, row_views in zip(rows, drawn, strict=True):
            views[name] = row_views
            listener.advance()
        return views
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        listener.end()


def _result(record: Record | None, views: Views, scores: dict[str, float]) -> dict[str, Any]:
    status = record.status if record else "absent"
    result: dict[str, Any] = {"status": status, "views": views.addresses, "scores": scores}
    if record is None or status in _EXCUSES:
        return result | {"message": _EXCUSES[status]}
    result["message"] = " ".join(filter(None, (record.error, views.message, *record.notes)))
    if status != "done":
        return result
    size = f"{record.width} \N{MULTIPLICATION SIGN} {record.height}"
    return result | {"regions": sum(record.regions), "seconds": record.seconds, "size": size}


def _page(
    out: Path,
    manifest: Manifest | None,
    runs: list[_Run],
    rows: dict[str, Row],
    images: list[dict[str, Any]],
) -> bytes:
    records = [record for row in rows.values() for record in row if record]
    done = [record for record in records if record.status == "done"]
    taken = {name for image in images for result in image["results"] for name in result["scores"]}
    measures = [name for name in DIRECTIONS if name in taken]
    if manifest:
        measures.sort(key=lambda name: name != manifest.measure)
    report = {
        "varied": manifest.keys if manifest else [],
        "settings": [{"values": _as_text(run.values), "scores": run.measures} for run in runs],
        "measures": {name: DIRECTIONS[name] for name in measures},
        "images": images,
    }
    treatments = {(record.settings_digest, record.algorithm_version) for record in done}
    is_uniform = manifest is None and len(treatments) == 1
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"), autoescape=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template("index.html").render(
        title=out.resolve().name,
        report=report,
        totals=_totals(len(rows), records, manifest),
        treatments=0 if manifest else len(treatments),
        profile=yaml.safe_dump(done[0].settings, sort_keys=False) if is_uniform else "",
    )
    return page.encode(errors="backslashreplace")


def _as_text(values: dict[str, Any]) -> dict[str, str]:
    return {
        key: each if isinstance(each, str) else json.dumps(each) for key, each in values.items()
    }


def _totals(images: int, records: list[Record], manifest: Manifest | None) -> dict[str, str]:
    totals = {"images": f"{images:,}"}
    troubles = Counter(status for _, status in {(each.name, each.status) for each in records})
    totals |= {name: f"{count:,}" for name, count in sorted(troubles.items()) if name != "done"}
    done = [record for record in records if record.status == "done"]
    if manifest is None:
        totals["regions"] = f"{sum(sum(record.regions) for record in done):,}"
        return totals | {"seconds": f"{sum(record.seconds for record in done):,.1f}"}
    totals["settings"] = f"{len(manifest.settings):,}"
    if best := manifest.best.get(manifest.measure or ""):
        totals[f"{manifest.measure}, best setting (ODS)"] = f"{best.ods:.3f}"
        totals["best per image (OIS)"] = f"{best.ois:.3f}"
    return totals
