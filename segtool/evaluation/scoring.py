"""Score label files on several cores. An image's truth and source are read once."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segtool.batch.names import itemise
from segtool.batch.request import Listener
from segtool.batch.resources import usable_cores
from segtool.errors import ImageError, UsageError
from segtool.evaluation.measures import score_found, score_without_truth
from segtool.evaluation.partial import (
    PlaneResult,
    is_sketched,
    overlooks_objects,
    refuse_if_partial,
)
from segtool.evaluation.scores import Score, pool
from segtool.evaluation.truth import Truth, read_objects, read_truth_planes
from segtool.images.image import Image
from segtool.images.labels import label_header, read_labels
from segtool.images.read import Origin, read_for_profile
from segtool.profiles.schema import Profile
from segtool.store.records import Record
from segtool.structures.arrays import AnyLabels


class InputImage(NamedTuple):
    """The image that was segmented, and the profile that says how to read it."""

    origin: Origin
    profile: Profile


class Case(NamedTuple):
    """One image, and its label file from each of the runs to be compared."""

    name: str
    label_files: Sequence[Path]
    zero_is_no_data: bool  # as in a run; other tools use 0 for a region or for the background
    truth: Path | None = None
    source: InputImage | None = None
    source_paths: tuple[str, ...] = ()  # where the image may be, changed or not: never its truth
    partial: bool | None = None  # None: the truth is complete, unless it is plainly partial
    records: Sequence[Record | None] = ()  # for each label file, if it describes that file


def score_cases(
    cases: Sequence[Case], *, jobs: int | None, listener: Listener, discrepancy: bool = True
) -> dict[str, list[Score]]:
    """Each image's score for each label file. A UsageError names all that cannot be scored."""
    scores, problems, verdicts = {}, [], []
    threads = ThreadPoolExecutor(jobs or usable_cores())
    listener.begin(len(cases))
    try:
        futures = {case.name: threads.submit(_score_case, case, discrepancy) for case in cases}
        for name, future in futures.items():
            try:
                scores[name], looks_partial = future.result()
                verdicts += [(name, verdict) for verdict in looks_partial]
            except ImageError as error:
                problems.append(f"{name}: {error}")
            listener.advance()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        listener.end()
    if problems:
        raise UsageError(f"nothing was scored. Put these right first:{itemise(problems)}")
    refuse_if_partial(verdicts)
    return scores


def _score_case(case: Case, discrepancy: bool) -> tuple[list[Score], list[bool]]:
    """A score for each label file, and whether each plane with marks looks partial."""
    truths = None
    if case.truth:
        truths = read_truth_planes(case.truth, label_header(case.label_files[0]), case.name)
    image = read_for_profile(*case.source) if case.source else None
    suspects = {at for at, truth in enumerate(truths or ()) if _may_be_partial(case, truth)}
    overlooked, scores = set(suspects if image else ()), []
    for path, record in zip_longest(case.label_files, case.records):
        planes = read_labels(path) if case.zero_is_no_data else read_objects(path)
        for role, other in (("truth", truths), ("image", image.pixels if image else None)):
            if other is not None and len(other) != len(planes):
                raise ImageError(f"the {role} has {len(other)} planes, not {len(planes)}.")
        found = [_plane_result(case, labels, record, at) for at, labels in enumerate(planes)]
        scores.append(
            pool(
                _score_plane(case, each, index, truths, image, discrepancy)
                for index, each in enumerate(found)
            )
        )
        if truths and image:  # Every setting of a sweep must agree: one may just cut too finely.
            overlooked = {
                at
                for at in overlooked
                if overlooks_objects(found[at], truths[at].marks, image.pixels[at])
            }
    return scores, [at in overlooked or is_sketched(truths[at].marks) for at in suspects if truths]


def _may_be_partial(case: Case, truth: Truth) -> bool:
    return case.partial is None and not truth.labels[0].all() and bool(truth.marks.shapes.any())


def _plane_result(case: Case, labels: AnyLabels, record: Record | None, plane: int) -> PlaneResult:
    if record is None:
        # Another tool's 0 is its background, as far as partial truth is concerned.
        return PlaneResult(labels, [0] if case.partial and not case.zero_is_no_data else None)
    background = record.plane_background(plane)
    classes = record.classes[plane] if record.classes else ()
    return PlaneResult(labels, background, record.class_names, classes)


def _score_plane(
    case: Case,
    found: PlaneResult,
    index: int,
    truths: list[Truth] | None,
    image: Image | None,
    discrepancy: bool,
) -> Score:
    labels = found.labels
    valid = labels != 0 if case.zero_is_no_data and not labels.all() else None
    if valid is not None and not valid.any():
        return Score({"regions": 0}, {})
    result = Score({}, {})
    if image:
        pixels, has_data = image.read(index)
        result |= score_without_truth(labels, pixels, has_data if valid is None else valid)
    if truths:
        partial = bool(case.partial)
        result |= score_found(found, truths[index], valid, partial=partial, discrepancy=discrepancy)
    if not result.means:
        return Score({"regions": len(np.unique(labels if valid is None else labels[valid]))}, {})
    return result
