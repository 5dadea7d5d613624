"""Make the model of `deep` from BSDS500's training set. It builds on `builtin`, so follows that.

python -m scripts.model.deep DATA_FOLDER [CACHE_FOLDER]

The cache keeps what does not depend on `builtin`: the patches' features and the heads.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from tqdm import tqdm

from scripts.model import patch_head
from scripts.reproduce.study import ROOT, validation_set
from segtool.pipelines import dinov2
from segtool.pipelines.deep import Patches, describe_by_patches, patch_grid, patch_pitch
from segtool.pipelines.describe import Recipe, describe
from segtool.pipelines.model import deep_bytes, load_model
from segtool.pipelines.tiles import split
from segtool.pipelines.work import Work
from segtool.pipelines.working_image import prepare
from segtool.profiles.layers import PACKAGE
from segtool.profiles.load import load_profile
from segtool.stages.deep.head import patch_maps
from segtool.stages.learned.feature_names import PAIR_FEATURES, PATCH_LAYERS, PATCH_PAIR_FEATURES
from segtool.stages.learned.network import Deep, Head, widened
from segtool.training.deep import lesson_of
from segtool.training.examples import pieces
from segtool.training.fit import Example, pair_samples, recipe_for
from segtool.training.optimiser import Descent, Samples, distil, fit_network
from segtool.training.targets import BOUNDARY_WORTH, Overlaps

PATCHES, DEPTH = 780, 12
MIRRORED_PATCHES = 540  # a second view of each photograph, which also teaches another scale
FOLDS = 2
ROUNDS, PAIRS_PER_CUT = 2, 64
PAIRS = Descent(steps=4000, rate=3e-3, decay=1.5)
COMMITTEE, DISTILLING = 2, Descent(steps=6000, rate=3e-3, decay=0.05, jitter=0.03)
# What a false merge costs against a false split: in area, and in boundary. They set the balance
# between the variation of information and boundary F, and were chosen on the validation set.
LOST_AREA, LOST_LINE = 0.4, 1.1
CACHE = ROOT / ".venv/deep-cache"


class View(NamedTuple):
    example: Example
    features: np.ndarray
    fold: int


def cached_features(cache, name, pixels, patches):
    path = cache / f"{name}.npy"
    if not path.exists():
        grid = patch_grid(pixels.shape[:2], patch_pitch(pixels.shape[:2], patches, is_scene=True))
        np.save(path, np.float16(dinov2.patch_features(pixels, grid, PATCH_LAYERS[-1])))
    return np.load(path, mmap_mode="r")


def training_views(data, cache):
    settings, views = load_profile().input, []
    photographs = validation_set(data / "bsds500/train", None)
    for number, photograph in enumerate(tqdm(photographs, disable=None)):
        for step, patches, suffix in ((1, PATCHES, ""), (-1, MIRRORED_PATCHES, "-mirrored")):
            pixels = np.ascontiguousarray(photograph.pixels[:, ::step])
            name = f"{Path(photograph.name).stem}-{patches}{suffix}"
            truths = tuple(np.uint16(pieces(each[:, ::step])) for each in photograph.truth.labels)
            image = prepare(pixels, None, settings, colour=True)
            example = Example(image, truths, np.broadcast_to(0, image.shape), is_scene=True)
            views.append(
                View(example, cached_features(cache, name, pixels, patches), number % FOLDS)
            )
    return views


def to_depth(features, depth):
    return np.float32(features[:, :, : PATCH_LAYERS.index(depth) + 1])


def fit_heads(views, depth, cache):
    """For each fold a head that has not seen it, and then one that has seen all."""
    paths = [cache / f"head-{depth}-{fold}.npz" for fold in range(FOLDS + 1)]
    if not all(path.exists() for path in paths):
        axes = patch_head.principal_axes([view.features for view in views])
        lessons = [
            patch_head.make_lesson(axes, to_depth(view.features, depth), view.example.truths)
            for view in views
        ]
        for fold, path in enumerate(paths):
            seen = [each for each, view in zip(lessons, views, strict=True) if view.fold != fold]
            np.savez(path, *patch_head.fit_head(seen).head(axes))
    return [Head(*np.load(path).values()) for path in paths]


def make_lesson(view, head, depth):
    profile, model, example = load_profile(), load_model("builtin"), view.example
    recipe = recipe_for(example, Recipe(profile.watershed, profile.edges, model.edges), model.maps)
    maps, whole = (
        patch_maps(head, to_depth(view.features, depth)),
        split(example.image.shape, "auto"),
    )
    patches = Patches(whole, whole, lambda _: maps, True, Work())
    return lesson_of(example, describe_by_patches(describe(example.image, recipe), patches, model))


class Stakes(Overlaps):
    """In place of a pair's target: what would be lost by merging it, and by keeping it apart."""

    def pair_targets(self, pairs, length, *, is_scene):
        distinct, area = self.distinctness(pairs)
        usual, anyone, line = distinct.mean(axis=1), distinct.max(axis=1), BOUNDARY_WORTH * length
        merged = LOST_AREA * area * usual + LOST_LINE * line * anyone
        apart = area * (1 - usual) + line * (1 - anyone)
        return np.float32(np.column_stack([merged, apart]) / (area + line)[:, None])


def jitter(name):
    """`builtin` was fitted to these very photographs, so its cues are truer than they will be.

    And 200 photographs are too few to learn from what a whole image, or a kind of thing, is like.
    """
    if ".map." in name or name.startswith(("image", "axis")):
        return 3.0
    if name.endswith(("weakness", "log_odds")) or "strength" in name:
        return 1.0
    return 0.5 if name in PAIR_FEATURES else 0.15


def fit_pairs(lessons):
    rng, seen = np.random.default_rng(0), []
    descent = PAIRS._replace(jitter=np.float32([*map(jitter, PATCH_PAIR_FEATURES)]))
    lessons = [each._replace(overlaps=Stakes(*each.overlaps)) for each in lessons]
    network = widened(load_model("builtin").pairs, len(PATCH_PAIR_FEATURES))
    for _ in range(ROUNDS):
        seen += [pair_samples(network, None, PAIRS_PER_CUT, each, rng) for each in lessons]
        features, stakes, weights = Samples.joined(seen)
        total = stakes.sum(axis=1)
        samples = Samples(features, stakes[:, 0] / total, weights * total)
        network = fit_network(samples, None, descent, rng)
    members = [network, *(fit_network(samples, None, descent, rng) for _ in range(COMMITTEE))]
    return distil(members, samples, DISTILLING, rng)


def fit_deep(views, depth, cache):
    """The pair network sees the maps of heads that have not seen the photograph, as it will."""
    *blind, head = fit_heads(views, depth, cache)
    lessons = [make_lesson(view, blind[view.fold], depth) for view in tqdm(views, disable=None)]
    return Deep(PATCHES, depth, head, fit_pairs(lessons))


def prepare_process(cache):
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cache.mkdir(parents=True, exist_ok=True)


def main(data, cache=CACHE):
    prepare_process(cache)
    deep = fit_deep(training_views(data, cache), DEPTH, cache)
    (PACKAGE / "pipelines/deep-model.npz").write_bytes(deep_bytes(deep))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
