"""`OUT/records/NAME.json`: what was done to one image. Everything else derives from these."""

# Paths are strings here: pathlib would double the time of a run with nothing to do.
# ruff: noqa: PTH100, PTH113, PTH116, PTH118, PTH120, PTH123

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from segtool.errors import ImageError, ProfileError, UsageError
from segtool.images.files import ImageFiles
from segtool.images.sidecars import sidecars
from segtool.profiles.load import stored_profile
from segtool.profiles.planes import source_position
from segtool.profiles.schema import Profile
from segtool.store.sources import Likeness, SourceFile, SourceState, compare, image_files, may_exist

FORMAT_VERSION = 1

type Status = Literal["done", "failed", "pending", "missing"]


class WrittenFile(Struct, frozen=True, gc=False):
    """One output as segtool wrote it. `path` is below OUT, and `checksum` is a CRC-32."""

    kind: str
    path: str
    size: int
    mtime_ns: int
    checksum: int

    def __post_init__(self) -> None:
        if self.path.startswith("/") or ".." in self.path.replace(os.sep, "/").split("/"):
            raise ValueError("an output lies below its output folder")


class Record(Struct, frozen=True, kw_only=True):
    """One image and its last good results. `regions` to `scale` hold one value per plane.

    `pending`: a run is replacing the files, or was killed while it did. `missing`: the source
    is gone. `failed`: the latest attempt failed, and all but `error` and `outdated` describe the
    last that did not, if there was one. Equal `settings_digest` and `algorithm_version` mean
    equal treatment.
    """

    format_version: int = FORMAT_VERSION
    name: str
    status: Status
    source: str
    source_from_out: str = ""  # still right when OUT and its sources have moved together
    source_state: SourceState = SourceState(0, 0, 0)
    source_checksum: int = 0
    companions: tuple[SourceFile, ...] = ()  # with paths from the source's folder
    band_files: tuple[str, ...] = ()  # as given to --band-files
    scene: int = 0  # from 1, if the file has several
    scenes: int = 0  # in the file; 0 if they were not counted
    height: int = 0
    width: int = 0
    bands: int = 0
    band_names: tuple[str, ...] = ()
    planes: int = 0
    plane_axes: tuple[tuple[str, int], ...] = ()  # these two as in the image's header
    chosen: tuple[str, int, int] = ("", 0, 1)
    linked: int | None = None  # how many tracks or 3D objects that output has
    parents: tuple[tuple[int, int], ...] = ()  # each daughter track, and its mother
    regions: tuple[int, ...] = ()
    t0: tuple[float | None, ...] = ()
    objects: tuple[int | None, ...] = ()  # None for a plane whose objects were not judged
    background: tuple[tuple[int, ...] | None, ...] = ()  # the labels that are not objects
    scale: tuple[float, ...] = ()  # the working size over the full size
    class_names: tuple[str, ...] = ()
    classes: tuple[tuple[int, ...], ...] = ()  # by label, from 0: its class from 1, or 0 for none
    class_areas: tuple[tuple[int, ...], ...] = ()  # in pixels, in the order of `class_names`
    settings: dict[str, Any] = {}
    settings_digest: str = ""
    algorithm_version: int = 0
    segtool_version: str = ""
    files: tuple[WrittenFile, ...] = ()
    seconds: float = 0.0
    times: dict[str, float] = {}  # seconds to read, segment and render
    finished: str = ""  # UTC, ISO 8601
    error: str = ""
    outdated: bool = False  # the outputs are not of the source and settings that were last tried
    notes: tuple[str, ...] = ()

    @property
    def has_results(self) -> bool:
        """Whether `files` are the whole of what one attempt made, however long ago."""
        if self.status == "failed" and not self.regions:
            return False
        return self.status != "pending" and bool(self.settings_digest and self.files)

    def profile(self) -> Profile:
        """The profile that made the results. Raises ImageError."""
        try:
            return stored_profile(self.settings)
        except ProfileError as error:
            raise ImageError(f"its record has unknown settings ({error}) Run it again.") from error

    def position(self, plane: int) -> dict[str, int]:
        """A plane's `t` and `z` in its source, leaving out an axis that the source lacks."""
        return source_position(plane, self.plane_axes, self.chosen)

    def plane_background(self, plane: int) -> tuple[int, ...] | None:
        """The labels that are not objects, or None if that was not judged."""
        return self.background[plane] if self.background else None

    def source_files(self, place: str) -> list[SourceFile]:
        """The source's files as they were read, with the paths they have if it is at `place`."""
        return [
            SourceFile("image", place, self.source_state, self.source_checksum),
            *(
                replace(
                    file, path=os.path.normpath(os.path.join(os.path.dirname(place), file.path))
                )
                for file in self.companions
            ),
        ]

    def compare_at(self, place: str) -> Likeness:
        """Whether the source at `place` is the one that was segmented; unknown if it is gone."""
        recorded = self.source_files(place)
        files = [(file.role, file.path) for file in recorded]
        # A record that counts no scenes lists no sidecars, and a locked VRT cannot name its own.
        if self.scenes and all(os.access(at, os.R_OK) for _, at in files if may_exist(at)):
            files = [(role, at) for role, at in files if role != "sidecar"]
            files += [("sidecar", found) for _, at in files for found in sidecars(at)]
        try:
            present = [SourceFile(role, at, SourceState.of(os.stat(at))) for role, at in files]
        except OSError:
            return "unknown"
        return compare(recorded, present)

    def unchanged_source(self, out: str | Path) -> ImageFiles | None:
        """Where the very source that was segmented can be read, if anywhere."""
        places = dict.fromkeys([self.source, self.moved_source(out)])
        readable = (place for place in places if os.access(place, os.R_OK))
        for place in readable:
            if self.compare_at(place) == "same":
                return image_files(self.source_files(place), self.band_files, self.scene)
        return None

    def file(self, kind: str) -> str | None:
        """The path below OUT of one kind of output, if it was written."""
        return next((file.path for file in self.files if file.kind == kind), None)

    def find_source(self, out: str | Path) -> str | None:
        """Where the source is now, or None if it is gone."""
        if may_exist(self.source):
            return self.source
        moved = self.moved_source(out)
        return moved if os.path.isfile(moved) else None

    def moved_source(self, out: str | Path) -> str:
        """Where the source would be, had it moved along with OUT."""
        return os.path.abspath(os.path.join(out, self.source_from_out))


def record_path(name: str) -> str:
    """The path below OUT of an image's record."""
    return f"records/{name}.json"


def encode(stored: Struct | dict[str, str]) -> bytes:
    """JSON by the standard library, which alone keeps the undecodable bytes of a file name."""
    return json.dumps(msgspec.to_builtins(stored)).encode() + b"\n"


def check_format(format_version: int, path: str) -> None:
    if format_version > FORMAT_VERSION:
        raise UsageError(f"{path} was written by a newer segtool. Upgrade segtool to use it.")


def read_record(out: str | Path, name: str) -> Record | None:
    """The record of one image, or None where there is none or the file is something else."""
    path = f"{out}/{record_path(name)}"
    try:
        with open(path, "rb", buffering=0) as file:
            content = file.read()
    except PermissionError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.") from error
    except OSError:
        return None
    try:
        fields = json.loads(content)
        format_version = int(fields["format_version"])
    except ValueError, TypeError, KeyError:
        return None
    check_format(format_version, path)
    try:
        record = msgspec.convert(fields, Record)
    except msgspec.ValidationError:
        return None
    return record if record.name == name else None


def record_names(out: str | Path) -> list[str]:
    """The NAME of every file that may be a record, in order."""
    top = f"{out}/records"
    return sorted(
        f"{folder}/{file}"[len(top) + 1 : -len(".json")].replace(os.sep, "/")
        for folder, _, files in os.walk(top)
        for file in files
        if file.endswith(".json")
    )


def iter_records(out: str | Path) -> Iterator[Record]:
    """Every record in order of name, one at a time."""
    for name in record_names(out):
        if record := read_record(out, name):
            yield record


def read_records(out: str | Path) -> list[Record]:
    """Every record in order of name, whatever its status. Empty if `out` holds no run."""
    return list(iter_records(out))
