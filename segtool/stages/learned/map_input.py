"""What the map network is given, what it gives, and its shape."""

from typing import NamedTuple, cast

import cv2
import numpy as np

from segtool.stages.learned.channels import project_colours
from segtool.structures.arrays import Array, Bytes, Floats

# The maps, at half the size of the image. RADIUS is a natural logarithm, of pixels; TO_CENTRE_X
# and TO_CENTRE_Y are in radii; DEPTH is 0 on an outline and 1 furthest from it. The rest are log
# odds: of an object to count, of a boundary, of a scene rather than a field, and of background.
OBJECT, BOUNDARY, SCENE, GROUND, TO_CENTRE_X, TO_CENTRE_Y, RADIUS, DEPTH = range(8)
MAPS = 8
INPUTS = 4
STRIDE = 16  # of the coarsest layer: an input's sides are multiples of it

_CONTRAST_FLOOR = 2.0  # grey levels
_SURROUND = 2.5  # the reach of the local mean and contrast, in blocks of 8 pixels


class Layer(NamedTuple):
    """A rectified convolution. With `skip`, its input is doubled and added to that layer."""

    inputs: int
    units: int
    size: int = 3
    stride: int = 1
    skip: int | None = None


# A U-Net (Ronneberger, Fischer and Brox, 2015). A last 1 x 1 layer, not rectified, gives the maps.
LAYERS = (
    Layer(INPUTS, 16, size=4, stride=2),
    Layer(16, 16),
    Layer(16, 32, stride=2),
    Layer(32, 32),
    Layer(32, 64, stride=2),
    Layer(64, 64),
    Layer(64, 128, stride=2),
    Layer(128, 128),
    Layer(128, 128),
    Layer(128, 64),
    Layer(64, 64, skip=5),
    Layer(64, 32),
    Layer(32, 32, skip=3),
    Layer(32, 16),
    Layer(16, 16, skip=1),
)


def map_input(image: Bytes, axes: Floats) -> Floats:
    """H x W x INPUTS: each colour axis against its surroundings, and plain lightness.

    Dividing by the local contrast makes faint objects look like bright ones, wherever they lie.
    The image's sides are multiples of STRIDE.
    """
    colour = np.empty((3 if image.shape[2] > 1 else 1, *image.shape[:2]), np.float32)
    project_colours(image, axes, colour)
    planes = np.zeros((INPUTS, *image.shape[:2]), np.float32)
    away = planes[: len(colour)]
    for plane, difference in zip(colour, away, strict=True):
        np.subtract(plane, _surround(plane), out=difference)
    squared = np.einsum("cij,cij->ij", away, away)
    away /= np.sqrt(cv2.addWeighted(_surround(squared), 1, squared, 1 / 9, _CONTRAST_FLOOR**2))
    planes[3] = colour[0] / 128 - 1
    return cast(Floats, cv2.merge(list(planes)))


def _surround(image: Array) -> Array:
    height, width = image.shape[:2]
    blocks = cv2.resize(image, (width // 8, height // 8), interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(blocks, (13, 13), _SURROUND), (width, height))
