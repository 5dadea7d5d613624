"""Make the model of `deep` from BSDS500's training set. It builds on `builtin`, so follows that.

python -m scripts.model.deep DATA_FOLDER [CACHE_FOLDER]

The cache keeps what does not depend on `builtin`: the patches' features and the heads. Delete its
heads after changing how they are fitted.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from tqdm import tqdm

from scripts.model import patch_head
from scripts.model.feature_cache import features_cached_in
from scripts.reproduce.study import ROOT, validation_set
from segtool.pipelines import dinov2
from segtool.pipelines.atoms import AtomSettings
from segtool.pipelines.deep import patch_grid, patch_pitch
from segtool.pipelines.model import deep_bytes, load_model
from segtool.pipelines.working_image import to_working_image
from segtool.profiles.load import load_profile
from segtool.profiles.models import builtin_models
from segtool.stages.learned.feature_names import PAIR_FEATURES, PATCH_LAYERS, PATCH_PAIR_FEATURES
from segtool.stages.learned.network import DeepNetworks, Head, widened
from segtool.training.deep import describe_example, labelled_graph_of
from segtool.training.examples import pieces
from segtool.training.fit import Example, pair_samples
from segtool.training.optimiser import Descent, Samples, distil, fit_network
from segtool.training.pair_targets import BOUNDARY_WORTH, TruthOverlaps

PATCHES, DEPTH = 780, 12
MIRRORED_PATCHES = 540  # a second view of each photograph, which also teaches another scale
FOLDS = 2
ROUNDS, PAIRS_PER_CUT = 2, 64
PAIRS = Descent(steps=4000, rate=3e-3, decay=1.5)
# One fit's luck moves boundary F by 0.01, so the last network learns the mean of several.
COMMITTEE, DISTILLING = 3, Descent(steps=8000, rate=3e-3, decay=0.05, jitter=0.03)
# What a false merge costs against a false split: in area, and in boundary. They set the balance
# between the variation of information and boundary F, and were chosen on the validation set.
LOST_AREA, LOST_LINE = 0.4, 1.2
CACHE = ROOT / ".venv/deep-cache"


class View(NamedTuple):
    example: Example
    patches: int
    fold: int  # the same for both views of a photograph

    def features(self, depth):
        image = self.example.image
        grid = patch_grid(image.shape, patch_pitch(image.shape, self.patches, is_scene=True))
        return dinov2.patch_features(image.pixels, grid, depth)


def training_views(data):
    settings, views = load_profile().input, []
    for number, photograph in enumerate(validation_set(data / "bsds500/train", None)):
        for step, patches in ((1, PATCHES), (-1, MIRRORED_PATCHES)):
            pixels = np.ascontiguousarray(photograph.pixels[:, ::step])
            truths = tuple(np.uint16(pieces(each[:, ::step])) for each in photograph.truth.labels)
            image = to_working_image(pixels, None, settings, colour=True)
            example = Example(image, truths, np.broadcast_to(0, image.shape), is_scene=True)
            views.append(View(example, patches, number % FOLDS))
    return views


def fit_heads(views, depth, cache):
    """For each fold a head that has not seen it, and then one that has seen all."""
    paths = [cache / f"head-{depth}-{fold}.npz" for fold in range(FOLDS + 1)]
    if not all(path.exists() for path in paths):
        progress = tqdm(views, "Features", disable=None)
        axes = patch_head.principal_axes(view.features(PATCH_LAYERS[-1]) for view in progress)
        labelled_graphs = [
            patch_head.make_example(axes, view.features(depth), view.example.truths)
            for view in views
        ]
        for fold, path in enumerate(tqdm(paths, "Heads", disable=None)):
            seen = [
                each for each, view in zip(labelled_graphs, views, strict=True) if view.fold != fold
            ]
            np.savez(path, *patch_head.fit_head(seen).head(axes))
    return [Head(*np.load(path).values()) for path in paths]


def label_graph(view, head, depth):
    profile, builtin = load_profile(), load_model("builtin")
    model = builtin._replace(deep=DeepNetworks(view.patches, depth, head, builtin.pairs))
    atom_settings = AtomSettings(profile.watershed, profile.edges)
    return labelled_graph_of(view.example, describe_example(view.example, atom_settings, model))


class Stakes(TruthOverlaps):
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


def fit_pairs(labelled_graphs):
    rng, seen = np.random.default_rng(0), []
    descent = PAIRS._replace(jitter=np.float32([*map(jitter, PATCH_PAIR_FEATURES)]))
    labelled_graphs = [each._replace(overlaps=Stakes(*each.overlaps)) for each in labelled_graphs]
    network = widened(load_model("builtin").pairs, len(PATCH_PAIR_FEATURES))
    for _ in range(ROUNDS):
        seen += [pair_samples(network, None, PAIRS_PER_CUT, each, rng) for each in labelled_graphs]
        features, stakes, weights = Samples.joined(seen)
        total = stakes.sum(axis=1)
        samples = Samples(features, stakes[:, 0] / total, weights * total)
        network = fit_network(samples, None, descent, rng)
    members = [network, *(fit_network(samples, None, descent, rng) for _ in range(COMMITTEE))]
    return distil(members, samples, DISTILLING, rng)


def fit_deep(views, depth, cache):
    """The pair network sees the maps of heads that have not seen the photograph, as it will."""
    *blind, head = fit_heads(views, depth, cache)
    progress = tqdm(views, "Regions", disable=None)
    labelled_graphs = [label_graph(view, blind[view.fold], depth) for view in progress]
    return DeepNetworks(PATCHES, depth, head, fit_pairs(labelled_graphs))


def use_one_thread():
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)


def main(data, cache=CACHE):
    use_one_thread()
    with features_cached_in(cache):
        deep = fit_deep(training_views(data), DEPTH, cache)
    builtin_models()["deep"].write_bytes(deep_bytes(deep))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
