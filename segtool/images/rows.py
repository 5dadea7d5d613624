"""Going through a plane by bands of rows, so that temporary arrays stay small."""

from collections.abc import Iterator

from segtool.images.image import Image, Pixels

BAND_ROWS = 256
_BAND_PIXELS = 1 << 21


def row_bands(height: int, width: int) -> list[slice]:
    """The rows from the top, in multiples of BAND_ROWS. A small image is one band."""
    step = BAND_ROWS * max(1, _BAND_PIXELS // (BAND_ROWS * width))
    return [slice(top, min(top + step, height)) for top in range(0, height, step)]


def pixel_bands(image: Image, plane: int) -> Iterator[Pixels]:
    return (image.read(plane, rows)[0] for rows in row_bands(*image.shape[:2]))
