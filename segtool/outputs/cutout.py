"""The picture with its background transparent."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from segtool.images.image import Image
from segtool.outputs.display import Picture
from segtool.outputs.encode import File, write_lossless
from segtool.outputs.planes import LabelPlane
from segtool.profiles.schema import Profile
from segtool.structures.arrays import Array, Mask


def write_cutout(file: File, image: Image, results: Sequence[LabelPlane], profile: Profile) -> str:
    """RGBA at full size."""
    planes = (
        partial(_object_rows, Picture(image, plane, profile), result)
        for plane, result in enumerate(results)
    )
    return write_lossless(file, image, planes)


def cut_out(picture: Array, is_kept: Mask) -> Array:
    """RGBA. The rest is black as well as transparent, since many programs ignore alpha."""
    opaque = np.dstack([picture, np.full(is_kept.shape, 255, np.uint8)])
    opaque *= is_kept[..., np.newaxis]
    return opaque


def _object_rows(picture: Picture, result: LabelPlane, rows: slice) -> Array:
    labels = result.label_rows(rows)
    return cut_out(picture.rows(rows), ~result.is_background[labels] & (labels != 0))
