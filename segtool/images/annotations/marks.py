"""A plane's shapes as pixels: which shape covers each, and what that shape says."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from segtool.images.annotations.shapes import BACKGROUND, IGNORED, Patch, Shape, covered
from segtool.structures.arrays import Mask

# What a shape says of its pixels. A class stroke tells their class, but not where an object ends.
UNMARKED, OUTLINE, GROUND, CLASS_STROKE, LEFT_OUT = range(5)


class Marks(NamedTuple):
    """`kinds` and `names` have an item for each number in `shapes`, from 0, which is no shape."""

    shapes: NDArray[np.integer[Any]]
    kinds: NDArray[np.uint8]
    names: tuple[str, ...]  # the shape's class, or ""

    @staticmethod
    def of_labels(labels: NDArray[np.integer[Any]]) -> Marks:
        """Each value but 0 as an outline with no class."""
        values = np.union1d(labels, [0])
        kinds = np.where(values == 0, UNMARKED, OUTLINE).astype(np.uint8)
        return Marks(np.searchsorted(values, labels).astype(np.int32), kinds, ("",) * len(values))

    def where(self, kind: int) -> Mask:
        """The pixels under shapes of one kind."""
        return np.asarray((self.kinds == kind)[self.shapes])

    def objects(self) -> NDArray[np.int32]:
        """A label image of the outlines."""
        if len(self.kinds) == 1:  # Most planes of a stack have none, and zeros take no memory.
            return np.zeros(self.shapes.shape, np.int32)
        return np.where(self.where(OUTLINE), self.shapes, 0).astype(np.int32)

    def areas(self) -> NDArray[np.intp]:
        """Each shape's pixels."""
        return np.bincount(self.shapes.ravel(), minlength=len(self.kinds))

    def only(self, kept: Mask) -> Marks:
        """As if no other shapes had been drawn. `kept` has a flag for each number."""
        return self._replace(shapes=np.where(kept[self.shapes], self.shapes, 0))

    def as_strokes(self) -> Marks:
        """As if each outline were a stroke, which is skipped if it has no class."""
        strokes = np.where(list(map(bool, self.names)), CLASS_STROKE, UNMARKED)
        kinds = np.where(self.kinds == OUTLINE, strokes, self.kinds)
        return self._replace(kinds=kinds.astype(np.uint8))

    def class_numbers(self, classes: Sequence[str]) -> NDArray[np.intp]:
        """Each shape's place in `classes`, from 1, or 0. Case makes no difference."""
        places = {name.casefold(): place for place, name in enumerate(classes, 1)}
        return np.array([places.get(name.casefold(), 0) for name in self.names])


def paint(shapes: Sequence[Shape], size: tuple[int, int]) -> tuple[Marks, int]:
    """Number the shapes from 1, in order. Also returns how many lie wholly outside the image.

    Where outlines overlap, the smaller wins. Strokes cut no outline: one with a class gives that
    class to the outlines without one that it crosses.
    """
    patches = [[], *(covered(shape, size) for shape in shapes)]
    kinds = np.array([UNMARKED, *map(_kind, shapes)], np.uint8)
    names = ["", *(shape.name * (shape.name not in (BACKGROUND, IGNORED)) for shape in shapes)]
    painted = np.zeros(size, np.int32)

    def turn(number: int) -> tuple[bool, int]:
        return shapes[number - 1].is_stroke, -_area(patches[number])

    for number in sorted(np.flatnonzero(kinds).tolist(), key=turn):
        for window, mask in patches[number]:
            if shapes[number - 1].is_stroke:
                is_outlined = kinds[painted[window]] == OUTLINE
                for crossed in np.unique(painted[window][mask & is_outlined]):
                    names[crossed] = names[crossed] or names[number]
                mask = mask & ~is_outlined
            painted[window][mask] = number
    return Marks(painted, kinds, tuple(names)), sum(not own for own in patches[1:])


def _kind(shape: Shape) -> int:
    if shape.name in (BACKGROUND, IGNORED):
        return GROUND if shape.name == BACKGROUND else LEFT_OUT
    if shape.is_stroke:  # One with no name is a ruler or a landmark.
        return CLASS_STROKE if shape.name else UNMARKED
    return OUTLINE


def _area(patches: Sequence[Patch]) -> int:
    return sum(int(np.count_nonzero(patch.mask)) for patch in patches)
