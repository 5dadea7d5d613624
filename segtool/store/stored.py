"""What can still be had of a finished image: its outputs and, if it is unchanged, its source."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from msgspec.structs import replace

from segtool.errors import ImageError
from segtool.images.image import ALL, ArrayImage, Image
from segtool.images.labels import labels_in
from segtool.images.limits import is_worth_streaming
from segtool.images.read import hold_or_stream
from segtool.images.readers import open_file
from segtool.images.strips import row_strips
from segtool.pipelines.runner import StageRunner
from segtool.profiles.load import load_profile
from segtool.store.files import checksum
from segtool.store.freshness import is_intact
from segtool.store.records import Record
from segtool.structures.arrays import Array

if TYPE_CHECKING:
    from segtool.pipelines.segmentation import Segmentation

_RESTORE = "Run segtool again to restore it."


@dataclass
class _Shared:
    """What the planes of one result have in common, each part found or opened only once."""

    out: Path
    record: Record
    open_files: contextlib.ExitStack

    @cached_property
    def is_as_written(self) -> bool:
        return is_as_written(self.out, self.record, "labels")

    @cached_property
    def linked(self) -> Image | None:
        """Of a stack. It no longer fits labels that were edited."""
        if not (self.record.plane_axes and self.is_as_written):
            return None
        return self.open_files.enter_context(open_linked(self.out, self.record))

    @cached_property
    def judge(self) -> Callable[[int], Segmentation] | None:
        """Gives the result of `default` for a plane, as a run would have. None with no source."""
        from segtool.pipelines.api import segment_plane

        source = self.open_files.enter_context(open_source(self.out, self.record))
        if source is None:
            return None
        profile = replace(load_profile("default"), input=self.record.profile().input)
        if not source.header.is_stack:
            return lambda plane: segment_plane(source.plane(plane), profile)
        from segtool.pipelines.stacks.stream import PlaneSegmenter, StackRequest

        planes = [source.plane(plane) for plane in range(source.header.planes)]
        segmenter = PlaneSegmenter(planes, StackRequest(profile, True, None, 1), StageRunner())
        return lambda plane: segmenter.segment(segmenter.mapped(planes[plane]), plane)


@dataclass
class StoredPlane:
    """One plane of a run's label file."""

    shared: _Shared
    file: Image
    plane: int

    @property
    def record(self) -> Record:
        return self.shared.record

    @property
    def shape(self) -> tuple[int, int]:
        return self.file.shape[:2]

    def label_rows(self, rows: slice, columns: slice = ALL) -> Array:
        return self.file.read(self.plane, rows, columns)[0][..., 0].astype(np.int32, copy=False)

    @property
    def position(self) -> dict[str, int]:
        return self.record.position(self.plane)

    @property
    def read_linked(self) -> Callable[[], Array] | None:
        if (linked := self.shared.linked) is None:
            return None
        return lambda: linked.read(self.plane)[0][..., 0].astype(np.int32)

    @property
    def linked_count(self) -> int:
        return self.record.linked or 0

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.record.class_names

    @property
    def classes(self) -> tuple[int, ...]:
        """For each label, from 0. In an edited file the numbers may mean other regions."""
        is_known = self.record.classes and self.shared.is_as_written
        return self.record.classes[self.plane] if is_known else ()

    @cached_property
    def is_background(self) -> Array:
        """For each label, from 0: as recorded or, failing that, as `default` judges it now."""
        recorded = self.record.plane_background(self.plane)
        if recorded is not None and self.shared.is_as_written:
            return np.isin(np.arange(self.record.regions[self.plane] + 1), recorded)
        from segtool.pipelines.api import segment_plane

        if self.shared.judge is None:
            judge = segment_plane(self._drawn().plane(0), load_profile("default"))
        else:
            judge = self.shared.judge(self.plane)
        return judge.votes_on(self.label_rows).votes > 0

    def _drawn(self) -> ArrayImage:
        """Each region in a random colour: with no source, the background is judged by shape."""
        colours = np.random.default_rng(0).integers(0, 256, (251, 3), np.uint8)
        picture = np.empty((1, *self.shape, 3), np.uint8)
        for rows in row_strips(*self.shape):
            picture[0, rows] = colours.take(self.label_rows(rows), axis=0, mode="wrap")
        return ArrayImage(picture, colour=True)


@contextlib.contextmanager
def open_labels(out: Path, record: Record) -> Iterator[list[StoredPlane]]:
    """An image's label planes. Raises ImageError."""
    with contextlib.ExitStack() as open_files:
        labels = open_files.enter_context(_own_png(out, record) or _any_label_file(out, record))
        shared = _Shared(out, record, open_files)
        yield [StoredPlane(shared, labels, plane) for plane in range(record.planes)]


def _own_png(out: Path, record: Record) -> Image | None:
    """Decode an unedited label PNG directly. For a small image, the full reader is much slower."""
    for file in record.files:
        if file.kind == "labels" and file.path.endswith(".png"):
            with contextlib.suppress(OSError):
                content = (out / file.path).read_bytes()
                if checksum(content) == file.checksum:
                    labels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
                    return None if labels is None else ArrayImage(labels[None, ..., None])
    return None


@contextlib.contextmanager
def _any_label_file(out: Path, record: Record) -> Iterator[Image]:
    path, limit = out / (record.file("labels") or ""), record.profile().input.max_megapixels
    if not path.is_file():
        raise ImageError(f"its label file is gone. {_RESTORE}")
    with open_file(path, as_labels=True) as file:
        header = file.header
        if (header.planes, *file.shape[:2]) != (record.planes, record.height, record.width):
            raise ImageError(f"{path} is not the size of its image. {_RESTORE}")
        # An edited file may hold colours or negative numbers, which only `labels_in` sorts out.
        is_large = header.is_stack or is_worth_streaming(header, limit)
        is_streamed = is_large and is_as_written(out, record, "labels")
        yield file if is_streamed else ArrayImage(labels_in(file, limit)[..., np.newaxis])


def open_linked(out: Path, record: Record) -> contextlib.AbstractContextManager[Image | None]:
    """None if that output was not saved, or has been changed."""
    if not is_as_written(out, record, "linked"):
        return contextlib.nullcontext()
    return open_file(out / str(record.file("linked")), as_labels=True)


def open_source(out: Path, record: Record) -> contextlib.AbstractContextManager[Image | None]:
    """None if the source is gone, or is no longer the image that was segmented."""
    files = record.unchanged_source(out)
    if files is None:
        return contextlib.nullcontext()
    return hold_or_stream(files, record.profile().input)


def is_as_written(out: Path, record: Record, kind: str) -> bool:
    """Whether this kind of output was saved, and nobody has changed it."""
    return any(file.kind == kind and is_intact(str(out), file) for file in record.files)
