"""What only GDAL reads rightly: GIS formats, and images that the files beside them describe."""

import contextlib
import io
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from segtool.errors import ImageError
from segtool.images.decoding import decoding_errors, interleaved, without_repeats
from segtool.images.formats import file_format
from segtool.images.gdal_access import gdal, open_dataset
from segtool.images.georeference import Georeference, read_georeference
from segtool.images.image import ALL, Alpha, Derived, Header, Image, Window
from segtool.images.sidecars import world_file
from segtool.images.vrt import vrt_files
from segtool.pipelines.ranges.nodata import differs_from, valid_in_all
from segtool.structures.arrays import Array, Mask

_LARGEST_BLOCK_BYTES = 2**28


class GdalImage(Image):
    """An image that GDAL decodes. With `keep_indices`, a palette is not applied."""

    def __init__(self, path: Path, format_name: str, keep_indices: bool) -> None:
        self._lock = threading.Lock()
        with contextlib.ExitStack() as on_failure, gdal():
            self._dataset = dataset = open_dataset(path, format_name)
            on_failure.callback(dataset.close)
            if not dataset.count or any("complex" in dtype for dtype in dataset.dtypes):
                raise ImageError("its samples are not real numbers. Save their magnitude.")
            self._dtype = np.result_type(*dataset.dtypes)
            self._palette = None if keep_indices else _palette(dataset)
            self._has_mask = [flag.name for flag in dataset.mask_flag_enums[0]] == ["per_dataset"]
            self.header = self._read_header(path, format_name)
            on_failure.pop_all()

    def _read_header(self, path: Path, format_name: str) -> Header:
        dataset, palette = self._dataset, self._palette
        meanings = [meaning.name for meaning in dataset.colorinterp]
        has_alpha = len(meanings) > 1 and meanings[-1] == "alpha"
        is_rgb = meanings[: len(meanings) - has_alpha] == ["red", "green", "blue"]
        bands = dataset.count if palette is None else palette.shape[1]
        names = tuple(name or "" for name in dataset.descriptions)
        rows, columns = dataset.block_shapes[0]
        block_bytes = rows * columns * self._dtype.itemsize
        if (
            block_bytes > _LARGEST_BLOCK_BYTES
            and rows * columns > 4 * dataset.height * dataset.width
        ):
            raise ImageError(f"its blocks of {columns} x {rows} pixels are far larger than it is.")
        return Header(
            *(dataset.height, dataset.width, bands),
            dtype=self._dtype if palette is None else palette.dtype,
            colour=is_rgb or (palette is not None and bands == 3),
            band_names=names if any(names) and palette is None else (),
            georeference=_georeference(dataset, path),
            streamable=block_bytes <= _LARGEST_BLOCK_BYTES,
            alpha=Alpha(bands - 1, "doubtful") if has_alpha else None,
            nodata=dataset.nodata,
            is_lossy=_is_lossy(dataset, path, format_name),
        )

    def close(self) -> None:
        self._dataset.close()

    def read(self, plane: int, rows: slice = ALL, columns: slice = ALL) -> Window:
        dataset, window = self._dataset, self._window(rows, columns)
        with self._lock, decoding_errors(), gdal():
            if len(set(dataset.dtypes)) == 1:
                bands = list(dataset.read(window=window))
            else:
                bands = [dataset.read(band, window=window) for band in dataset.indexes]
        pixels = interleaved(bands)
        valid = self.valid(pixels, rows, columns)
        if self._palette is not None:
            pixels = self._palette.take(pixels[..., 0], axis=0, mode="clip")
        return pixels, valid

    def _window(self, rows: slice, columns: slice) -> tuple[tuple[int, int], ...]:
        return tuple((span.start, span.stop) for span in self.spans(rows, columns))

    def valid(self, pixels: Array, rows: slice, columns: slice) -> Mask | None:
        """Which of a window's `pixels` hold data, by the file's mask and its nodata values."""
        masks, values = [], self._dataset.nodatavals
        if self._has_mask:
            window = self._window(rows, columns)
            with self._lock, decoding_errors(), gdal():
                masks.append(self._dataset.read_masks(1, window=window) != 0)
        if len(set(map(str, values))) > 1:
            stated = ((band, value) for band, value in enumerate(values) if value is not None)
            masks += [differs_from(pixels[..., band, None], value) for band, value in stated]
        elif values[0] is not None:
            masks.append(differs_from(pixels, values[0], bool(self.header.alpha)))
        return valid_in_all(*masks)


class WithSidecars(Derived):
    """A TIFF as its sidecars place and mask it. GDAL itself would read only one page."""

    def __init__(self, image: Image, described: GdalImage) -> None:
        stated = described.header
        header = replace(
            image.header,
            georeference=stated.georeference,
            nodata=stated.nodata,
            band_names=image.header.band_names or stated.band_names,
        )
        super().__init__(header, image, described)
        self._described = described

    def read(self, plane: int, rows: slice = ALL, columns: slice = ALL) -> Window:
        pixels, valid = self.sources[0].read(plane, rows, columns)
        return pixels, valid_in_all(valid, self._described.valid(pixels, rows, columns))


def _palette(dataset: Any) -> Array | None:
    if dataset.count > 1 or dataset.colorinterp[0].name != "palette":
        return None
    entries = dataset.colormap(1)
    return without_repeats(np.array([entries[index][:3] for index in sorted(entries)], np.uint8))


def _is_lossy(dataset: Any, path: Path, format_name: str) -> bool:
    """A VRT is taken to be as lossy as its first image."""
    if format_name != "vrt":
        compression = dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", "")
        return format_name == "jpeg" or compression.endswith("JPEG")
    for source in vrt_files(str(path)):
        if (source_format := file_format(source)) and source_format != "vrt":
            with open_dataset(Path(source), source_format) as first:
                return _is_lossy(first, Path(source), source_format)
    return False


def _georeference(dataset: Any, path: Path) -> Georeference | None:
    """GDAL writes it to a GeoTIFF of one pixel, whose tags then serve as any GeoTIFF's do."""
    import tifffile

    if not dataset.transform.is_identity:
        place = {"transform": dataset.transform, "crs": dataset.crs}
    elif dataset.gcps[0]:
        place = dict(zip(("gcps", "crs"), dataset.gcps, strict=True))
    elif dataset.rpcs:
        place = {"rpcs": dataset.rpcs}
    elif world := world_file(str(path)):  # which GDAL has passed over in silence
        raise ImageError(
            f"its world file {world} gives it no place. That takes six lines of one number each, "
            "in plain ASCII, and a JPEG, PNG, TIFF, GIF, BMP or JPEG 2000 image."
        )
    else:
        return None
    with gdal() as rasterio, rasterio.MemoryFile() as file:
        file.open(driver="GTiff", width=1, height=1, count=1, dtype="uint8", **place).close()
        with tifffile.TiffFile(io.BytesIO(file.read())) as tiff:
            return read_georeference(tiff.pages.first)
