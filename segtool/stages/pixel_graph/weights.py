"""The weights of the edges between pixels (Fahad and Morris, section 2)."""

import math

import numpy as np

from segtool.stages.pixel_graph.edges import bar_missing_edges, direction_steps
from segtool.stages.smoothing import fill_no_data, smooth_bands
from segtool.structures.arrays import Bytes, Floats, Map, Mask, Totals
from segtool.structures.compiled import kernel, single

REACH = 4  # of the smoothing each way, in sigmas, as in OpenCV
STRIP_SAMPLES = 1 << 20
_STRETCH = 1024  # pixels whose sums stay in the nearest cache


def edge_weights(
    image: Bytes, valid: Mask | None, sigma: float, neighbours: int, map_: Map = map
) -> Floats:
    """The Euclidean distance in colour between each pixel and its neighbours, after smoothing.

    Args:
        image: H x W x bands.
        valid: H x W, true where there is data. None if there is everywhere.
        sigma: Of the Gaussian that smooths each band, in pixels.
        neighbours: 4 or 8.
        map_: Runs the strips of rows.

    Returns:
        Directions x H x W, in grey levels, in the order of `edges.DIRECTIONS`. An edge that leaves
        the image or touches no data has an infinite weight.
    """
    height, width, _ = image.shape
    image, steps = fill_no_data(image, valid), direction_steps(width, neighbours)
    weights = np.empty((len(steps), height, width), np.float32)
    margin = math.ceil(REACH * sigma) + 2
    rows = max(STRIP_SAMPLES // image[0].size, 8 * margin)

    def weigh_strip(top: int) -> None:
        first = max(top - margin, 0)
        bands = smooth_bands(image[first : top + rows + margin], sigma, reach=REACH)
        pixels = top * width, min(top + rows, height) * width
        flat = weights.reshape(len(steps), -1)
        _weigh(bands.reshape(len(bands), -1), first * width, steps, *pixels, flat)

    list(map_(weigh_strip, range(0, height, rows)))
    bar_missing_edges(weights, valid, math.inf)
    return weights


@kernel
def _weigh(
    bands: Floats, origin: int, steps: Totals, start: int, end: int, weights: Floats
) -> None:
    """The edges from the pixels start..end that stay in the image. `bands` begins at `origin`."""
    for first in range(start, end, _STRETCH):
        for direction in range(len(steps)):
            step = steps[direction]
            last = min(first + _STRETCH, end, weights.shape[1] - step)
            sums = weights[direction, first : max(last, first)]
            for pixel in range(len(sums)):
                sums[pixel] = 0
            for band in range(len(bands)):
                here, there = bands[band, first - origin :], bands[band, first - origin + step :]
                for pixel in range(len(sums)):
                    difference = single(there[pixel] - here[pixel])
                    sums[pixel] += difference * difference
            for pixel in range(len(sums)):
                sums[pixel] = math.sqrt(sums[pixel])
