"""Map a file's own values to the 8 bits that every stage works in."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from segtool.pipelines.ranges.nodata import finite, valid_in_all
from segtool.pipelines.ranges.tone_curve import (
    UNCHANGED,
    ToneCurve,
    distinct_values,
    fit_curve,
    is_well_exposed,
    quantisation_step,
)
from segtool.structures.arrays import Array, Bytes, Mask

SAMPLE_ROWS = 256
_STRIP_PIXELS = 1 << 18


@dataclass(frozen=True)
class RangeMapping:
    """Decided once for a whole image, and then applied to any window of it."""

    bands: tuple[int, ...]  # from 0, in working order
    curves: tuple[ToneCurve, ...]  # of each of those
    quantisation: float  # the file's step after mapping, in grey levels; at least 1
    colour: bool
    chosen_order: tuple[int, ...] | None = None  # the places in `bands`, if those were reordered

    def apply(self, pixels: Array) -> Bytes:
        """The chosen bands of H x W x bands values, in 8 bits."""
        if self.bands != tuple(range(pixels.shape[2])):
            pixels = pixels[:, :, self.bands]
        if len(set(self.curves)) == 1:
            return _apply_curve(self.curves[0], pixels)
        return np.dstack([_apply_curve(c, pixels[:, :, n]) for n, c in enumerate(self.curves)])


def _apply_curve(curve: ToneCurve, pixels: Array) -> Bytes:
    if pixels.dtype == np.uint8 and curve == UNCHANGED:
        return np.require(pixels, requirements=["C", "W"])
    if pixels.dtype == np.uint8:
        table = _apply_curve(curve, np.arange(256.0)[None])
        looked_up = cv2.LUT(pixels.reshape(len(pixels), -1), table)
        return np.asarray(looked_up, np.uint8).reshape(pixels.shape)
    mapped = np.empty(pixels.shape, np.uint8)
    low, high = curve.values[0], curve.values[-1]
    # Single precision holds every 16-bit value exactly, but not every range or its inverse.
    fits = max(-low, high, 1 / (high - low)) < 1e30
    precision = np.result_type(pixels.dtype, np.float32 if fits else np.float64).type
    rows = max(1, _STRIP_PIXELS // pixels.shape[1])
    with np.errstate(invalid="ignore", over="ignore"):  # no-data values can be anything
        for top in range(0, len(pixels), rows):
            if len(curve.values) > 2:
                strip = np.interp(pixels[top : top + rows], curve.values, curve.greys)
            else:  # several times as fast
                strip = pixels[top : top + rows] - precision(low)
                strip *= precision(255 / (high - low))
            mapped[top : top + rows] = np.rint(strip.clip(0, 255, out=strip), out=strip)
    return mapped


def finite_pixels(pixels: Array, valid: Mask | None) -> Mask | None:
    """`valid`, less the pixels with NaN or infinity in any band. None if all are valid."""
    valid = valid_in_all(valid, finite(pixels))
    return None if valid is None else np.require(valid, requirements=["C", "W"])


def bands_agree(pixels: Array, valid: Mask | None, bands: tuple[int, ...]) -> bool:
    """Whether these bands are one grey band saved several times."""
    for top in range(0, len(pixels), 16):  # a colour image fails on the first strip
        strip = pixels[top : top + 16]
        for band in bands[1:]:
            differs = strip[:, :, band] != strip[:, :, bands[0]]
            if (differs if valid is None else differs & valid[top : top + 16]).any():
                return False
    return True


def sample_stride(height: int) -> int:
    """Whole-image constants come from every so-many-th row."""
    return max(1, height // SAMPLE_ROWS)


def sample_rows(pixels: Array, valid: Mask | None, stride: int = 0) -> tuple[Array, Mask]:
    """One row of each `stride`, and its mask. The default stride is `sample_stride`'s.

    It is the row with the widest range of values, so that no small object is missed.
    """
    stride = stride or sample_stride(len(pixels))
    spans = np.zeros(len(pixels))
    if stride > 1:
        with np.errstate(invalid="ignore", over="ignore"):  # no-data values can be anything
            spans = pixels.max(axis=(1, 2)).astype(np.float64) - pixels.min(axis=(1, 2))
            for row in () if valid is None else np.flatnonzero(~valid.all(axis=1)):
                data = pixels[row][valid[row]]  # type: ignore[index]
                spans[row] = float(data.max()) - float(data.min()) if data.size else 0
    if valid is not None:
        spans[~valid.any(axis=1)] = -1
    groups = np.pad(spans, (0, -len(spans) % stride), constant_values=-1).reshape(-1, stride)
    chosen = groups.argmax(axis=1) + np.arange(0, len(spans), stride)
    chosen = chosen[spans[chosen] >= 0]
    rows = pixels[chosen]
    return rows, np.ones(rows.shape[:2], np.bool_) if valid is None else valid[chosen]


def fit_mapping(
    sample: Array,
    valid: Mask,
    bands: tuple[int, ...],
    given: tuple[float, float] | None,
    *,
    colour: bool,
) -> RangeMapping:
    """Fit one tone curve to the bands of a colour image together, or else one to each band.

    Args:
        sample: Rows x width x bands in the file's own values, as from `sample_rows`.
        valid: Rows x width, true where there is data.
        bands: Those to segment, from 0.
        given: The values that become 0 and 255, from `input.range`. None fits them.
        colour: Whether the file's bands are R, G and B.
    """
    colour = colour and bands == (0, 1, 2)
    curves: list[ToneCurve] = []
    quantisation = 1.0
    for group in [bands] if colour else [(band,) for band in bands]:
        rows = sample[:, :, group]
        if not valid.any() or (
            not given and rows.dtype == np.uint8 and is_well_exposed(rows, valid)
        ):
            curves += [UNCHANGED] * len(group)
            continue
        step = quantisation_step(distinct_values(rows, valid))
        curve = ToneCurve(given) if given else fit_curve(rows, valid, step)
        curves += [curve] * len(group)
        # A wider step than this is the edge between two regions, not a contour of rounding.
        mapped_step = min(step * curve.gain, math.inf if given else 4)
        quantisation = max(quantisation, round(mapped_step, 2))
    mapping = RangeMapping(bands, tuple(curves), quantisation, colour)
    return mapping if colour or len(bands) == 1 else _in_order_of_content(mapping, sample, valid)


def _in_order_of_content(mapping: RangeMapping, sample: Array, valid: Mask) -> RangeMapping:
    """Sort the bands by their values, so that their order in the file cannot matter."""
    mapped = mapping.apply(sample)
    order = sorted(range(len(mapping.bands)), key=lambda band: mapped[:, :, band][valid].tobytes())
    bands = tuple(mapping.bands[band] for band in order)
    curves = tuple(mapping.curves[band] for band in order)
    chosen_order = tuple(np.argsort(order).tolist())
    return RangeMapping(bands, curves, mapping.quantisation, mapping.colour, chosen_order)
