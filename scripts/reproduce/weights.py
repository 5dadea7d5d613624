"""Tan and Yung, Figs. 13 to 17: C1 and C2 over alpha and lambda, with T0 fixed at 0.6."""

from typing import Any

import numpy as np

from scripts.reproduce.intervals import Scores, difference
from scripts.reproduce.page import Findings, table, verdict
from scripts.reproduce.pictures import outlined, save_panels
from scripts.reproduce.study import (
    CRITERIA,
    Example,
    Study,
    noisy_scene,
    pooled,
    sample,
    shaded_scene,
)
from segtool.evaluation.measures import score
from segtool.evaluation.overlap import overlap_table, variation_of_information
from segtool.evaluation.scores import Score, pool
from segtool.profiles.load import load_profile
from segtool.structures.arrays import Labels

WEIGHTS = ((1, 0), (0.7, 0.3), (0.4, 0.6), (0.1, 0.9), (0.001, 0.999))
RIGHT_COVERING = 0.95
SMALL_SHARE = 0.005  # of the image

# The paper compares the two criteria under one predicate, so C1 gets C2's margin.
_PREDICATE = {"merge.t0": 0.6, "edges.margin": load_profile("merge-c2").edges.margin}
_PROFILES = {
    criterion: {
        f"{criterion} ({alpha}, {lambda_})": load_profile(
            name, _PREDICATE | {"merge.alpha": alpha, "merge.lambda": lambda_}
        )
        for alpha, lambda_ in WEIGHTS
    }
    for criterion, name in CRITERIA.items()
}


def vary_weights(study: Study) -> Findings:
    scenes = [noisy_scene(), shaded_scene()]
    for name, examples in (("scenes", scenes), ("photograph", [sample("astronaut")])):
        panels = [
            [outlined(title, example.pixels, labels) for title, labels in row.items()]
            for example in examples
            for row in _partitions(example)
        ]
        save_panels(study.pictures / f"weights-{name}.jpg", panels)
    results = study.each(_scores)
    rows = pooled(results, ("regions", "small regions", "covering", "vi", "change"))
    for scene in scenes:
        for setting, result in _scores(scene).items():
            rows[setting][f"{scene.name} scene"] = result.measures()["covering"]
    return {"weights": table("(alpha, lambda)", rows, len(results))} | _claims(rows, results)


def _claims(rows: dict[str, dict[str, float]], results: Scores) -> Findings:
    def worst(column: str) -> list[float]:
        return [min(rows[setting][column] for setting in group) for group in _PROFILES.values()]

    def over_weights(first: int) -> Scores:
        return [
            {
                name: pool(each[at] for at in list(group)[first:])
                for name, group in _PROFILES.items()
            }
            for each in results
        ]

    noisy, shaded = worst("noisy scene"), worst("shaded scene")
    steadier = difference(over_weights(1), "change", "C1", "C2")  # at the first, nothing changes
    more_small = difference(over_weights(0), "small regions", "C2", "C1")
    both = "C1 {:.2f}, C2 {:.2f}".format
    return {
        "claim-noise": verdict(min(noisy) >= RIGHT_COVERING, both(*noisy)),
        "claim-shading": verdict(shaded[0] < RIGHT_COVERING <= shaded[1], both(*shaded)),
        "claim-robust": verdict(steadier.exceeds(), f"{steadier:+.2f}"),
        "claim-small": verdict(more_small.exceeds(), f"{more_small:+.1f}"),
    }


def _partitions(example: Example) -> list[dict[str, Labels]]:
    cache: dict[str, Any] = {}
    return [
        {setting: example.segment(profile, cache).labels for setting, profile in group.items()}
        for group in _PROFILES.values()
    ]


def _scores(example: Example) -> dict[str, Score]:
    scores = {}
    for group in _partitions(example):
        plain = next(iter(group.values()))
        for setting, labels in group.items():
            overlap = overlap_table(labels, plain)
            extras = {
                "change": variation_of_information(overlap),
                "small regions": float(np.sum(overlap.found_area < SMALL_SHARE * labels.size)),
            }
            scores[setting] = score(labels, example.truth, boundaries=False) | Score(extras, {})
    return scores
