"""What writers need of one plane's labels, whether just found or read from a file."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, runtime_checkable

from segtool.images.image import Header
from segtool.images.strips import row_strips
from segtool.structures.arrays import Array


class LabelPlane(Protocol):
    @property
    def shape(self) -> tuple[int, int]:
        """Height and width."""

    @property
    def is_background(self) -> Array:
        """A flag for each label, from 0."""

    def label_rows(self, rows: slice) -> Array:
        """These rows at full width, as int32."""


@runtime_checkable
class ClassifiedPlane(Protocol):
    """A plane that may also say what each of its regions is."""

    @property
    def class_names(self) -> tuple[str, ...]:
        """Empty if the model knows no classes."""

    @property
    def classes(self) -> Sequence[int]:
        """For each label, from 0: the number of its class, from 1, or 0 for none."""


@runtime_checkable
class StackedPlane(Protocol):
    """A plane that knows its place in a stack."""

    @property
    def position(self) -> dict[str, int]:
        """Its `t` and `z`, leaving out an axis that the stack lacks."""

    @property
    def read_linked(self) -> Callable[[], Array] | None:
        """Gives its plane of `linked`, if that is saved."""

    @property
    def linked_count(self) -> int:
        """The highest number in all of `linked`."""


def class_names(result: LabelPlane) -> tuple[str, ...]:
    return result.class_names if isinstance(result, ClassifiedPlane) else ()


def classes_by_label(result: LabelPlane) -> dict[int, str]:
    """The class of each label that has one."""
    if not (isinstance(result, ClassifiedPlane) and result.class_names):
        return {}
    names = result.class_names
    return {label: names[number - 1] for label, number in enumerate(result.classes) if number}


def slice_and_time(plane: int, header: Header) -> tuple[int, int]:
    """A plane's Z and T in the source file, from 0, for outlines that are opened on that file.

    QuPath and ImageJ know only Z and T, so every other kind of plane counts as Z.
    """
    z, time, slices = 0, 0, 1
    along, first, step = header.chosen
    for name, size in reversed(header.plane_axes):
        plane, index = divmod(plane, size)
        if name == along:
            index = first + index * step
        if name == "T":
            time = index
        else:
            z, slices = z + index * slices, slices * size
    return z + plane * slices, time


def label_strips(result: LabelPlane) -> Iterator[Array]:
    return map(result.label_rows, row_strips(*result.shape))
