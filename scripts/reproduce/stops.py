"""Tan and Yung, section 6.1: where merging stops."""

from typing import Any

import numpy as np
from scipy.stats import binomtest

from scripts.reproduce.intervals import Estimate, all_hold, difference
from scripts.reproduce.page import Findings, table, verdict
from scripts.reproduce.pictures import outlined, save_panels
from scripts.reproduce.stop_rules import stopped_trees
from scripts.reproduce.study import CRITERIA, Example, Study, noisy_scene, pooled, sample
from segtool.evaluation.measures import score
from segtool.evaluation.scores import Score
from segtool.pipelines.segmentation import Segmentation
from segtool.profiles.load import load_profile
from segtool.stages.merging.natural_stop import LOWEST_T0, T0_GRID, edge_score
from segtool.structures.arrays import Labels
from segtool.structures.boundaries import Boundaries, find_boundaries
from segtool.structures.region_graph import build_region_graph

SPREAD_SHARE = 0.1  # of photographs with T0 above 0.5, for a range to be more than its lower end

_AT_EACH_T0 = {
    criterion: [load_profile(name, {"merge.t0": t0}) for t0 in ("auto", *T0_GRID)]
    for criterion, name in CRITERIA.items()
}


def compare_stops(study: Study) -> Findings:
    def scores(example: Example) -> dict[str, Score]:
        return {name: score(labels, example.truth) for name, labels in _stops(example).items()}

    synthetic = noisy_scene()
    panels = [
        [outlined(name, example.pixels, labels) for name, labels in _stops(example).items()]
        for example in (synthetic, sample("astronaut"))
    ]
    save_panels(study.pictures / "stops.jpg", panels)
    counts = {name: int(labels.max()) for name, labels in _stops(synthetic).items()}
    results = study.each(scores)
    rows = pooled(results)
    leads = {
        name: difference(results, "covering", "Proposed", name)
        for name in rows
        if name != "Proposed"
    }
    return {
        "stops": table("Stop", rows, len(study.photographs)),
        "claim-synthetic": verdict(
            all((count == 3) == (name != "SC2") for name, count in counts.items()),
            "Regions: " + ", ".join(f"{name} {count}" for name, count in counts.items()),
        ),
        "claim-stops": verdict(
            all_hold(lead.exceeds() for lead in leads.values()),
            "; ".join(f"{name} {lead:+.3f}" for name, lead in leads.items()),
        ),
    }


def _stops(example: Example) -> dict[str, Labels]:
    profile = load_profile("merge-c1", {"merge.alpha": 1, "merge.lambda": 0})
    proposed = example.segment(profile)
    atoms, count = proposed.atoms, proposed.tree.atoms
    graph = build_region_graph(atoms, count, example.pixels, find_boundaries(atoms, count))
    total_error = float(example.pixels.var(axis=(0, 1)).sum()) * atoms.size
    trees = stopped_trees(graph, total_error, profile.min_size)
    others = {name: Segmentation(atoms, tree).labels for name, tree in trees.items()}
    return others | {"Proposed": proposed.labels}


def spread_of_t0(study: Study) -> Findings:
    choices = study.each(_choices_of_t0)
    rows = {}
    for name in choices[0]:
        t0 = np.array([each[name] for each in choices])
        rows[name] = {
            "at 0.5": int(np.sum(t0 == LOWEST_T0)),
            "above, to 0.8": int(np.sum((t0 > LOWEST_T0) & (t0 <= 0.8))),
            "above 0.8": int(np.sum(t0 > 0.8)),
        }
    holds, evidence = [], []
    for name in CRITERIA:
        above = len(choices) - rows[f"{name} as built in"]["at 0.5"]
        share = Estimate(above / len(choices), *binomtest(above, len(choices)).proportion_ci())
        holds.append(share.exceeds(SPREAD_SHARE))
        evidence.append(f"{name} {share:.0%}")
    return {
        "t0": table("T0 chosen", rows, len(choices)),
        "claim-t0": verdict(all_hold(holds), "; ".join(evidence)),
    }


def _choices_of_t0(example: Example) -> dict[str, float]:
    """The built-in choice, and eq. 13's argmax over the whole grid under each reading."""
    choices: dict[str, float] = {}
    for name, profiles in _AT_EACH_T0.items():
        cache: dict[str, Any] = {}
        built_in, *on_grid = (example.segment(profile, cache) for profile in profiles)
        edges = find_boundaries(built_in.atoms, built_in.tree.atoms)
        by_length, by_count = np.transpose([_eq_13(result, edges) for result in on_grid])
        choices |= {
            f"{name} as built in": built_in.t0,
            f"{name}, argmax of length": T0_GRID[np.argmax(by_length)],
            f"{name}, argmax of the number of edges": T0_GRID[np.argmax(by_count)],
            f"{name}, argmax of length, ties to the higher": T0_GRID[
                -1 - np.argmax(by_length[::-1])
            ],
        }
    return choices


def _eq_13(result: Segmentation, edges: Boundaries) -> tuple[int, int]:
    """Reliable less unreliable edges on the regions' boundaries: by length, and by number."""
    if result.notes:  # C1's fallback: by the paper it would have merged everything
        return 0, 0
    kept = result.tree.joined_by(edges.ends) >= result.tree.stop
    reliable, length = result.reliable[kept], np.diff(edges.start)[kept]
    return edge_score(reliable * length, length), edge_score(reliable, np.ones_like(length))
