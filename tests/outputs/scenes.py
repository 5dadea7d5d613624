"""Label images that are hard on outlines: holes, corner contacts, thin parts and no data."""

from types import SimpleNamespace

import numpy as np
from scipy import ndimage
from skimage import measure


def tangle(seed, shape=(40, 50), classes=3, smooth=0.0, no_data=True):
    """4-connected regions of a random field."""
    fields = np.random.default_rng(seed).normal(size=(classes, *shape))
    winner = ndimage.gaussian_filter(fields, (0, smooth, smooth)).argmax(axis=0)
    return measure.label(winner + (not no_data), connectivity=1).astype(np.int32)


SCENES = {
    "noise": tangle(0),
    "two-classes": tangle(1, classes=2, no_data=False),
    "blobs": tangle(2, (90, 120), smooth=3),
    "islands": tangle(3, (90, 120), classes=2, smooth=1.5, no_data=False),
    "one-row": tangle(4, (1, 30)),
    "one-column": tangle(5, (30, 1)),
    "one-pixel": np.ones((1, 1), np.int32),
    "hole-touching-at-a-corner": np.array([[1, 1, 1], [1, 2, 1], [1, 1, 3]], np.int32),
}


def as_results(*planes):
    """Given labels, with what the writers ask of a segmentation."""
    return [
        SimpleNamespace(
            shape=labels.shape,
            regions=labels.max(),
            tree=SimpleNamespace(atoms=labels.max()),
            is_background=np.arange(labels.max() + 1) == 1,
            label_rows=labels.__getitem__,
            atom_rows=labels.__getitem__,
        )
        for labels in map(np.int32, planes)
    ]
