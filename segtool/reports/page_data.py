"""The report's page: what it says of each result, of the whole, and of a sweep's settings."""

import json
import shlex
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import jinja2
import yaml

from segtool.evaluation.scores import DIRECTIONS
from segtool.profiles.load import flat_settings, with_values
from segtool.reports import drawings
from segtool.reports.previews import Preview
from segtool.reports.scores import ResultKey, StoredScores
from segtool.store.layout import PROFILE
from segtool.store.manifest import Manifest, SettingResult
from segtool.store.records import Record
from segtool.store.runs import LeftOut

_ABSENT = "This setting has no result for this image. Run the sweep again."


class ReportData(NamedTuple):
    """All that is known of a run, or of a sweep's runs."""

    manifest: Manifest | None
    folders: list[str]  # of a sweep's settings; a run has one, which is ""
    names: list[str]
    records: dict[ResultKey, Record]
    left_out: dict[ResultKey, LeftOut]
    scores: StoredScores
    previews: dict[ResultKey, Preview]

    def done(self, folder: str) -> list[Record]:
        keys = ((folder, name) for name in self.names)
        return [self.records[k] for k in keys if k in self.records and k not in self.left_out]


def render_page(title: str, data: ReportData) -> bytes:
    """The content of index.html. `title` is the name of the output folder."""
    manifest = data.manifest
    done = [record for folder in data.folders for record in data.done(folder)]
    images = [_image(data, name) for name in data.names]
    taken = {name for measures in data.scores.measures.values() for name in measures}
    measures = [name for name in DIRECTIONS if name in taken]
    has_misses = any("missed" in preview.summary for preview in data.previews.values())
    first = (manifest and manifest.measure) or ("object_f1" if has_misses else "covering")
    report = {
        "varied": manifest.keys if manifest else [],
        "settings": [_setting(title, data, each) for each in manifest.settings]
        if manifest
        else [{}],
        "best": _best_setting(manifest),
        "measures": sorted(measures, key=lambda name: name != first),
        "directions": DIRECTIONS,
        "pooled": {} if manifest else data.scores.pooled,
        "scored": len(data.scores.measures),
        "hasObjects": _count_objects(done) is not None,
        "hasLinked": any(record.linked is not None for record in done),
        "hasStacks": any(record.planes > 1 for record in done),
        "hasTruth": bool(data.scores.truths),
        "hasMisses": has_misses,
        "isAboutObjects": any(map(drawings.is_about_objects, done)),
        "sizeBinsPerDecade": drawings.SIZE_BINS_PER_DECADE,
        "images": images,
    }
    treatments = {(record.settings_digest, record.algorithm_version) for record in done}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"), autoescape=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template("index.html").render(
        title=title,
        report=report,
        totals=_totals(images, done, manifest),
        treatments=0 if manifest else len(treatments),
        profile=_profile_text(done[0]) if manifest is None and len(treatments) == 1 else "",
    )
    return page.encode(errors="backslashreplace")


def _image(data: ReportData, name: str) -> dict[str, Any]:
    """One image's results. Its seconds add up all settings, since those share stages."""
    keys = [(folder, name) for folder in data.folders]
    image: dict[str, Any] = {"name": name, "results": [_result(data, key) for key in keys]}
    done = [key for key in keys if key in data.records and key not in data.left_out]
    if done:
        image["seconds"] = round(sum(data.records[key].seconds for key in done), 4)
    return image


def _result(data: ReportData, key: ResultKey) -> dict[str, Any]:
    record, left_out = data.records.get(key), data.left_out.get(key)
    preview = data.previews[key]
    result: dict[str, Any] = {
        "status": left_out.status if left_out else record.status if record else "absent",
        "files": preview.files,
        "scores": data.scores.measures.get(key, {}),
    }
    if left_out and not (record and record.error):
        return result | {"message": left_out.reason[0].upper() + left_out.reason[1:]}
    if record is None:
        return result | {"message": _ABSENT}
    result["message"] = " ".join(filter(None, (record.error, preview.message, *record.notes)))
    return result if left_out else result | preview.summary | _counts(record)


def _counts(record: Record) -> dict[str, Any]:
    counts: dict[str, Any] = {
        "shape": [record.width, record.height],
        "regions": sum(record.regions),
    }
    if (objects := _count_objects([record])) is not None:
        counts["objects"] = objects
    if record.planes > 1:
        planes, plane = drawings.stepped_planes(record), drawings.shown_plane(record)
        steps = [_step(record, at, has_objects=objects is not None) for at in planes]
        counts |= {"planes": record.planes, "steps": steps, "step": planes.index(plane)}
        if record.linked is not None:
            counts["tracks" if "t" in record.position(0) else "3D objects"] = record.linked
    return counts


def _step(record: Record, plane: int, has_objects: bool) -> dict[str, int]:
    step = {"plane": plane, **record.position(plane), "regions": record.regions[plane]}
    return step | ({"objects": record.objects[plane] or 0} if has_objects else {})


def _count_objects(records: list[Record]) -> int | None:
    """None unless the background of every plane was judged."""
    counts = [count for record in records for count in record.objects or [None]]
    return sum(filter(None, counts)) if counts and None not in counts else None


def _setting(title: str, data: ReportData, setting: SettingResult) -> dict[str, Any]:
    done, scores = data.done(setting.folder), dict(setting.measures)
    if _count_objects(done) is not None:
        counts = (fmean(count or 0 for count in record.objects) for record in done)
        scores = {"objects": fmean(counts)} | scores
    values = _without_paths(setting.values)
    profile = shlex.quote(f"{title}/{setting.folder}/{PROFILE}")
    return {
        "values": {k: v if isinstance(v, str) else json.dumps(v) for k, v in values.items()},
        "scores": scores,
        "command": f"segtool run IMAGES -o OUT -p {profile}",
    }


def _best_setting(manifest: Manifest | None) -> dict[str, Any] | None:
    if manifest is None or (best := manifest.best.get(manifest.measure or "")) is None:
        return None
    folders = [setting.folder for setting in manifest.settings]
    return {"column": folders.index(best.folder), "measure": manifest.measure}


def _profile_text(record: Record) -> str:
    settings = with_values({}, _without_paths(flat_settings(record.settings)))
    return yaml.safe_dump(settings, sort_keys=False)


def _without_paths(values: dict[str, Any]) -> dict[str, Any]:
    """The page gets shared, so it names a file, such as a model, but not where that lies."""
    return {
        key: Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
        for key, value in values.items()
    }


def _totals(
    images: list[dict[str, Any]], done: list[Record], manifest: Manifest | None
) -> dict[str, str]:
    totals = {"images": f"{len(images):,}"}
    troubles = Counter(
        status for image in images for status in {each["status"] for each in image["results"]}
    )
    totals |= {name: f"{count:,}" for name, count in sorted(troubles.items()) if name != "done"}
    totals |= _sweep_totals(manifest) if manifest else _run_totals(images, done)
    return totals | {"seconds": f"{sum(record.seconds for record in done):,.1f}"}


def _run_totals(images: list[dict[str, Any]], done: list[Record]) -> dict[str, str]:
    counts = {"regions": sum(sum(record.regions) for record in done)}
    if (objects := _count_objects(done)) is not None:
        counts["objects"] = objects
    results = [image["results"][0] for image in images]
    compared = [result for result in results if "missed" in result]
    # A sum over some of the images would be read against the count of all.
    if compared and len(compared) == len(done):
        counts |= {key: sum(each[key] for each in compared) for key in ("true", "missed", "false")}
    return {name: f"{count:,}" for name, count in counts.items()}


def _sweep_totals(manifest: Manifest) -> dict[str, str]:
    totals = {"settings": f"{len(manifest.settings):,}"}
    if best := manifest.best.get(manifest.measure or ""):
        totals[f"{manifest.measure}, best setting (ODS)"] = f"{best.ods:.3f}"
        totals["best per image (OIS)"] = f"{best.ois:.3f}"
    return totals
