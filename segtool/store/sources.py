"""A source: the files that one image is read from, and the one rule for whether they changed."""

# ruff: noqa: PTH116

import os
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from segtool.images.files import ImageFiles
from segtool.store.files import checksum_if_readable

# `unknown`: a file has its old size and time, but its content cannot be read to make sure.
type Likeness = Literal["same", "changed", "unknown"]


class SourceState(Struct, frozen=True, gc=False):
    """What `stat` said of a file just before it was read."""

    size: int
    mtime_ns: int
    ctime_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> SourceState:
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def looks_like(self, other: SourceState) -> bool:
        """Equal but for the change time, which `chmod` and backups move too."""
        return (self.size, self.mtime_ns) == (other.size, other.mtime_ns)


ABSENT = SourceState(0, 0, 0)  # of a missing file, for which the other files of its image stand in


class SourceFile(Struct, frozen=True, gc=False):
    """One file of a source. `role` says what it gives, such as `band`, `mask` or `sidecar`."""

    role: str
    path: str
    state: SourceState
    checksum: int = 0  # CRC-32; known only in a record


class Source(Struct, frozen=True, gc=False):
    """An image as found now: the file that names it, and any others that it is read with."""

    name: str
    path: str
    state: SourceState
    companions: tuple[SourceFile, ...] = ()
    band_files: tuple[str, ...] = ()  # the names of the bands in its first file and `band` files
    scene: int = 0  # from 1, in a file that has several
    scenes: int = 1
    problem: str = ""  # why it cannot be read, such as a file that is missing

    @property
    def image_files(self) -> ImageFiles:
        return image_files(self.files, self.band_files, self.scene)

    @property
    def files(self) -> tuple[SourceFile, ...]:
        return SourceFile("image", self.path, self.state), *self.companions

    def checksums(self) -> list[int]:
        """One for each file; 0 where it cannot be read."""
        return [checksum_if_readable(file.path) or 0 for file in self.files]

    def is_being_written(self) -> bool:
        """Whether any file was written to or removed since the source was found."""
        return any(map(_is_being_written, self.files))


def scene_name(name: str, scene: int) -> str:
    """The NAME of one of a file's several scenes, counted from 1."""
    return f"{name}/scene-{scene}"


def file_name(name: str, scene: int) -> str:
    """The path below the root of the file that an image is in."""
    return name.rpartition("/")[0] if scene else name


def image_files(files: Sequence[SourceFile], band_files: Sequence[str], scene: int) -> ImageFiles:
    """A source as the readers take it."""
    bands = [file.path for file in files if file.role in ("image", "band")]
    mask = next((file.path for file in files if file.role == "mask"), None)
    return ImageFiles(
        bands[0], max(scene - 1, 0), tuple(zip(band_files, bands, strict=False)), mask
    )


def _is_being_written(file: SourceFile) -> bool:
    try:
        return not file.state.looks_like(SourceState.of(os.stat(file.path)))
    except OSError as error:
        return isinstance(error, FileNotFoundError) and file.state != ABSENT


def compare(recorded: Sequence[SourceFile], present: Sequence[SourceFile]) -> Likeness:
    """Content decides, wherever the files lie. One that `stat` shows untouched is not read."""
    if [file.role for file in recorded] != [file.role for file in present]:
        return "changed"
    likeness: Likeness = "same"
    for old, new in zip(recorded, present, strict=True):
        if old.state == new.state:
            continue
        if old.state.size != new.state.size:
            return "changed"
        checksum = checksum_if_readable(new.path)
        if checksum is None and old.state.looks_like(new.state):
            likeness = "unknown"
        elif checksum != old.checksum:
            return "changed"
    return likeness


def may_exist(path: str) -> bool:
    """False only if the path is surely gone: not if it is unreadable, or a broken link."""
    try:
        os.lstat(path)
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True
