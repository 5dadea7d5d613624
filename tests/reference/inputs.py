"""Small seeded inputs. Few distinct values make ties common."""

import numpy as np

from segtool.structures.boundaries import find_boundaries
from segtool.structures.region_graph import build_region_graph
from tests.reference.structures import pieces

# Rows longer than 32 and 64 pixels reach the kernels' blockwise paths.
SHAPES = [(1, 1), (1, 9), (9, 1), (2, 2), (7, 2), (11, 13), (6, 70)]


def blocks(rng, shape, values, side=3):
    """Squares of random values below `values`."""
    coarse = rng.integers(values, size=(shape[0] // side + 1, shape[1] // side + 1))
    return coarse.repeat(side, 0).repeat(side, 1)[: shape[0], : shape[1]].astype(np.int32)


def patchy_image(rng, shape, bands=3, noise=3, side=5):
    patches = np.dstack([blocks(rng, shape, 5, side) * 50 + 20 for _ in range(bands)])
    return (patches + rng.integers(-noise, noise + 1, patches.shape)).astype(np.uint8)


def holes(rng, shape):
    """A mask with gaps, single missing pixels and islands."""
    return (blocks(rng, shape, 4, side=4) > 0) & (rng.random(shape) > 0.05)


def random_graph(seed, shape=(18, 22), background=0.0):
    """A region graph with random reliable edges. Odd seeds have no data and many equal costs."""
    rng = np.random.default_rng(seed)
    ids = blocks(rng, shape, 12, side=2) + (seed % 2 == 0)
    ids[blocks(rng, shape, 100, side=2) < 100 * background] = 1
    labels = pieces(ids)
    count = int(labels.max())
    image = patchy_image(rng, shape, 1 + seed % 3, noise=0 if seed % 2 else 9, side=8)
    graph = build_region_graph(labels, count, image, find_boundaries(labels, count))
    means = graph.sums[:, 0] / graph.area.clip(min=1)
    contrast = np.abs(means[graph.ends[:, 0]] - means[graph.ends[:, 1]])
    reliable = rng.random(len(contrast)) < np.where(contrast > 20, 0.8, 0.1)
    return graph._replace(
        reliable=(graph.length * reliable).astype(np.int32),
        gradient=(graph.length * rng.integers(4, size=len(contrast))).astype(np.float32),
    )
