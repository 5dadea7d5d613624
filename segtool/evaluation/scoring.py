"""Score label files on several cores. An image's truth and source are read once."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np

from segtool.batch.names import itemise
from segtool.batch.request import Listener
from segtool.errors import ImageError, UsageError
from segtool.evaluation.measures import score, score_without_truth
from segtool.evaluation.overlap import Labels
from segtool.evaluation.scores import Score, pool
from segtool.evaluation.truth import Truth, read_objects, read_truth_planes
from segtool.images.image import Image
from segtool.images.labels import read_labels
from segtool.images.read import Origin, read_for_profile
from segtool.profiles.schema import Profile


class Source(NamedTuple):
    """The image that was segmented, and the profile that says how to read it."""

    origin: Origin
    profile: Profile


class Case(NamedTuple):
    """One image, and its label file from each of the runs to be compared."""

    name: str
    label_files: Sequence[Path]
    zero_is_no_data: bool  # as in a run; other tools use 0 for a region or for the background
    truth: Path | None = None
    source: Source | None = None
    source_paths: tuple[str, ...] = ()  # where the image may be, changed or not: never its truth


def score_cases(
    cases: Sequence[Case], *, jobs: int | None, listener: Listener, discrepancy: bool = True
) -> dict[str, list[Score]]:
    """Each image's score for each label file. A UsageError names all that cannot be scored."""
    scores, problems = {}, []
    threads = ThreadPoolExecutor(jobs or joblib.cpu_count())
    listener.begin(len(cases))
    try:
        futures = {case.name: threads.submit(_score_case, case, discrepancy) for case in cases}
        for name, future in futures.items():
            try:
                scores[name] = future.result()
            except ImageError as error:
                problems.append(f"{name}: {error}")
            listener.advance()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        listener.end()
    if problems:
        raise UsageError(f"nothing was scored. Put these right first:{itemise(problems)}")
    return scores


def _score_case(case: Case, discrepancy: bool) -> list[Score]:
    truths = read_truth_planes(case.truth) if case.truth else None
    image = read_for_profile(*case.source) if case.source else None
    scores = []
    for path in case.label_files:
        planes = read_labels(path) if case.zero_is_no_data else read_objects(path)
        for role, other in (("truth", truths), ("image", image.pixels if image else None)):
            if other is not None and len(other) != len(planes):
                raise ImageError(f"the {role} has {len(other)} planes, not {len(planes)}.")
        scores.append(
            pool(
                _score_plane(case, labels, index, truths, image, discrepancy)
                for index, labels in enumerate(planes)
            )
        )
    return scores


def _score_plane(
    case: Case,
    labels: Labels,
    index: int,
    truths: list[Truth] | None,
    image: Image | None,
    discrepancy: bool,
) -> Score:
    valid = labels != 0 if case.zero_is_no_data and not labels.all() else None
    if valid is not None and not valid.any():
        return Score({"regions": 0}, {})
    result = Score({}, {})
    if image:
        pixels, has_data = image.read(index)
        result |= score_without_truth(labels, pixels, has_data if valid is None else valid)
    if truths:
        result |= score(labels, truths[index], discrepancy=discrepancy, valid=valid)
    if not result.means:
        return Score({"regions": len(np.unique(labels if valid is None else labels[valid]))}, {})
    return result
