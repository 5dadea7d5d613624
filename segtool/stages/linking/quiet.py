"""Averages a plane of a Z stack with its neighbours, but only as far as they differ by noise.

Planes that lie far apart show different things, and their mean would join objects that lie on top
of each other. Giving each neighbour the weight w adds w times the second difference along Z. The
squared error is least when w is a third of the share of that difference which is noise.
"""

import math

import cv2
import numpy as np

from segtool.structures.arrays import Floats

_SIGMA = 1.0  # pixels
_MOST_WEIGHT = 0.25  # so that a plane counts as much as both its neighbours
# What each filter multiplies the variance of white noise by.
_LAPLACIAN_GAIN, _GAUSSIAN_GAIN = 20, 1 / (4 * math.pi * _SIGMA**2)


def averaged_as_noise_warrants(plane: Floats, second_difference: Floats) -> Floats:
    """The plane, smoothed and mixed with its neighbours as far as they differ from it by noise.

    `second_difference` is the sum of both neighbouring planes, less twice this one.
    """
    noise = cv2.norm(cv2.Laplacian(second_difference, -1), cv2.NORM_L2SQR) / _LAPLACIAN_GAIN
    smooth, change = (cv2.GaussianBlur(each, (0, 0), _SIGMA) for each in (plane, second_difference))
    share = _GAUSSIAN_GAIN * noise / (cv2.norm(change, cv2.NORM_L2SQR) or 1)
    return np.asarray(smooth + min(share / 3, _MOST_WEIGHT) * change, np.float32)
