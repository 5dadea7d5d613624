"""Fahad and Morris: the pre-merge (Fig. 2), counts and speed (Fig. 3), and Table 1."""

import functools
import math
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from unittest import mock

import cv2
import numpy as np

from scripts.reproduce.intervals import Scores, all_hold, difference, quotient
from scripts.reproduce.page import Findings, table, verdict
from scripts.reproduce.pictures import charts, outlined, save, save_panels
from scripts.reproduce.study import Example, Study, pooled, sample
from segtool.evaluation.boundaries import touches_another
from segtool.evaluation.measures import score, score_without_truth
from segtool.evaluation.scores import DIRECTIONS, Score
from segtool.images.read import read_image
from segtool.pipelines import graph as graph_pipeline
from segtool.profiles.load import load_profile
from segtool.profiles.schema import GraphProfile, Profile
from segtool.stages.pixel_graph.buckets import ONE_FULL_SORT, segment_graph
from segtool.stages.pixel_graph.weights import edge_weights
from segtool.structures.arrays import Bytes, Labels

THRESHOLDS = (0, 0.5, 1, 2, 3, 5)
SMALL_THRESHOLD = 1  # the paper's "quite small"
SAME_COVERING = 0.01
SMALL_ERROR = 0.05  # in the number of regions
CLIP_FRAMES, CLIP_PIXELS = 50, 352 * 240
FIGURE_2 = ("edges sorted", "ms", "regions", "error in regions")
ALMOST_TWICE = 1.8
METHODS = ("graph", "srm", "graph-srm")
# The paper gives no settings. This min_size leaves many regions, as its Table 1 has.
FINE = {"min_size": 100}
TABLE_1 = ("regions", "uniformity", "contrast", "distance_error", "pixel_error")


def vary_premerge(study: Study) -> Findings:
    scores = [_premerge_scores(example) for example in study.photographs]
    rows = pooled(scores, ("edges sorted", "ms", "regions", "covering"))
    figure, all_axes = charts(3)
    for axes, column in zip(all_axes, ("edges sorted", "ms", "regions"), strict=True):
        axes.plot(THRESHOLDS, [rows[str(at)][column] for at in THRESHOLDS], "o-", label="Buckets")
        axes.axhline(rows["Full sort"][column], color="grey", linestyle=":", label="Full sort")
        top = 1.1 * max(row[column] for row in rows.values())
        axes.set(xlabel="Pre-merge threshold", ylabel=column, ylim=(0, top))
    all_axes[0].legend()
    save(study.pictures / "premerge.png", figure)
    full, none = rows["Full sort"], rows["0"]
    speed_up = quotient(scores, "ms", "0", str(SMALL_THRESHOLD))
    gain = difference(scores, "covering", str(SMALL_THRESHOLD), "0")
    changed = sum(int(image["0"].means["changed"]) for image in scores)
    return {
        "premerge": table("Threshold", rows, len(scores)),
        "claim-buckets": verdict(
            none["edges sorted"] < full["edges sorted"] and not changed,
            f"{none['edges sorted'] / full['edges sorted']:.0%} of the edges; "
            f"{changed} results change",
        ),
        "claim-premerge": verdict(
            all_hold([speed_up.exceeds(1), gain.exceeds(-SAME_COVERING)]),
            f"{speed_up:.2f} times as fast; covering {gain:+.3f}",
        ),
    }


def _premerge_scores(example: Example) -> dict[str, Score]:
    return {
        name: score(ids, example.truth, boundaries=False) | Score(figures, {})
        for name, ids, figures in _premerge_runs(example.pixels)
    }


def _premerge_runs(pixels: Bytes) -> Iterator[tuple[str, Labels, dict[str, float]]]:
    """For the full sort, and then each threshold: its name, its components and its figures."""
    profile = load_profile("graph")
    assert isinstance(profile, GraphProfile)
    weights = edge_weights(pixels, None, profile.graph.sigma, profile.graph.neighbors)
    run = functools.partial(
        segment_graph, weights, None, k=profile.graph.k, min_size=profile.min_size
    )
    runs = {"Full sort": functools.partial(run, premerge=0, group_starts=ONE_FULL_SORT)}
    runs |= {str(at): functools.partial(run, premerge=at) for at in THRESHOLDS}
    reference = runs["Full sort"]().ids
    for name, variant in runs.items():
        found = variant()
        figures = {
            "edges sorted": found.edges_sorted,
            "ms": _milliseconds(variant, repeats=1),
            "changed": not np.array_equal(touches_another(found.ids), touches_another(reference)),
        }
        yield name, found.ids, figures


def vary_premerge_on_clips(study: Study) -> Findings:
    clips = {path.stem: _clip_rows(path) for path in sorted(study.clips.iterdir())}
    figure, all_axes = charts(len(FIGURE_2))
    for axes, column in zip(all_axes, FIGURE_2, strict=True):
        for name, rows in clips.items():
            (line,) = axes.plot(
                THRESHOLDS, [rows[str(at)][column] for at in THRESHOLDS], "o-", label=name
            )
            axes.axhline(rows["Full sort"][column], color=line.get_color(), linestyle=":")
        axes.set(xlabel="Pre-merge threshold", ylabel=column, ylim=(0, None))
    all_axes[-1].legend(fontsize=7)
    save(study.pictures / "premerge-clips.png", figure)
    means = {
        name: {column: fmean(rows[name][column] for rows in clips.values()) for column in FIGURE_2}
        for name in next(iter(clips.values()))
    }
    pairs = [(rows["Full sort"], rows[str(SMALL_THRESHOLD)]) for rows in clips.values()]
    least_gain = min(full["ms"] / small["ms"] for full, small in pairs)
    most_error = max(small["error in regions"] / full["regions"] for full, small in pairs)
    return {
        "clips": table("Threshold", means),
        "claim-clips": verdict(
            least_gain > 1 and most_error < SMALL_ERROR,
            f"At least {least_gain:.1f} times as fast; at most {most_error:.1%}",
        ),
    }


def _clip_rows(path: Path) -> dict[str, dict[str, float]]:
    """The means over a clip's first frames, reduced to the size of the paper's largest."""
    settings = load_profile("graph", {"input.planes": f":{CLIP_FRAMES}"}).input
    scores = []
    for frame in read_image(path, settings).pixels:
        factor = min(math.sqrt(CLIP_PIXELS / math.prod(frame.shape[:2])), 1)
        small = cv2.resize(frame, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        runs = {
            name: figures | {"regions": len(np.unique(ids))}
            for name, ids, figures in _premerge_runs(small)
        }
        for figures in runs.values():
            figures["error in regions"] = abs(figures["regions"] - runs["Full sort"]["regions"])
        scores.append({name: Score(figures, {}) for name, figures in runs.items()})
    return pooled(scores, FIGURE_2)


def compare_with_full_sort(study: Study) -> Findings:
    full_sort = functools.partial(segment_graph, group_starts=ONE_FULL_SORT)
    graph = load_profile("graph")
    assert isinstance(graph, GraphProfile)
    variants = {
        "`graph` with one full sort": (full_sort, graph),
        "`graph`: buckets": (segment_graph, graph),
    }
    for at in THRESHOLDS:
        whole = load_profile("graph-srm", {"graph.premerge": at, "graph.k": graph.graph.k})
        variants[f"`graph-srm`, pre-merge {at}"] = (segment_graph, whole)
    times: list[dict[str, Score]] = []
    for example in study.photographs:  # interleaved, so that a busy moment slows all alike
        times.append({})
        for name, (stage, profile) in variants.items():
            # No setting chooses the slower sort, so swap it into the pipeline.
            with mock.patch.object(graph_pipeline, "segment_graph", stage):
                ms = _milliseconds(functools.partial(_labels, example, profile))
            times[-1][name] = Score({"ms": ms}, {})
    speed_ups = {name: quotient(times, "ms", next(iter(variants)), name) for name in variants}
    rows = {
        name: row | {"speed-up": f"{speed_ups[name]:.2f}"}
        for name, row in pooled(times, ["ms"]).items()
    }
    speed_up = speed_ups[f"`graph-srm`, pre-merge {SMALL_THRESHOLD}"]
    return {
        "speed": table("Pixels to labels", rows, len(times)),
        "claim-speed": verdict(speed_up.exceeds(ALMOST_TWICE), f"{speed_up:.2f} times"),
    }


def table_1(study: Study) -> Findings:
    profiles = {name: load_profile(name) for name in METHODS}
    profiles |= {f"{name}, fine": load_profile(name, FINE) for name in METHODS}

    def scores(example: Example) -> dict[str, Score]:
        found = {name: _labels(example, profile) for name, profile in profiles.items()}
        return {
            name: score(labels, example.truth, boundaries=False, discrepancy=True)
            | score_without_truth(labels, example.pixels)
            for name, labels in found.items()
        }

    panels = [
        [outlined(name, shown.pixels, _labels(shown, profiles[name])) for name in METHODS]
        for shown in (sample("astronaut"), sample("coffee"))
    ]
    save_panels(study.pictures / "graph-methods.jpg", panels)
    results = study.each(scores)
    people = [fmean(len(np.unique(t)) for t in each.truth.labels) for each in study.photographs]
    _plot_counts(study, people, results)
    rows = pooled(results, (*TABLE_1, "covering"))
    return {"table1": table("Method", rows, len(results))} | _table_claims(results, people)


def _table_claims(results: Scores, people: list[float]) -> Findings:
    fine = [
        {name: each[f"{name}, fine"] for name in METHODS} | {"people": Score({"regions": n}, {})}
        for each, n in zip(results, people, strict=True)
    ]

    def is_best(measure: str) -> str:
        order = slice(None, None, DIRECTIONS[measure])  # so that a lead is positive
        leads = {
            name: difference(fine, measure, *("graph-srm", name)[order])
            for name in ("graph", "srm")
        }
        evidence = "; ".join(f"`{name}` {lead:+.3f}" for name, lead in leads.items())
        return verdict(all_hold(lead.exceeds() for lead in leads.values()), evidence)

    over_people, over_both = (
        difference(fine, "regions", "graph", name) for name in ("people", "graph-srm")
    )
    return {
        "claim-counts": verdict(
            all_hold([over_people.exceeds(), over_both.exceeds()]),
            f"People {over_people:+.0f}; `graph-srm` {over_both:+.0f}",
        ),
        "claim-contrast": is_best("contrast"),
        "claim-position": is_best("distance_error"),
        "claim-quality": is_best("covering"),
    }


def _plot_counts(study: Study, people: list[float], results: list[dict[str, Score]]) -> None:
    figure, all_axes = charts(2)
    for axes, variant, title in zip(all_axes, ("", ", fine"), ("Built in", "Fine"), strict=True):
        for name in ("graph", "graph-srm"):
            found = [image[name + variant].means["regions"] for image in results]
            axes.plot(people, found, ".", label=name)
        axes.axline((0, 0), slope=1, color="grey", linestyle=":")
        axes.set(title=title, xlabel="Regions drawn by people", ylabel="Regions found")
    all_axes[0].legend()
    save(study.pictures / "region-counts.png", figure)


def _labels(example: Example, profile: Profile) -> Labels:
    return example.segment(profile).labels


def _milliseconds(work: Callable[[], object], repeats: int = 2) -> float:
    """The least of some runs, which leaves out compiling."""
    return 1000 * min(timeit.repeat(work, repeat=repeats, number=1))
