"""Which pixels hold no data."""

from collections.abc import Sequence

import numpy as np

from segtool.structures.arrays import Array, Mask

FRINGE = 16  # JPEG spreads an error over a block of so many pixels, and no further
FRINGE_CONTEXT = 2 * FRINGE  # what `without_fringe` needs round a window
# A fringe differs from nodata by under this share of what the data do, and under this many levels.
_FAINT_SHARE, _MOST_FAINT = 0.3, 48


def valid_in_all(*masks: Mask | None) -> Mask | None:
    """The pixels that every mask keeps, or None if that is all of them."""
    valid = None
    for mask in masks:
        if mask is not None:
            valid = mask if valid is None else valid & mask
    return None if valid is None or valid.all() else valid


def over_bands(combine: np.ufunc, values: Array) -> Array:
    """`combine.reduce` along the last axis, band by band: NumPy is slow along so short an axis."""
    result = values[..., 0].copy()
    for band in range(1, values.shape[-1]):
        combine(result, values[..., band], out=result)
    return result


def finite(pixels: Array) -> Mask | None:
    """The pixels without NaN or infinity in any band."""
    if pixels.dtype.kind != "f" or (flags := np.isfinite(pixels)).all():
        return None
    return over_bands(np.logical_and, flags)


def differs_from(pixels: Array, nodata: float, has_alpha: bool = False) -> Mask:
    """The pixels that hold data, given a nodata value. `has_alpha` leaves the last band out."""
    if pixels.dtype.kind == "f" and abs(nodata) >= (extreme := _nearly_largest(pixels)):
        # Writers round the type's extreme to a few digits, in the tag or in the pixels too.
        differs = pixels < extreme if nodata > 0 else pixels > -extreme
    elif pixels.dtype.kind == "f":
        differs = pixels != pixels.dtype.type(nodata)
    else:
        differs = pixels != (int(nodata) if float(nodata).is_integer() else nodata)
    if has_alpha and pixels.shape[-1] > 1:
        differs = differs[..., :-1]
    # One band of a real pixel may well be 0, or any 8-bit value. It is never -9999.
    could_be_data = nodata == 0 or pixels.itemsize == 1
    return over_bands(np.logical_or if could_be_data else np.logical_and, differs)


def _nearly_largest(pixels: Array) -> float:
    return float(np.finfo(pixels.dtype).max) * (1 - 1e-5)


def without_fringe(pixels: Array, nodata: float, at_edge: Sequence[bool]) -> Mask | None:
    """The pixels that hold data, where lossy compression has blurred a collar of `nodata`.

    A collar is the empty margin round a scene. Its fringe lies close to an area of exactly that
    value or to a thin collar, and differs from it far less than the data nearby do, or only in
    specks. `at_edge` says whether the top, right, bottom and left of `pixels` are the image's own.
    Returns None if there is no collar.
    """
    import cv2

    def square(side: int) -> Array:
        return np.ones((side, side), np.uint8)

    by_band = np.abs(pixels.astype(np.float32) - nodata)
    distance = over_bands(np.maximum, by_band)
    collar = cv2.erode((distance <= 1).view(np.uint8), square(3))
    collar = cv2.bitwise_and(collar, cv2.dilate((distance == 0).view(np.uint8), square(3)))
    for turns in np.flatnonzero(at_edge).tolist():
        np.rot90(collar, turns)[0] |= _thin_collar(np.rot90(by_band, turns)[: FRINGE + 1])
    if not collar.any():
        return None
    near = cv2.dilate(collar, square(2 * FRINGE + 3)).view(np.bool_)
    nearby_data = cv2.dilate(cv2.erode(distance, square(3)), square(2 * FRINGE + 1))
    is_data = distance > np.clip(_FAINT_SHARE * nearby_data, 4, _MOST_FAINT)
    is_solid = cv2.morphologyEx(is_data.view(np.uint8), cv2.MORPH_OPEN, square(3), borderValue=0)
    return np.asarray(is_solid.view(np.bool_) | ~near)


def _thin_collar(by_band: Array) -> Mask:
    """Where the first of these rows is a collar, given each band's distance from nodata.

    A collar within one block keeps no area of the exact value. It shows as a stretch of the edge
    that is faint against a sharp step further in, and in which ringing often reaches that value.
    """
    import cv2

    def along_rows(values: Array) -> Array:
        return cv2.blur(values.astype(np.float32), (FRINGE + 1, 1))

    distance = along_rows(over_bands(np.maximum, by_band))
    step = (distance[2:] - distance[:-2]).max(axis=0, initial=0)
    is_faint = distance[0] < np.minimum(_FAINT_SHARE * step, _MOST_FAINT)
    reached = along_rows(over_bands(np.minimum, by_band[:1]) <= 1)[0]
    return np.asarray(is_faint & (reached >= 0.25))
