"""Generated fields of objects: scattered, heaped, on a grid or packed, with the usual clutter.

Layout, look and clutter are drawn independently, so that a model learns what objects have in
common and not the style of one instrument. Label 0 is the background.
"""

import cv2
import numpy as np

from scripts.model.layouts import (
    confluent,
    packed,
    scattered,
)
from scripts.model.scenes import blur, lighting, log_uniform, mottle

SURROUND = -1  # the label of background that is plainly another region than the objects' ground


def thick_walls(depth, half_width):
    """Where a wall is wide enough to be a gap. Counted with its cells, it would add false ones."""
    return cv2.morphologyEx(np.uint8(depth < half_width - 0.3), cv2.MORPH_OPEN, np.ones((3, 3))) > 0


def texture(rng, shape, radius):
    """Noise of about unit variance: fine grain, patches, or streaks."""
    field = mottle(rng, shape, rng.uniform(0.6, 1.6))
    if rng.random() < 0.6:
        field = field + rng.uniform(0, 1.2) * mottle(
            rng, shape, max(radius * rng.uniform(0.08, 0.4), 1)
        )
    if rng.random() < 0.12:
        field = 2 * cv2.blur(field, (9, 1))
    return field / 1.2


def specks(rng, shape, size, share):
    return blur(mottle(rng, shape, max(size, 0.7)) > np.interp(share, [0, 1], [3.2, 1]), 0.6)


def _hue(rng, colourful):
    """A direction in colour space whose largest component is about 1."""
    hue = rng.choice([-1, 1]) * (1 + colourful * rng.normal(0, 0.7, 3))
    return hue / np.abs(hue).max()


def ground(rng, shape, radius, colourful):
    """In units of the objects' contrast, round 0."""
    rough = log_uniform(rng, 0.004, 0.22) * texture(rng, shape, radius / 2)
    stains = rng.choice([0, rng.uniform(0, 0.25)]) * mottle(rng, shape, radius * rng.uniform(2, 6))
    return rough[:, :, None] * _hue(rng, colourful / 2) + stains[:, :, None] * _hue(rng, colourful)


def paint_objects(rng, labels, depth, radius, colourful, style=None):
    shape, inside, count = labels.shape, labels > 0, labels.max() + 1
    deepest = np.full(count, 1, np.float32)
    np.maximum.at(deepest, labels.ravel(), depth.ravel())
    height = np.sqrt(1 - (1 - depth / deepest[labels]) ** 2)
    style = style or rng.choice(["plain", "lit", "rimmed", "phase"], p=[0.42, 0.24, 0.19, 0.15])
    body = {"plain": 1, "lit": rng.uniform(0.1, 1), "rimmed": rng.uniform(0, 0.8)}.get(style, 0.6)
    colours = body * _hue(rng, colourful) * rng.lognormal(0, rng.uniform(0, 0.6), (count, 1))
    if rng.random() < 0.25:  # a second population
        colours[rng.random(count) < rng.uniform(0.05, 0.5)] = body * _hue(rng, colourful)
    is_giant = deepest > 2.5 * np.median(deepest)  # which may have changed colour with age
    colours[is_giant] += rng.choice([0, 0.6]) * colourful * rng.normal(size=3)
    colours += colourful * rng.choice([0, 0.1, 0.3]) * rng.normal(size=(count, 3))
    roundness = rng.choice([0, rng.uniform(-0.3, 0.9)])
    profile = inside * (1 - roundness + roundness * height)
    profile = profile * np.exp(log_uniform(rng, 0.01, 0.35) * texture(rng, shape, radius))
    image = colours[labels] * profile[:, :, None]
    light = inside * log_uniform(rng, 0.01, 0.2) * texture(rng, shape, radius)
    if rng.random() < 0.3:
        light += inside * rng.normal(0, 0.6) * specks(rng, shape, radius / 9, rng.random())
    rim_width = max(radius * log_uniform(rng, 0.04, 0.25), 0.9)
    rim = inside * np.exp(-((depth / rim_width / 1.5) ** 2))
    if style == "lit":
        down, across = np.gradient(blur(height * deepest[labels], 0.8))
        angle = rng.uniform(0, 2 * np.pi)
        facing = np.tanh(across * np.cos(angle) + down * np.sin(angle))
        light += inside * (rng.uniform(0.2, 0.8) * facing + rng.normal(0, 0.3) * rim)
        light += rng.choice([0, 1.2]) * inside * np.exp(-(((facing - 0.4) / 0.2) ** 2)) * height**30
        shift = np.rint(radius * rng.uniform(0, 0.4) * np.array([np.sin(angle), np.cos(angle)]))
        shadow = np.roll(blur(inside, radius * rng.uniform(0.05, 0.3)), shift.astype(int), (0, 1))
        light -= rng.uniform(0, 0.7) * shadow * ~inside
    elif style == "rimmed":
        light += rng.choice([-1, 1]) * rng.uniform(0.6, 1.2) * rim
    elif style == "phase":
        thickness = inside * (0.4 + height) * rng.lognormal(0, 0.4, count)[labels]
        light += rng.uniform(1, 3) * (blur(thickness, 1.5 * rim_width + 0.5) - thickness)
        image = -np.abs(image) if rng.random() < 0.7 else np.abs(image)
    elif rng.random() < 0.3:
        image += rng.normal(0, 0.35) * blur(image, radius * rng.uniform(0.2, 0.8))
    return image + light[:, :, None] * np.abs(_hue(rng, colourful / 2))


def paint_packed(rng, labels, depth, radius, colourful):
    """The picture, and the gaps between its cells."""
    shape, count, widths = labels.shape, labels.max() + 1, 0
    walled = rng.random() < 0.68
    variety = log_uniform(rng, 0.02, 0.35) if walled else 0.6
    colours = variety * (rng.normal(size=(count, 1)) + colourful * rng.normal(0, 0.7, (count, 3)))
    grain = log_uniform(rng, 0.02, 0.3 if walled else 0.16) * rng.lognormal(0, 0.3, count)
    light = grain[labels] * texture(rng, shape, radius)
    light += rng.uniform(0, 0.2) * mottle(rng, shape, radius * rng.uniform(0.3, 2))
    sign = rng.choice([-1, -1, 1])
    if rng.random() < 0.55:  # vesicles, pits and precipitates, in some cells
        spotted = (rng.random(count) < rng.uniform(0.3, 1))[labels]
        dots = specks(rng, shape, radius * rng.uniform(0.05, 0.14), rng.random())
        if rng.random() < 0.4:  # hollow ones
            dots = 2 * np.abs(dots - blur(dots, 1.5))
        light += sign * rng.uniform(0.3, 1) * spotted * dots
    if walled and rng.random() < 0.45:  # nuclei and organelles, well inside
        core = blur(depth, radius / 6) + 0.1 * radius * mottle(rng, shape, radius / 2)
        organelle = (core > radius * rng.uniform(0.4, 0.9)) & (
            rng.random(count) < rng.random() + 0.2
        )[labels]
        light += (
            sign
            * rng.uniform(0.3, 1)
            * blur(organelle, 1)
            * (1 + 0.3 * texture(rng, shape, radius))
        )
    if walled:
        width = max(radius * log_uniform(rng, 0.03, 0.2), 0.6)
        widths = width * np.exp(rng.uniform(0, 0.45) * mottle(rng, shape, radius / 2))
        strength = np.exp(rng.uniform(0, 0.45) * mottle(rng, shape, radius / 2))
        wall = np.exp(-((depth / widths) ** 2))
        light = light * (1 - wall / 2) + sign * wall * strength
    flat = blur(colours[labels], rng.choice([0, radius * rng.uniform(0, 0.15)]))
    flat += (variety * colourful * rng.uniform(0, 0.4) * mottle(rng, shape, radius / 4))[
        :, :, None
    ] * _hue(rng, 1)
    return flat + light[:, :, None] * np.abs(_hue(rng, colourful)), thick_walls(depth, 0.8 * widths)


def vessel(rng, shape, radius):
    """Distance outside the wall of a dish or a tray, which is negative within it."""
    rows, columns = np.mgrid[: shape[0], : shape[1]].astype(np.float32)
    reach = max(min(shape) * rng.choice([rng.uniform(0.3, 0.5), rng.uniform(0.5, 3)]), 7 * radius)
    offset = max(reach - min(shape) * rng.uniform(0.3, 0.5), 0) * np.exp(2j * np.pi * rng.random())
    places = columns - shape[1] / 2 + 1j * (rows - shape[0] / 2) + offset
    if rng.random() < 0.65:
        return np.abs(places) - reach
    places *= np.exp(1j * rng.normal(0, 0.1))
    return np.maximum(np.abs(places.real), np.abs(places.imag) * rng.uniform(1, 1.4)) - 0.9 * reach


def paint_vessel(rng, image, labels, outside, radius, colourful):
    shape = outside.shape
    bench = rng.normal(0, 1.2) * _hue(rng, colourful) + (
        log_uniform(rng, 0.01, 0.6) * mottle(rng, shape, rng.uniform(0.6, 3))
    )[:, :, None] * (1 + colourful * rng.choice([0, 0.6]) * rng.normal(size=(*shape, 3)))
    if np.abs(bench).mean() > 0.3:
        labels[outside > 0] = SURROUND
    image += (bench - image) * (outside / rng.uniform(0.7, 3) + 0.5).clip(0, 1)[:, :, None]
    for _ in range(rng.choice([0, 1, 3, 7])):
        ring = np.exp(-(((outside - rng.uniform(-2, 6) * radius) / log_uniform(rng, 0.7, 6)) ** 2))
        glint = rng.normal(0, 0.6) * (1 + rng.uniform(0, 0.7) * mottle(rng, shape, 25))
        image += (ring * glint)[:, :, None]


def add_debris(rng, image, labels, radius):
    """Dust far smaller than the objects, and scratches, which are background."""
    marks = np.zeros(labels.shape, np.float32)
    if radius > 8:
        marks += rng.normal(0, 0.6) * specks(rng, labels.shape, radius / 14, 0.4 * rng.random())
    for _ in range(rng.choice([0, 0, 1, 4])):
        start, end = (rng.uniform(0, 1, (2, 2)) * labels.shape[::-1]).astype(int).tolist()
        cv2.line(marks, start, end, rng.normal(0, 0.25))
    image += blur(marks, 0.6)[:, :, None]


def add_caption(rng, pixels, labels):
    """A scale bar with its text, perhaps on a panel, drawn on 8-bit pixels as background."""
    height, width = labels.shape
    size, ink = log_uniform(rng, 0.3, 1.1), (int(rng.choice([0, 255])),) * 3
    left, base = int(rng.uniform(0.02, 0.7) * width), int(height * rng.choice([0.15, 0.9]))
    text = f"{rng.choice([1, 2, 5, 10, 20, 50, 100, 200, 500])} {rng.choice(['nm', 'um', 'mm'])}"
    length, cover = int(size * rng.uniform(60, 160)), np.zeros(labels.shape, np.uint8)
    for canvas, colour in ((pixels, ink), (cover, (1,))):
        if size < 0.4:
            paper = (255 - ink[0],) * 3 if canvas is pixels else colour
            cv2.rectangle(canvas, (0, base - 14), (width, base + 12), paper, -1)
        cv2.putText(canvas, text, (left, base - 4), 0, size, colour, 1 + int(size > 0.7))
        cv2.rectangle(
            canvas, (left, base + 2), (left + length, base + 3 + int(6 * size)), colour, -1
        )
    labels[cover > 0] = 0


def field(rng, shape):
    """8-bit colour pixels and their labels."""
    radius = log_uniform(rng, *rng.choice([(2, 7), (7, 25), (25, 60)], p=[0.22, 0.7, 0.08]))
    colourful = rng.choice([0, 0, rng.uniform(0.1, 1)])
    image, outside = ground(rng, shape, radius, colourful), np.full(shape, -np.inf)
    if rng.random() < (0.4 if radius < 9 else 0.15):
        outside = vessel(rng, shape, radius)
    if radius > 4 and rng.random() < 0.4:
        labels, depth = packed(rng, shape, radius)
        cells, gaps = paint_packed(rng, labels, depth, radius, colourful)
        count, tissue = labels.max() + 1, outside < 0
        if rng.random() < 0.25:  # a sheet with gaps
            tissue &= mottle(rng, shape, 6 * radius) > rng.normal(-0.3, 0.5)
        kept = np.bincount(labels.ravel(), tissue.ravel(), count) > 0.6 * np.bincount(
            labels.ravel()
        )
        labels = np.where(outside < 0, labels, 0)
        kept[0] = False
        sheet = cv2.dilate(np.uint8(kept[labels]), np.ones((3, 3)), iterations=int(radius / 8) + 1)
        labels = labels * (kept[labels] & ~gaps)
        image = np.where(sheet[:, :, None], cells + rng.normal(0, 0.5), image / 3)
    elif 6 < radius < 25 and rng.random() < 0.12:
        labels, depth = confluent(rng, shape, radius, outside < -1)
        image = image / 4 + paint_objects(rng, labels, depth, radius, colourful / 2, "phase")
    else:
        labels, depth = scattered(rng, shape, radius, outside < -1)
        image *= np.where(labels > 0, rng.random(), 1)[:, :, None]
        image += paint_objects(rng, labels, depth, radius, colourful)
    if rng.random() < 0.3:
        add_debris(rng, image, labels, radius)
    if np.isfinite(outside).all():
        paint_vessel(rng, image, labels, outside, radius, colourful)
    image = blur(image, min(log_uniform(rng, 0.3, 2), radius / 4))
    low, high = image.min() - 0.05, image.max() + 0.05
    span = min(max(log_uniform(rng, 60, 400), 12 * (high - low)), 265)
    image = (image - low) * span / (high - low) + rng.uniform(-5, 260 - span)
    image *= lighting(rng, shape, rng.uniform(0, 0.5))[:, :, None]
    image += min(colourful, 0.5) * rng.normal(0, 40, 3)
    pixels = np.rint(image).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.12:
        add_caption(rng, pixels, labels)
    return pixels, labels


def dish_on_bench(rng, shape):
    """A few objects on a clean dish, beside a bench whose grain could pass for packed ones."""
    radius, colourful = log_uniform(rng, 5, 16), rng.choice([0, 0, rng.uniform(0.1, 1)])
    outside = vessel(rng, shape, 1) + rng.uniform(0, 0.45) * min(shape)
    labels, depth = scattered(rng, shape, radius, outside < -1)
    if labels.max() < 5:  # such a dish would itself be an object
        labels[:], outside[:] = 0, 1
    image = ground(rng, shape, radius, colourful) / 3
    image += paint_objects(rng, labels, depth, radius, colourful)
    size = log_uniform(rng, 1, 6)
    grain = mottle(rng, shape, size) + rng.uniform(0, 0.6) * mottle(rng, shape, size / 2)
    bench = rng.choice([-1, 1]) * rng.uniform(0.5, 1.6) + log_uniform(rng, 0.06, 0.5) * grain
    image = np.where(outside[:, :, None] > 0, bench[:, :, None] * _hue(rng, colourful), image)
    labels[outside > 0] = SURROUND
    image = blur(image, log_uniform(rng, 0.4, 2))
    span = rng.uniform(100, 250)
    return (image - image.min()) * span / np.ptp(image) + rng.uniform(0, 255 - span), labels


def empty_field(rng, shape):
    """Nothing but light, grain and noise, at any contrast."""
    image = rng.uniform(20, 235, rng.choice([1, 3])) * np.ones((*shape, 3))
    image *= lighting(rng, shape, rng.choice([0, rng.uniform(0, 0.95)]))[:, :, None]
    grain = mottle(rng, shape, rng.uniform(0.2, 1.8))
    image += rng.choice([0, log_uniform(rng, 0.5, 45)], p=[0.15, 0.85]) * grain[:, :, None]
    if rng.random() < 0.5:  # a flat picture, whose steps and JPEG blocks show once it is stretched
        gain = log_uniform(rng, 2, 25)
        noise = rng.choice([0, 1, 1, 1]) * log_uniform(rng, 0.5, 3) * rng.normal(size=(*shape, 1))
        slope = rng.uniform(0, 200) / gain * lighting(rng, shape, 0.9)[:, :, None]
        flat = np.rint(100 + slope + noise * rng.normal(1, rng.choice([0, 0.6]), image.shape))
        if rng.random() < 0.75:
            quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 96))]
            flat = cv2.imdecode(cv2.imencode(".jpg", np.uint8(flat), quality)[1], cv2.IMREAD_COLOR)
        image = 128 + gain * (flat - flat.mean())
    return np.rint(image).clip(0, 255).astype(np.uint8), np.zeros(shape, np.int32)
