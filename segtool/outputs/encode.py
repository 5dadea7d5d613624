"""Arrays to PNG, JPEG and TIFF files."""

import contextlib
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from segtool.errors import ImageError
from segtool.images.image import Image, Pixels
from segtool.images.rows import BAND_ROWS, row_bands

File = Path | io.BytesIO
RowReader = Callable[[slice], Pixels]  # gives these rows of one plane, at full width

_LONGEST_PNG_SIDE = 1_000_000  # libpng's limit.
_UNITS_PER_CENTIMETRE = {"nm": 1e7, "µm": 1e4, "mm": 10, "cm": 1}
_LARGEST_RESOLUTION = 2**32 - 1

# Rows of a segmentation mostly repeat the row above.
_PNG_OPTIONS = (cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP)
# Colour at full resolution keeps lines one pixel wide sharp.
_JPEG_OPTIONS = (
    *(cv2.IMWRITE_JPEG_QUALITY, 88),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
)
_NODATA_ZERO = (42113, "s", 0, "0", True)


def write_chunks(file: File, chunks: Iterable[bytes]) -> None:
    with file.open("xb") if isinstance(file, Path) else contextlib.nullcontext(file) as stream:
        stream.writelines(chunks)


def png(plane: Pixels) -> bytes:
    """From uint8 or uint16: grey, RGB or RGBA."""
    return _encode(".png", plane, _PNG_OPTIONS)


def jpeg(picture: Pixels) -> bytes:
    return _encode(".jpg", picture, _JPEG_OPTIONS)


def _encode(suffix: str, plane: Pixels, options: Sequence[int]) -> bytes:
    if plane.ndim == 3:
        swap = cv2.COLOR_RGB2BGR if plane.shape[2] == 3 else cv2.COLOR_RGBA2BGRA
        plane = cv2.cvtColor(plane, swap)
    succeeded, data = cv2.imencode(suffix, plane, options)
    if not succeeded:
        raise ImageError(f"cannot encode {plane.shape[1]} x {plane.shape[0]} pixels as {suffix}.")
    return data.tobytes()


def write_lossless(
    file: File, image: Image, planes: Sequence[RowReader], *, are_labels: bool = False
) -> str:
    """PNG, but TIFF for what PNG cannot hold and the labels of all but pictures.

    Returns the suffix.
    """
    height, width, _ = image.shape
    place = image.header.georeference
    tags = [*(place.extratags if place else ()), *([_NODATA_ZERO] if are_labels else [])]
    if image.is_streamed:
        _write_tiled_tiff(file, image, planes[0], tags)
        return ".tif"
    stack = _gathered(planes, height, width)
    fits_png = len(stack) == 1 and stack.itemsize <= 2
    needs_tiff = are_labels and not image.header.is_picture
    if fits_png and max(height, width) <= _LONGEST_PNG_SIDE and not needs_tiff:
        write_chunks(file, [png(stack[0])])
        return ".png"
    _write_paged_tiff(file, image, stack, tags)
    return ".tif"


def _gathered(planes: Sequence[RowReader], height: int, width: int) -> Pixels:
    """Read by bands, so that a reader's wider temporary arrays never have the image's size."""
    first_row = planes[0](slice(0, 1))
    stack = np.empty((len(planes), height, *first_row.shape[1:]), first_row.dtype)
    for plane, read in zip(stack, planes, strict=True):
        for rows in row_bands(height, width):
            plane[rows] = read(rows)
    return stack


def _write_paged_tiff(file: File, image: Image, stack: Pixels, tags: list[Any]) -> None:
    """A page for each plane, with the image's plane order and pixel size."""
    is_colour = stack.ndim == 4
    nesting = image.header.plane_axes or ((("I", len(stack)),) if len(stack) > 1 else ())
    axes = "".join(name for name, _ in nesting)
    stack = stack.reshape(*(size for _, size in nesting), *stack.shape[1:])
    description = _description(image, axes, stack.dtype, is_colour)
    _write_tiff(file, stack, is_colour, extratags=tags, **description)


def _write_tiled_tiff(file: File, image: Image, read: RowReader, tags: list[Any]) -> None:
    """A BigTIFF, of which only one band of rows is in memory at a time."""
    height, width, _ = image.shape
    first_row = read(slice(0, 1))
    options: dict[str, Any] = {
        "shape": (height, *first_row.shape[1:]),
        "dtype": first_row.dtype,
        "tile": (BAND_ROWS, BAND_ROWS),
        **_resolution(image),
    }
    tiles = (
        band[top : top + BAND_ROWS, left : left + BAND_ROWS]
        for band in map(read, row_bands(height, width))
        for top in range(0, len(band), BAND_ROWS)
        for left in range(0, width, BAND_ROWS)
    )
    is_colour = first_row.ndim == 3
    _write_tiff(file, tiles, is_colour, extratags=tags, bigtiff=True, metadata=None, **options)


def _write_tiff(
    file: File, content: Pixels | Iterator[Pixels], is_colour: bool, **options: Any
) -> None:
    import tifffile

    tifffile.imwrite(
        file,
        content,
        photometric="rgb" if is_colour else "minisblack",
        compression="zlib",
        compressionargs={"level": 1},
        maxworkers=1,
        **options,
    )


def _resolution(image: Image) -> dict[str, Any]:
    """A microscope's pixel size as plain TIFF tags, which fit any layout and which ImageJ reads."""
    size = image.header.pixel_size
    if size is None or size.unit not in _UNITS_PER_CENTIMETRE:
        return {}
    resolution = [_UNITS_PER_CENTIMETRE[size.unit] / side for side in (size.width, size.height)]
    if max(resolution) > _LARGEST_RESOLUTION:
        return {}
    return {"resolution": resolution, "resolutionunit": "CENTIMETER"}


def _description(image: Image, axes: str, dtype: np.dtype[Any], is_colour: bool) -> dict[str, Any]:
    """ImageJ's kind where it fits, so that Fiji opens a calibrated hyperstack; else tifffile's."""
    if not axes and (image.header.georeference is not None or image.header.pixel_size is None):
        return {"metadata": None}
    metadata: dict[str, Any] = {"axes": axes.replace("Q", "I") + ("YXS" if is_colour else "YX")}
    if axes not in ("", "T", "Z", "TZ") or dtype.itemsize > 2 or is_colour:
        return {"metadata": metadata, **_resolution(image)}
    options: dict[str, Any] = {"imagej": True, "metadata": metadata}
    if (size := image.header.pixel_size) is not None:
        unit = size.unit.replace("µ", "u")
        if unit.isascii():
            metadata["unit"] = unit
            options["resolution"] = (1 / size.width, 1 / size.height)
            if image.header.z_spacing and "Z" in axes:
                metadata["spacing"] = image.header.z_spacing
    if image.header.frame_interval and "T" in axes:
        metadata["finterval"] = image.header.frame_interval
    return options
