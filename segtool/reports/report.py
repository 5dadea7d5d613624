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
from segtool.evaluation.scores import DIRECTIONS
from segtool.profiles.load import flat_settings, with_values
from segtool.reports.previews import Previews, Views
from segtool.reports.scores import Key, read_scores
from segtool.store import files
from segtool.store.folder import check_run_file, write_run_file
from segtool.store.layout import REPORT_PAGE, SCORE_TABLE, SWEEP_TABLE
from segtool.store.manifest import Manifest, read_manifest
from segtool.store.records import Record
from segtool.store.runs import LeftOut, read_run

_PIXELS_IN_FLIGHT = 200_000_000
_PIXELS_WORTH_A_THREAD = 30_000  # on smaller images, threads only fight for the interpreter
_ABSENT = "This setting has no result for this image. Run the sweep again."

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
    records, left_out = _read_runs(out, runs)
    names = sorted({name for _, name in (*records, *left_out)})
    rows = {name: [records.get((run.folder, name)) for run in runs] for name in names}
    check_run_file(out, REPORT_PAGE)
    current = {key: record for key, record in records.items() if key not in left_out}
    scores = read_scores(out / (SWEEP_TABLE if manifest else SCORE_TABLE), current)
    with files.scratch_folder(out) as scratch, files.writing_to(out):
        previews = Previews(out / "report", scratch)
        views = _draw_previews(previews, [out / run.folder for run in runs], rows, listener)
        images: list[dict[str, Any]] = [
            {
                "name": name,
                "results": [
                    _result(
                        record,
                        left_out.get((run.folder, name)),
                        view,
                        scores.get((run.folder, name), {}),
                    )
                    for run, record, view in zip(runs, row, views[name], strict=True)
                ],
            }
            for name, row in rows.items()
        ]
        if message := write_run_file(out, REPORT_PAGE, _page(out, manifest, runs, rows, images)):
            listener.warn(message)
        shown = (view for row in views.values() for view in row)
        previews.remove_all_but({address for view in shown for address in view.addresses.values()})
    return out / REPORT_PAGE


def _read_runs(out: Path, runs: list[_Run]) -> tuple[dict[Key, Record], dict[Key, LeftOut]]:
    stored = {run.folder: found for run in runs if (found := read_run(out / run.folder))}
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


def _result(
    record: Record | None, left_out: LeftOut | None, views: Views, scores: dict[str, float]
) -> dict[str, Any]:
    status = left_out.status if left_out else record.status if record else "absent"
    result: dict[str, Any] = {"status": status, "views": views.addresses, "scores": scores}
    if left_out and not (record and record.error):
        return result | {"message": left_out.reason[0].upper() + left_out.reason[1:]}
    if record is None:
        return result | {"message": _ABSENT}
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
    done = [
        record
        for row, image in zip(rows.values(), images, strict=True)
        for record, result in zip(row, image["results"], strict=True)
        if record and result["status"] == "done"
    ]
    taken = {name for image in images for result in image["results"] for name in result["scores"]}
    measures = [name for name in DIRECTIONS if name in taken]
    if manifest:
        measures.sort(key=lambda name: name != manifest.measure)
    report = {
        "varied": manifest.keys if manifest else [],
        "settings": [
            {"values": _as_text(_without_paths(run.values)), "scores": run.measures} for run in runs
        ],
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
        totals=_totals(images, done, manifest),
        treatments=0 if manifest else len(treatments),
        profile=_profile_text(done[0]) if is_uniform else "",
    )
    return page.encode(errors="backslashreplace")


def _profile_text(record: Record) -> str:
    settings = with_values({}, _without_paths(flat_settings(record.settings)))
    return yaml.safe_dump(settings, sort_keys=False)


def _without_paths(values: dict[str, Any]) -> dict[str, Any]:
    """The page gets shared, so it names a file, such as a model, but not where that lies."""
    return {
        key: Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
        for key, value in values.items()
    }


def _as_text(values: dict[str, Any]) -> dict[str, str]:
    return {
        key: each if isinstance(each, str) else json.dumps(each) for key, each in values.items()
    }


def _totals(
    images: list[dict[str, Any]], done: list[Record], manifest: Manifest | None
) -> dict[str, str]:
    totals = {"images": f"{len(images):,}"}
    troubles = Counter(
        status for image in images for status in {each["status"] for each in image["results"]}
    )
    totals |= {name: f"{count:,}" for name, count in sorted(troubles.items()) if name != "done"}
    if manifest is None:
        totals["regions"] = f"{sum(sum(record.regions) for record in done):,}"
        return totals | {"seconds": f"{sum(record.seconds for record in done):,.1f}"}
    totals["settings"] = f"{len(manifest.settings):,}"
    if best := manifest.best.get(manifest.measure or ""):
        totals[f"{manifest.measure}, best setting (ODS)"] = f"{best.ods:.3f}"
        totals["best per image (OIS)"] = f"{best.ois:.3f}"
    return totals
