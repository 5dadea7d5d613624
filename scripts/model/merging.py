"""Fit the networks that merge and judge regions, given the map network."""

import cv2
import numpy as np
from tqdm import tqdm

from scripts.model.corpus import choose, pieces
from segtool.pipelines.atoms import AtomSettings
from segtool.profiles.load import load_profile
from segtool.training.augment import log_uniform
from segtool.training.fit import Example, Schedule, fit_model
from segtool.training.optimiser import Descent

SCHEDULE = Schedule(
    edges=Descent(steps=20_000, rate=3e-3, decay=0.2, jitter=0.05),
    pairs=Descent(steps=12_000, rate=3e-3, decay=0.4, jitter=0.1),
    background=Descent(steps=6_000, rate=3e-3, decay=0.8, jitter=0.15),
    rounds=3,
    edges_per_image=500,
    pairs_per_cut=64,
    committee=3,
)
# From networks that were fitted before the last steps of the map network. They decay towards those.
POLISHING = SCHEDULE._replace(
    edges=Descent(steps=10_000, rate=1.5e-3, decay=0.4, jitter=0.05),
    pairs=Descent(steps=10_000, rate=1.5e-3, decay=0.6, jitter=0.1),
    background=Descent(steps=6_000, rate=2e-3, decay=1.0, jitter=0.15),
    rounds=2,
    committee=2,
)
DRAWINGS = {"shapes": 0.05, "curves": 0.06, "rings": 0.015}  # the maps say little about these
MISJUDGED = 0.06  # the share of scenes that are taken for fields; drawings go the other way
MARK_CONTRAST, MARK_AREA = 40, 60  # grey levels, and pixels


def with_marks_apart(view):
    """The view's regions, with each plain mark on the background as one of its own.

    A scale bar is background, but a model that learned to merge it would merge away any clear shape
    that the maps mistake for one.
    """
    (truth,), (regions,) = view.truths, view.regions
    pixels, square = view.image.pixels, np.ones((3, 3), np.uint8)
    if not (is_ground := truth == 0).any():
        return [regions]
    away = np.abs(pixels - np.median(pixels[is_ground], axis=0)).max(axis=2)
    stands_out = cv2.morphologyEx(np.uint8(away > MARK_CONTRAST), cv2.MORPH_OPEN, square)
    count, marks = cv2.connectedComponents(stands_out, connectivity=4)
    area, rim = np.bincount(marks.ravel()), marks * (1 - cv2.erode(stands_out, square))
    steps = cv2.morphologyEx(np.float32(away), cv2.MORPH_GRADIENT, np.ones((5, 5)))
    contrast, step = _means(away, marks, count), _means(steps, rim, count)
    grain = np.percentile(away[is_ground], 70)
    is_mark = (area > MARK_AREA) & (contrast > MARK_CONTRAST + 3 * grain) & (step > 0.7 * contrast)
    is_mark[[0, *np.unique(marks[cv2.dilate(np.uint8(~is_ground), square) > 0])]] = False
    return [pieces(np.where(is_mark[marks], -marks, regions))]


def _means(values, labels, count):
    sums, areas = (np.bincount(labels.ravel(), each, count) for each in (values.ravel(), None))
    return sums / areas.clip(1)


def example(corpus, shares, rng):
    source, scale = (
        choose(rng, shares | DRAWINGS),
        log_uniform(rng, *rng.choice([(0.65, 1.5), (0.2, 0.55)], p=[0.9, 0.1])),
    )
    shape = tuple(
        int(side) for side in rng.integers(*rng.choice([(150, 230), (16, 130)], p=[0.85, 0.15]), 2)
    )
    view = corpus.view(
        rng,
        source,
        None if source == "photographs" else shape,
        diameter=log_uniform(rng, 13, 48),
        scene_scale=scale,
    )
    background = np.mean([truth == 0 for truth in view.truths], axis=0).astype(np.float16)
    # Fields that pass for scenes would teach the model to split photographs as it splits fields.
    misjudged = MISJUDGED * (view.is_scene + 3 * (source in DRAWINGS)) * ("photographs" in shares)
    is_scene = view.is_scene != (rng.random() < misjudged)
    regions = tuple(
        labels.astype(np.uint16)
        for labels in (view.regions if view.is_scene else with_marks_apart(view))
    )
    return Example(
        view.image, regions, background, is_scene, 1.0 if source == "photographs" else 0.7
    )


def fit_merging(maps, corpus, shares, count, start=None, threads=2):
    schedule = POLISHING if start else SCHEDULE
    examples = [
        example(corpus, shares, np.random.default_rng([2 + 2 * bool(start), number]))
        for number in range(count)
    ]
    profile = load_profile()
    with tqdm(total=schedule.steps(count), disable=None) as bar:
        atom_settings = AtomSettings(profile.watershed, profile.edges)
        return fit_model(
            examples, atom_settings, start, maps, schedule, threads=threads, advance=bar.update
        )
