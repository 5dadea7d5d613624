"""What there is to score in a run, or in a folder of label images."""

import os
from collections.abc import Sequence
from pathlib import Path

from segtool.batch.names import list_files, match_files
from segtool.batch.request import Listener
from segtool.errors import ImageError, UsageError
from segtool.evaluation.scoring import Case, InputImage
from segtool.evaluation.truth_files import find_truth
from segtool.profiles.load import load_profile
from segtool.store.records import Record
from segtool.store.stored import is_as_written


def folder_cases(folder: Path) -> list[Case]:
    """Every label image below a folder that another tool filled."""
    return [Case(str(file), [folder / file], zero_is_no_data=False) for file in list_files(folder)]


def run_case(folders: Sequence[Path], records: Sequence[Record]) -> Case:
    """One image of one or more runs, given its record in each."""
    label_files = [
        folder / str(record.file("labels")) for folder, record in zip(folders, records, strict=True)
    ]
    out, record = folders[0], records[0]
    return Case(
        record.name,
        label_files,
        zero_is_no_data=True,
        source=_unchanged_source(out, record),
        source_paths=(record.source, record.moved_source(out)),
        records=[
            each if is_as_written(folder, each, "labels") else None
            for folder, each in zip(folders, records, strict=True)
        ],
    )


def with_truth(
    cases: list[Case], folder: Path | None, listener: Listener, partial: bool | None = None
) -> list[Case]:
    """Give each case its truth.

    Cases that are themselves another's truth are dropped, and so are those that partial truth
    lacks.
    """
    if folder is None:
        if partial is not None:
            raise UsageError("--partial and --complete describe the truth. Add --truth PATH.")
        return cases
    sources = {case.name: case.source_paths for case in cases}
    truths = find_truth(sources, folder, partial=bool(partial))
    if masks := [case.name for case in cases if case.name not in truths]:
        why = "have no truth" if partial or not folder.is_dir() else "are truth"
        listener.note(f"{len(masks)} images, such as {masks[0]}, {why} and are not scored.")
    known = {os.path.realpath(path) for paths in sources.values() for path in paths}
    known |= {os.path.realpath(path) for path in truths.values()}
    listed = list_files(folder, with_mat=True, with_annotations=True) if folder.is_dir() else []
    if unused := sum(os.path.realpath(folder / file) not in known for file in listed):
        listener.note(f"{unused} of the files in {folder} are the truth of no scored image.")
    return [
        case._replace(truth=truths[case.name], partial=partial)
        for case in cases
        if case.name in truths
    ]


def with_sources(cases: list[Case], folder: Path | None, listener: Listener) -> list[Case]:
    """Give every case its source or none, since a mean over some would pass for one over all."""
    if folder is not None:
        paths = match_files((case.name for case in cases), folder, "source")
        default = load_profile()
        return [
            case._replace(
                source=InputImage(paths[case.name], default),
                source_paths=(*case.source_paths, str(paths[case.name])),
            )
            for case in cases
        ]
    lacking = [case.name for case in cases if case.source is None]
    if not lacking:
        return cases
    if cases[0].zero_is_no_data:
        listener.note(
            f"No uniformity or contrast: the sources of {len(lacking)} images, such as "
            f"{lacking[0]}, are gone or cannot be read."
        )
    return [case._replace(source=None) for case in cases]


def _unchanged_source(out: Path, record: Record) -> InputImage | None:
    files = record.unchanged_source(out)
    try:
        return InputImage(files, record.profile()) if files else None
    except ImageError:
        return None
