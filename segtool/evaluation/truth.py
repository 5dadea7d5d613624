"""Read ground truth: BSDS `.mat` files and label images."""

import functools
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from segtool.errors import ImageError
from segtool.evaluation.boundaries import boundary_map
from segtool.evaluation.overlap import Labels, Mask
from segtool.images.labels import read_labels


class Truth:
    """One plane's true segmentations, one for each person who drew it."""

    def __init__(self, labels: Sequence[Labels], drawn: Sequence[Mask] | None = None) -> None:
        self.labels = tuple(labels)
        self._drawn = drawn

    @property
    def shape(self) -> tuple[int, ...]:
        return self.labels[0].shape

    @functools.cached_property
    def boundaries(self) -> tuple[Mask, ...]:
        """The file's own boundary maps, or else those of the labels."""
        return tuple(self._drawn or map(boundary_map, self.labels))


def read_truth(path: Path) -> Truth:
    """The truth of an image that has one plane."""
    planes = read_truth_planes(path)
    if len(planes) != 1:
        raise ImageError(f"the truth {path} is a stack of {len(planes)} planes; give one plane.")
    return planes[0]


def read_truth_planes(path: Path) -> list[Truth]:
    """The truth of each plane. Raises ImageError."""
    try:
        if path.suffix.lower() == ".mat":
            return [_read_bsds(path)]
        return [Truth([plane]) for plane in read_objects(path)]
    except ImageError as error:
        raise ImageError(f"cannot use the truth {path}: {error}") from error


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
