"""Colour and texture at each pixel, and a pyramid of their local means."""

import math

import cv2
import numpy as np

from segtool.stages.learned.lanes import read, write
from segtool.structures.arrays import Array, Bytes, Floats
from segtool.structures.compiled import helper, kernel, single, unsigned

# Texture channels hold square roots, so that one strong edge does not drown its surroundings.
# The two of orientation are a vector at twice the gradient's angle, which ignores its sign.
LIGHTNESS, RED_GREEN, YELLOW_BLUE, GRAIN, GRADIENT, CHROMA_GRADIENT, UPRIGHT, DIAGONAL = range(8)
CHANNELS = 8
PYRAMID_LEVELS = 4  # at 1/2 to 1/16 of the size
_STRETCH = 256  # pixels whose samples stay in the nearest cache


def pixel_channels(image: Bytes, axes: Floats, gradient: Floats) -> Floats:
    """Colour and texture at each pixel, as CHANNELS x H x W.

    Args:
        image: H x W x bands, including a frame one pixel wide. The frame copies the channels of its
            neighbours.
        axes: From `colour_axes`.
        gradient: H x W, the gradient's magnitude in grey levels per pixel.
    """
    channels = np.empty((CHANNELS, *image.shape[:2]), np.float32)
    project_colours(image, axes, channels[:3])
    np.sqrt(gradient, out=channels[GRADIENT])
    _texture(channels.reshape(CHANNELS, -1), image.shape[1])
    channels[:, :, 0], channels[:, :, -1] = channels[:, :, 1], channels[:, :, -2]
    channels[:, 0], channels[:, -1] = channels[:, 1], channels[:, -2]
    return channels


def project_colours(image: Bytes, axes: Floats, planes: Floats) -> None:
    """Fill each of the planes with the image's value along one colour axis."""
    _project(
        np.require(image, requirements=["C", "W"]).ravel(), axes, planes.reshape(len(planes), -1)
    )


def pyramid(channels: Floats) -> tuple[Array, ...]:
    """Local means of the channels, at 1/2 to 1/16 of the size.

    Each level is H x W x CHANNELS, with its pixel i centred on pixel 2i of the one before.
    """
    levels, planes = [], channels
    for _ in range(PYRAMID_LEVELS):
        height, width = ((length + 1) // 2 for length in planes.shape[1:])
        larger, planes = planes, np.empty((CHANNELS, height, width), np.float32)
        for source, target in zip(larger, planes, strict=True):
            cv2.pyrDown(source, target)
        levels.append(np.empty((height, width, CHANNELS), np.float32))
        _interleave(planes.reshape(CHANNELS, -1), levels[-1].reshape(-1, CHANNELS))
    return tuple(levels)


@kernel
def _interleave(planes: Floats, pixels: Floats) -> None:
    for pixel in range(len(pixels)):
        write(pixels[pixel], read(planes[:, pixel]))


@kernel
def _project(samples: Bytes, axes: Floats, channels: Floats) -> None:
    bands = axes.shape[1] - 1
    for axis in range(len(channels)):
        plane = channels[axis]
        if bands == 3:
            red, green, blue, offset = axes[axis, 0], axes[axis, 1], axes[axis, 2], axes[axis, 3]
            for pixel in range(len(plane)):
                total = offset + red * single(samples[3 * pixel])
                total += green * single(samples[3 * pixel + 1])
                plane[pixel] = total + blue * single(samples[3 * pixel + 2])
            continue
        for pixel in range(len(plane)):
            plane[pixel] = axes[axis, bands]
        for first in range(0, len(plane), _STRETCH):
            part = plane[first : first + _STRETCH]
            for band in range(bands):
                weight, values = axes[axis, band], samples[first * bands + band :]
                for pixel in range(len(part)):
                    part[pixel] += weight * single(values[unsigned(pixel * bands)])


@kernel
def _texture(channels: Floats, width: int) -> None:
    light, red_green, yellow_blue = channels[LIGHTNESS], channels[RED_GREEN], channels[YELLOW_BLUE]
    grain, chroma = channels[GRAIN], channels[CHROMA_GRADIENT]
    upright, diagonal = channels[UPRIGHT], channels[DIAGONAL]
    inner = len(light) - 2 * width
    for above in range(inner):
        across, down = _differences(light, above, width)
        energy = across * across + down * down
        scale = single(1) / (math.sqrt(math.sqrt(energy)) * math.sqrt(energy) + single(0.1))
        upright[unsigned(above + width)] = (across * across - down * down) * scale
        diagonal[unsigned(above + width)] = single(2) * across * down * scale
    for above in range(inner):
        pixel = above + width
        around = light[unsigned(pixel - 1)] + light[unsigned(pixel + 1)]
        around += light[above] + light[unsigned(pixel + width)]
        grain[unsigned(pixel)] = math.sqrt(abs(single(0.25) * around - light[unsigned(pixel)]))
    for above in range(inner):
        first, second = _differences(red_green, above, width)
        third, fourth = _differences(yellow_blue, above, width)
        chroma[unsigned(above + width)] = math.sqrt(
            abs(first) + abs(second) + abs(third) + abs(fourth)
        )


@helper
def _differences(plane: Floats, above: int, width: int) -> tuple[float, float]:
    """The central differences across and down, at the pixel one row below the index `above`."""
    pixel = above + width
    across = plane[unsigned(pixel + 1)] - plane[unsigned(pixel - 1)]
    return single(0.5) * across, single(0.5) * (plane[unsigned(pixel + width)] - plane[above])
