"""The generated files in docs/examples."""

import numpy as np
import rasterio
from scipy.ndimage import gaussian_filter

from scripts.manual.guides import DOCS
from scripts.moving_scenes import moving_cells, write_clip
from scripts.parcels import parcels

EXAMPLES = DOCS / "examples"
# Red, green, blue and near-infrared of two green crops, stubble and bare soil.
COVERS = np.array([[45, 85, 45, 200], [70, 110, 55, 230], [165, 150, 95, 185], [120, 95, 75, 125]])


def write_farm():
    """Fields in four bands, with pixels of 10 m."""
    random, (_, field) = np.random.default_rng(0), parcels(0)
    numbers = np.arange(field.max() + 1)
    spectra = COVERS[numbers % len(COVERS)] * random.normal(1, 0.07, (len(numbers), 1))
    grain = gaussian_filter(random.normal(0, 14, (*field.shape, 1)), (1, 1, 0))
    bands = np.moveaxis(spectra[field] + grain, 2, 0).clip(0, 255).astype(np.uint8)
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500000, 0, -10, 4600000)}
    storage = {"dtype": "uint8", "photometric": "minisblack", "compress": "deflate", "predictor": 2}
    with rasterio.open(
        EXAMPLES / "farm.tif", "w", "GTiff", *field.shape[::-1], len(bands), **place, **storage
    ) as file:
        file.write(bands)


def clip_of_cells():
    """The frames, the truth, and each daughter's mother."""
    return moving_cells(0, frames=20, count=9)


def write_examples():
    EXAMPLES.mkdir(exist_ok=True)
    write_farm()
    write_clip(EXAMPLES / "cells.mp4", clip_of_cells()[0], rate=10)
