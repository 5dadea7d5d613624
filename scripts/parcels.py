"""A generated scene with known classes, and strokes to teach them."""

import numpy as np
from scipy.ndimage import gaussian_filter

FIELDS, CROPS = 40, 4


def parcels(seed):
    """Fields of four crops in six bands, of which the first three tell nothing.

    Returns the pixels, and each one's field. Field n has crop n % CROPS.
    """
    rng = np.random.default_rng(seed)
    centres = rng.uniform(0, 256, (FIELDS, 2))
    away = np.indices((256, 256))[..., np.newaxis] - centres.T[:, np.newaxis, np.newaxis]
    field = np.hypot(*away).argmin(axis=2)
    spectra = np.array([[9, 9, 9, 5, 9, 14], [9, 9, 9, 14, 9, 5], [9, 9, 9, 9, 14, 9], [9] * 6])
    means = 100 * spectra[np.arange(FIELDS) % CROPS] + rng.normal(0, 40, (FIELDS, 6))
    grain = gaussian_filter(rng.normal(0, 120, (256, 256, 6)), (1, 1, 0))
    return np.uint16(means[field] + grain), field


def crop_shapes(field, shape_type="line"):
    """For LabelMe: five short lines, or small rectangles, for each crop."""
    middles = (np.argwhere(field == number).mean(axis=0)[::-1] for number in range(5 * CROPS))
    return [
        {
            "label": f"crop {number % CROPS}",
            "shape_type": shape_type,
            "points": [list(middle - 4), list(middle + 4)],
        }
        for number, middle in enumerate(middles)
    ]


def shares_right(result, field):
    """Of a result's regions, and of its pixels: those that have their crop's class."""
    true, labels = field % CROPS + 1, range(1, result.regions + 1)
    commonest = [np.bincount(true[result.labels == label]).argmax() for label in labels]
    by_region = np.mean(np.equal(commonest, result.classes[1:]))
    return float(by_region), float(np.mean(np.take(result.classes, result.labels) == true))
