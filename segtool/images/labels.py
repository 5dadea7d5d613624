"""Reads label images: segtool's own, or any other tool's."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from segtool.errors import ImageError
from segtool.images.alpha import WithoutAlpha
from segtool.images.image import Header, Image
from segtool.images.limits import check_size
from segtool.images.readers import format_to_read, open_file
from segtool.pipelines.ranges.nodata import finite, valid_in_all
from segtool.structures.arrays import Array

# Scoring holds several arrays of the labels' size.
_MOST_MEGAPIXELS = 250


def read_labels(path: str | Path, max_megapixels: float = _MOST_MEGAPIXELS) -> NDArray[np.int32]:
    """Planes x height x width. 0 is unlabelled: black, transparent, nodata or negative.

    Grey values and palette indices are kept. Colours are numbered from 1.
    """
    if format_to_read(Path(path)) == "jpeg":
        raise ImageError("JPEG compression garbles labels. Export them again as PNG or TIFF.")
    with open_file(Path(path), as_labels=True) as file:
        return labels_in(file, max_megapixels)


def labels_in(file: Image, max_megapixels: float) -> NDArray[np.int32]:
    """`read_labels` for a file that is open."""
    header = file.header
    if header.megapixels > max_megapixels:
        raise ImageError(
            f"{header.size_in_words()}, above the limit of {max_megapixels:g} for a label "
            "image that is read whole. Use a part of the image."
        )
    check_size(header, max_megapixels)
    image = (WithoutAlpha(file, header.alpha) if header.alpha else file).load()
    pixels = image.pixels
    if (valid := valid_in_all(image.valid, finite(pixels))) is not None:
        pixels = np.where(valid[..., np.newaxis], pixels, 0)
    if pixels.dtype.kind == "f" and (pixels != np.rint(pixels)).any():
        raise ImageError("it holds fractions, so it is not a label image. Save whole numbers.")
    if pixels.dtype.kind != "u":
        pixels = np.maximum(pixels, 0).astype(np.uint64)
    labels = pixels[..., 0]
    if any((pixels[..., band] != labels).any() for band in range(1, pixels.shape[-1])):
        if not header.colour or pixels.max() >= 2**16:
            raise ImageError(
                f"it has {pixels.shape[-1]} bands that differ. "
                "A label image has one band, or one colour for each region."
            )
        return _numbered(pixels.astype(np.uint64) @ np.array([2**32, 2**16, 1], np.uint64))
    if labels.itemsize >= 4 and labels.max() > np.iinfo(np.int32).max:
        return _numbered(labels)
    return labels.astype(np.int32)


def label_header(path: Path) -> Header:
    """The size and place of a label image, which are those of the image that it labels."""
    with open_file(path, as_labels=True) as file:
        return file.header


def _numbered(codes: Array) -> NDArray[np.int32]:
    """1..N in the order of the codes. 0 stays 0."""
    distinct, ranks = np.unique(codes, return_inverse=True)
    return (ranks.reshape(codes.shape) + int(distinct[0] != 0)).astype(np.int32)
