"""Where the objects of a generated field lie, and their shapes: labels, not yet painted."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from scripts.model.scenes import fill, footprint, log_uniform, mottle, outline

SHAPES = {"round": 0.27, "oval": 0.33, "rod": 0.14, "polygon": 0.13, "spindle": 0.13}


def _turned(rng, points, angle=None):
    points = points * np.exp(1j * (rng.uniform(0, 2 * np.pi) if angle is None else angle))
    return np.stack([points.real, points.imag], axis=1)


def shape_family(rng, kind=None):
    """A function from a radius to an outline round the origin. One field has one family."""
    kind = kind or rng.choice(list(SHAPES), p=list(SHAPES.values()))
    longest, wobble = log_uniform(rng, 1.3, 3.5), rng.uniform(0.02, 0.3)
    corners, slender = rng.choice([3, 4, 4, 4, 5, 6, 7]), log_uniform(rng, 1.5, 14)
    heading = rng.choice([None, None, None, 0, rng.uniform(0, np.pi)])

    def make(radius, heading=heading):
        if kind == "round":
            return outline(rng, (0, 0), radius, rng.uniform(1, 1.12), wobble / 6)
        if kind == "oval":
            return outline(rng, (0, 0), radius, rng.uniform(1, longest), wobble)
        if kind == "polygon":
            angles = np.arange(corners) + 0.5 + wobble * rng.normal(size=corners) * (corners != 4)
            points = 1.2 * radius * np.exp(2j * np.pi * angles / corners)
            stretch = rng.uniform(1, longest) ** (0.5 if wobble > 0.15 else 0)
            return _turned(rng, points.real * stretch + 1j * points.imag / stretch, heading)
        ratio = max(slender * rng.uniform(0.6, 1.2), 1.2)
        width = max(radius / ratio**0.5, 1.6)
        along = np.sin(np.linspace(-np.pi / 2, np.pi / 2, 25))
        if kind == "rod":
            half = np.sqrt(1 - np.maximum(ratio * (np.abs(along) - 1) + 1, 0) ** 2)
        else:
            half = 0.2 + 1.3 * np.exp(-(((along - rng.normal(0, 0.2)) / 0.5) ** 2))
        bend = rng.normal(0, 0.12) * along**2 + rng.normal(0, 0.005 * ratio) * np.sin(4 * along)
        spine = width * ratio * (along + 1j * bend)
        sides = np.concatenate([spine + 1j * width * half, (spine - 1j * width * half)[::-1]])
        return _turned(rng, sides, heading)

    return make


def _centres(rng, shape, radius, placed):
    """Candidate centres: a grid, or random places that tend to lie beside those in `placed`."""
    if rng.random() < 0.14:
        pitch = radius * rng.uniform(2.2, 4.5)
        rows, columns = np.mgrid[
            rng.uniform(0, pitch) : shape[0] : pitch, pitch / 2 : shape[1] : pitch
        ]
        grid = np.stack([columns.ravel(), rows.ravel()], axis=1)
        yield from (grid + rng.normal(0, 0.05 * radius, grid.shape))[rng.random(len(grid)) < 0.95]
        return
    cover, crowding = log_uniform(rng, 0.015, 2.5), rng.choice([0, rng.random(), 0.97])
    for _ in range(np.clip(int(cover * shape[0] * shape[1] / (np.pi * radius**2)), 2, 600)):
        if placed and rng.random() < crowding:
            angle = rng.uniform(0, 2 * np.pi)
            away = radius * rng.uniform(1.5, 2.4) * np.array([np.cos(angle), np.sin(angle)])
            yield placed[rng.integers(len(placed))] + away
        else:
            yield rng.uniform(0, 1, 2) * shape[::-1]


def scattered(rng, shape, radius, room):
    """Labels within the mask `room`, and each pixel's distance from its object's whole outline."""
    family, placed = shape_family(rng), []
    spread = rng.choice([0.03, rng.uniform(0.05, 0.3), rng.uniform(0.2, 0.65)])
    overlap, heaped = rng.choice([0, 0.1, 0.15, 0.3]), rng.random() < 0.5
    giants = rng.choice([0, 0, 2]) if radius < 11 else 0  # as old colonies are among young ones
    outlines = (
        (centre, family(max(radius * size, 1.6)))
        for number, centre in enumerate(_centres(rng, shape, radius, placed))
        for size in [rng.uniform(2.5, 6) if number < giants else rng.lognormal(0, spread)]
    )
    return _laid_out(outlines, room, overlap, heaped, placed)


def confluent(rng, shape, radius, room):
    """A sheet of cultured cells that lie side by side in swirls, with gaps such as a scratch."""
    family = shape_family(rng, rng.choice(["spindle", "spindle", "oval"]))
    swirl = rng.uniform(0.3, 1.2) * mottle(rng, shape, 5 * radius) + rng.uniform(0, np.pi)
    sheet = mottle(rng, shape, 7 * radius) > rng.normal(-0.7, 0.7)
    count = min(int(rng.uniform(2, 6) * sheet.size / (np.pi * radius**2)), 1500)
    outlines = (
        ((x, y), family(radius * rng.lognormal(0, 0.25), swirl[y, x] + rng.normal(0, 0.2)))
        for y, x in rng.integers(0, shape, (count, 2))
        if sheet[y, x]
    )
    return _laid_out(outlines, room, rng.uniform(0.35, 0.6), False, [])


def _laid_out(outlines, room, overlap, heaped, placed):
    """Add each centre whose object fits to `placed`. Unless `heaped`, an overlap is shared."""
    labels, depth = np.zeros(room.shape, np.int32), np.zeros(room.shape, np.float32)
    for centre, points in outlines:
        points = points + centre
        view, inside = footprint(points, labels)
        if not inside.size:
            continue
        covered = labels[view][inside > 0]
        if len(covered) < 6 or np.mean(covered > 0) > overlap or not room[view][inside > 0].all():
            continue
        placed.append(centre)
        own = np.minimum(cv2.distanceTransform(inside, cv2.DIST_L2, 5), np.ptp(points))
        wins = (own > 0) & (labels[view] == 0) if heaped else own > depth[view]
        labels[view][wins], depth[view][wins] = len(placed), own[wins]
    return labels, depth


def packed(rng, shape, radius):
    """Cells or grains that fill the field, and each pixel's distance from its cell's outline."""
    count = int(np.clip(1.6 * shape[0] * shape[1] / (np.pi * radius**2), 4, 3000))
    seeds = rng.uniform(-0.1, 1.1, (count, 2)) * shape
    rows, columns = np.mgrid[: shape[0], : shape[1]].astype(np.float32)
    for scale, strength in ((1.0, rng.uniform(0, 0.35)), (0.3, rng.uniform(0, 0.07))):
        rows += strength * radius * mottle(rng, shape, scale * radius)
        columns += strength * radius * mottle(rng, shape, scale * radius)
    stretch = (1, rng.choice([1, 1, rng.uniform(0.35, 1)]))
    # A seed lifted off the plane gets a smaller cell, so sizes vary as they do in tissue.
    lift = rng.choice([0, 1, 2]) * radius * rng.random((count, 1))
    places = np.stack([rows.ravel(), columns.ravel()], axis=1) * stretch
    tree = KDTree(np.hstack([seeds * stretch, lift]))
    labels = tree.query(np.pad(places, ((0, 0), (0, 1))))[1].reshape(shape).astype(np.int32) + 1
    if rng.random() < 0.4:  # a few much larger cells
        for label in range(count + 1, count + 1 + rng.integers(1, 5)):
            size = radius * rng.uniform(1.2, 3)
            fill(labels, outline(rng, rng.uniform(0, 1, 2) * shape[::-1], size, 2, 0.3), label)
    return labels, np.minimum(wall_distance(labels), 4 * radius)


def wall_distance(labels):
    inner = np.ones(labels.shape, np.uint8)
    inner[1:] &= labels[1:] == labels[:-1]
    inner[:, 1:] &= labels[:, 1:] == labels[:, :-1]
    return cv2.distanceTransform(inner, cv2.DIST_L2, 5)
