"""What the built-in models learn from, and random views of it. No validation image is here."""

import functools
from typing import NamedTuple

import cv2
import numpy as np

from scripts.model import fields, monolayers, mosaics, scenes
from segtool.evaluation.truth import read_truth
from segtool.pipelines.working_image import ImageConstants, WorkingImage, to_working_image
from segtool.profiles.load import load_profile
from segtool.stages.learned.colour import colour_axes
from segtool.structures.pieces import label_pieces
from segtool.training.augment import log_uniform, random_exposure, random_view

# Each source's share of the views. `objects` takes only what is freely licensed.
OBJECTS = {
    "nuclei": 0.18,
    "particles": 0.2,
    "cells": 0.12,
    "axons": 0.05,
    "powder": 0.035,
    "pebbles": 0.08,
    "field": 0.25,
    "tissue": 0.07,
    "grains": 0.07,
    "monolayer": 0.06,
    "fluorescent_cells": 0.01,
    "stained_cells": 0.02,
    "shapes": 0.03,
    "curves": 0.035,
    "empty_field": 0.05,
    "dish_on_bench": 0.035,
}
DEFAULT = {
    **{name: 0.56 * share for name, share in OBJECTS.items()},
    "shapes": 0.035,
    "curves": 0.025,
    "empty_field": 0.02,
    "page": 0.025,
    "field_on_photograph": 0.03,
    "photographs": 0.33,
}
GENERATED = {
    "field": (fields.field, 8000),
    "empty_field": (fields.empty_field, 900),
    "fluorescent_cells": (scenes.fluorescent_cells, 200),
    "stained_cells": (scenes.stained_cells, 300),
    "shapes": (scenes.shapes, 700),
    "curves": (scenes.curves, 500),
    "page": (scenes.page, 300),
    "rings": (scenes.rings, 200),
    "monolayer": (monolayers.monolayer, 400),
    "tissue": (mosaics.tissue, 900),
    "grains": (mosaics.grains, 900),
    "sketch": (scenes.sketch, 200),
    "dish_on_bench": (fields.dish_on_bench, 700),
}
SCENES = ("photographs", "page")  # whose regions are not objects to count
FLAT = ("shapes", "curves", "rings", "sketch")
INPUT = load_profile().input


class Labelled(NamedTuple):
    pixels: np.ndarray
    truths: list  # 0 is background, and so are negative labels
    diameter: float  # the median object's


class View(NamedTuple):
    image: WorkingImage
    truths: list  # each piece has a number of its own, and the background is 0
    regions: list  # the same, with each piece of background numbered too
    is_scene: bool


def working_image(pixels):
    return to_working_image(np.atleast_3d(pixels), None, INPUT, colour=pixels.shape[2:] == (3,))


def as_it_is(pixels):
    """A view is part of an image whose range has been mapped already."""
    pixels = np.ascontiguousarray(np.atleast_3d(pixels))
    if pixels.shape[2] not in (1, 3):
        return working_image(pixels)
    return WorkingImage(pixels, None, ImageConstants(1.0, colour_axes(pixels.shape[2], None)))


def median_diameter(labels):
    areas = np.bincount(labels.clip(0).ravel())[1:]
    return 2 * np.sqrt(np.median(areas[areas > 0]) / np.pi) if areas.any() else 24.0


def pieces(labels):
    numbered = np.ascontiguousarray(labels - labels.min() + 1, np.int32)
    label_pieces(numbered)
    return numbered


def backdrop(labels):
    """Which of a photograph's regions surround its subject. BSDS500 does not say, so these are
    model-labelled: they hold much of the frame, and more of it than of the middle."""
    count, (height, width) = labels.max() + 1, labels.shape
    frame = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    middle = labels[height // 4 : -height // 4, width // 4 : -width // 4].ravel()
    on_frame, in_middle = (np.bincount(at, minlength=count) / at.size for at in (frame, middle))
    return (on_frame > 0.12) & (on_frame > 1.3 * in_middle)


class Corpus:
    def __init__(self, data):
        self.data = data

    @functools.cache  # noqa: B019 (there is one corpus, and it lasts as long as the process)
    def _files(self, source):
        folder = (
            self.data / ("bsds500" if source == "photographs" else f"objects/{source}") / "train"
        )
        images = []
        for path in sorted((folder / "images").iterdir()):
            pixels = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
            truths = read_truth(next((folder / "truth").glob(f"{path.stem}.*"))).labels
            if source == "photographs":  # a backdrop's number is made negative
                truths = [np.where(backdrop(t)[t], -1, 1) * t.astype(np.int16) for t in truths]
            diameter = median_diameter(truths[0])
            images.append(Labelled(working_image(pixels).pixels, truths, diameter))
        # Stained tissue is rare among the nuclei, and images with few objects teach little.
        chances = np.array([len(np.unique(each.truths[0])) ** 0.25 for each in images])
        if source == "nuclei":
            chances *= [1 + 1.5 * (np.median(each.pixels) > 100) for each in images]
        return images, chances / chances.sum()

    @functools.cache  # noqa: B019
    def _generated(self, source, number):
        rng = np.random.default_rng([list(GENERATED).index(source), number])
        parts = [self._cells] if source == "monolayer" else []
        image, labels = GENERATED[source][0](rng, (224, 224), *parts)
        pixels = np.rint(image).clip(0, 255).astype(np.uint8)
        if pixels.shape[2] == 3 and (pixels == pixels[:, :, :1]).all():
            pixels = pixels[:, :, :1].copy()
        return Labelled(pixels, [labels.astype(np.int16)], median_diameter(labels))

    @functools.cached_property
    def _cells(self):
        return monolayers.cut_out_cells(self._files("cells")[0])

    def _pick(self, rng, source):
        if source in GENERATED:
            return self._generated(source, int(rng.integers(GENERATED[source][1])))
        images, chances = self._files(source)
        return images[rng.choice(len(images), p=chances)]

    def view(self, rng, source, shape, *, diameter, scene_scale):
        """Objects are scaled to about `diameter`; photographs by `scene_scale`.

        With no `shape`, the view holds most of the image, and any image goes by `scene_scale`.
        """
        if source == "field_on_photograph":
            pixels, truths = self._on_photograph(rng, shape, diameter)
        else:
            pixels, truths = self._plain_view(rng, source, shape, diameter, scene_scale)
        if pixels.shape[2] in (1, 3) and rng.random() < 0.12:
            quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95))]
            pixels = cv2.imdecode(cv2.imencode(".jpg", pixels, quality)[1], cv2.IMREAD_UNCHANGED)
        regions = [pieces(truth) for truth in truths]
        truths = [own * (truth > 0) for own, truth in zip(regions, truths, strict=True)]
        return View(as_it_is(pixels), truths, regions, source in SCENES)

    def _plain_view(self, rng, source, shape, diameter, scene_scale):
        labelled = self._pick(rng, source)
        # The map network would learn 200 photographs by heart, so its windows are varied more.
        is_true_to_life = source in SCENES and (shape is None or rng.random() < 0.6)
        if source == "photographs" or shape is None:
            scale = scene_scale
            zoom = 0.95 * min(scale, 1.1) if source == "photographs" else scale
            shape = shape or tuple(
                min(round(zoom * side), 900) for side in labelled.pixels.shape[:2]
            )
        elif source == "empty_field":
            scale = log_uniform(rng, 0.8, 4)
        elif source in GENERATED:  # they are drawn at all sizes, so most need little scaling
            scale = np.clip(diameter / labelled.diameter, 0.5, 4)
            if source == "curves":  # a line's size is its width, whatever its length
                scale = log_uniform(rng, *rng.choice([(0.8, 1.3), (0.6, 4)]))
            elif 0.5 < scale < 3 and labelled.diameter > 12 and diameter > 12:
                scale = log_uniform(rng, 0.8, 1.3)
        else:
            scale = np.clip(diameter / labelled.diameter, 0.1, 4)
        pixels, truths = random_view(
            rng, labelled.pixels, labelled.truths, scale, shape, upright=is_true_to_life
        )
        if is_true_to_life:
            if rng.random() < 0.7:
                pixels = _recoloured(rng, random_exposure(rng, pixels, 0.35), 0.15)
            return pixels, truths
        if source in (*FLAT, "page"):  # they have their own noise, up to what can be seen
            return pixels, truths
        if rng.random() < 0.05 and source not in SCENES:
            _frame(rng, pixels, truths[0])
        if rng.random() < (0.3 if source in GENERATED else 0.12):
            pixels = 255 - pixels
        return _recoloured(rng, random_exposure(rng, pixels), 1), truths

    def _on_photograph(self, rng, shape, diameter):
        """Objects in a dish that stands among other things, which must not make it a scene."""
        pixels, (labels,) = self._plain_view(rng, "field", shape, min(diameter, 14), 1)
        bench, _ = self._plain_view(rng, "photographs", shape, 0, log_uniform(rng, 0.7, 3))
        inside = (fields.vessel(rng, shape, 1) < 0)[:, :, None]
        return np.where(inside, pixels, bench), [np.where(inside[:, :, 0], labels, fields.SURROUND)]


def _frame(rng, pixels, labels):
    """Paint part of the view flat, as a margin or the padding of a mosaic is."""
    turns = rng.integers(4)
    cut = int(rng.uniform(0.05, 0.6) * min(labels.shape))
    ground = np.median(pixels[labels == 0], axis=0) if (labels == 0).any() else 0
    paint = (0, 0, 255, ground)[rng.integers(4)]
    np.rot90(pixels, turns)[:cut] = paint
    np.rot90(labels, turns)[:cut] = fields.SURROUND * (np.abs(paint - ground).max() > 25)


def _recoloured(rng, pixels, strength):
    if pixels.shape[2] == 1 and rng.random() < 0.2 * strength:  # as a dye or a lookup table would
        dark, bright = rng.uniform(0, 90, 3) * rng.integers(2), rng.uniform(60, 255, 3)
        bright[rng.integers(3)] = 255
        return np.uint8(dark + pixels / 255 * (bright - dark))
    if pixels.shape[2] != 3:
        return pixels
    grey = pixels.mean(axis=2, keepdims=True, dtype=np.float32)
    if rng.random() < 0.1:
        return np.uint8(grey)
    pixels = pixels[:, :, rng.permutation(3)] if rng.random() < 0.3 * (strength == 1) else pixels
    colour = grey + (pixels - grey) * log_uniform(rng, 0.6, 1.5)
    return np.uint8((colour * rng.uniform(0.92, 1.08, 3).astype(np.float32)).clip(0, 255))


def choose(rng, shares):
    chances = np.array(list(shares.values()))
    return str(rng.choice(list(shares), p=chances / chances.sum()))
