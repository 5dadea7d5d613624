"""Every change to a record and its outputs. A kill between any two steps loses nothing."""

# ruff: noqa: PTH106, PTH108, PTH116, PTH120

import contextlib
import errno
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from segtool.errors import ImageError
from segtool.store import files
from segtool.store.destination import Destination
from segtool.store.freshness import clash, is_intact, judge, why_outdated
from segtool.store.records import Record, WrittenFile, encode, read_record, record_path
from segtool.store.sources import Source

# The suffix and the content of each kind of output.
Outputs = Mapping[str, tuple[str, files.Content]]

_FAULTS_OF_ONE_NAME = (errno.ENAMETOOLONG, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.EILSEQ)
_CLOCK_STEP_NS = 2 * 10**9  # of the coarsest file systems


def publish(
    destination: Destination, source: Source, record: Record, outputs: Outputs, *, force: bool
) -> list[str]:
    """Put an image's outputs and record in place of the old ones. Returns messages for the user.

    Old outputs that still hold stay as they are, unless `force` brings new ones. Raises ImageError
    if only this image cannot be written, and OutputError if none can.
    """
    out = destination.out
    with _writing_image(out):
        staged = dict(_stage(destination, record.name, *item) for item in outputs.items())
        with files.publish_lock(out):
            old = read_record(out, record.name)
            if old and (message := clash(old, source, out)):
                raise ImageError(message)
            previous = old.files if old else ()
            valid = previous if old and not why_outdated(old, source, destination) else ()
            kept = [f for f in valid if not (force and f.kind in outputs) and is_intact(out, f)]
            new = [file for file in staged if file.kind not in {each.kind for each in kept}]
            # With no record to read, whatever has the record's name is not segtool's.
            messages = [] if old else _clear(out, [record_path(record.name)], known=())
            known = (*previous, *new)
            _write_record(destination, replace(record, status="pending", files=known))
            messages += _clear(out, {file.path for file in known if file not in kept}, known)
            for file in new:
                files.move(staged.pop(file), f"{out}/{file.path}")
            _write_record(destination, replace(record, files=(*kept, *new)))
        for unused in staged.values():
            os.unlink(unused)
    return messages


def refresh(destination: Destination, source: Source, *, touch: bool) -> None:
    """Note the present paths and times of an up-to-date image; with `touch`, renew the times."""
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
        record = replace(record, status="done", error="", files=tuple(written))
        _write_record(destination, with_source(record, source, destination))


def mark_missing(destination: Destination, name: str, reason: str) -> None:
    with files.writing_to(destination.out), files.publish_lock(destination.out):
        if (record := read_record(destination.out, name)) and record.status != "missing":
            # Only finished results may come back to life if the source returns.
            digest = record.settings_digest if record.status == "done" else ""
            missing = replace(record, status="missing", error=reason, settings_digest=digest)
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


def with_source(record: Record, source: Source, destination: Destination) -> Record:
    return replace(
        record,
        source=source.path,
        source_from_out=f"{destination.root_from_out}/{source.name}",
        source_state=source.state,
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


def _write_record(destination: Destination, record: Record) -> None:
    temporary = files.stage(encode(record), destination.scratch)
    if record.status != "done":
        # Older than its source, so that make tries the image again.
        earlier = max(0, record.source_state.mtime_ns - _CLOCK_STEP_NS)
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
