"""What a TIFF's stored samples mean: palette, min-is-white, CMYK, alpha and nodata."""

from typing import Any, NamedTuple

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPage

from segtool.errors import ImageError
from segtool.images.decoding import without_repeats
from segtool.images.image import Alpha, Window
from segtool.images.tiff.layout import Layout
from segtool.pipelines.ranges.nodata import differs_from, valid_in_all
from segtool.structures.arrays import Array

NODATA_TAG = 42113
_LAB = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB)
_CODECS_THAT_GIVE_RGB = (COMPRESSION.JPEG, COMPRESSION.APERIO_JP2000_YCBC)
_LARGEST_LOOKUP_STEP = 32


class SampleRules(NamedTuple):
    bands: int  # alpha among them
    colour: bool
    dtype: np.dtype[Any]  # After interpretation.
    bits: int
    alpha: Alpha | None
    palette: Array | None
    inverted: int  # So many samples, from the first, hold darkness and not light.
    cmyk: bool
    nodata: float | None

    def interpret(self, stored: Array, mask: Array | None) -> Window:
        """Pixels and their mask, from height x width x samples as stored and any mask page."""
        has_data = (
            None if self.nodata is None else differs_from(stored, self.nodata, bool(self.alpha))
        )
        valid = valid_in_all(None if mask is None else mask != 0, has_data)
        return np.ascontiguousarray(self._displayed(stored), self.dtype), valid

    def _displayed(self, values: Array) -> Array:
        if self.palette is not None:
            colours = self.palette.take(values[..., 0], axis=0, mode="clip")
            return np.dstack([colours, values[..., 1:]]) if values.shape[2] > 1 else colours
        if self.bits == 1:
            values = values.astype(np.uint8) * np.uint8(255)
        if not self.inverted:
            return values
        white = 1 if values.dtype.kind == "f" else 255 if self.bits == 1 else 2**self.bits - 1
        dark, others = values[..., : self.inverted], values[..., self.inverted :]
        light: Array = ~dark if values.dtype.kind == "i" else white - dark
        if self.cmyk:
            light = light[..., :3] * (light[..., 3:] / np.float32(white))
            light = light if white == 1 else np.rint(light)
        return np.dstack([light, others]) if others.size else light


def sample_rules(layout: Layout, keep_indices: bool) -> SampleRules:
    """How to interpret a layout's samples. With `keep_indices`, a palette is not applied."""
    page = layout.page
    if page.dtype is None or page.dtype.kind not in "buif":
        raise ImageError("its samples are not real numbers. Save their magnitude as float32.")
    samples, channels = layout.size("S"), layout.size("C")
    alpha = _alpha(page, samples) if channels == 1 else None
    values = channels * samples - (alpha is not None)
    cmyk = page.photometric == PHOTOMETRIC.SEPARATED and values >= 4 and channels == 1
    palette = _palette(page) if values == 1 and not keep_indices else None
    added = -1 if cmyk else 0 if palette is None else palette.shape[1] - 1
    is_rgb = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, *_LAB) and channels == 1
    bits = page.bitspersample if isinstance(page.bitspersample, int) else 8
    if page.photometric == PHOTOMETRIC.PALETTE:
        bits = max(bits, 8)  # Indices are never stretched.
    dtype = np.dtype(np.uint8) if palette is not None or bits < 8 else page.dtype
    # Microscopy programs use min-is-white for an inverting lookup table, which is only for display.
    min_is_white = (
        page.photometric == PHOTOMETRIC.MINISWHITE and 262 in page.tags and not _is_measured(page)
    )
    return SampleRules(
        bands=channels * samples + added,
        colour=values + added == 3 and (is_rgb or added != 0),
        dtype=np.dtype(np.float32) if dtype == np.float16 else dtype,
        bits=bits,
        alpha=alpha and alpha._replace(band=alpha.band + added),
        palette=palette,
        inverted=4 if cmyk else values * min_is_white,
        cmyk=cmyk,
        nodata=_nodata(page),
    )


def needs_colour_conversion(page: TiffPage) -> bool:
    """Whether tifffile would return raw YCbCr or Lab samples, or refuse the page."""
    if page.photometric == PHOTOMETRIC.RGB:
        is_planar_jpeg = page.compression == COMPRESSION.JPEG and page.planarconfig != 1
        return is_planar_jpeg and page.samplesperpixel == 3
    if page.photometric == PHOTOMETRIC.YCBCR:
        return page.compression not in _CODECS_THAT_GIVE_RGB or page.planarconfig != 1
    return page.photometric in _LAB


def _alpha(page: TiffPage, samples: int) -> Alpha | None:
    for index, meaning in enumerate(page.extrasamples, samples - len(page.extrasamples)):
        if index > 0 and meaning == EXTRASAMPLE.ASSOCALPHA:
            return Alpha(index, "premultiplied")
        if index > 0 and meaning == EXTRASAMPLE.UNASSALPHA:
            return Alpha(index, "doubtful")
    return None


def _is_measured(page: TiffPage) -> bool:
    first = page.parent.pages.first  # the only page with the description
    return first.is_imagej or first.is_ome or first.is_lsm


def _palette(page: TiffPage) -> Array | None:
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None:
        return None
    entries = page.colormap.T
    palette: Array = (entries >> 8 if entries.max() > 255 else entries).astype(np.uint8)
    # A microscope's smooth lookup table only tints measured intensities for display.
    is_smooth = np.abs(np.diff(palette.astype(int), axis=0)).max() <= _LARGEST_LOOKUP_STEP
    is_grey = without_repeats(palette).shape[1] == 1
    if is_smooth and (_is_measured(page) or (is_grey and len(palette) > 256)):
        return None
    return without_repeats(palette)


def _nodata(page: TiffPage) -> float | None:
    """GDAL's nodata value. tifffile's own reading loses -3.4e+38."""
    try:
        return float(page.tags.valueof(NODATA_TAG, "").replace(",", "."))
    except ValueError:
        return None
