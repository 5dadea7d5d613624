"""Keep DINOv2's features on disk, since they cost far more than anything that is fitted to them."""

import hashlib
from unittest import mock

import numpy as np

from segtool.pipelines import dinov2
from segtool.stages.learned.feature_names import PATCH_LAYERS


def features_cached_in(folder):
    """A context in which the network sees each picture once. One pass serves every depth."""
    compute = dinov2.patch_features
    folder.mkdir(parents=True, exist_ok=True)

    def patch_features(pixels, grid, depth):
        path = folder / f"{hashlib.sha256(pixels.tobytes()).hexdigest()}-{grid[0]}x{grid[1]}.npy"
        if not path.exists():
            unfinished = path.with_suffix(".part.npy")
            np.save(unfinished, np.float16(compute(pixels, grid, PATCH_LAYERS[-1])))
            unfinished.replace(path)
        return np.float32(np.load(path)[:, :, : PATCH_LAYERS.index(depth) + 1])

    return mock.patch.object(dinov2, "patch_features", patch_features)
