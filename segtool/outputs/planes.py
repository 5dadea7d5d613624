"""What writers need of one plane's labels, whether just found or read from a file."""

from collections.abc import Iterator
from typing import Protocol

from segtool.images.image import Pixels
from segtool.images.rows import row_bands


class LabelPlane(Protocol):
    @property
    def shape(self) -> tuple[int, int]:
        """Height and width."""

    @property
    def is_background(self) -> Pixels:
        """A flag for each label, from 0."""

    def label_rows(self, rows: slice) -> Pixels:
        """These rows at full width, as int32."""


def label_bands(result: LabelPlane) -> Iterator[Pixels]:
    return map(result.label_rows, row_bands(*result.shape))
