"""Tan and Yung, Fig. 6: reliable edges beside Canny's."""

import math

import cv2
import numpy as np

from scripts.reproduce.intervals import all_hold, difference
from scripts.reproduce.page import Findings, table, verdict
from scripts.reproduce.pictures import save_panels
from scripts.reproduce.study import Example, Study, noisy_scene, pooled, sample, shaded_scene
from segtool.evaluation.measures import score_boundaries
from segtool.evaluation.scores import Score
from segtool.profiles.load import load_profile
from segtool.structures.arrays import Bytes, Mask

_COLUMNS = {"boundary_precision": "precision", "boundary_recall": "recall", "boundary_f": "F"}


def compare_with_canny(study: Study) -> Findings:
    scenes = [shaded_scene(), noisy_scene()]
    panels = [
        [
            (example.name.capitalize(), example.pixels),
            *((name.capitalize(), 255 * ~found) for name, found in _edge_maps(example).items()),
        ]
        for example in (*scenes, sample("astronaut"))
    ]
    save_panels(study.pictures / "edges.jpg", panels)
    groups = {f"{scene.name.capitalize()} scene": [_scores(scene)] for scene in scenes}
    groups[f"{len(study.photographs)} photographs"] = photographs = study.each(_scores)
    results = {name: pooled(scores, _COLUMNS) for name, scores in groups.items()}
    rows = {
        f"{name}, {method}": {_COLUMNS[measure]: value for measure, value in row.items()}
        for name, methods in results.items()
        for method, row in methods.items()
    }
    lead = difference(photographs, "boundary_precision", "reliable", "Canny")
    scene_leads = [
        methods["reliable"]["boundary_precision"] - methods["Canny"]["boundary_precision"]
        for methods in list(results.values())[: len(scenes)]
    ]
    return {
        "edges": table("Edges", rows),
        "claim-edges": verdict(
            all_hold([min(scene_leads) > 0, lead.exceeds()]),
            f"Scenes at least {min(scene_leads):+.2f}; photographs {lead:+.2f}",
        ),
    }


def _scores(example: Example) -> dict[str, Score]:
    maps = _edge_maps(example)
    return {name: score_boundaries(found, example.truth) for name, found in maps.items()}


def _edge_maps(example: Example) -> dict[str, Mask]:
    reliable = example.segment(load_profile("merge-c1")).reliable_edges()
    return {"Canny": canny(example.pixels), "reliable": reliable}


def canny(pixels: Bytes) -> Mask:
    """On the mean of the bands. 30% of the pixels pass the high threshold; the low is 0.4 of it."""
    smooth = cv2.GaussianBlur(pixels.mean(axis=2), (0, 0), math.sqrt(2))
    # OpenCV wants 16-bit gradients; scaling them up first keeps the faint ones.
    across, down = (
        cv2.Sobel(smooth, cv2.CV_64F, *order, scale=16).round() for order in ((1, 0), (0, 1))
    )
    high = float(np.quantile(np.hypot(across, down), 0.7))
    found = cv2.Canny(
        across.astype(np.int16), down.astype(np.int16), 0.4 * high, high, L2gradient=True
    )
    return np.asarray(found, np.bool_)
