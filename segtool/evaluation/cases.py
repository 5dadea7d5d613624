"""What there is to score in a run, or in a folder of label images."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from segtool.batch.request import Listener
from segtool.evaluation.names import list_files, match_files, match_truth
from segtool.evaluation.scoring import Case, Source
from segtool.profiles.load import load_profile
from segtool.profiles.schema import Profile
from segtool.store import files
from segtool.store.records import Record
from segtool.store.sources import SourceState


def folder_cases(folder: Path) -> list[Case]:
    """Every label image below a folder that another tool filled."""
    return [Case(str(file), [folder / file], zero_is_no_data=False) for file in list_files(folder)]


def run_case(folders: Sequence[Path], records: Sequence[Record]) -> Case:
    """One image of one or more runs, given its record in each."""
    label_files = [
        folder / str(record.file("labels")) for folder, record in zip(folders, records, strict=True)
    ]
    source = _unchanged_source(folders[0], records[0])
    return Case(records[0].name, label_files, zero_is_no_data=True, source=source)


def with_truth(cases: list[Case], folder: Path | None, listener: Listener) -> list[Case]:
    if folder is None:
        return cases
    truths = match_truth((case.name for case in cases), folder)
    if unused := len(list_files(folder, with_mat=True)) - len(truths):
        listener.note(f"{unused} of the files in {folder} are the truth of no scored image.")
    return [case._replace(truth=truths[case.name]) for case in cases]


def with_sources(cases: list[Case], folder: Path | None, listener: Listener) -> list[Case]:
    """Give every case its source or none, since a mean over some would pass for one over all."""
    if folder is not None:
        paths = match_files((case.name for case in cases), folder, "source")
        default = load_profile()
        return [case._replace(source=Source(paths[case.name], default)) for case in cases]
    lacking = [case.name for case in cases if case.source is None]
    if not lacking:
        return cases
    if cases[0].zero_is_no_data:
        listener.note(
            f"No uniformity or contrast: the sources of {len(lacking)} images, such as "
            f"{lacking[0]}, are gone or have changed."
        )
    return [case._replace(source=None) for case in cases]


def _unchanged_source(out: Path, record: Record) -> Source | None:
    path = record.find_source(out)
    try:
        if path is None or not (
            SourceState.of(Path(path).stat()).looks_like(record.source_state)
            or files.checksum(path) == record.source_checksum
        ):
            return None
        profile: Profile = msgspec.convert(record.settings, Profile)
    except (OSError, msgspec.ValidationError):
        return None
    return Source(Path(path), profile)
