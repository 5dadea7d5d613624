"""Fit the network that chooses the working scale from the map network's censuses."""

import numpy as np
from tqdm import trange

from scripts.model.corpus import FLAT, SCENES, choose
from scripts.model.merging import DRAWINGS
from segtool.pipelines.rescaling.pyramid import Pyramid
from segtool.pipelines.rescaling.scale import MOST_DOUBLINGS, count_objects
from segtool.pipelines.runner import StageRunner
from segtool.pipelines.tiling.tiles import split
from segtool.stages.learned.census import WORKING_DIAMETER, scale_features
from segtool.stages.learned.maps import MapNetwork
from segtool.training.augment import log_uniform
from segtool.training.optimiser import Descent, Samples, distil, fit_network

DESCENT = Descent(steps=4_000, rate=3e-3, decay=0.3, jitter=0.1)
COMMITTEE = 5
TOO_SMALL, TOO_LARGE = 0.7, 0.9  # the octaves from WORKING_DIAMETER over which objects fare worse
TOO_LARGE_IF_FLAT = 2.5  # a flat shape comes out well at almost any size
ENLARGING = 0.92  # its worth, since it takes four times as long


def diameters(labels):
    """Each object's. That of a worm or a line is eight times its width."""
    area = np.bincount(labels.ravel())
    sides = sum(
        np.bincount(side[differs], minlength=len(area))
        for first, second in ((labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1]))
        for differs in [first != second]
        for side in (first, second)
    )
    return np.minimum(2 * np.sqrt(area / np.pi), 16 * area / sides.clip(1))[1:][area[1:] > 8]


def suitability(labels, candidates, too_large):
    """From 0 to 1, for each number of halvings."""
    if not len(sizes := diameters(labels)):
        return np.float32(candidates == 0)
    octaves = np.log2(sizes / WORKING_DIAMETER) - candidates[:, None]
    worth = np.exp(-0.5 * (octaves / np.where(octaves < 0, TOO_SMALL, too_large)) ** 2).mean(axis=1)
    worth *= ENLARGING ** np.maximum(-candidates, 0)
    return np.float32(worth / worth.max()) ** 2


def samples(maps, corpus, shares, rng):
    diameter = log_uniform(rng, 5, 250)
    side = np.clip(diameter * log_uniform(rng, 4, 50), 100, 700)
    shape = (int(side), int(side * rng.uniform(1, 1.4)))
    source, zoom = choose(rng, shares), rng.choice([1, log_uniform(rng, 0.5, 3)])
    is_whole = source != "field_on_photograph" and (source == "sketch" or rng.random() < 0.6)
    view = corpus.view(
        rng, source, None if is_whole else shape, diameter=diameter, scene_scale=zoom
    )
    pyramid = Pyramid(view.image, split(view.image.shape, "auto"), StageRunner())
    network = MapNetwork(maps, view.image.constants.colour_axes)
    censuses = count_objects(pyramid, network, StageRunner())
    candidates = np.arange(-MOST_DOUBLINGS, max(censuses) + 1)
    too_large = TOO_LARGE_IF_FLAT if source in FLAT else TOO_LARGE
    targets = suitability(view.truths[0], candidates, too_large)
    return Samples(scale_features(censuses, candidates), targets, np.ones_like(targets))


def fit_sizing(maps, corpus, shares, count):
    shares = shares | DRAWINGS | {"sketch": 0.1 * sum(shares.values())}
    shares = {name: share for name, share in shares.items() if name not in SCENES}
    parts = [
        samples(maps, corpus, shares, np.random.default_rng([3, number]))
        for number in trange(count, disable=None)
    ]
    return fit_committee(Samples.joined(parts))


def fit_committee(samples):
    """Near ties between two sizes are common, and one network alone settles them by luck."""
    rng = np.random.default_rng(0)
    members = [fit_network(samples, None, DESCENT, rng) for _ in range(COMMITTEE)]
    return distil(members, samples, DESCENT._replace(steps=8_000, decay=0.1, jitter=0.05), rng)
