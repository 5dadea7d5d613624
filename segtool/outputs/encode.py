"""Arrays to PNG, JPEG and TIFF files."""

import contextlib
import io
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np

from segtool.errors import ImageError
from segtool.images.image import Header, Image
from segtool.images.strips import STRIP_ROWS, row_strips
from segtool.structures.arrays import Array

type File = Path | io.BytesIO
type RowReader = Callable[[slice], Array]  # gives these rows of one plane, at full width

_LONGEST_PNG_SIDE = 1_000_000  # libpng's limit.
_UNITS_PER_CENTIMETRE = {"nm": 1e7, "µm": 1e4, "mm": 10, "cm": 1}
_MOST_BYTES_WITHOUT_BIGTIFF = 2**35  # before compression, which leaves labels far below 4 GB
_LARGEST_RESOLUTION = 2**32 - 1
_STRIP_BYTES = 1 << 18

# Rows of a segmentation mostly repeat the row above.
_PNG_OPTIONS = (cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP)
# Colour at full resolution keeps lines one pixel wide sharp.
_JPEG_OPTIONS = (
    *(cv2.IMWRITE_JPEG_QUALITY, 88),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
)
_NODATA_ZERO = (42113, "s", 0, "0", True)


def opened(file: File) -> contextlib.AbstractContextManager[BinaryIO]:
    """For writing. A path must not exist yet, and a buffer stays open afterwards."""
    return file.open("xb") if isinstance(file, Path) else contextlib.nullcontext(file)


def write_chunks(file: File, chunks: Iterable[bytes]) -> None:
    with opened(file) as stream:
        stream.writelines(chunks)


def png(plane: Array) -> bytes:
    """From uint8 or uint16: grey, RGB or RGBA."""
    return _encode(".png", plane, _PNG_OPTIONS)


def jpeg(picture: Array) -> bytes:
    return _encode(".jpg", picture, _JPEG_OPTIONS)


def _encode(suffix: str, plane: Array, options: Sequence[int]) -> bytes:
    if plane.ndim == 3:
        swap = cv2.COLOR_RGB2BGR if plane.shape[2] == 3 else cv2.COLOR_RGBA2BGRA
        plane = cv2.cvtColor(plane, swap)
    succeeded, data = cv2.imencode(suffix, plane, options)
    if not succeeded:
        raise ImageError(f"cannot encode {plane.shape[1]} x {plane.shape[0]} pixels as {suffix}.")
    return data.tobytes()


def write_lossless(
    file: File,
    image: Image,
    planes: Iterable[RowReader],
    *,
    are_labels: bool = False,
    as_tiff: bool = False,
) -> str:
    """Write an image's planes, one at a time, and return the suffix of the format chosen.

    That is PNG where it can hold them, and TIFF otherwise.

    Args:
        file: A buffer, or a path that does not exist yet.
        image: The source, whose size, plane order, pixel size and georeference are kept.
        planes: For each plane, a function that gives its rows.
        are_labels: Whether 0 means no data. Labels are PNG only if the source is an everyday
            picture.
        as_tiff: Never write PNG.
    """
    height, width, _ = image.shape
    place = image.header.georeference
    tags = [*(place.extratags if place else ()), *([_NODATA_ZERO] if are_labels else [])]
    if image.is_streamed:
        _write_tiled_tiff(file, image, next(iter(planes)), tags)
        return ".tif"
    pages = (_gathered(read, height, width) for read in planes)
    first = next(pages)
    fits_png = image.header.planes == 1 and first.itemsize <= 2
    needs_tiff = as_tiff or (are_labels and not image.header.is_picture)
    if fits_png and max(height, width) <= _LONGEST_PNG_SIDE and not needs_tiff:
        write_chunks(file, [png(first)])
        return ".png"
    _write_paged_tiff(file, image, first, pages, tags)
    return ".tif"


def _gathered(read: RowReader, height: int, width: int) -> Array:
    """Read by strips, so that a reader's wider temporary arrays never have the image's size."""
    first_rows, *other_rows = row_strips(height, width)
    strip = read(first_rows)
    if not other_rows:
        return strip
    plane = np.empty((height, *strip.shape[1:]), strip.dtype)
    plane[first_rows] = strip
    for rows in other_rows:
        plane[rows] = read(rows)
    return plane


def _write_paged_tiff(
    file: File, image: Image, first: Array, others: Iterator[Array], tags: list[Any]
) -> None:
    """A page for each plane, with the image's plane order and pixel size."""
    is_colour, nesting = first.ndim == 3, image.header.plane_axes
    axes = "".join(name for name, _ in nesting)
    is_huge = first.nbytes * image.header.planes > _MOST_BYTES_WITHOUT_BIGTIFF
    options = _description(image, axes, is_colour, fits_imagej=first.itemsize <= 2 and not is_huge)
    options |= {"shape": (*(size for _, size in nesting), *first.shape), "dtype": first.dtype}
    options |= {"rowsperstrip": max(_STRIP_BYTES // first[0].nbytes, 1), "bigtiff": is_huge}
    strips = _deflated(itertools.chain([first], others), options["rowsperstrip"])
    _write_tiff(file, strips, is_colour, extratags=tags, **options)


def _deflated(pages: Iterable[Array], rows: int) -> Iterator[bytes]:
    """Strips of so many rows. On labels, zlib-ng is four times as fast as tifffile's choice."""
    import imagecodecs

    for page in pages:
        for top in range(0, len(page), rows):
            yield bytes(imagecodecs.zlibng_encode(page[top : top + rows].tobytes(), level=2))


def _write_tiled_tiff(file: File, image: Image, read: RowReader, tags: list[Any]) -> None:
    """A BigTIFF, of which only one strip of rows is in memory at a time."""
    height, width, _ = image.shape
    first_row = read(slice(0, 1))
    options: dict[str, Any] = {
        "shape": (height, *first_row.shape[1:]),
        "dtype": first_row.dtype,
        "tile": (STRIP_ROWS, STRIP_ROWS),
        **_resolution(image),
    }
    tiles = (
        strip[top : top + STRIP_ROWS, left : left + STRIP_ROWS]
        for strip in map(read, row_strips(height, width))
        for top in range(0, len(strip), STRIP_ROWS)
        for left in range(0, width, STRIP_ROWS)
    )
    is_colour = first_row.ndim == 3
    _write_tiff(file, tiles, is_colour, extratags=tags, bigtiff=True, metadata=None, **options)


def _write_tiff(
    file: File, content: Iterator[Array] | Iterator[bytes], is_colour: bool, **options: Any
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


def _description(image: Image, axes: str, is_colour: bool, fits_imagej: bool) -> dict[str, Any]:
    """ImageJ's kind where it fits, so that Fiji opens a calibrated hyperstack.

    Else OME's for time and depth, and tifffile's for other axes.
    """
    if not axes and (image.header.georeference is not None or image.header.pixel_size is None):
        return {"metadata": None}
    metadata: dict[str, Any] = {"axes": axes.replace("Q", "I") + ("YXS" if is_colour else "YX")}
    if axes not in ("", "T", "Z", "TZ") or not fits_imagej or is_colour:
        if axes in ("T", "Z", "TZ", "ZT"):
            return {"ome": True, "metadata": metadata | _ome_calibration(image.header)}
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


def _ome_calibration(header: Header) -> dict[str, Any]:
    # Without a fixed identifier, equal results would give files that differ.
    stated: dict[str, Any] = {"UUID": "00000000-0000-0000-0000-000000000000"}
    if header.frame_interval:
        stated["TimeIncrement"] = header.frame_interval
    if (size := header.pixel_size) and size.unit in (*_UNITS_PER_CENTIMETRE, "m"):
        for axis, length in zip("XYZ", (size.width, size.height, header.z_spacing), strict=True):
            if length:
                stated |= {f"PhysicalSize{axis}": length, f"PhysicalSize{axis}Unit": size.unit}
    return stated
