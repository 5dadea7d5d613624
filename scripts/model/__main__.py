"""Make both built-in models, from a seeded random start.

python -m scripts.model DATA_FOLDER
"""

import copy
import sys
from pathlib import Path

import cv2
import numpy as np
import torch

from scripts.model.corpus import DEFAULT, OBJECTS, Corpus
from scripts.model.merging import fit_merging
from scripts.model.sizing import fit_sizing
from scripts.model.unet import UNet, fit_maps
from segtool.pipelines.model import model_bytes
from segtool.profiles.models import builtin_models

SHARED_STEPS, LAST_STEPS, SIZING_VIEWS = 8_000, 5_000, 2_000
# Each model's sources, the further steps of its map network, and the views for its other networks.
MODELS = {"objects": (OBJECTS, 20_000, 4_000), "builtin": (DEFAULT, 11_000, 3_500)}


def main(data):
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    corpus, shared = Corpus(data), UNet()
    fit_maps(shared, corpus, OBJECTS, SHARED_STEPS, seed=0)  # it sees no photograph
    for name, (shares, steps, views) in MODELS.items():
        network = copy.deepcopy(shared)
        fit_maps(network, corpus, shares, steps, seed=1)
        fit_maps(network, corpus, shares, LAST_STEPS, seed=2, rate=0.005)
        as_stored = tuple(np.float32(np.float16(layer)) for layer in network.weights())
        model = fit_merging(as_stored, corpus, shares, views)
        model = model._replace(scale=fit_sizing(as_stored, corpus, shares, SIZING_VIEWS))
        builtin_models()[name].write_bytes(model_bytes(model))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
