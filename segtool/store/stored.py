"""What can still be had of a finished image: its outputs and, if it is unchanged, its source."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segtool.errors import ImageError
from segtool.images.image import Image, Pixels
from segtool.images.labels import read_labels
from segtool.images.rasters import Raster, is_worth_streaming, open_raster
from segtool.images.read import read_header
from segtool.store.freshness import is_intact
from segtool.store.records import Record


class StoredPlane(NamedTuple):
    """One plane of a label file."""

    file: Raster
    plane: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.file.shape[:2]

    def label_rows(self, rows: slice) -> Pixels:
        return self.file.plane(self.plane, rows)[0][..., 0].astype(np.int32, copy=False)


@contextlib.contextmanager
def open_labels(out: Path, record: Record) -> Iterator[list[StoredPlane]]:
    path, profile = out / (record.file("labels") or ""), record.profile()
    if not path.is_file():
        raise ImageError("its label file is gone. Run segtool again to restore it.")
    header = read_header(path)
    if (header.planes, header.height, header.width) != (record.planes, record.height, record.width):
        raise ImageError(f"{path} is not the size of its image. Run segtool again to restore it.")
    # An edited file may hold colours or negative numbers, which only `read_labels` sorts out.
    if is_worth_streaming(header, profile) and is_as_written(out, record, "labels"):
        opened = open_raster(path, profile)
    else:
        labels = read_labels(path, profile.input.max_megapixels)
        opened = contextlib.nullcontext(Image(labels[..., np.newaxis]))
    with opened as file:
        yield [StoredPlane(file, plane) for plane in range(record.planes)]


def open_source(out: Path, record: Record) -> contextlib.AbstractContextManager["Raster | None"]:
    """None if the source is gone, or is no longer the image that was segmented."""
    path = record.unchanged_source(out)
    if path is None:
        return contextlib.nullcontext()
    return open_raster(Path(path), record.profile())


def is_as_written(out: Path, record: Record, kind: str) -> bool:
    """Whether this kind of output was saved, and nobody has changed it."""
    return any(file.kind == kind and is_intact(str(out), file) for file in record.files)
