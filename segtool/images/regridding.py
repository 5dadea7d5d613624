"""A georeferenced image on the grid of another, as for bands of several resolutions."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from segtool.errors import ImageError
from segtool.images.image import ALL, Derived, Header, Image, Window
from segtool.pipelines.ranges.nodata import finite, valid_in_all
from segtool.structures.arrays import Array

_PROJECTION_KEYS = (3072, 2048)  # the EPSG codes of a projected and of a geographic CRS


def on_grid_of(grid: Header, image: Image, name: str) -> Image:
    """The image on the pixel grid of `grid`, resampled if need be. `name` is for messages."""
    own = image.header
    ours, theirs = (each.georeference and each.georeference.transform for each in (grid, own))
    is_same_size = (own.height, own.width) == (grid.height, grid.width)
    if not (ours and theirs):
        if is_same_size:
            return image
        raise ImageError(
            f"{name} is {own.width} x {own.height} pixels, and the image {grid.width} x "
            f"{grid.height}. Only georeferenced files may differ in size."
        )
    if not _share_a_crs(grid, own):
        raise ImageError(f"{name} is in another CRS than the image. Reproject it with gdalwarp.")
    # From the grid's (column, row, 1) to the image's.
    matrices = [np.array([[*t[1:3], t[0]], [*t[4:], t[3]], [0, 0, 1]]) for t in (theirs, ours)]
    matrix = np.linalg.solve(*matrices)
    corners = np.array([[0, grid.width, 0], [0, 0, grid.height], [1, 1, 1]])
    if is_same_size and np.abs(matrix @ corners - corners).max() < 0.01:
        return image
    if abs(matrix[0, 1]) * grid.height + abs(matrix[1, 0]) * grid.width > 0.01:
        raise ImageError(f"{name} is turned against the image. Align it with gdalwarp.")
    for (start, end), length in zip(
        np.sort((matrix @ corners)[[[0, 0], [1, 1]], [[0, 1], [0, 2]]]),
        (own.width, own.height),
        strict=True,
    ):
        if end <= 0 or start >= length:
            raise ImageError(f"{name} lies elsewhere on the map than the image.")
    return Resampled(image, grid, matrix)


def _share_a_crs(first: Header, second: Header) -> bool:
    places = [place for place in (first.georeference, second.georeference) if place]
    codes = [next(filter(None, map(place.key, _PROJECTION_KEYS)), None) for place in places]
    return None in codes or codes[0] == codes[1] or places[0].crs() == places[1].crs()


class Resampled(Derived):
    """Coarser pixels are interpolated linearly, and finer ones averaged. Outside is no data."""

    def __init__(self, image: Image, grid: Header, matrix: Array) -> None:
        size: dict[str, Any] = {"height": grid.height, "width": grid.width}
        super().__init__(replace(image.header, georeference=grid.georeference, **size), image)
        self._matrix = matrix

    def read(self, plane: int, rows: slice = ALL, columns: slice = ALL) -> Window:
        source, matrix, (down, across) = self.sources[0], self._matrix, self.spans(rows, columns)
        from_rows, vertical = _weights(down, matrix[1, 1], matrix[1, 2], source.header.height)
        from_columns, horizontal = _weights(across, matrix[0, 0], matrix[0, 2], source.header.width)
        pixels, valid = source.read(plane, from_rows, from_columns)
        valid = valid_in_all(valid, finite(pixels))

        def spread(values: Array) -> Array:
            return np.asarray(vertical @ (horizontal @ values.T).T)

        weight = np.outer(vertical.sum(1), horizontal.sum(1)) if valid is None else spread(valid)
        has_data = weight >= 0.5
        result = np.empty((len(down), len(across), pixels.shape[2]), pixels.dtype)
        for band in range(pixels.shape[2]):
            values = pixels[..., band] if valid is None else np.where(valid, pixels[..., band], 0)
            mean = spread(values) / np.maximum(weight, 0.5)
            result[..., band] = mean if result.dtype.kind == "f" else np.rint(mean)
        return result, valid_in_all(has_data)


def _weights(targets: range, scale: float, offset: float, length: int) -> tuple[slice, Any]:
    """Along one axis: the source pixels needed, and each one's share in each target pixel."""
    from scipy.sparse import csr_array

    centres = offset + scale * (np.array(targets)[:, None] + 0.5)
    half = max(abs(scale), 1) / 2
    touched = np.floor(centres - half) + np.arange(math.ceil(2 * half) + 1)
    overlap = np.minimum(touched + 1, centres + half) - np.maximum(touched, centres - half)
    shares = overlap.clip(min=0) / (2 * half) * ((centres >= 0) & (centres <= length))
    sources = touched.clip(0, length - 1).astype(np.int64)  # The edge is repeated.
    first, end = int(sources.min()), int(sources.max()) + 1
    places = np.indices(sources.shape)[0].ravel(), sources.ravel() - first
    return slice(first, end), csr_array((shares.ravel(), places), (len(targets), end - first))
