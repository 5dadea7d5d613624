"""Lengths and times as files state them, brought to one form."""

import math
from typing import Any, NamedTuple

from segtool.images.image import PixelSize

_MICROMETRE_NAMES = ("um", "micron", "microns", "micrometer", "\\u00b5m", "\u03bcm")
_METRES = {
    "pm": 1e-12,
    "Å": 1e-10,
    "nm": 1e-9,
    "µm": 1e-6,
    "mm": 1e-3,
    "cm": 1e-2,
    "m": 1,
    "km": 1e3,
}
_SECONDS = {"µs": 1e-6, "us": 1e-6, "ms": 1e-3, "msec": 1e-3, "s": 1, "sec": 1, "second": 1}
_SECONDS |= {"seconds": 1, "min": 60, "minute": 60, "minutes": 60, "h": 3600, "hr": 3600}
_SECONDS |= {"hour": 3600, "hours": 3600}

type Measure = tuple[Any, str]  # a number, perhaps as text or None, and its unit


class Calibration(NamedTuple):
    """The size of a pixel and the steps between planes, as in a `Header`."""

    pixel_size: PixelSize | None = None
    z_spacing: float | None = None
    frame_interval: float | None = None


def calibration(
    x: Measure, y: Measure, z: Measure = (None, ""), interval: Measure = (None, "")
) -> Calibration:
    """Lengths in the unit of `x`, and time in seconds. What is absent, 0 or broken is None."""
    unit = _plain_unit(x[1])
    width, height, depth = (_length_in(unit, length) for length in (x, y, z))
    time, factor = _positive(interval[0]), _SECONDS.get(interval[1])
    seconds = time * factor if time and factor else None
    if not (width and height and unit):
        return Calibration(frame_interval=seconds)
    return Calibration(PixelSize(width, height, unit), depth, seconds)


def _plain_unit(unit: str) -> str:
    return "µm" if unit.strip().lower() in _MICROMETRE_NAMES else unit.strip()


def _length_in(unit: str, length: Measure) -> float | None:
    value, own = _positive(length[0]), _plain_unit(length[1])
    if value is None or own == unit:
        return value
    return value * _METRES[own] / _METRES[unit] if own in _METRES and unit in _METRES else None


def _positive(value: Any) -> float | None:
    try:
        number = abs(float(value))  # A stack may run downwards.
    except TypeError, ValueError:
        return None
    return number if 0 < number < math.inf else None
