"""Every change to a record and its outputs. A kill between any two steps loses nothing."""

# ruff: noqa: PTH103, PTH106, PTH108, PTH116, PTH120

import contextlib
import errno
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from segtool.errors import ImageError
from segtool.store import files
from segtool.store.destination import Destination
from segtool.store.freshness import UNREADABLE, altered_kinds, clash, is_intact, judge, why_outdated
from segtool.store.records import Record, WrittenFile, encode, read_record, record_path
from segtool.store.sources import Source, SourceState, file_name

# The suffix and the content of each kind of output.
type Outputs = Mapping[str, tuple[str, files.Content]]

_FAULTS_OF_ONE_NAME = (errno.ENAMETOOLONG, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.EILSEQ)
_CLOCK_STEP_NS = 2 * 10**9  # of the coarsest file systems


def publish(
    destination: Destination, source: Source, record: Record, outputs: Outputs, *, force: bool
) -> tuple[list[str], list[str]]:
    """Put an image's outputs and record in place of the old ones.

    Returns the paths of the outputs that were written, and messages for the user.

    Old outputs that still hold stay as they are, unless `force` brings new ones. Raises ImageError
    if only this image cannot be written, and OutputError if none can.
    """
    out = destination.out
    with _writing_image(out):
        staged = dict(_stage(destination, record.name, *item) for item in outputs.items())
        with files.publish_lock(out):
            old, messages = _claim(out, source)
            for file in staged:
                _check_path(f"{out}/{file.path}")
            previous = old.files if old else ()
            valid = _still_valid(old, source, destination) if old else []
            kept = [file for file in valid if not (force and file.kind in outputs)]
            new = [file for file in staged if file.kind not in {each.kind for each in kept}]
            known = (*previous, *new)
            _write_record(destination, replace(record, status="pending", files=known))
            messages += _clear(out, {file.path for file in known if file not in kept}, known)
            for file in new:
                files.move(staged.pop(file), f"{out}/{file.path}")
            _write_record(destination, replace(record, files=(*kept, *new)))
        for unused in staged.values():
            os.unlink(unused)
    return [f"{out}/{file.path}" for file in new], messages


def publish_failure(destination: Destination, source: Source, failure: Record) -> list[str]:
    """Record that an attempt failed. The last good outputs stay, and so does what describes them.

    Returns and raises as `publish` does.
    """
    with _writing_image(destination.out), files.publish_lock(destination.out):
        old, messages = _claim(destination.out, source)
        if old and old.files:
            failure = replace(
                _without_status(old),
                status="failed",
                error=failure.error,
                outdated=why_outdated(old, source, destination) not in ("", UNREADABLE),
            )
        _write_record(destination, failure, source.state)
    return messages


def _claim(out: str, source: Source) -> tuple[Record | None, list[str]]:
    """The source's old record, and messages. Raises ImageError if its NAME is another's."""
    old = read_record(out, source.name)
    if old is None:  # Whatever has the record's name is not segtool's.
        return None, _clear(out, [record_path(source.name)], known=())
    if message := clash(old, source, out):
        raise ImageError(message)
    return old, []


def _check_path(path: str) -> None:
    """Meet a name that the file system refuses while the old outputs are still there."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with contextlib.suppress(FileNotFoundError):
        os.lstat(path)


def _still_valid(old: Record, source: Source, destination: Destination) -> list[WrittenFile]:
    if why_outdated(old, source, destination):
        return []
    altered = altered_kinds(old, destination)
    return [f for f in old.files if f.kind not in altered and is_intact(destination.out, f)]


def _without_status(record: Record) -> Record:
    """The record, made safe for a change of status.

    If it has no whole results, its digest is cleared, or the new status could make them look whole.
    """
    return record if record.has_results else replace(record, settings_digest="")


def refresh(destination: Destination, source: Source, *, touch: bool) -> None:
    """Note the present paths, times and settings of an up-to-date image. `touch` renews times."""
    out = destination.out
    with files.writing_to(out), files.publish_lock(out):
        record = read_record(out, source.name)
        if record is None or judge(record, source, destination).reason:
            return
        written = []
        for file in record.files:
            if touch:
                os.utime(f"{out}/{file.path}")
            written.append(replace(file, mtime_ns=os.stat(f"{out}/{file.path}").st_mtime_ns))
        checksums = [file.checksum for file in record.source_files(source.path)]
        record = replace(record, status="done", error="", outdated=False, files=tuple(written))
        _write_record(destination, as_made_from(record, source, checksums, destination))


def mark_missing(destination: Destination, name: str, reason: str) -> None:
    with files.writing_to(destination.out), files.publish_lock(destination.out):
        if (record := read_record(destination.out, name)) and record.status != "missing":
            missing = replace(_without_status(record), status="missing", error=reason)
            _write_record(destination, missing)


def prune(destination: Destination, name: str) -> list[str]:
    """Delete an image's outputs, then its record. Returns messages for the user."""
    out = destination.out
    with files.writing_to(out), files.publish_lock(out):
        if (record := read_record(out, name)) is None:
            return []
        _write_record(destination, replace(record, status="pending"))
        messages = _clear(out, {file.path for file in record.files}, record.files)
        os.unlink(f"{out}/{record_path(name)}")
        for path in (record_path(name), *(file.path for file in record.files)):
            _remove_empty_folders(out, os.path.dirname(path))
    return messages


def as_made_from(
    record: Record, source: Source, checksums: Sequence[int], destination: Destination
) -> Record:
    """The record with this source, whose files have these checksums, and these settings."""
    folder = os.path.dirname(source.path)
    return replace(
        record,
        source=source.path,
        source_from_out=f"{destination.root_from_out}/{file_name(source.name, source.scene)}",
        source_state=source.state,
        source_checksum=checksums[0],
        companions=tuple(
            replace(file, path=files.relative_path(file.path, folder), checksum=checksum)
            for file, checksum in zip(source.companions, checksums[1:], strict=True)
        ),
        band_files=source.band_files,
        scene=source.scene,
        scenes=source.scenes,
        settings=destination.settings,
        settings_digest=destination.digest,
    )


@contextlib.contextmanager
def _writing_image(out: str) -> Iterator[None]:
    with files.writing_to(out):
        try:
            yield
        except OSError as error:
            if error.errno not in _FAULTS_OF_ONE_NAME:
                raise
            path = error.filename2 or error.filename
            raise ImageError(f"cannot write {path}: {error.strerror}. Rename the image.") from error


def _stage(
    destination: Destination, name: str, kind: str, output: tuple[str, files.Content]
) -> tuple[WrittenFile, str]:
    suffix, content = output
    temporary = files.stage(content, destination.scratch)
    status = os.stat(temporary)
    path = f"{kind}/{name}{suffix}"
    checksum = files.checksum(content)
    return WrittenFile(kind, path, status.st_size, status.st_mtime_ns, checksum), temporary


def _write_record(
    destination: Destination, record: Record, state: SourceState | None = None
) -> None:
    temporary = files.stage(encode(record), destination.scratch)
    if record.status != "done":
        # Older than its source, so that make tries the image again.
        earlier = max(0, (state or record.source_state).mtime_ns - _CLOCK_STEP_NS)
        os.utime(temporary, ns=(earlier, earlier))
    files.move(temporary, f"{destination.out}/{record_path(record.name)}")


def _clear(out: str, paths: Iterable[str], known: Sequence[WrittenFile]) -> list[str]:
    """Free the paths: delete what segtool wrote there, and move anything else aside."""
    ours = {(file.path, file.checksum) for file in known}
    messages = []
    for path in sorted(paths):
        if not os.path.lexists(f"{out}/{path}"):
            continue
        if (path, files.checksum_if_readable(f"{out}/{path}")) in ours:
            os.unlink(f"{out}/{path}")
        else:
            messages.append(files.move_aside(out, path))
    return messages


def _remove_empty_folders(out: str, folder: str) -> None:
    with contextlib.suppress(OSError):
        while "/" in folder:
            os.rmdir(f"{out}/{folder}")
            folder = os.path.dirname(folder)
