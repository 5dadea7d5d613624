"""Which of a user's classes each finished region belongs to."""

from collections.abc import Callable

import numpy as np

from segtool.errors import ImageError
from segtool.stages.learned.background import background_features
from segtool.stages.learned.network import Classifier, Spectrum
from segtool.structures.arrays import Array, Floats, Indices
from segtool.structures.region_graph import RegionGraph

type FileValues = Callable[[Array], Array]  # turns each band's grey levels into the file's values


def class_features(spectrum: Spectrum, file_values: FileValues, regions: RegionGraph) -> Floats:
    """For each region from 1: the background's features, then each band's mean.

    Means are in the file's own values, because each image's grey levels are stretched to suit it.
    An image whose bands are all alike has been cut to one, which then stands for each.
    """
    bands = spectrum.bands
    if regions.sums.shape[1] not in (1, bands):
        raise ImageError(
            f"the model learned its classes from {bands} band{'s' * (bands > 1)}, "
            f"and this image has {regions.sums.shape[1]}. Choose them with input.bands."
        )
    means = file_values(regions.sums[1:] / regions.area[1:, np.newaxis].clip(1))
    levels = np.broadcast_to(np.arcsinh(means / spectrum.dark), (len(means), bands))
    return np.hstack([background_features(regions), levels], dtype=np.float32)


def judge_classes(regions: RegionGraph, classifier: Classifier, file_values: FileValues) -> Indices:
    """Each region's class, from 1. Row 0 stands for no data, and gets 0."""
    values = class_features(classifier.spectrum, file_values, regions).astype(np.float64)
    for layer in classifier.network[:-1]:
        values = np.maximum(values @ layer[:-1] + layer[-1], 0)
    odds = values @ classifier.network.output[:-1] + classifier.network.output[-1]
    return np.append(0, odds.argmax(axis=1) + 1).astype(np.int32)
