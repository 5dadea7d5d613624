"""Tan and Yung, section 4.2: what other readings of the reliable edge would give."""

from collections.abc import Iterator

import numpy as np

from scripts.reproduce.intervals import difference
from scripts.reproduce.page import Findings, table
from scripts.reproduce.study import Example, Study, pooled
from segtool.evaluation.measures import score
from segtool.evaluation.overlap import Overlap, covered_area, overlap_table
from segtool.evaluation.scores import Score
from segtool.pipelines.atoms import AtomSettings, Oversegmentation, oversegment, unframe, with_edges
from segtool.pipelines.working_image import ImageConstants, WorkingImage
from segtool.profiles.load import load_profile
from segtool.stages.merging.criteria import normalised_criterion
from segtool.stages.merging.natural_stop import merge_c1, merge_c2
from segtool.structures.arrays import Array, Indices, Labels
from segtool.structures.merge_tree import MergeTree
from segtool.structures.region_graph import RegionGraph, build_region_graph

BUILT_IN = "C1 as built in"
MOST_REGIONS = 30  # in the search for the best stop
LARGE_ATOMS = {"watershed.radius": 12, "watershed.depth": 255}

_C1, _C2 = load_profile("merge-c1"), load_profile("merge-c2")
# With no margin every edge is prominent, so an edge is reliable if it passes eq. 7.
_EQ_7, _EQ_7_LARGE = (load_profile("merge-c1", {"edges.margin": 0} | s) for s in ({}, LARGE_ATOMS))


def compare_readings(study: Study) -> Findings:
    def scores(example: Example) -> dict[str, Score]:
        return {
            name: score(labels, example.truth, boundaries=False)
            | Score({"undivided": float(labels.max() == 1)}, {})
            for name, labels in _partitions(example)
        }

    results = study.each(scores)
    rows = {
        name: row
        | {
            "undivided": f"{row['undivided']:.0%}",
            "covering less the first row's": format(
                difference(results, "covering", name, BUILT_IN), "+.3f"
            ),
        }
        for name, row in pooled(results, ("regions", "undivided", "pri", "vi", "covering")).items()
    }
    rows[BUILT_IN]["covering less the first row's"] = ""
    return {"readings": table("Reading", rows, len(results))}


def _partitions(example: Example) -> Iterator[tuple[str, Labels]]:
    window = WorkingImage(example.pixels, None, ImageConstants(1.0, np.eye(3, dtype=np.float32)))
    usual, large = (
        oversegment(window, AtomSettings(profile.watershed, profile.edges))
        for profile in (_EQ_7, _EQ_7_LARGE)
    )
    atoms, graph = unframe(usual.atoms), _graph(usual)
    overlaps = [overlap_table(atoms, true) for true in example.truth.labels]
    prominence, peaks = usual.evidence.prominence, _peak_sides(usual)
    built_in = graph.reliable * (prominence > _C1.edges.margin)
    mostly_peaks = graph.reliable * (2 * peaks > graph.length)
    drawn = graph.length * _is_drawn(graph, overlaps)
    trees = {
        BUILT_IN: _merged(graph, built_in),
        "C1, C2's margin": _merged(graph, graph.reliable * (prominence > _C2.edges.margin)),
        "C1, local maximum along most of an edge": _merged(graph, mostly_peaks),
        "C1, local maximum along all of it": _merged(
            graph, graph.reliable * (peaks == graph.length)
        ),
        "C1, each local maximum votes": _merged(graph, peaks * (graph.reliable > 0)),
        "C1, eq. 7 alone": _merged(graph, graph.reliable),
        "C1, people's edges": _merged(graph, drawn),
        "C2, local maximum along most of an edge": _merged(graph, mostly_peaks, merge_c2),
        "C2, people's edges": _merged(graph, drawn, merge_c2),
    }
    trees["C1, best stop for each photograph"] = _best_stop(trees[BUILT_IN], overlaps)
    for name, tree in trees.items():
        yield name, tree.numbers(tree.stop)[atoms]
    graph = _graph(large)
    tree = _merged(graph, graph.reliable * (2 * _peak_sides(large) > graph.length))
    yield "C1, large atoms and local maximum", tree.numbers(tree.stop)[unframe(large.atoms)]


def _graph(found: Oversegmentation) -> RegionGraph:
    graph = build_region_graph(found.atoms, found.atom_count, found.image, found.boundaries)
    return with_edges(graph, found.evidence, None)


def _merged(graph: RegionGraph, reliable: Array, merge=merge_c1) -> MergeTree:
    graph = graph._replace(reliable=reliable.astype(np.int32))
    criterion = normalised_criterion(graph, _C1.merge.alpha, _C1.merge.lambda_)
    return merge(graph, criterion, _C1.min_size, None).tree


def _peak_sides(found: Oversegmentation) -> Indices:
    """For each edge, at how many pixel sides the gradient is a local maximum along the normal."""
    pixel, is_below = np.divmod(found.boundaries.sides, 2)
    step = np.where(is_below, found.atoms.shape[1], 1)
    before, first, second, after = (found.gradient.take(pixel + at * step) for at in (-1, 0, 1, 2))
    is_peak = np.maximum(first, second) >= np.maximum(before, after)
    return np.add.reduceat(is_peak, found.boundaries.start[:-1], dtype=np.int32)


def _is_drawn(graph: RegionGraph, overlaps: list[Overlap]) -> Array:
    """For each edge, whether half of the people or more put its atoms mostly in two regions."""
    votes = []
    for overlap in overlaps:
        by_area, region = np.argsort(overlap.area), np.zeros(len(graph.area), np.intp)
        region[overlap.found_values[overlap.found[by_area]]] = overlap.true[by_area]
        votes.append(np.not_equal(*region[graph.ends.T]))
    return np.mean(votes, axis=0) >= 0.5


def _best_stop(tree: MergeTree, overlaps: list[Overlap]) -> MergeTree:
    def covered(merges: int) -> float:
        numbers = tree.numbers(merges) - 1
        return sum(covered_area(_regrouped(overlap, numbers)) for overlap in overlaps)

    return tree._replace(stop=max(map(tree.merges_for, range(1, MOST_REGIONS + 1)), key=covered))


def _regrouped(overlap: Overlap, numbers: Indices) -> Overlap:
    """The atoms' table, summed into that of their regions: far quicker than one from pixels."""
    areas = np.zeros((numbers.max() + 1, len(overlap.true_area)))
    np.add.at(areas, (numbers[overlap.found_values[overlap.found]], overlap.true), overlap.area)
    found, true = np.nonzero(areas)
    return overlap._replace(
        found=found, true=true, area=areas[found, true], found_area=areas.sum(axis=1)
    )
