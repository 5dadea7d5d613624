"""Confluent sheets, pieced together from real cells that were photographed apart."""

import cv2
import numpy as np
from scipy import ndimage

from scripts.model.scenes import blur, mottle
from segtool.training.augment import log_uniform

HALO = 7  # pixels round a cell that belong to its picture


def cut_out_cells(images):
    """Each cell's departure from its ground, its mask, and the angle of its long axis."""
    cells = []
    for image in images:
        grey, labels = np.float32(image.pixels[:, :, 0]), image.truths[0]
        relief = (grey - np.median(grey)) / grey[labels > 0].std()
        for label in np.unique(labels)[1::2]:
            mask = np.uint8(labels == label)
            left, top, width, height = cv2.boundingRect(mask)
            view = np.s_[
                max(top - HALO, 0) : top + height + HALO, max(left - HALO, 0) : left + width + HALO
            ]
            if mask[view].shape == (height + 2 * HALO, width + 2 * HALO):
                fade = 1.5 - cv2.distanceTransform(1 - mask[view], cv2.DIST_L2, 3) * 1.5 / HALO
                moments = cv2.moments(mask[view])
                angle = np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
                cells.append((np.dstack([relief[view] * fade.clip(0, 1), mask[view]]), angle))
    return cells


def monolayer(rng, shape, cells):
    """Grey levels and labels. The cells lie in swirls, and leave gaps such as a scratch."""
    scale, slender = log_uniform(rng, 0.25, 0.75), rng.uniform(0.55, 1)
    swirl = rng.uniform(0.3, 1.2) * mottle(rng, shape, 100 * scale) + rng.uniform(0, np.pi)
    sheet = mottle(rng, shape, 150 * scale) > rng.normal(-0.8, 0.7)
    side, overlap = int(150 * scale), rng.uniform(0.2, 0.5)
    labels = np.zeros(np.add(shape, 2 * side), np.int32)
    relief = np.zeros(labels.shape, np.float32)
    for number, (y, x) in enumerate(rng.integers(0, shape, (int(min(300 / scale**2, 2500)), 2)), 1):
        if not sheet[y, x] or labels[y + side, x + side]:
            continue
        cell, angle = cells[rng.integers(len(cells))]
        turn = _rotation(swirl[y, x] + rng.normal(0, 0.25)) @ np.diag([scale, scale * slender])
        turn = turn @ _rotation(-angle)
        mapping = np.column_stack([turn, side - turn @ (np.array(cell.shape[1::-1]) / 2)])
        own, cover = cv2.split(
            cv2.warpAffine(blur(cell, 0.4 / scale), mapping, (2 * side, 2 * side))
        )
        view, inside = np.s_[y : y + 2 * side, x : x + 2 * side], cover > 0.5
        if inside.any() and np.mean(labels[view][inside] > 0) < overlap:
            free = labels[view] == 0
            relief[view] = np.where(
                inside & free, 0.5 * relief[view], relief[view]
            ) + own * np.where(free, 1, 0.5)
            labels[view][inside & free] = number
    inner = np.s_[side:-side, side:-side]
    relief = blur(relief[inner], log_uniform(rng, 0.3, 1.8))
    relief *= (
        rng.uniform(15, 40) / max(relief[labels[inner] > 0].std(), 0.1)
        if labels[inner].any()
        else 0
    )
    image = (rng.uniform(80, 150) + relief)[:, :, None]
    if rng.random() < 0.5:  # a colour camera: a cast, and fringes from the lens
        fringes = np.dstack([blur(relief, sigma) - relief for sigma in rng.uniform(0, 2.5, 3)])
        image = (
            image * rng.uniform(0.75, 1.1, 3)
            + fringes
            + relief[:, :, None] * rng.normal(0, 0.15, 3)
        )
    return image, _without_cracks(labels[inner])


def _without_cracks(labels):
    closed = cv2.morphologyEx(np.uint8(labels > 0), cv2.MORPH_CLOSE, np.ones((7, 7)))
    _, nearest = ndimage.distance_transform_edt(labels == 0, return_indices=True)
    return labels[tuple(nearest)] * closed


def _rotation(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
