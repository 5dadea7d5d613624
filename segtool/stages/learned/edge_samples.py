"""Sample a pyramid's level, or the maps, around eight edges at once."""

import math
from typing import Any, NamedTuple

from segtool.stages.learned.lanes import Lanes, between, pixels_at, transposed
from segtool.structures.arrays import Floats
from segtool.structures.compiled import helper

_SIDE_OFFSET = 1.25  # of the samples ahead of an edge and behind it, in pixels of their level


class Pose(NamedTuple):
    """The middle of each edge, in pixels of the level, and its unit normal."""

    x: Lanes
    y: Lanes
    normal_x: Lanes
    normal_y: Lanes


@helper
def samples_across(level: Floats, pose: Pose) -> tuple[Any, Any, Any]:
    """Every channel, or every map: ahead of the edge along its normal, behind it, and on it."""
    reach_x, reach_y = _SIDE_OFFSET * pose.normal_x, _SIDE_OFFSET * pose.normal_y
    return (
        _interpolate(level, pose.x + reach_x, pose.y + reach_y),
        _interpolate(level, pose.x - reach_x, pose.y - reach_y),
        _interpolate(level, pose.x, pose.y),
    )


@helper
def _within(level: Floats, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    return min(max(x, 0), level.shape[1] - 1), min(max(y, 0), level.shape[0] - 1)


@helper
def _interpolate(level: Floats, x: Lanes, y: Lanes) -> Any:
    x, y = _within(level, x, y)
    left, top = math.floor(x), math.floor(y)
    right, bottom = _within(level, left + 1, top + 1)
    upper = between(pixels_at(level, top, left), pixels_at(level, top, right), x - left)
    lower = between(pixels_at(level, bottom, left), pixels_at(level, bottom, right), x - left)
    return transposed(between(upper, lower, y - top))


@helper
def nearest_sample(level: Floats, x: Lanes, y: Lanes) -> Any:
    column, row = _within(level, x + 0.5, y + 0.5)
    return transposed(pixels_at(level, row, column))
