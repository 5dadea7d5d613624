"""Each region in its mean colour."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import starmap
from typing import TYPE_CHECKING

import numpy as np

from segtool.images.image import Image
from segtool.images.strips import row_strips
from segtool.outputs.display import Picture
from segtool.outputs.encode import File, RowReader, write_lossless
from segtool.outputs.planes import label_strips
from segtool.structures.arrays import Array
from segtool.structures.compiled import kernel

if TYPE_CHECKING:
    from segtool.pipelines.segmentation import Segmentation
    from segtool.profiles.schema import Profile


def write_mean(file: File, image: Image, results: Sequence[Segmentation], profile: Profile) -> str:
    """RGB, or RGBA with no-data transparent."""
    with_alpha = not all(strip.all() for result in results for strip in label_strips(result))

    def painter(plane: int, result: Segmentation) -> RowReader:
        colours = map(Picture(image, plane, profile).rows, row_strips(*result.shape))
        sums = _region_sums(zip(colours, label_strips(result), strict=True), result.regions)
        return partial(_painted, _palette(sums, with_alpha), result)

    return write_lossless(file, image, starmap(painter, enumerate(results)))


def _painted(palette: Array, result: Segmentation, rows: slice) -> Array:
    return palette.take(result.label_rows(rows), axis=0)


def _palette(sums: Array, with_alpha: bool) -> Array:
    palette = np.full((len(sums), 4 if with_alpha else 3), 255, np.uint8)
    palette[:, :3] = np.rint(sums[:, :3] / np.maximum(sums[:, 3:], 1))
    palette[0] = 0
    return palette


def _region_sums(strips: Iterable[tuple[Array, Array]], regions: int) -> Array:
    """For each label, its sums of R, G and B and then its area."""
    sums = np.zeros((regions + 1, 4), np.int64)
    for picture, labels in strips:
        _add_up(picture.reshape(-1, 3), np.ascontiguousarray(labels, np.int32).ravel(), sums)
    return sums


@kernel
def _add_up(colours: Array, labels: Array, sums: Array) -> None:
    for pixel in range(len(labels)):
        region = labels[pixel]
        for band in range(3):
            sums[region, band] += colours[pixel, band]
        sums[region, 3] += 1
