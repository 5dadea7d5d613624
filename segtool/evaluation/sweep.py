"""Run a grid of settings as one batch, score each, and write the comparison."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from segtool.batch.request import Listener, Request, Tally, Target
from segtool.batch.run import date_for_make, find_inputs, run_batch
from segtool.errors import UsageError
from segtool.evaluation.grid import Setting, sharing_order
from segtool.evaluation.scored import ScoredImage, scored_bytes, scored_image
from segtool.evaluation.scores import CHOOSING_MEASURES, Score, best_index, pool, table_rows
from segtool.outputs.csv_text import csv_bytes
from segtool.pipelines import ALGORITHM_VERSION
from segtool.profiles.load import profile_digest
from segtool.store import files
from segtool.store.destination import profile_files
from segtool.store.folder import check_run_file, read_marker, write_run_file
from segtool.store.layout import (
    BEST_PROFILE,
    BEST_TABLE,
    MANIFEST,
    SCORED,
    SETTINGS_TABLE,
    SWEEP_TABLE,
)
from segtool.store.manifest import Best, Manifest, SettingResult
from segtool.store.records import encode, iter_records
from segtool.store.runs import read_run

type ScoresByImage = dict[str, list[Score]]  # for each image, one per setting


@dataclasses.dataclass(frozen=True)
class Sweep:
    out: Path
    settings: Sequence[Setting]
    truth: Path | None = None
    measure: str | None = None  # by default, the first of CHOOSING_MEASURES that the truth gives
    chosen: bool = True  # whether the user named a profile, or a setting that is not varied
    partial: bool | None = None

    @property
    def folders(self) -> list[Path]:
        return [self.out / setting.folder for setting in self.settings]


def run_sweep(request: Request, sweep: Sweep, listener: Listener) -> tuple[Tally, Manifest | None]:
    """Bring every setting's run up to date, then the tables. No manifest if nothing is scored."""
    _check_folder(sweep)
    targets = [
        Target(sweep.out / setting.folder, setting.profile)
        for setting in sharing_order(sweep.settings)
    ]
    inputs = find_inputs(request, targets)
    if sweep.truth is not None:
        from segtool.evaluation.truth_files import find_truth

        # Missing truth should stop the sweep before the long work, not after it.
        plan = run_batch(dataclasses.replace(request, dry_run=True), targets).planned
        names = sorted({step.image for step in plan if step.action == "segment"})
        if sweep.partial and names:  # The truth may all lie on images that are done already.
            names = sorted(inputs.sources)
        sources = {name: [inputs.sources[name].path] for name in names}
        find_truth(sources, sweep.truth, partial=bool(sweep.partial))
    tally = run_batch(request, targets, listener)
    if request.dry_run:
        return tally, None
    files.remove_litter(sweep.out)
    with contextlib.ExitStack() as stack:
        with files.writing_to(sweep.out):
            stack.enter_context(files.scoring_lock(sweep.out))
        scored = _score(sweep, request.jobs, listener)
        scores = {name: image.scores for name, image in scored.items()}
        if not scores and not (sweep.out / MANIFEST).exists():
            return tally, None
        manifest = _summarise(sweep, scores)
        _write(sweep, scored, manifest, listener)
        if request.touch:
            tables = _tables(with_best=bool(manifest.best))
            date_for_make([(sweep.out, path) for path in tables], inputs, tally)
    return tally, manifest if scores else None


def _tables(*, with_best: bool) -> list[str]:
    best = [BEST_PROFILE, BEST_TABLE] if with_best else []
    return [MANIFEST, SWEEP_TABLE, SETTINGS_TABLE, SCORED, *best]


def _check_folder(sweep: Sweep) -> None:
    if next(iter_records(sweep.out), None):
        raise UsageError(f"{sweep.out} holds a run. Give the sweep a folder of its own.")
    for path in _tables(with_best=sweep.truth is not None):
        check_run_file(sweep.out, path)
    if sweep.chosen:
        return
    for folder, setting in zip(sweep.folders, sweep.settings, strict=True):
        record = next((record for record in iter_records(folder) if record.settings), None)
        if record and record.profile() != setting.profile:
            raise UsageError(
                f"{sweep.out} was made with other settings than the default ones. Add "
                f"-p {folder / 'profile.yaml'} to keep them, or -p default to redo the sweep."
            )


def _score(sweep: Sweep, jobs: int | None, listener: Listener) -> dict[str, ScoredImage]:
    """Score the images that every setting has finished, so that the settings compare fairly."""
    from segtool.evaluation.cases import run_case, with_sources, with_truth
    from segtool.evaluation.scoring import score_cases

    folders, finished, seen = sweep.folders, [], set()
    for folder, setting in zip(folders, sweep.settings, strict=True):
        wanted = (profile_digest(setting.profile), ALGORITHM_VERSION)
        run = read_run(folder)
        done = run.finished if run else []
        seen |= {record.name for record in done}.union(run.unfinished if run else ())
        finished.append(
            {
                record.name: record
                for record in done
                if (record.settings_digest, record.algorithm_version) == wanted
            }
        )
    names = sorted(seen.intersection(*finished))
    if left_out := sorted(seen.difference(names)):
        lagging = next(index for index, done in enumerate(finished) if left_out[0] not in done)
        listener.warn(
            f"{len(left_out)} images are not scored, because they are not up to date for every "
            f"setting, such as {left_out[0]} for {sweep.settings[lagging].folder}."
        )
    cases = [run_case(folders, [records[name] for records in finished]) for name in names]
    cases = with_sources(with_truth(cases, sweep.truth, listener, sweep.partial), None, listener)
    scores = score_cases(cases, jobs=jobs, listener=listener, discrepancy=False)
    return {
        case.name: scored_image(
            sweep.out, case.label_files, case.truth, scores[case.name], bool(sweep.partial)
        )
        for case in cases
    }


def _summarise(sweep: Sweep, scores: ScoresByImage) -> Manifest:
    pooled = [pool(row[index] for row in scores.values()) for index in range(len(sweep.settings))]
    best = {}
    for measure in CHOOSING_MEASURES:
        if all(measure in score.measures() for score in pooled):
            winner = best_index(pooled, measure)
            own_best = pool(row[best_index(row, measure)] for row in scores.values())
            best[measure] = Best(
                sweep.settings[winner].folder,
                ods=pooled[winner].measures()[measure],
                ois=own_best.measures()[measure],
            )
    if best and sweep.measure not in (None, *best):
        raise UsageError(
            f"this truth and this model give no {sweep.measure}. Use another --measure."
        )
    return Manifest(
        keys=list(sweep.settings[0].values),
        settings=[
            SettingResult(setting.folder, setting.values, score.measures())
            for setting, score in zip(sweep.settings, pooled, strict=True)
        ],
        images=len(scores),
        measure=(sweep.measure or next(iter(best))) if best else None,
        best=best,
    )


def _write(
    sweep: Sweep, scored: dict[str, ScoredImage], manifest: Manifest, listener: Listener
) -> None:
    for path, content in _contents(sweep, scored, manifest):
        if message := write_run_file(sweep.out, path, content):
            listener.warn(message)
    if manifest.best:
        return
    for path in read_marker(sweep.out).checksums.keys() & {BEST_PROFILE, BEST_TABLE}:
        if (sweep.out / path).exists():
            with files.writing_to(sweep.out):
                files.move_aside(sweep.out, path)
            listener.warn(f"{path} was chosen by an earlier sweep, so it moved to replaced/.")


def _contents(
    sweep: Sweep, scored: dict[str, ScoredImage], manifest: Manifest
) -> Iterator[tuple[str, bytes]]:
    yield SCORED, scored_bytes([setting.folder for setting in sweep.settings], scored)
    scores = {name: image.scores for name, image in scored.items()}
    cells = [_setting_cells(setting) for setting in sweep.settings]

    def image_row(name: str, index: int) -> dict[str, object]:
        return {**cells[index], "image": name, **scores[name][index].measures()}

    rows = [image_row(name, index) for index in range(len(cells)) for name in scores]
    yield SWEEP_TABLE, csv_bytes(table_rows(rows))
    rows = [
        {**own, "images": manifest.images, **result.measures}
        for own, result in zip(cells, manifest.settings, strict=True)
    ]
    yield SETTINGS_TABLE, csv_bytes(table_rows(rows))
    if measure := manifest.measure:
        rows = [image_row(name, best_index(row, measure)) for name, row in scores.items()]
        yield BEST_TABLE, csv_bytes(table_rows(rows))
        folder = manifest.best[measure].folder
        winner = next(setting for setting in sweep.settings if setting.folder == folder)
        heading = f"# The best {measure} on {manifest.images} images: {folder}\n"
        yield from profile_files(winner.profile, BEST_PROFILE, heading).items()
    yield MANIFEST, encode(manifest)


def _setting_cells(setting: Setting) -> dict[str, object]:
    cells: dict[str, object] = {"setting": setting.folder}
    for key, value in setting.values.items():
        column = "regions_asked" if key == "regions" else key  # `regions` is the count found
        cells[column] = json.dumps(value) if isinstance(value, list) else value
    return cells
