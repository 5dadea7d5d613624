"""Images that several files or settings make up: bands, a mask, and values that are no data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segtool.errors import ImageError
from segtool.images.decoding import interleaved
from segtool.images.image import ALL, Derived, Image, PixelSize, Window
from segtool.pipelines.ranges.nodata import (
    FRINGE_CONTEXT,
    differs_from,
    finite,
    over_bands,
    valid_in_all,
    without_fringe,
)
from segtool.structures.arrays import Array, Mask


class WithNoData(Derived):
    """Adds NaN, the user's `nodata` value and a lossy collar's fringe to what the file masks."""

    def __init__(self, image: Image, nodata: float | None) -> None:
        header = image.header
        if header.georeference is not None:
            size = header.georeference.ground_size()
            header = replace(header, pixel_size=size and PixelSize(*size, "m"))
        super().__init__(header, image)
        self._nodata = nodata
        stated = {header.nodata, nodata} if header.is_lossy else set()
        self._collars = [value for value in stated if value is not None]

    def read(self, plane: int, rows: slice = ALL, columns: slice = ALL) -> Window:
        margin = FRINGE_CONTEXT if self._collars else 0
        spans = self.spans(rows, columns)
        wider = [slice(max(span.start - margin, 0), span.stop + margin) for span in spans]
        pixels, valid = self.sources[0].read(plane, *wider)
        (down, across), (height, width, _) = wider, self.shape
        at_edge = down.start == 0, across.stop >= width, down.stop >= height, across.start == 0
        valid = valid_in_all(
            valid,
            finite(pixels),
            None if self._nodata is None else differs_from(pixels, self._nodata),
            *(without_fringe(pixels, value, at_edge) for value in self._collars),
        )
        inner = tuple(
            slice(span.start - outer.start, span.stop - outer.start)
            for span, outer in zip(spans, wider, strict=True)
        )
        return pixels[inner], None if valid is None else valid[inner]


class BandStack(Derived):
    """Images on one grid, as the bands of one. A pixel needs data in all of them."""

    def __init__(self, names: Sequence[str], images: Sequence[Image]) -> None:
        first, headers = images[0].header, [image.header for image in images]
        band_names: list[str] = []
        for name, header in zip(names, headers, strict=True):
            if header.planes != first.planes:
                raise ImageError(
                    f"band {name} has {header.planes} planes, and {names[0]} has {first.planes}."
                )
            numbered = [f"{name}-{band + 1}" for band in range(header.bands)]
            band_names += numbered if header.bands > 1 else [name]
        header = replace(
            first,
            bands=len(band_names),
            dtype=np.result_type(*(header.dtype for header in headers)),
            colour=first.colour and len(images) == 1,
            band_names=tuple(band_names),
            is_lossy=any(header.is_lossy for header in headers),
            nodata=None,  # Each file has applied its own.
            streamable=all(header.streamable for header in headers),
            notes=tuple(dict.fromkeys(note for header in headers for note in header.notes)),
        )
        super().__init__(header, *images)

    def read(self, plane: int, rows: slice = ALL, columns: slice = ALL) -> Window:
        windows = [source.read(plane, rows, columns) for source in self.sources]
        pixels, valid = zip(*windows, strict=True)
        return interleaved(pixels), valid_in_all(*valid)


class Masked(Derived):
    """No data where a mask on the same grid is 0. A mask of one plane serves every plane."""

    def __init__(self, image: Image, mask: Image) -> None:
        if mask.header.planes not in (1, image.header.planes):
            raise ImageError(
                f"its mask has {mask.header.planes} planes, and the image {image.header.planes}."
            )
        super().__init__(image.header, image, mask)

    def read(self, plane: int, rows: slice = ALL, columns: slice = ALL) -> Window:
        image, mask = self.sources
        pixels, valid = image.read(plane, rows, columns)
        kept, has_data = mask.read(plane % mask.header.planes, rows, columns)
        return pixels, valid_in_all(valid, has_data, kept[..., 0] >= 0.5)


class NotZero(Derived):
    """1 where any band has a value other than 0, and otherwise 0: a mask that can be resampled."""

    def __init__(self, image: Image) -> None:
        super().__init__(replace(image.header, bands=1, dtype=np.dtype(np.uint8)), image)

    def read(self, plane: int, rows: slice = ALL, columns: slice = ALL) -> Window:
        pixels, valid = self.sources[0].read(plane, rows, columns)
        # In a JPEG mask, black is only nearly 0.
        is_set: Array = pixels > 32 if self.header.is_lossy else pixels != 0
        kept: Mask = over_bands(np.logical_or, is_set)
        return (kept if valid is None else kept & valid).view(np.uint8)[..., None], None
