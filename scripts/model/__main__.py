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

SHARED_STEPS, SCENE_STEPS, FIELD_STEPS, LAST_STEPS = 8_000, 11_000, 20_000, 6_000
MERGING_VIEWS, SIZING_VIEWS = 4_000, 3_500


def main(data):
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    corpus, network = Corpus(data), UNet()
    fit_maps(network, corpus, OBJECTS, SHARED_STEPS, seed=0)

    # More steps than these learn the 200 photographs by heart, and do worse on others.
    scenes = copy.deepcopy(network)
    fit_maps(scenes, corpus, DEFAULT, SCENE_STEPS, seed=1)
    save("builtin", fit_merging(as_stored(scenes), corpus, DEFAULT, MERGING_VIEWS), corpus, DEFAULT)

    fit_maps(network, corpus, OBJECTS, FIELD_STEPS, seed=1)  # it never sees a photograph
    model = fit_merging(as_stored(network), corpus, OBJECTS, MERGING_VIEWS)
    fit_maps(network, corpus, OBJECTS, LAST_STEPS, seed=6, rate=0.004)
    model = fit_merging(as_stored(network), corpus, OBJECTS, MERGING_VIEWS, start=model)
    save("objects", model, corpus, OBJECTS)


def as_stored(network):
    return tuple(np.float32(np.float16(layer)) for layer in network.weights())


def save(name, model, corpus, shares):
    model = model._replace(scale=fit_sizing(model.maps, corpus, shares, SIZING_VIEWS))
    builtin_models()[name].write_bytes(model_bytes(model))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
