"""Tan and Yung, Fig. 19: scikit-image's normalized cut at the same region count."""

import functools
import math
from collections.abc import Callable
from typing import Any

import joblib
import numpy as np
from skimage import graph, segmentation

from scripts.reproduce.intervals import all_hold, difference
from scripts.reproduce.page import Findings, table, verdict
from scripts.reproduce.pictures import outlined, save_panels
from scripts.reproduce.study import CRITERIA, Example, Study, pooled, sample
from segtool.evaluation.measures import score
from segtool.profiles.load import load_profile
from segtool.structures.arrays import Bytes, Labels

PHOTOGRAPHS = 20  # the first few: a normalized cut takes seconds
SUPERPIXELS = 200
BISECTIONS = 8
# In squared grey levels. At the default, 255, most weights vanish and low counts are missed.
COLOUR_SCALE = 2000


def compare_with_normalized_cut(study: Study) -> Findings:
    photographs = study.photographs[:PHOTOGRAPHS]
    shown = [sample("astronaut"), sample("coffee")]
    # Processes, because scikit-image's graph code holds the interpreter's lock.
    results = joblib.Parallel(-1)(map(joblib.delayed(_partitions), [*photographs, *shown]))
    panels = [
        [outlined(name, example.pixels, labels) for name, labels in partitions.items()]
        for example, partitions in zip(shown, results[len(photographs) :], strict=True)
    ]
    save_panels(study.pictures / "normalized-cut.jpg", panels)
    scores = [
        {name: score(labels, example.truth) for name, labels in partitions.items()}
        for example, partitions in zip(photographs, results, strict=False)
    ]
    rows = pooled(scores, ("regions", "covering", "pri", "vi", "boundary_precision", "boundary_f"))
    leads = {
        name: difference(scores, "boundary_precision", name, f"Cut like {name}")
        for name in CRITERIA
    }
    return {
        "ncut": table("Method", rows, len(photographs)),
        "claim-ncut": verdict(
            all_hold(lead.exceeds() for lead in leads.values()),
            "; ".join(f"{name} {lead:+.2f}" for name, lead in leads.items()),
        ),
    }


def _partitions(example: Example) -> dict[str, Labels]:
    cut_at = _normalized_cuts(example.pixels)
    cache: dict[str, Any] = {}
    partitions = {}
    for name, profile in CRITERIA.items():
        result = example.segment(load_profile(profile), cache)
        partitions[name] = result.labels
        partitions[f"Cut like {name}"] = _nearest_count(cut_at, result.regions)
    return partitions


def _normalized_cuts(pixels: Bytes) -> Callable[[float], Labels]:
    """From the logarithm of scikit-image's threshold to labels."""
    superpixels = segmentation.slic(pixels, n_segments=SUPERPIXELS, compactness=30)
    adjacency = graph.rag_mean_color(pixels, superpixels, mode="similarity", sigma=COLOUR_SCALE)

    @functools.cache
    def cut_at(log_threshold: float) -> Labels:
        threshold = math.exp(log_threshold)
        labels = graph.cut_normalized(superpixels, adjacency, threshold, in_place=False, rng=0)
        return np.asarray(labels, np.int32)

    return cut_at


def _nearest_count(cut_at: Callable[[float], Labels], regions: int) -> Labels:
    """scikit-image takes a threshold and not a count, so search for the threshold."""
    low, high, tried = math.log(1e-9), math.log(2), {}
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        found = len(np.unique(cut_at(middle)))
        tried[found] = middle
        if found == regions:
            break
        low, high = (middle, high) if found < regions else (low, middle)
    return cut_at(tried[min(tried, key=lambda found: abs(found - regions))])
