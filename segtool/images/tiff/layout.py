"""Which pages of a TIFF file are the image, and how they form planes and bands."""

import logging
import math
import struct
from pathlib import Path
from typing import Any, NamedTuple

from tifffile import TiffFile, TiffPage, TiffPageSeries

from segtool.errors import ImageError
from segtool.images.decoding import missing_planes, truncated_error


def _refuse_padding(record: logging.LogRecord) -> bool:
    """From 2026.11, tifffile fills up a strip or tile that decodes short, and only logs that."""
    if record.levelno >= logging.ERROR and record.getMessage().endswith("padded"):
        raise ValueError("a strip or tile holds too few pixels")
    return False  # Faults are raised, not logged.


logging.getLogger("tifffile").addFilter(_refuse_padding)

# In these, whatever follows the first series is a label, an overview of the slide or a thumbnail.
_SINGLE_IMAGE_KINDS = ("svs", "ndpi", "bif", "qpi", "philips", "lsm")
_ASIDE_NAMES = ("label", "macro", "thumbnail", "label image", "macro image", "overview")
_THUMBNAIL_SIDE = 256
_MOST_TRAILING_BANDS = 16
_PAGES_SEARCHED_FOR_MASK = 32
_MOST_PADDING = 16  # bytes at the end of a file
# Bit depth, description, strips, palette, tiles, sample format, JPEG tables, GeoTIFF, nodata.
_VITAL_TAGS = (258, 270, 273, 279, 320, 324, 325, 339, 347, 33550, 33922, 34264, 34735, 42113)


class Layout(NamedTuple):
    parts: list[TiffPageSeries]  # Of one shape and type. Their planes follow one another.
    axes: str  # Of each part. C is channels, S the samples of a pixel; all but Y, X, C, S: planes.
    mask: TiffPage | None

    @property
    def page(self) -> TiffPage:
        """The page whose tags describe the image."""
        return self.parts[0].keyframe

    def size(self, axis: str) -> int:
        sizes = zip(self.axes, self.parts[0].shape, strict=True)
        return math.prod(size for name, size in sizes if name == axis)

    @property
    def plane_axes(self) -> tuple[tuple[str, int], ...]:
        sizes = [("I", len(self.parts)), *zip(self.axes, self.parts[0].shape, strict=True)]
        return tuple((name, size) for name, size in sizes if name not in "YXCS" and size > 1)

    @property
    def planes(self) -> int:
        return math.prod(size for _, size in self.plane_axes)


def open_tiff(path: Path) -> TiffFile:
    """Each file stands alone, even where its metadata names others of a set."""
    return TiffFile(path, _multifile=False, is_mmstack=False, is_ndtiff=False, is_scanimage=False)


def tiff_scenes(tiff: TiffFile) -> list[list[TiffPageSeries]]:
    """The series of each scene. Only in OME is each series an image of its own."""
    _check_page_chain(tiff)
    images = [series for series in tiff.series if not _is_aside(series)] or tiff.series[:1]
    if images[0].kind == "ome":
        return [[series] for series in images]
    return [images[:1] if images[0].kind in _SINGLE_IMAGE_KINDS else images]


def find_layout(tiff: TiffFile, images: list[TiffPageSeries]) -> Layout:
    """How the series of one scene form an image."""
    main = max(images, key=lambda series: math.prod(_page_size(series)))
    parts = [series for series in images if not _is_preview(series, main)]
    if any((part.shape, part.dtype) != (main.shape, main.dtype) for part in parts):
        raise ImageError("its pages differ in size or type. Save them as separate files.")
    layout = Layout(parts, _axes(main), None)
    return layout._replace(mask=_mask_page(tiff, layout.page)) if layout.planes == 1 else layout


def _page_size(series: TiffPageSeries) -> tuple[int, int]:
    return series.keyframe.imagelength, series.keyframe.imagewidth


def _is_aside(series: TiffPageSeries) -> bool:
    page = series.keyframe
    if series.kind == "ome" and series.name.lower() == "overview":
        return page.is_reduced  # People give this name to a real scan at low power.
    return page.is_mask or page.is_reduced or series.name.lower() in _ASIDE_NAMES


def _is_preview(series: TiffPageSeries, main: TiffPageSeries) -> bool:
    """Not every writer flags its overviews and thumbnails: they show by their size."""
    (height, width), (full_height, full_width) = _page_size(series), _page_size(main)
    if series is main or 2 * width > full_width + 1 or 2 * height > full_height + 1:
        return False
    same_shape = abs(height * full_width - width * full_height) <= full_width + full_height
    return same_shape or max(height, width) <= _THUMBNAIL_SIDE


def _axes(series: TiffPageSeries) -> str:
    if series.kind == "shaped" and series.axes == "QYX":
        # tifffile.imwrite stores a height x width x 6 array as pages that are 6 pixels wide.
        height, width, bands = series.shape
        if bands <= _MOST_TRAILING_BANDS < min(height, width):
            return "YXC"
    return series.axes


def _mask_page(tiff: TiffFile, image: TiffPage) -> TiffPage | None:
    for index in range(1, min(len(tiff.pages), _PAGES_SEARCHED_FOR_MASK)):
        page = tiff.pages.get(index).aspage()
        if page.is_mask and page.shape == (image.imagelength, image.imagewidth):
            return page
    return None


def _check_page_chain(tiff: TiffFile) -> None:
    """tifffile stops quietly at a page that is cut off, which would lose the rest of a stack."""
    if not tiff.pages or (position := tiff.pages.next_page_offset) is None:
        raise truncated_error()
    tiff.filehandle.seek(position)
    link = tiff.filehandle.read(tiff.tiff.offsetsize)
    if len(link) < tiff.tiff.offsetsize or struct.unpack(tiff.tiff.offsetformat, link)[0]:
        raise truncated_error()


def check_complete(tiff: TiffFile, layout: Layout) -> None:
    """Some codecs fill a strip that is cut short with grey, so compare with the file's length."""
    ends = [_end_of_data(layout.mask)]
    for part in layout.parts:
        if part.dataoffset is not None:
            ends.append(part.dataoffset + part.nbytes)
        else:
            pages = list(part)
            if absent := sum(page is None for page in pages):
                raise missing_planes(len(pages) - absent, len(pages))
            ends.extend(map(_end_of_data, pages))
    if max(ends) > tiff.filehandle.size or has_lost_tags(tiff, layout.page):
        raise truncated_error()
    present, stated = count_imagej_pages(tiff, layout)
    # One page may have been saved from a stack, with its description. But a stack above 4 GB
    # lists one page too, and shows by the pixels that follow it.
    ends += [tag.valueoffset + tag.valuebytecount for tag in layout.page.tags]
    if present < stated and (present > 1 or tiff.filehandle.size - max(ends) > _MOST_PADDING):
        raise missing_planes(present, stated) if present > 1 else truncated_error()


def count_imagej_pages(tiff: TiffFile, layout: Layout) -> tuple[int, int]:
    """How many pages an ImageJ file holds, and how many it describes. Zeros for other files."""
    if tiff.is_ome or not (stated := tiff.imagej_metadata):
        return 0, 0
    images, channels, slices, frames = (
        count if isinstance(count := stated.get(key), int) else 1
        for key in ("images", "channels", "slices", "frames")
    )
    series, page = layout.parts[0], layout.page
    unlisted = 0 if series.dataoffset is None else series.size // page.size
    # Bio-Formats counts the samples of a colour page as channels, and at times as images.
    per_page = channels if channels == page.samplesperpixel else 1
    return max(len(tiff.pages), unlisted), max(images, channels * slices * frames) // per_page


def has_lost_tags(tiff: TiffFile, page: TiffPage) -> bool:
    """tifffile drops a tag whose value lies past the end of the file."""
    form, file = tiff.tiff, tiff.filehandle
    file.seek(page.offset)
    (count,) = struct.unpack(form.tagnoformat, file.read(form.tagnosize))
    codes = [
        struct.unpack_from(f"{form.byteorder}H", file.read(form.tagsize)) for _ in range(count)
    ]
    return any(code in _VITAL_TAGS and code not in page.tags for (code,) in codes)


def _end_of_data(page: Any) -> int:
    if page is None:
        return 0
    segments = zip(page.dataoffsets, page.databytecounts, strict=False)
    return int(max((offset + length for offset, length in segments), default=0))
