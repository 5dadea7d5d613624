"""Score a run, or a folder of label images."""

from pathlib import Path
from typing import NamedTuple

from segtool.batch.request import Listener
from segtool.errors import UsageError
from segtool.evaluation.cases import folder_cases, run_case, with_sources, with_truth
from segtool.evaluation.linked import score_linked_file
from segtool.evaluation.open_run import open_run
from segtool.evaluation.scored import scored_bytes, scored_image
from segtool.evaluation.scores import Score, pool, table_rows
from segtool.evaluation.scoring import score_cases
from segtool.outputs.csv_text import csv_bytes


class Evaluation(NamedTuple):
    images: int
    pooled: Score
    table: bytes  # CSV, a row for each image
    unfinished: list[str]
    scored: bytes  # `scored.json`, for the report


def evaluate(
    out: Path,
    *,
    truth: Path | None,
    sources: Path | None,
    jobs: int | None,
    listener: Listener,
    partial: bool | None = None,
) -> Evaluation:
    """Take every measure that the truth and the source images allow. Nothing is written.

    Args:
        out: A run, or a folder of label images from any tool.
        truth: A folder with a file for each image, or one file.
        sources: A folder of the images that were segmented. A run knows its own.
        jobs: How many images are scored at once. None is one for each core.
        listener: Hears of the progress, and of what is left out.
        partial: Whether what the truth leaves out is unknown. None takes it for background, but
            raises UsageError if the truth looks partial.
    """
    run = open_run(out, listener)
    cases = [run_case([out], [record]) for record in run.finished] if run else folder_cases(out)
    if not cases:
        raise UsageError(f"{out} holds no finished image of a run, and no label images.")
    if not (run or truth or sources):
        raise UsageError(
            f"{out} is not a segtool run, so there is nothing to judge its labels by. "
            "Add --truth PATH, or --images DIR with the images that were segmented."
        )
    cases = with_truth(with_sources(cases, sources, listener), truth, listener, partial)
    scores = {
        name: row[0] for name, row in score_cases(cases, jobs=jobs, listener=listener).items()
    }
    truths = {case.name: case.truth for case in cases}
    for record in run.finished if run else ():
        if record.name in scores:
            scores[record.name] |= score_linked_file(out, record, truths[record.name])
    rows = [{"image": name, **score.measures()} for name, score in scores.items()]
    scored = {
        case.name: scored_image(
            out, case.label_files, case.truth, [scores[case.name]], bool(partial)
        )
        for case in (cases if run else ())
    }
    return Evaluation(
        images=len(scores),
        pooled=pool(scores.values()),
        table=csv_bytes(table_rows(rows)),
        unfinished=run.unfinished if run else [],
        scored=scored_bytes([""], scored),
    )
