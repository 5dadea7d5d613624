"""Count objects by size in the maps, and describe each working size by the counts around it."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from segtool.stages.learned.feature_names import SCALE_FEATURES
from segtool.stages.learned.map_input import OBJECT, RADIUS, SCENE
from segtool.structures.arrays import Array, Floats

WORKING_DIAMETER = 28  # pixels: the width of the objects that the models know best
OCTAVES = 7  # objects are counted at WORKING_DIAMETER, and at three octaves each side of it
REACH = 2  # a working size is judged by the censuses of this many halvings each side of it


class Census(NamedTuple):
    """What the map network sees at one size."""

    objects: Array  # how many there are in each octave, each counted by how sure it is
    doubtful: float  # the count if every likely object counted in full
    seen: float  # the part of `objects` that lay in the sampled windows
    scene: float  # how much the image looks like a scene, from 0 to 1


def take_census(maps: Floats) -> Census:
    """Count objects without segmenting: each place adds its share of the object that it is in.

    `maps` is places x MAPS, for the places that hold data. A place is 2 x 2 pixels.
    """
    likely = maps.compress(maps[:, OBJECT] > 0.5, axis=0)
    diameter = 2 * np.exp(likely[:, RADIUS])
    share = 16 / (math.pi * diameter**2)  # of an object, that lies in a place's four pixels
    sure = share * (2 * likely[:, OBJECT] - 1) ** 2
    octave = (np.log2(diameter / WORKING_DIAMETER) + OCTAVES // 2).clip(0, OCTAVES - 1.001)
    lower, upper_part = octave.astype(int), octave - np.floor(octave)
    objects = np.bincount(lower, sure * (1 - upper_part), OCTAVES)
    objects = objects + np.bincount(lower + 1, sure * upper_part, OCTAVES)
    scene = float(maps[:, SCENE].mean()) if len(maps) else 0
    return Census(objects, float(share.sum()), float(sure.sum()), scene)


def pool_censuses(parts: Sequence[Census], weights: Array) -> Census:
    """Estimate a whole image's census from those of windows, whose counts `weights` multiply."""
    objects, doubtful, seen, scene = (np.array(field) for field in zip(*parts, strict=True))
    return Census(weights @ objects, weights @ doubtful, seen.sum(), scene.mean())


def scale_features(censuses: Mapping[int, Census], candidates: Sequence[int]) -> Floats:
    """The scale network's input: a row of SCALE_FEATURES, as logarithms, for each candidate.

    The candidates and the keys of `censuses` are numbers of halvings of the image; a negative one
    doubles it. Counts are shares of the largest, so that a wider view of one field looks the same.
    """
    totals = {halvings: census.objects.sum() for halvings, census in censuses.items()}
    most = max(totals.values()) + 0.2
    rows = []
    for candidate in candidates:
        doubtful = [census.doubtful for at, census in censuses.items() if at < candidate]
        features = {
            "census.finer_doubtful": max(doubtful, default=0) / most + 0.1,
            "census.most": min(most, 40),
            "census.finer": max(
                (n for at, n in totals.items() if at < candidate - REACH), default=0
            )
            / most
            + 0.02,
            "census.coarser": max(
                (n for at, n in totals.items() if at > candidate + REACH), default=0
            )
            / most
            + 0.02,
            "census.doublings": 1 + max(-candidate, 0),
        }
        for offset in range(-REACH, REACH + 1):
            census = censuses.get(candidate + offset, _NO_CENSUS)
            prefix = f"census{offset:+d}"
            features[f"{prefix}.taken"] = 1 + (census is not _NO_CENSUS)
            features[f"{prefix}.sureness"] = census.objects.sum() / (census.doubtful + 0.2) + 0.1
            for octave, count in enumerate(census.objects / most):
                features[f"{prefix}.octave{octave}"] = count + 0.005
        rows.append([features[name] for name in SCALE_FEATURES])
    return np.log2(np.array(rows, np.float32))


_NO_CENSUS = Census(np.zeros(OCTAVES), 0, 0, 0)
