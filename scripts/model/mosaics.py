"""Untidy fields with no ground: tissue between membranes, and grains that differ by tint.

Their cells are of all sizes and often concave, and as rough inside as any ground. Without them a
model takes whatever it cannot make out for background.
"""

import numpy as np

from scripts.model.fields import specks, thick_walls
from scripts.model.layouts import packed, wall_distance
from scripts.model.scenes import blur, mottle
from segtool.structures.boundaries import find_boundaries
from segtool.structures.union_find import number_groups
from segtool.training.augment import log_uniform


def _cells(rng, shape, radius):
    """Small cells, of which runs of neighbours have fused, with crooked outlines."""
    labels = np.ascontiguousarray(packed(rng, shape, radius)[0])
    pairs = find_boundaries(labels, 4 * int(labels.max())).ends
    eager = rng.random(labels.max() + 1) ** 2
    fused = rng.random(len(pairs)) < rng.uniform(0.2, 1.1) * eager[pairs].min(axis=1)
    rows, columns = (
        np.rint(
            places
            + rng.uniform(0, 3) * mottle(rng, shape, 6)
            + rng.uniform(0, 1) * mottle(rng, shape, 2.5)
        )
        .clip(0, side - 1)
        .astype(int)
        for places, side in zip(np.indices(shape), shape, strict=True)
    )
    return number_groups(len(eager), pairs[fused])[labels[rows, columns]]


def _roughness(rng, shape, scales):
    return (
        sum(rng.uniform(0.2, 1) * mottle(rng, shape, scale) for scale in scales)
        / len(scales) ** 0.5
    )


def tissue(rng, shape):
    radius = log_uniform(rng, 8, 25)
    labels = _cells(rng, shape, radius)
    depth, count = wall_distance(labels), labels.max() + 1
    light = (
        rng.uniform(0.15, 0.55)
        * _roughness(rng, shape, (0.6, 1.2, 2.5))
        * rng.lognormal(0, 0.3, count)[labels]
    )
    light -= np.abs(rng.normal(0, rng.uniform(0.05, 0.25), count))[labels]
    light += rng.uniform(0, 0.12) * mottle(rng, shape, radius / 2)
    for _ in range(rng.integers(0, 3)):  # vesicles, hollow or not
        dots = specks(rng, shape, rng.uniform(0.8, 2.2), rng.random())
        dots = 2 * np.abs(dots - blur(dots, 1.3)) if rng.random() < 0.5 else dots
        light -= rng.uniform(0.3, 0.9) * dots * (rng.random(count) < 0.6)[labels]
    if rng.random() < 0.6:  # organelles, with a membrane of their own
        lumps = mottle(rng, shape, radius * rng.uniform(0.4, 0.9)) > rng.uniform(0.8, 1.6)
        body = blur(blur(lumps & (depth > 4), 2) > 0.5, 0.9)
        light -= body * (rng.uniform(0.3, 0.8) + 0.2 * mottle(rng, shape, 1)) + body * (1 - body)
    widths = log_uniform(rng, 0.9, 2.8) * np.exp(rng.uniform(0.1, 0.45) * mottle(rng, shape, 6))
    # Cells round off, which leaves a wedge of wall where three meet.
    corners = (blur(depth < 1, 3) - 0.2).clip(0) * rng.uniform(0, 14)
    wall = np.exp(-(((depth - corners).clip(0) / widths) ** 2))
    strength = np.exp(rng.uniform(0.1, 0.35) * mottle(rng, shape, 5)) * (1.6 / widths).clip(0.5, 1)
    light = blur(light * (1 - wall / 2) - wall * strength, rng.uniform(0.3, 1))
    light *= rng.choice([1, 1, 1, -1]) * rng.uniform(28, 55) / light.std()
    gaps = thick_walls(depth, corners + 0.8 * widths)
    return (128 + light - light.mean())[:, :, None], labels * ~gaps


def grains(rng, shape):
    radius = log_uniform(rng, 7, 22)
    labels = _cells(rng, shape, radius)
    count, colourful = labels.max() + 1, rng.choice([0, 1, 1, 1])
    hues = rng.normal(size=(3, 1)) + colourful * rng.normal(size=(3, 3))
    tints = rng.normal(size=(count, 3)) * (1, 0.5, 0.25)
    if rng.random() < 0.5:  # two phases
        tints[:, 0] = 0.4 * tints[:, 0] + 2 * (rng.random(count) < rng.uniform(0.1, 0.5))
    image = blur(tints[labels] @ hues, log_uniform(rng, 0.7, 3))
    for hue in hues:
        rough = _roughness(rng, shape, (1, 2.5, radius / 2, radius))
        image += log_uniform(rng, 0.08, 0.55) * rough[:, :, None] * hue
    image *= rng.uniform(14, 38) / image.std(axis=(0, 1)).max()
    pits = rng.uniform(0, 70) * specks(rng, shape, rng.uniform(0.8, 2), 0.6 * rng.random())
    image += rng.uniform(1, 8) * mottle(rng, shape, 0.6)[:, :, None] - pits[:, :, None]
    return image - image.mean(axis=(0, 1)) + rng.uniform(80, 180) + colourful * rng.normal(
        0, 30, 3
    ), labels
