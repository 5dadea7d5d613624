"""Outputs that hold one number per pixel: labels, objects, classes, atoms, edges and the like."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np

from segtool.outputs.encode import File, RowReader, write_lossless
from segtool.outputs.planes import StackedPlane
from segtool.structures.arrays import Array

if TYPE_CHECKING:
    from segtool.images.image import Image
    from segtool.pipelines.segmentation import Segmentation
    from segtool.profiles.schema import Profile

_LARGEST_UINT16 = 65535


def write_labels(file: File, image: Image, results: Sequence[Segmentation], _: Profile) -> str:
    largest = max(result.regions for result in results)
    return _write_numbers(file, image, (result.label_rows for result in results), largest)


def write_objects(file: File, image: Image, results: Sequence[Segmentation], _: Profile) -> str:
    largest = max(result.regions for result in results)
    return _write_numbers(file, image, (result.object_rows for result in results), largest)


def write_linked(file: File, image: Image, results: Sequence[Segmentation], _: Profile) -> str:
    """A single picture has nothing to be linked to, so it gives its objects."""
    if not isinstance(first := results[0], StackedPlane):
        return _write_numbers(file, image, [first.object_rows], first.regions, as_tiff=True)
    stacked = cast(Sequence[StackedPlane], results)
    planes = (plane.read_linked().__getitem__ for plane in stacked if plane.read_linked)
    return _write_numbers(file, image, planes, first.linked_count, as_tiff=True)


def write_classes(file: File, image: Image, results: Sequence[Segmentation], _: Profile) -> str:
    largest = len(results[0].class_names)
    return _write_numbers(file, image, (result.class_rows for result in results), largest)


def write_atoms(file: File, image: Image, results: Sequence[Segmentation], _: Profile) -> str:
    largest = max(result.tree.atoms for result in results)
    return _write_numbers(file, image, (result.atom_rows for result in results), largest)


def write_edges(file: File, image: Image, results: Sequence[Segmentation], _: Profile) -> str:
    planes = (result.reliable_edges() * np.uint8(255) for result in results)
    return write_lossless(file, image, (plane.__getitem__ for plane in planes))


def write_strength(file: File, image: Image, results: Sequence[Segmentation], _: Profile) -> str:
    # Rounded up, so that the weakest boundary still differs from no boundary.
    planes = (np.ceil(result.strength() * _LARGEST_UINT16).astype(np.uint16) for result in results)
    return write_lossless(file, image, (plane.__getitem__ for plane in planes))


def _write_numbers(
    file: File, image: Image, planes: Iterable[RowReader], largest: int, *, as_tiff: bool = False
) -> str:
    def narrowed(read: RowReader, rows: slice) -> Array:
        return read(rows).astype(np.uint16 if largest <= _LARGEST_UINT16 else np.uint32, copy=False)

    readers = (partial(narrowed, read) for read in planes)
    return write_lossless(file, image, readers, are_labels=True, as_tiff=as_tiff)
