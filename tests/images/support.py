import csv

import numpy as np
import pytest

from segtool.images import read as reading
from segtool.profiles.load import load_profile


def settings(**values):
    return load_profile("default", {f"input.{key}": value for key, value in values.items()}).input


def read(path, **values):
    return reading.read_image(path, settings(**values))


def header_of(path, **values):
    return reading.read_header(path, settings(**values))


def opened(path, **values):
    return reading.open_image(path, settings(**values))


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(1, np.iinfo(dtype).max, shape, dtype)


def rows_of(path):
    with path.open(newline="") as table:
        return list(csv.DictReader(table, delimiter="\t"))


def write_raster(path, pixels, driver="GTiff", size=10, corner=(500000, 4000000), **options):
    """Height x width x bands through GDAL, in UTM unless `crs` says otherwise."""
    rasterio = pytest.importorskip("rasterio")
    pixels = np.atleast_3d(pixels)
    height, width, bands = pixels.shape
    transform = rasterio.Affine(size, 0, corner[0], 0, -size, corner[1])
    options = {"crs": "EPSG:32633", "transform": transform, "dtype": pixels.dtype} | options
    names = options.pop("names", ())
    with rasterio.open(path, "w", driver, width, height, bands, **options) as file:
        file.write(pixels.transpose(2, 0, 1))
        for band, name in enumerate(names, 1):
            file.set_band_description(band, name)
    return path
