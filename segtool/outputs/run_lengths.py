"""A label image as runs of equal pixels along its rows: memory follows boundary length."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segtool.structures.arrays import Array
from segtool.structures.compiled import kernel

_THIN_STRIP_PIXELS = 1 << 18


class Runs(NamedTuple):
    """Runs in raster order, inside a frame of label 0 that is one pixel thick.

    The frame spares kernels every test for the image's edge. A run ends where the next starts.
    """

    start: NDArray[np.int32]  # first column: -1 and `width` for the frame
    label: NDArray[np.int32]
    above: NDArray[np.int32]  # the run that holds the pixel above this run's first
    below: NDArray[np.int32]
    row_first: NDArray[np.int32]  # row y has the runs row_first[y + 1] : row_first[y + 2]
    height: int
    width: int
    regions: int  # the largest label


def thin_strips(strips: Iterable[Array]) -> Iterator[Array]:
    """Cut full-width strips into thinner ones that fit the processor's cache."""
    for strip in strips:
        rows = max(1, _THIN_STRIP_PIXELS // strip[0].size)
        for top in range(0, len(strip), rows):
            yield strip[top : top + rows]


def find_runs(strips: Iterable[Array]) -> Runs:
    """Encode a label image that is given as full-width strips of rows, from the top."""
    pieces = [_runs_of_strip(strip) for strip in thin_strips(strips)]
    width = int(pieces[0][0][-1])
    frame = (np.array([-1, width]), np.array([0, 0]))
    start, label = (
        np.concatenate(parts, dtype=np.int32) for parts in zip(frame, *pieces, frame, strict=True)
    )
    row_first = np.append(np.flatnonzero(start == -1), len(start)).astype(np.int32)
    above, below = np.zeros_like(start), np.zeros_like(start)
    runs = Runs(start, label, above, below, row_first, len(row_first) - 3, width, int(label.max()))
    _link_rows(runs)
    return runs


def _runs_of_strip(strip: Array) -> tuple[Array, Array]:
    rows, width = strip.shape
    is_start = np.ones((rows, width + 2), bool)
    np.not_equal(strip[:, 1:], strip[:, :-1], out=is_start[:, 2:-1])
    row, column = np.divmod(np.flatnonzero(is_start), width + 2)
    column -= 1
    label = strip[row, column % width].astype(np.int32)
    label[(column < 0) | (column == width)] = 0
    return column.astype(np.int32), label


@kernel
def _link_rows(runs: Runs) -> None:
    for row in range(runs.height + 1):
        upper, lower = runs.row_first[row], runs.row_first[row + 1]
        upper_end, lower_end = lower, runs.row_first[row + 2]
        while upper < upper_end and lower < lower_end:
            upper_start, lower_start = runs.start[upper], runs.start[lower]
            if upper_start <= lower_start:
                runs.below[upper] = lower - (upper_start < lower_start)
            if lower_start <= upper_start:
                runs.above[lower] = upper - (lower_start < upper_start)
            upper += upper_start <= lower_start
            lower += lower_start <= upper_start
