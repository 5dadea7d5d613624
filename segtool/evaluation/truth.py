"""Read ground truth: BSDS `.mat` files, label images and annotation files."""

import functools
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from segtool.batch.names import match_listed
from segtool.errors import ImageError, UsageError
from segtool.evaluation.boundaries import boundary_map
from segtool.images.annotations.files import ANNOTATION_SUFFIXES
from segtool.images.annotations.marks import LEFT_OUT, Marks
from segtool.images.annotations.read import coco_names, read_marks
from segtool.images.image import Header
from segtool.images.labels import read_labels
from segtool.pipelines.ranges.nodata import valid_in_all
from segtool.structures.arrays import AnyLabels, Mask
from segtool.structures.tiled_labels import Tile


class Truth:
    """One plane's true segmentations, one for each person who drew it."""

    def __init__(
        self,
        labels: Sequence[AnyLabels],
        drawn: Sequence[Mask] | None = None,
        marks: Marks | None = None,
    ) -> None:
        self.labels = tuple(labels)
        self.drawn = drawn  # the file's own boundary maps
        self.annotations = marks  # None for a label image

    @staticmethod
    def of_marks(marks: Marks) -> Truth:
        """The outlines are the objects, and all else is 0."""
        return Truth([marks.objects()], marks=marks)

    def counted(self, valid: Mask | None) -> Mask | None:
        """`valid`, less the pixels that the truth says to ignore. None stands for all."""
        if self.annotations is None or LEFT_OUT not in self.annotations.kinds:
            return valid
        return valid_in_all(valid, ~self.annotations.where(LEFT_OUT))

    def window(self, tile: Tile) -> Truth:
        marks = self.annotations and self.annotations._replace(shapes=self.marks.shapes[tile])
        drawn = self.drawn and [each[tile] for each in self.drawn]
        return Truth([labels[tile] for labels in self.labels], drawn, marks)

    @functools.cached_property
    def marks(self) -> Marks:
        """What was drawn. A label image, or the first of several, has only outlines."""
        return self.annotations or Marks.of_labels(self.labels[0])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.labels[0].shape

    @functools.cached_property
    def boundaries(self) -> tuple[Mask, ...]:
        """The file's own boundary maps, or else those of the labels."""
        return tuple(self.drawn or map(boundary_map, self.labels))


def read_truth(path: Path) -> Truth:
    """The truth of an image that has one plane."""
    planes = read_truth_planes(path)
    if len(planes) != 1:
        raise ImageError(f"the truth {path} is a stack of {len(planes)} planes; give one plane.")
    return planes[0]


def read_truth_planes(path: Path, header: Header | None = None, name: str = "") -> list[Truth]:
    """The truth of each plane. Raises ImageError.

    Annotations need the `header` of the image, or of its labels, and a COCO file its `name` too.
    """
    try:
        if header is not None and path.suffix.lower() in ANNOTATION_SUFFIXES:
            return [*map(Truth.of_marks, read_marks(path, header, _coco_name(path, name)))]
        if path.suffix.lower() == ".mat":
            return [_read_bsds(path)]
        return [Truth([plane]) for plane in read_objects(path)]
    except ImageError as error:
        raise ImageError(f"cannot use the truth {path}: {error}") from error


def _coco_name(path: Path, name: str) -> str:
    listed = coco_names(path) or [""]
    if len(listed) == 1:
        return listed[0]
    # Only names that hold the stem can match, and a file may list a hundred thousand.
    stem = Path(name).name.partition(".")[0].casefold()
    try:
        return match_listed([name], (each for each in listed if stem in each.casefold()), path)[
            name
        ]
    except UsageError as error:
        raise ImageError(f"it does not list one image named {name}.") from error


def read_objects(path: Path) -> NDArray[np.int32]:
    """The planes of a label image. In a black-and-white one, each white piece gets a number."""
    planes = read_labels(path)
    if planes.all() or ((planes != 0) & (planes != planes.max())).any():
        return planes
    from segtool.structures.pieces import label_pieces  # Numba loads only for such a mask.

    pieces: NDArray[np.int32] = (planes != 0).astype(np.int32, order="C")
    for plane in pieces:
        label_pieces(plane)
    return pieces


def _read_bsds(path: Path) -> Truth:
    import scipy.io

    unreadable = (OSError, ValueError, TypeError, IndexError, NotImplementedError, zlib.error)
    try:
        content = scipy.io.loadmat(path, variable_names=["groundTruth"], simplify_cells=True)
    except (*unreadable, scipy.io.matlab.MatReadError) as error:
        raise ImageError(f"not a whole MATLAB file of version 7 or older ({error}).") from error
    try:
        people = np.atleast_1d(content["groundTruth"])
        labels = [np.ascontiguousarray(person["Segmentation"], np.int32) for person in people]
        drawn = [
            np.ascontiguousarray(person["Boundaries"], np.bool_)
            for person in people
            if "Boundaries" in person
        ]
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ImageError(
            "it lacks BSDS's `groundTruth` cells, each with a `Segmentation`."
        ) from error
    if len({array.shape for array in (*labels, *drawn)}) != 1 or labels[0].ndim != 2:
        raise ImageError("its segmentations are not images of one size.")
    return Truth(labels, drawn if len(drawn) == len(labels) else None)
