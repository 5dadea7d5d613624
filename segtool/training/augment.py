"""A labelled image as another instrument, on another day, might have taken it."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from segtool.structures.arrays import Array, Bytes, Labels


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """A factor between the two, as likely to lie in one octave as in another."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_view(
    rng: np.random.Generator,
    image: Bytes,
    truths: Sequence[Array],
    scale: float,
    shape: tuple[int, int],
    *,
    upright: bool = False,
) -> tuple[Bytes, list[Labels]]:
    """A random window of an image and of its truths, after scaling and a random turn.

    Past its edges the image is reflected, so one label may lie in several pieces.

    Args:
        rng: Draws the place, the turn and a slight stretch.
        image: Rows x columns x bands.
        truths: Label images of the same size.
        scale: A length in the view over that in the image, roughly.
        shape: The view's rows and columns.
        upright: Only mirror, and never turn, as suits photographs.
    """
    angle = 0 if upright else rng.choice([float(rng.integers(4)), rng.uniform(0, 4)]) * math.pi / 2
    cosine, sine = round(math.cos(angle), 9), round(math.sin(angle), 9)
    turn = np.array([[cosine, -sine], [sine, cosine]]) * (rng.choice([-1, 1]), 1)
    # Resampling smooths noise and texture, so some views keep the image's own pixels.
    is_exact = 0.75 < scale < 1.33 and rng.random() < 0.5
    scales = np.ones(2) if is_exact else scale * np.exp(rng.uniform(-0.1, 0.1, 2))
    size, half = np.array(image.shape[1::-1]), np.array(shape[::-1]) / 2
    reach = np.abs(turn) @ half / scales
    margin = np.minimum(reach if upright else half / scales, size / 2)
    centre = rng.uniform(0.6 * margin, size - 0.6 * margin).clip(margin, size - margin)
    start = np.maximum(centre - reach - 2, 0).astype(int)
    end = np.minimum(centre + reach + 3, size).astype(int)
    view = np.s_[start[1] : end[1], start[0] : end[0]]
    width, height = np.rint((end - start) * scales).astype(int).clip(1)
    mapping = np.column_stack(
        [turn, np.rint((centre - start) * scales - turn @ (half - 0.5) - 0.5)]
    )

    def warped(layer: Array, scaling: int, turning: int) -> Array:
        scaled = cv2.resize(layer, (width, height), interpolation=scaling)
        flags = turning | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(scaled, mapping, shape[::-1], None, flags, cv2.BORDER_REFLECT)

    scaling = cv2.INTER_AREA if scale < 0.8 else cv2.INTER_CUBIC
    turning = cv2.INTER_CUBIC if cosine * sine else cv2.INTER_NEAREST
    bands = [warped(band, scaling, turning) for band in np.moveaxis(image[view], 2, 0)]
    labels = [
        warped(truth[view].astype(np.float32), cv2.INTER_NEAREST_EXACT, cv2.INTER_NEAREST)
        for truth in truths
    ]
    return np.dstack(bands), [each.astype(np.int32) for each in labels]


def random_hues(rng: np.random.Generator, image: Bytes) -> Bytes:
    """Turn three bands' colours about the grey axis, and perhaps mirror them."""
    turn, _ = cv2.Rodrigues(np.full(3, rng.uniform(0, 2 * math.pi) / math.sqrt(3)))
    return np.asarray(cv2.transform(image, turn[rng.permutation(3)]), np.uint8)


def random_exposure(rng: np.random.Generator, image: Bytes, strength: float = 1.0) -> Bytes:
    """Change the contrast, the tone curve, the focus and the noise. `strength` is from 0 to 1."""
    light: Array = (image.astype(np.float32) / 255) ** log_uniform(rng, 0.7, 1.4) ** strength
    mean = light.mean()
    most = min(max(1.1 / (float(np.ptp(light)) + 1e-3), 1), 4)
    gain = log_uniform(rng, 0.5 ** (strength * rng.choice([1, 1, 2])), most**strength)
    light = (light - mean) * gain + mean
    lowest, highest = sorted([-float(light.min()), float(1 - light.max())])
    light += rng.uniform(lowest, highest) * strength * rng.random()
    if rng.random() < 0.2 * strength:
        light = np.atleast_3d(cv2.GaussianBlur(light, (0, 0), rng.uniform(0.5, 1.5)))
    if rng.random() < 0.55 * strength:
        noise = rng.standard_normal(light.shape[: rng.choice([2, 3])], np.float32)
        noise = np.atleast_3d(
            cv2.GaussianBlur(noise, (0, 0), float(rng.choice([0.1, rng.uniform(0.4, 1.2)])))
        )
        contrast = float(np.ptp(light[::2, ::2]))
        light += noise * np.float32(log_uniform(rng, 0.008, 0.1) * contrast / noise.std())
    return np.asarray(np.rint(255 * light).clip(0, 255), np.uint8)
