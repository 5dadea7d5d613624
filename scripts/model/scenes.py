"""Generated stained cells, drawings and pages, and the tools that all generated scenes use.

Each kind of scene is drawn from random parameters, and gives grey levels and true labels.
"""

import cv2
import numpy as np

from scripts.model.pages import layout
from segtool.training.augment import log_uniform


def blur(image, sigma):
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), max(sigma, 0.1)).reshape(image.shape)


def mottle(rng, shape, scale):
    """Smooth noise of unit variance, with features about `scale` pixels across."""
    step = max(scale / 1.5, 1)
    coarse = rng.normal(size=(int(shape[0] / step) + 3, int(shape[1] / step) + 3))
    field = cv2.resize(blur(coarse, scale / step), shape[::-1], interpolation=cv2.INTER_CUBIC)
    return (field - field.mean()) / field.std()


def lighting(rng, shape, strength):
    """A ramp, a vignette or slow waves, from 1 - strength to 1."""
    rows, columns = np.mgrid[: shape[0], : shape[1]] / max(shape)
    angle = rng.choice([0, np.pi / 2, rng.uniform(0, 2 * np.pi)])
    ramp = (columns * np.cos(angle) + rows * np.sin(angle)) * rng.choice([-1, 1])
    vignette = -((rows - rng.uniform(0.3, 0.7)) ** 2) - (columns - rng.uniform(0.3, 0.7)) ** 2
    field = (ramp, ramp, vignette, mottle(rng, shape, max(shape) / 4))[rng.integers(4)]
    return 1 - strength * (field.max() - field) / np.ptp(field)


def outline(rng, centre, radius, elongation, wobble, corners=32):
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    waves = sum(rng.normal() / k * np.cos(k * angles + rng.uniform(0, 7)) for k in (2, 3, 4, 5))
    reach = radius * np.exp(wobble * waves)
    points = reach * (np.cos(angles) * elongation**0.5 + 1j * np.sin(angles) / elongation**0.5)
    points = points * np.exp(1j * rng.uniform(0, 2 * np.pi)) + complex(*centre)
    return np.stack([points.real, points.imag], axis=1)


def footprint(points, canvas):
    """The window of `canvas` round an outline, and its mask there. Either may be empty."""
    left, top = np.maximum(points.min(axis=0).astype(int) - 2, 0)
    right, bottom = np.maximum(points.max(axis=0).astype(int) + 3, 0)
    view = np.s_[top:bottom, left:right]
    inside = np.zeros(canvas[view].shape, np.uint8)
    return view, fill(inside, points - (left, top), 1) if inside.size else inside


def fill(canvas, points, value):
    return cv2.fillPoly(canvas, [np.rint(points * 8).astype(np.int32)], value, shift=3)


def place_cells(rng, shape, radius):
    """Ovals that may touch and crowd, but hardly overlap. Also each one's height, from 0 to 1."""
    labels, dome = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    cover = log_uniform(rng, 0.01, 0.5)
    wanted = np.clip(int(cover * labels.size / (np.pi * radius**2)), 2, 220)
    longest, wobble, crowding = (
        log_uniform(rng, 1.2, 3.2),
        rng.uniform(0.03, 0.2),
        rng.uniform(0, 0.5),
    )
    spread, centres = rng.uniform(0.08, 0.3), []
    for _ in range(2 * wanted):
        centre = rng.uniform(0, 1, 2) * shape[::-1]
        if centres and rng.random() < crowding:
            angle = rng.uniform(0, 2 * np.pi)
            away = radius * rng.uniform(1.6, 2.6) * np.array([np.cos(angle), np.sin(angle)])
            centre = centres[rng.integers(len(centres))] + away
        size = max(radius * rng.lognormal(0, spread), 2.8)
        points = outline(rng, centre, size, rng.uniform(1, longest), wobble)
        view, inside = footprint(points, labels)
        if not inside.size:
            continue
        if inside.sum() < 15 or np.mean(labels[view][inside > 0] > 0) > 0.12:
            continue
        centres.append(centre)
        depth = np.minimum(cv2.distanceTransform(inside, cv2.DIST_L2, 3), size)
        height = np.sqrt(1 - (1 - depth / depth.max()) ** 2)
        labels[view][height > dome[view]] = len(centres)
        np.maximum(dome[view], height, out=dome[view])
        if len(centres) == wanted:
            break
    return labels, dome


def cell_density(rng, shape):
    """How much dye there is at each pixel, about 1 in a cell; the labels; the cells' radius."""
    radius = log_uniform(rng, 4, 24)
    labels, dome = place_cells(rng, shape, radius)
    each = rng.lognormal(0, rng.uniform(0.1, 0.5), labels.max() + 1)
    roundness = rng.uniform(-0.15, 0.9)
    density = each[labels] * (labels > 0) * (1 - roundness + roundness * dome)
    for scale in (rng.uniform(0.7, 1.8), radius * rng.uniform(0.12, 0.35)):
        density *= np.exp(log_uniform(rng, 0.03, 0.35) * mottle(rng, shape, max(scale, 0.7)))
    if rng.random() < 0.4:  # nucleoli, bright or dark
        spots = mottle(rng, shape, max(radius / 7, 1)) > rng.uniform(1.2, 2)
        density *= np.where(spots, log_uniform(rng, 0.4, 2.2), 1)
    focus = min(log_uniform(rng, 0.5, 2.6), radius / 3.5)
    return blur(density, focus), labels, radius


def fluorescent_cells(rng, shape):
    density, labels, radius = cell_density(rng, shape)
    density += rng.uniform(0, 0.5) ** 1.5 * blur(density, radius * rng.uniform(0.4, 1.5))  # haze
    if rng.random() < 0.3:  # faint cytoplasm and processes
        near = blur(labels > 0, 1.5 * radius)
        wisps = (
            mottle(rng, shape, radius * rng.uniform(0.3, 1)) + 4 * near / (near.max() + 1e-6) > 2
        )
        density += rng.uniform(0.02, 0.14) * blur(wisps, rng.uniform(1, 3))
    contrast = log_uniform(rng, 12, 220)
    ground = log_uniform(rng, 1, 60) * lighting(rng, shape, rng.uniform(0, 0.6))
    image = ground + contrast * density * lighting(rng, shape, rng.uniform(0, 0.5))
    noise = min(log_uniform(rng, 0.3, 10), contrast / 7) * np.sqrt(1 + rng.uniform(0, 3) * density)
    image = (image + noise * rng.normal(size=shape))[:, :, None]
    return image * (rng.permutation([1, rng.random(), 0.1]) if rng.random() < 0.12 else 1), labels


def stained_cells(rng, shape):
    """Dyes absorb light: dark nuclei in paler tissue or in cells of their own."""
    density, labels, radius = cell_density(rng, shape)
    tissue = np.zeros(shape)
    for scale in (1.0, radius / 3, 2 * radius):
        tissue += log_uniform(rng, 0.01, 0.09) * mottle(rng, shape, scale)
    if rng.random() < 0.4:
        tissue += rng.uniform(0.05, 0.3) * blur(
            mottle(rng, shape, 2 * radius) > 0, rng.uniform(1, 4)
        )
    if radius < 9 and rng.random() < 0.5:
        for label in range(1, min(labels.max() + 1, 60)):
            rows, columns = np.nonzero(labels == label)
            if len(rows):
                centre = np.array([columns.mean(), rows.mean()]) + rng.normal(0, radius, 2)
                body = outline(rng, centre, radius * rng.uniform(3, 7), 1.3, 0.2, corners=9)
                folds = fill(np.zeros(shape, np.float32), body, rng.uniform(0.08, 0.25))
                tissue += folds * (1 + 0.2 * rng.normal(size=shape))
        tissue = blur(tissue, 0.8)
    dye = np.array([rng.uniform(0.4, 1), 1, rng.uniform(0.15, 0.8)])
    dye = dye if rng.random() < 0.8 else rng.permutation(dye)
    counterstain = dye * rng.uniform(0.4, 1.3, 3)
    absorbed = density[:, :, None] * dye + (tissue + rng.uniform(0, 0.5))[:, :, None] * counterstain
    image = rng.uniform(200, 255) * np.exp(-log_uniform(rng, 0.5, 2) * absorbed)
    image = image * lighting(rng, shape, rng.uniform(0, 0.25))[:, :, None]
    image = image if rng.random() < 0.7 else image.mean(axis=2, keepdims=True)
    return image + log_uniform(rng, 0.5, 5) * rng.normal(size=image.shape), labels


def draw_curve(rng, labels, value):
    length = log_uniform(rng, 40, 420)
    bend = rng.choice([0, 0.01, 0.04]) * rng.normal() + rng.choice([0, 0.003]) * np.cumsum(
        rng.normal(size=int(length))
    )
    start = rng.choice([0, np.pi / 2, *rng.uniform(0, 2 * np.pi, 3)])
    path = np.cumsum(np.exp(1j * (start + np.cumsum(bend))))
    path += complex(*rng.uniform(0.1, 0.9, 2) * labels.shape[::-1]) - path.mean()
    centre = np.ones(labels.shape, np.uint8)
    cv2.polylines(centre, [np.rint([path.real, path.imag]).T.astype(np.int32).copy()], False, 0)
    distance = cv2.distanceTransform(centre, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    labels[distance <= log_uniform(rng, 1, 5.5)] = value


def draw_shape(rng, labels, value):
    centre, radius = rng.uniform(0, 1, 2) * labels.shape[::-1], log_uniform(rng, 4, 150)
    if rng.random() < 0.3:
        half = radius * np.exp(rng.uniform(-0.7, 0.7, 2))
        fill(labels, centre + half * [(-1, -1), (1, -1), (1, 1), (-1, 1)], value)
    else:
        corners = rng.choice([3, 4, 6, 48, 48, 48])
        fill(
            labels,
            outline(rng, centre, radius, rng.uniform(1, 2), rng.uniform(0, 0.3), corners),
            value,
        )


def draw_ring(rng, labels, value):
    centre, radius = rng.uniform(0.1, 0.9, 2) * labels.shape[::-1], log_uniform(rng, 10, 70)
    points = outline(rng, (0, 0), radius, rng.uniform(1, 1.5), rng.uniform(0, 0.1))
    fill(labels, centre + points, value)
    fill(labels, centre + rng.uniform(0.3, 0.8) * points, 0)


def draw_text(rng, labels, value):
    ink, size = np.zeros(labels.shape, np.uint8), rng.uniform(1, 2.2)
    for line in range(rng.integers(1, 6)):
        words = "".join(rng.choice(list("abcdeghkmnoprstuwyAEHMRT0358   "), 24))
        place = (int(rng.integers(30)), int(40 + 40 * size * line))
        cv2.putText(ink, words, place, int(rng.choice([0, 2, 3])), size, 255, 2 + int(size))
    labels[ink > 127] = value


def drawing(rng, shape, pens, count):
    """Flat regions under uneven light and noise. Some differ from the ground in one band alone."""
    bands = rng.choice([1, 1, 1, 3, 3, 3, rng.integers(2, 9)])
    noise = rng.choice([0, log_uniform(rng, 0.5, 8), log_uniform(rng, 3, 35)], p=[0.2, 0.4, 0.4])
    shading = rng.choice([0, rng.uniform(0, 0.85)])
    gap = min(max(3 * noise, 20) / (1 - shading / 2), 90)
    colours, labels = [rng.uniform(15, 245, bands)], np.zeros(shape, np.int32)
    for _ in range(count):
        colour = rng.uniform(5, 250, bands)
        if rng.random() < 0.3:
            colour = np.where(np.arange(bands) == rng.integers(bands), colour, colours[0])
        drawn = np.zeros(shape, np.int32)
        pens[rng.integers(len(pens))](rng, drawn, 1)
        touched = np.unique(labels[cv2.dilate(drawn.astype(np.uint8), np.ones((7, 7))) > 0])
        if all(np.abs(colour - colours[other]).max() > gap for other in touched):
            labels[drawn > 0] = len(colours)
            colours.append(colour)
    image = np.array(colours)[labels]
    if rng.random() < 0.3:
        image *= np.exp(rng.uniform(0, 0.2) * (labels > 0) * mottle(rng, shape, 1.5))[:, :, None]
    image = blur(image, rng.choice([0, rng.uniform(0.4, 1.5)]))
    tint = rng.uniform(0.3, 1, bands) if rng.random() < 0.5 else 1
    image = image * (1 - tint * (1 - lighting(rng, shape, shading)[:, :, None]))
    each = noise * rng.uniform(1 - rng.choice([0, 0.7]), 1, len(colours))
    return image + each[labels][:, :, None] * rng.normal(size=image.shape), labels


def shapes(rng, shape):
    return drawing(rng, shape, [draw_shape] * 8 + [draw_curve, draw_text], rng.integers(1, 20))


def rings(rng, shape):
    """Their holes show the ground, and are background."""
    return drawing(rng, shape, [draw_ring, draw_ring, draw_shape], rng.integers(1, 10))


def curves(rng, shape):
    return drawing(rng, shape, [draw_curve] * 6 + [draw_shape], rng.integers(1, 20))


def sketch(rng, shape):
    """A large sheet with a few marks, of which reducing it for the shapes would lose the lines."""
    return drawing(rng, (3 * shape[0], 3 * shape[1]), [draw_shape, draw_curve], rng.integers(1, 5))


def page(rng, shape):
    """A screenshot, or a scan under uneven light."""
    image, labels = layout(rng, shape)
    if rng.random() < 0.4:
        image = (
            blur(image, rng.uniform(0, 0.8)) * lighting(rng, shape, rng.uniform(0, 0.6))[:, :, None]
        )
        image += rng.uniform(0, 2) * rng.normal(size=(*shape, 1))
    return (image if rng.random() < 0.7 else image.mean(axis=2, keepdims=True)), labels
