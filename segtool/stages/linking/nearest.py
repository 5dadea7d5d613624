"""The nearest few of many points. SciPy's k-d tree takes longer to import than a clip to link."""

import numpy as np

from segtool.structures.arrays import Array, Totals
from segtool.structures.compiled import kernel


def nearest(points: Array, places: Array, count: int) -> Array:
    """For each place, the indices of `count` points, the nearest first. Rows are z, y and x."""
    order = np.argsort(points[:, 1], kind="stable")
    points, found = points[order], np.empty((len(places), count), np.int64)
    _search(points, places, np.searchsorted(points[:, 1], places[:, 1]), np.empty(count), found)
    return np.asarray(order[found])


@kernel
def _search(points: Array, places: Array, starts: Totals, squares: Array, found: Totals) -> None:
    """Looks down and up from each place, until the rows alone are too far apart."""
    for place in range(len(places)):
        for rank in range(len(squares)):
            squares[rank] = np.inf
        for step in range(-1, 2, 2):
            point = starts[place] + min(step, 0)
            while 0 <= point < len(points):
                if (points[point, 1] - places[place, 1]) ** 2 >= squares[-1]:
                    break
                square = 0.0
                for axis in range(3):
                    square += (points[point, axis] - places[place, axis]) ** 2
                rank = len(squares) - 1
                if square < squares[rank]:
                    while rank and square < squares[rank - 1]:
                        squares[rank] = squares[rank - 1]
                        found[place, rank] = found[place, rank - 1]
                        rank -= 1
                    squares[rank], found[place, rank] = square, point
                point += step
