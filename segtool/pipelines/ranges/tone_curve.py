"""The tone curve that takes a file's values to 8 bits.

The values, lone pixels aside, are spread evenly over 0..255, but noise is never magnified beyond
a few grey levels, nor an image without structure at all. Values that would flatten the structure
(padding, debris, very bright objects) are squeezed into a shoulder at their end of the scale.
Values that already fill half of a scale of 256 steps keep their levels.

Nothing here counts pixels, so the area of an empty background has no effect.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from segtool.structures.arrays import Array, Mask

FEWEST_NOISE_SIGMAS = 48  # that the even part of a curve spans
FEWEST_KEPT_STEPS = 128  # values that span so many steps need no stretching
BLOCK = 16  # structure is looked for in squares of this side, where the smoothed values...
STRUCTURE_SIGMAS, STRUCTURE_STEPS = 10, 4  # ...differ by more than this much noise and rounding
EDGE_WIDTH = 5  # an edge makes most of a square's contrast within so many pixels; a glow does not
CORE_SHARE = 0.25  # the core is the narrowest range that holds this share of the edges
FLATTENED = 16  # a range this many times as wide as the core flattens it
SHOULDER = 48  # grey levels
FEWEST_SCALE_LEVELS = 6  # fewer distinct values are the regions of a drawing, not a scale
_LARGEST = 1e300  # leaves room for arithmetic on the range
_NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)


class ToneCurve(NamedTuple):
    """Straight lines between points. Values beyond the first and the last are clipped."""

    values: tuple[float, ...]
    greys: tuple[float, ...] = (0, 255)

    @property
    def gain(self) -> float:
        """Grey levels for one unit of the file, where the curve is steepest."""
        return float((np.diff(self.greys) / np.diff(self.values)).max())


UNCHANGED = ToneCurve((0, 255))


def is_well_exposed(pixels: Array, valid: Mask | None) -> bool:
    """Whether 8-bit values plainly fill their scale. A quick test that ordinary pictures pass."""
    stride = max(1, math.isqrt(pixels.shape[0] * pixels.shape[1]) // 48)
    sample = pixels[::stride, ::stride]
    counts = np.bincount((sample if valid is None else sample[valid[::stride, ::stride]]).ravel())
    return int(np.count_nonzero(counts > counts.sum() / 2000)) >= FEWEST_KEPT_STEPS


def quantisation_step(levels: Array) -> float:
    """The gap between the distinct values: 16 for 8 bits shifted into 12, or 1/255 as floats."""
    whole = levels.dtype.kind != "f"
    if levels.dtype != np.uint8 and len(levels) >= FEWEST_SCALE_LEVELS:
        gaps = np.diff(levels := _as_floats(levels).astype(np.float64))
        gap = float(gaps.min())
        is_scale = np.median(gaps) < 1.5 * gap and 16 * gap <= np.abs(levels).max()
        if is_scale and (
            not whole or len(levels) >= 64 or gap in (2, 4, 8, 16, 32, 64, 128, 256, 257)
        ):
            return gap
    return float(whole)


def distinct_values(rows: Array, valid: Mask) -> Array:
    """The valid values in ascending order, each once."""
    values = (rows if valid.all() else rows[valid]).ravel()
    if values.itemsize <= 2:  # Counting each pattern of bits leaves little to sort.
        bits = values.view(f"u{values.itemsize}")
        values = np.flatnonzero(np.bincount(bits)).astype(bits.dtype).view(values.dtype)
    ordered = np.sort(values)
    return np.asarray(ordered[np.append(True, ordered[1:] != ordered[:-1])])


def fit_curve(rows: Array, valid: Mask, step: float) -> ToneCurve:
    """The tone curve for an image, by the rules at the top of this module.

    Args:
        rows: Some rows x width x bands of it, in the file's own values.
        valid: Rows x width, true where there is data. At least one must be.
        step: The gap between its values, from `quantisation_step`.
    """
    given, rows = rows.dtype, _without_lone_pixels(_as_floats(rows), valid)
    compact = rows.astype(given) if given.itemsize <= 2 else rows  # which loses nothing
    levels = distinct_values(compact, valid).astype(np.float64)
    is_drawing = len(levels) < FEWEST_SCALE_LEVELS
    fills = [] if is_drawing else _fill_values(levels)
    data = valid & ~np.isin(rows, fills).any(axis=2) if fills else valid
    data = data if data.any() else valid
    noise = _noise_sigma(rows, data)
    darkest, brightest = (end.astype(np.float64) for end in _block_extremes(rows, data))
    low, high = float(darkest.min()), float(brightest.max())
    floor, ceiling = min([low, *fills]), max([high, *fills])

    blocks = _block_noise(rows, step)
    is_exact = is_drawing and not blocks and not _is_speckled(rows)
    rounding = 0 if is_exact else STRUCTURE_STEPS * max(step, 1.5 * blocks)
    structured, edges = _structure_and_edges(rows, data, rounding)
    if edges.any():
        low, high = _unflattened(
            darkest.min(axis=2)[edges], brightest.max(axis=2)[edges], low, high
        )
    span = max(high - low, FEWEST_NOISE_SIGMAS * noise, 0 if structured.any() else 255 * step)
    # A step other than 1 shows that 8-bit values were scaled, and perhaps offset too.
    black = floor if step != 1 and (floor < 0 or ceiling >= 256 * step) else 0
    if span >= FEWEST_KEPT_STEPS * step > 0 and black <= floor <= ceiling < black + 256 * step:
        return ToneCurve((black, max(black + 255 * step, ceiling)))
    span = max(span, abs(low) * 1e-12) if span else max(abs(low), 1) / 1000
    low, high = _snapped(low - (span - (high - low)) / 4, span)
    return _with_shoulders(floor, low, high, ceiling)


def _as_floats(values: Array) -> Array:
    """In single precision where that loses nothing, and sums of the values cannot overflow."""
    if values.itemsize <= 2:
        return values.astype(np.float32)
    return values.astype(np.float64).clip(-_LARGEST, _LARGEST)


def _fill_values(levels: Array) -> list[float]:
    """Padding or saturation: an extreme value that is further from the rest than they are wide."""
    rest = levels[-2] - levels[1]
    return [float(end) for end, inner in (levels[:2], levels[:-3:-1]) if abs(end - inner) > rest]


def _without_lone_pixels(rows: Array, valid: Mask) -> Array:
    """Clip each pixel to the range of its neighbours, which removes hot pixels and keeps lines."""
    if not valid.all():
        rows = np.where(valid[..., None], rows, rows[np.unravel_index(valid.argmax(), valid.shape)])
    lowest = cv2.erode(rows, _NEIGHBOURS, borderType=cv2.BORDER_REFLECT_101).reshape(rows.shape)
    highest = cv2.dilate(rows, _NEIGHBOURS, borderType=cv2.BORDER_REFLECT_101).reshape(rows.shape)
    return np.asarray(np.minimum(np.maximum(rows, lowest), highest))


def _block_extremes(rows: Array, valid: Mask) -> tuple[Array, Array]:
    """The least and greatest valid value of each band in each square; infinite if there is none.

    Squares overlap by a pixel, so that no edge falls between two.
    """
    extremes = []
    for extreme, absent in ((np.minimum, math.inf), (np.maximum, -math.inf)):
        values = rows if valid.all() else np.where(valid[..., None], rows, absent)
        across = _over_blocks(extreme, values).swapaxes(0, 1)
        extremes.append(_over_blocks(extreme, across).swapaxes(0, 1))
    return extremes[0], extremes[1]


def _over_blocks(extreme: np.ufunc, values: Array) -> Array:
    """The extreme of each BLOCK rows and the row after them."""
    found = values[::BLOCK].copy()
    for offset in range(1, BLOCK + 1):
        later = values[offset::BLOCK]
        extreme(found[: len(later)], later, out=found[: len(later)])
    return found


def _structure_and_edges(rows: Array, valid: Mask, rounding: float) -> tuple[Mask, Mask]:
    """The squares that hold more than noise and rounding, and those where that is a sharp edge."""
    third = np.full(3, 1 / 3)  # smoothing finds faint things
    smooth = cv2.sepFilter2D(rows, -1, third, third).reshape(rows.shape)
    inner = cv2.erode(valid.view(np.uint8), np.ones((3, 3), np.uint8)).view(np.bool_)
    darkest, brightest = _block_extremes(smooth, inner)
    contrast = brightest - darkest
    least = max(STRUCTURE_SIGMAS * _noise_sigma(smooth, inner), rounding)
    local = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((EDGE_WIDTH,) * 2, np.uint8))
    _, jump = _block_extremes(local.reshape(rows.shape), inner)
    darkest, brightest = _block_extremes(rows, inner)  # without what smoothing brought in
    is_edge = (np.minimum(jump, brightest - darkest) > 2 * least) & (jump > 0.6 * contrast)
    return np.asarray((contrast > least).any(axis=2)), np.asarray(is_edge.any(axis=2))


def _unflattened(darkest: Array, brightest: Array, low: float, high: float) -> tuple[float, float]:
    """The range to spread evenly, given the extremes of each square that holds an edge.

    That is `low` to `high`, unless it is over FLATTENED times as wide as the core. Then the squares
    far from the core, such as those of very bright debris, are left out of it.
    """
    count = math.ceil(CORE_SHARE * len(darkest))
    cores = [
        (start, np.partition(brightest[darkest >= start], count - 1)[count - 1])
        for start in np.quantile(darkest, np.linspace(0, 1 - CORE_SHARE, 16), method="lower")
    ]
    start, end = min(cores, key=lambda core: core[1] - core[0])
    if high - low <= FLATTENED * (end - start) or end <= start:
        return low, high
    reach = FLATTENED / 4 * (end - start)
    near = (darkest >= start - reach) & (brightest <= end + reach)
    # The outermost few hold the glow of what is further out.
    bottom, top = np.quantile(darkest[near], 0.05), np.quantile(brightest[near], 0.95)
    return (
        low if low >= start - reach else float(bottom),
        high if high <= end + reach else float(top),
    )


def _snapped(low: float, span: float) -> tuple[float, float]:
    """A slightly wider range on a coarse grid, so that a few changed pixels do not move it."""
    span = 2 ** (math.ceil(8 * math.log2(span * 33 / 32)) / 8)
    low = math.floor(low / (span / 32)) * span / 32
    return low, low + span


def _with_shoulders(floor: float, low: float, high: float, ceiling: float) -> ToneCurve:
    """Even from `low` to `high`, and no steeper than that out to `floor` and `ceiling`."""
    below, above = (
        min(SHOULDER, (255 - 2 * SHOULDER) * max(beyond, 0) / (high - low))
        for beyond in (low - floor, ceiling - high)
    )
    points = [(floor, 0.0)] * (below > 0) + [(low, below), (high, 255 - above)]
    values, greys = zip(*points + [(ceiling, 255.0)] * (above > 0), strict=True)
    return ToneCurve(values, greys)


def _noise_sigma(rows: Array, valid: Mask) -> float:
    """From second differences along the quietest stretches of rows that are not constant.

    The differences skip pixels, because compression and demosaicing make neighbours alike.
    """
    stretch, lag = 32, 3
    width = rows.shape[1] // stretch * stretch
    stride = max(1, len(rows) // 128)
    stretches = rows[::stride, :width, 0].reshape(-1, stretch)
    stretches = stretches[valid[::stride, :width].reshape(-1, stretch).all(axis=1)]
    slopes = stretches[:, lag:] - stretches[:, :-lag]
    # The largest quarter is left out, since an edge may have made it.
    bends = np.sort(np.abs(slopes[:, lag:] - slopes[:, :-lag])[slopes.any(axis=1)], axis=1)
    if not len(bends):
        return 0.0
    roughness = bends[:, : bends.shape[1] * 3 // 4].mean(axis=1)
    return float(np.quantile(roughness, 0.1)) / 0.9  # that quantile for unit Gaussian noise


def _block_noise(rows: Array, step: float) -> float:
    """The size of the jumps at every eighth column, which JPEG makes of faint noise; or 0."""
    width = (rows.shape[1] - 1) // 8 * 8
    if width < 48 or not step:
        return 0.0
    jumps = np.abs(rows[:, 1 : width + 1, 0] - rows[:, :width, 0]).clip(max=8 * step) / step
    by_phase = np.quantile(np.square(jumps).mean(axis=0).reshape(-1, 8), 0.75, axis=0)
    on_grid, elsewhere = by_phase.max(), np.median(by_phase)
    return step * math.sqrt(on_grid) if on_grid > 2 * elsewhere else 0.0


def _is_speckled(rows: Array) -> bool:
    """Whether a third of the runs of one value are under four pixels, as in rounded noise."""
    runs = np.diff(np.flatnonzero(rows[:, 1:, 0] != rows[:, :-1, 0]))
    return 3 * int(np.count_nonzero(runs < 4)) > len(runs)
