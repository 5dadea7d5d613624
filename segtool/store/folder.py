"""The marker `OUT/.segtool`, and files that belong to a whole run and not to one image."""

import functools
import json
import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from segtool.errors import ImageError, UsageError
from segtool.outputs.kinds import KINDS
from segtool.profiles.load import load_profile
from segtool.store import files
from segtool.store.layout import MANIFEST, MARKER, PROFILE, RUN_FILES, SWEEP_FILES
from segtool.store.records import FORMAT_VERSION, Record, check_format, encode, read_records
from segtool.store.sources import file_name

_LONG_AGO = 347_155_200  # 1981: older than any image, yet a time that a ZIP file can hold


class Marker(msgspec.Struct, kw_only=True):
    """Says that a folder holds outputs, and keeps what later runs into it must repeat."""

    format_version: int = FORMAT_VERSION
    root: str = ""
    other_roots: list[str] = []  # earlier ones, and each as seen from OUT; the newest first
    kinds: list[str] = []
    custom_settings: bool = False
    checksums: dict[str, list[int]] = {}  # of the whole-run files that segtool wrote


def read_marker(out: str | Path) -> Marker:
    """The folder's marker. What a lost or damaged one said is taken from the records."""
    path, is_damaged = Path(out, MARKER), False
    try:
        marker = msgspec.convert(json.loads(path.read_bytes()), Marker)
    except FileNotFoundError, NotADirectoryError:
        marker = Marker()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.") from error
    except ValueError, msgspec.ValidationError:
        marker, is_damaged = Marker(), True
    check_format(marker.format_version, str(path))
    if not marker.root and (records := read_records(out)):
        return _from_records(records, _unverified(out, RUN_FILES) | marker.checksums)
    if is_damaged or (not marker.checksums and _holds_sweep(out)):
        marker.checksums = _unverified(out, (*RUN_FILES, *SWEEP_FILES))
    return marker


def _from_records(records: list[Record], checksums: dict[str, list[int]]) -> Marker:
    records.sort(key=lambda record: record.finished, reverse=True)
    paths = [
        (file_name(each.name, each.scene), path)
        for each in records
        for path in (each.source, each.source_from_out)
    ]
    roots = dict.fromkeys(
        path.replace(os.sep, "/").removesuffix(f"/{name}") or "/" for name, path in paths if path
    )
    root, *other_roots = roots or [""]
    written = {file.kind for record in records for file in record.files}
    return Marker(
        root=root,
        other_roots=other_roots,
        kinds=[kind for kind in KINDS if kind in written],
        custom_settings=any(_is_custom(record) for record in records if record.files),
        checksums=checksums,
    )


def _is_custom(record: Record) -> bool:
    try:
        return record.profile() != _default_profile()
    except ImageError:
        return True


_default_profile = functools.cache(load_profile)


def _holds_sweep(out: str | Path) -> bool:
    return os.path.lexists(f"{out}/{MANIFEST}") and any(Path(out).glob(f"*=*/{PROFILE}"))


def _unverified(out: str | Path, paths: Iterable[str]) -> dict[str, list[int]]:
    """Files that are segtool's by their names. With no checksum, a new version moves them aside."""
    return {path: [] for path in paths if os.path.lexists(f"{out}/{path}")}


def write_marker(out: str | Path, marker: Marker, scratch: str) -> None:
    """The caller holds the folder lock."""
    files.move(files.stage(encode(marker), scratch), f"{out}/{MARKER}")


def check_run_file(out: str | Path, path: str) -> None:
    """Raise UsageError if `OUT/path` is the user's own file. Call it before long work."""
    # The file is looked for first, because a run beside this one lists it before writing it.
    if not os.path.lexists(Path(out, path)) or path in read_marker(out).checksums:
        return
    raise UsageError(
        f"{Path(out, path)} was not written by segtool, which will not replace it. "
        "Move it, or choose another output folder."
    )


def write_run_file(out: str | Path, path: str, content: files.Content) -> str | None:
    """Write `OUT/path` whole or not at all, and leave it untouched if it would not change.

    A file of the user's is refused (UsageError). One that segtool wrote and someone then edited
    moves to `OUT/replaced/`, and the message that says so is returned. This is for a few files
    per run, since the marker lists each. A `Path` as content must be in `files.scratch_folder`.
    """
    check_run_file(out, path)
    if is_written(out, path, content):
        return None
    with files.scratch_folder(out) as scratch, files.writing_to(out), files.folder_lock(out):
        return replace_run_file(out, path, content, scratch)


def touch_run_file(out: str | Path, path: str, *, is_complete: bool) -> None:
    """Date a file for make: now if the run is complete, and else long ago, so that it reruns."""
    with files.writing_to(out):
        os.utime(f"{out}/{path}", None if is_complete else (_LONG_AGO, _LONG_AGO))


def is_written(out: str | Path, path: str, content: files.Content) -> bool:
    """Whether the whole-run file holds just this already."""
    wanted = files.checksum(content)
    known = read_marker(out).checksums.get(path, [])
    return wanted in known and files.checksum_if_readable(f"{out}/{path}") == wanted


def replace_run_file(
    out: str | Path, path: str, content: files.Content, scratch: str
) -> str | None:
    """`write_run_file` for a caller that has made the check and holds the folder lock."""
    if is_written(out, path, content):
        return None
    marker, message = read_marker(out), None
    present, wanted = files.checksum_if_readable(f"{out}/{path}"), files.checksum(content)
    staged = files.stage(content, scratch)
    is_ours = present == wanted or present in marker.checksums.get(path, [])
    if not is_ours and os.path.lexists(f"{out}/{path}"):
        message = files.move_aside(out, path)
    # Both versions are listed first, so that after a kill either is known as segtool's.
    marker.checksums[path] = [wanted, present] if is_ours and present is not None else [wanted]
    write_marker(out, marker, scratch)
    files.move(staged, f"{out}/{path}")
    return message
