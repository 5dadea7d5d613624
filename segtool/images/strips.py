"""Going through a plane by strips of rows, so that temporary arrays stay small."""

from collections.abc import Iterator

from segtool.images.image import Image
from segtool.structures.arrays import Array

STRIP_ROWS = 256
_STRIP_PIXELS = 1 << 21


def row_strips(height: int, width: int) -> list[slice]:
    """The rows from the top, in multiples of STRIP_ROWS. A small image is one strip."""
    step = STRIP_ROWS * max(1, _STRIP_PIXELS // (STRIP_ROWS * width))
    return [slice(top, min(top + step, height)) for top in range(0, height, step)]


def pixel_strips(image: Image, plane: int) -> Iterator[Array]:
    return (image.read(plane, rows)[0] for rows in row_strips(*image.shape[:2]))
