"""Count objects by size in the maps, and describe each working size by the counts around it."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from segtool.stages.learned.feature_names import SCALE_FEATURES
from segtool.stages.learned.map_input import OBJECT, RADIUS, SCENE
from segtool.structures.arrays import Array, Floats

WORKING_DIAMETER = 28  # pixels
OCTAVES = 7  # objects are counted at WORKING_DIAMETER, and at three octaves each side of it
REACH = 2  # a working size is judged by the censuses of this many halvings each side of it


class Census(NamedTuple):
    """What the map network sees at one size."""

    objects: Array  # how many there are in each octave, each counted by how sure it is
    doubtful: float  # how many there would be if all were sure
    seen: float  # how many of `objects` it looked at; the rest are inferred
    scene: float  # how much the image looks like a scene, from 0 to 1


def take_census(maps: Floats) -> Census:
    """`maps` has a row for each place that holds data."""
    likely = maps[maps[:, OBJECT] > 0.5]
    diameter = 2 * np.exp(likely[:, RADIUS])
    share = 16 / (math.pi * diameter**2)  # of an object, that lies in a place's four pixels
    sure = share * (2 * likely[:, OBJECT] - 1) ** 2
    octave = (np.log2(diameter / WORKING_DIAMETER) + OCTAVES // 2).clip(0, OCTAVES - 1.001)
    lower, upper_part = octave.astype(int), octave % 1
    objects = np.bincount(lower, sure * (1 - upper_part), OCTAVES)
    objects = objects + np.bincount(lower + 1, sure * upper_part, OCTAVES)
    scene = float(maps[:, SCENE].mean()) if len(maps) else 0
    return Census(objects, float(share.sum()), float(sure.sum()), scene)


def pool_censuses(parts: Sequence[Census], weights: Array) -> Census:
    """The whole image's, from windows that each stand for so many."""
    objects, doubtful, seen, scene = (np.array(field) for field in zip(*parts, strict=True))
    return Census(weights @ objects, weights @ doubtful, seen.sum(), scene.mean())


def scale_features(censuses: Mapping[int, Census], candidates: Sequence[int]) -> Floats:
    """A row of logarithms for each candidate number of halvings. Keys are halvings too.

    Counts are shares of the largest, so that more of the same field looks the same.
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
