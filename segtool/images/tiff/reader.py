"""Reads TIFF: a plane at a time or, where its storage allows, a window at a time."""

import contextlib
import functools
import math
from pathlib import Path

import numpy as np
from tifffile import COMPRESSION, TiffFile, TiffPageSeries

from segtool.images.calibration import Calibration
from segtool.images.decoding import (
    as_displayed,
    decoding_errors,
    interleaved,
    swaps_axes,
    truncated_error,
)
from segtool.images.georeference import read_georeference
from segtool.images.image import ALL, DecodedByPlanes, Header, PixelSize, Window
from segtool.images.tiff.layout import (
    check_complete,
    count_imagej_pages,
    find_layout,
    has_lost_tags,
    open_tiff,
    tiff_scenes,
)
from segtool.images.tiff.metadata import read_band_names, read_calibration
from segtool.images.tiff.samples import needs_colour_conversion, sample_rules
from segtool.images.tiff.segments import (
    PageReader,
    can_read_windows,
    check_tile_size,
    has_lerc_mask,
)
from segtool.structures.arrays import Array

_ORIENTATION_TAG = 274
_LOSSY = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.WEBP)


def count_scenes(path: Path) -> int:
    with open_tiff(path) as tiff:
        scenes = tiff_scenes(tiff)
        if has_lost_tags(tiff, tiff.pages.first):  # such as the one that lists the scenes
            raise truncated_error()
        return len(scenes)


class TiffImage(DecodedByPlanes):
    """One scene of a TIFF file. With `keep_indices`, a palette is not applied.

    `is_placed` says that sidecars georeference it, in which case its orientation tag is ignored.
    """

    def __init__(self, path: Path, scene: int, keep_indices: bool, is_placed: bool = False) -> None:
        with contextlib.ExitStack() as on_failure:
            self._path, self._tiff = path, on_failure.enter_context(open_tiff(path))
            self._layout = find_layout(self._tiff, tiff_scenes(self._tiff)[scene])
            self._rules = sample_rules(self._layout, keep_indices)
            self._page = page = self._layout.page
            check_tile_size(page)
            if needs_colour_conversion(page):
                self._rules = self._rules._replace(bands=3, alpha=None, dtype=np.dtype(np.uint8))
            self._georeference = read_georeference(page)
            # A georeference places the stored rows and columns, and GIS programs ignore the tag.
            is_placed = is_placed or self._georeference is not None
            self._orientation = 1 if is_placed else int(page.tags.valueof(_ORIENTATION_TAG, 1))
            self._readers: list[PageReader] = []  # of each channel, and then of the mask page
            self._is_checked = False
            self._chunk = functools.lru_cache(1)(self._decode_chunk)
            super().__init__(self._read_header(self._tiff))
            on_failure.pop_all()

    def close(self) -> None:
        for reader in self._readers:
            reader.close()
        self._chunk.cache_clear()
        self._tiff.close()

    def _read_header(self, tiff: TiffFile) -> Header:
        layout, rules = self._layout, self._rules
        height, width = layout.size("Y"), layout.size("X")
        stated = Calibration() if self._georeference else read_calibration(tiff, layout)
        if swaps_axes(self._orientation):
            height, width = width, height
            if size := stated.pixel_size:
                stated = stated._replace(pixel_size=PixelSize(size.height, size.width, size.unit))
        return Header(
            *(height, width, rules.bands, rules.dtype, layout.plane_axes, rules.colour),
            band_names=read_band_names(tiff, layout, rules.bands),
            georeference=self._georeference,
            streamable=self._is_streamable(),
            notes=self._notes(),
            alpha=rules.alpha,
            nodata=rules.nodata,
            is_lossy=self._page.compression in _LOSSY,
            **stated._asdict(),
        )

    def _notes(self) -> tuple[str, ...]:
        """tifffile saves a bare array of 3 or 4 planes as colour, and of 2 or 5 as pages."""
        layout, series = self._layout, self._layout.parts[0]
        present, stated = count_imagej_pages(self._tiff, layout)
        if present < stated:  # Of several pages, `check_complete` refuses it.
            return (f"it describes a stack of {stated} frames, but holds one, and was read so.",)
        is_bare = series.kind == "shaped" and '"axes"' not in self._page.description
        if is_bare and layout.axes.endswith("SYX"):
            read_as = "colours" if self._rules.colour else "bands"
            return (
                f"its {layout.size('S')} layers were read as {read_as}. "
                "If they are planes, set input.layers=planes.",
            )
        if 2 <= layout.planes <= 4 and self._rules.bands == 1 and layout.plane_axes[0][0] in "IQ":
            return (
                f"its {layout.planes} pages were read as planes. "
                "If they are channels, set input.layers=bands.",
            )
        return ()

    def _is_streamable(self) -> bool:
        layout, page = self._layout, self._page
        return (
            layout.planes == 1
            and not 2 <= self._orientation <= 8
            and not needs_colour_conversion(page)
            and (page.imagelength, page.imagewidth) == (layout.size("Y"), layout.size("X"))
            and len(layout.parts[0]) == layout.size("C")
            and can_read_windows(page)
            and (layout.mask is None or can_read_windows(layout.mask))
        )

    def _prepare(self) -> None:
        """Check that the file is whole. That visits every page, so it waits for the first read."""
        if not self._is_checked:
            check_complete(self._tiff, self._layout)
            self._is_checked = True

    @property
    def _fill(self) -> float:
        """What stands for the tiles that a sparse file leaves out."""
        nodata, dtype = self._rules.nodata or 0, np.dtype(self._page.dtype)
        if dtype.kind == "f":
            return float(np.clip(nodata, float(np.finfo(dtype).min), float(np.finfo(dtype).max)))
        limits = np.iinfo("u1" if dtype.kind == "b" else dtype.name)
        return int(nodata) if limits.min <= nodata <= limits.max else 0

    def read(self, plane: int, rows: slice = ALL, columns: slice = ALL) -> Window:
        down, across = self.spans(rows, columns)
        if not self.header.streamable or (len(down), len(across)) == self.shape[:2]:
            return super().read(plane, rows, columns)
        with decoding_errors():
            readers, channels = self._page_readers(), self._layout.size("C")
            parts = [reader.read(down, across) for reader in readers]
            stored = interleaved(parts[:channels])
            return self._rules.interpret(stored, parts[-1][..., 0] if parts[channels:] else None)

    def _page_readers(self) -> list[PageReader]:
        with self._lock:
            if not self._readers:
                self._prepare()
                pages, mask = list(self._layout.parts[0]), self._layout.mask
                readers = [PageReader(page, self._fill, len(pages)) for page in pages if page]
                self._readers = readers + ([] if mask is None else [PageReader(mask)])
            return self._readers

    def decode(self, plane: int) -> Window:
        self._prepare()
        mask = None if self._layout.mask is None else self._layout.mask.asarray(maxworkers=1)
        if needs_colour_conversion(self._page):
            mask = None if mask is None else as_displayed(mask, self._orientation)
            return self._rules.interpret(self._displayed_rgb(plane), mask)
        pixels, valid = self._rules.interpret(self._stored_samples(plane), mask)
        valid = None if valid is None else as_displayed(valid, self._orientation)
        return as_displayed(pixels, self._orientation), valid

    def _stored_samples(self, plane: int) -> Array:
        """Height x width x (channels and samples), from only the pages that hold them."""
        layout = self._layout
        part, within = divmod(plane, layout.planes // len(layout.parts))
        axes, shape = layout.axes, layout.parts[part].shape
        sizes = [1 if axis in "YXCS" else size for axis, size in zip(axes, shape, strict=True)]
        place = np.unravel_index(within, sizes)
        wanted = tuple(
            ALL if axis in "YXCS" else slice(at, at + 1)
            for axis, at in zip(axes, place, strict=True)
        )
        split = self._axes_across_pages(layout.parts[part])
        numbers = np.arange(math.prod(shape[:split])).reshape(shape[:split])[wanted[:split]]
        chunks = [
            self._chunk(part, int(number), split).reshape(shape[split:])[wanted[split:]]
            for number in np.ravel(numbers)
        ]
        if len(chunks) == layout.size("C") and axes.endswith("YX") and "S" not in axes:
            return interleaved([chunk.reshape(shape[-2:]) for chunk in chunks])  # the usual case
        stored = chunks[0] if len(chunks) == 1 else np.stack(chunks)
        stored = stored.reshape(*np.shape(numbers), *chunks[0].shape)
        order = sorted(range(len(axes)), key=lambda index: "YXCS".find(axes[index]))
        return stored.transpose(order).reshape(layout.size("Y"), layout.size("X"), -1)

    def _axes_across_pages(self, series: TiffPageSeries) -> int:
        """How many of the first axes run across pages. 0 if the series is best read whole."""
        if series.transform is None:
            for split in range(self._layout.axes.index("Y") + 1):
                if math.prod(series.shape[split:]) == series.keyframe.size:
                    return split
        return 0

    def _decode_chunk(self, part: int, number: int, split: int) -> Array:
        """One page of a series, or all of them."""
        series = self._layout.parts[part]
        key = series.keyframe
        key.nodata = self._fill
        if has_lerc_mask(key) and (split or len(series) == 1) and (page := series[number]):
            samples = PageReader(page, self._fill).read(*map(range, key.shaped[2:4]))
            return np.moveaxis(samples, -1, 0) if key.shaped[0] > 1 else samples
        if not split:
            return series.asarray(maxworkers=1)
        if series.dataoffset is not None:  # Such a stack may list its first page alone.
            stored_type = self._tiff.byteorder + np.dtype(key.dtype).char
            offset = series.dataoffset + number * key.nbytes
            return self._tiff.filehandle.read_array(stored_type, key.size, offset)
        page = series[number]
        assert page is not None  # `check_complete` has looked
        return page.asarray(maxworkers=1)

    def _displayed_rgb(self, plane: int) -> Array:
        """OpenCV converts YCbCr and Lab, and applies the orientation itself."""
        import cv2

        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        content = np.fromfile(self._path, np.uint8)
        _, pages = cv2.imdecodemulti(content, cv2.IMREAD_COLOR, None, (plane, plane + 1))
        if not pages:
            raise ValueError("its colours do not decode")
        return cv2.cvtColor(pages[0], cv2.COLOR_BGR2RGB)
