"""Fit the edge network, the pair network on the engine's own merges, and then the background."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from segtool.images.annotations.marks import Marks
from segtool.pipelines.atoms import AtomSettings, gather_cues, oversegment, window_atom_graph
from segtool.pipelines.runner import StageRunner
from segtool.pipelines.working_image import WorkingImage
from segtool.profiles.schema import AUTO_MIN_SIZE
from segtool.stages.learned.background import background_features
from segtool.stages.learned.distinctness import (
    merge_across_faint_edges,
    merge_by_distinctness,
    pair_features,
)
from segtool.stages.learned.maps import MapNetwork
from segtool.stages.learned.network import Model, Network
from segtool.stages.merging.criteria import Criterion, finish_tree
from segtool.stages.merging.engine import Merger
from segtool.structures.arrays import AnyLabels, Array, Floats
from segtool.structures.merge_tree import MergeTree
from segtool.structures.region_graph import RegionGraph, contract
from segtool.training.known import KnownPixels, filled, trust
from segtool.training.optimiser import Descent, Samples, distil, fit_network
from segtool.training.pair_targets import TruthOverlaps, count_overlaps

SHRINK = 0.6  # each sampled cut has this share of the regions of the one before
SURE = 0.9  # the chance from which an unknown region is taken for background
DISTILLING = Descent(steps=20_000, rate=3e-3, decay=0.05, jitter=0.03)  # its targets have no noise


class Example(NamedTuple):
    """An image at the working size, with its truth."""

    image: WorkingImage
    truths: tuple[AnyLabels, ...]  # each connected piece, of background too, has its own number
    background: Array  # at each pixel, the share of the truths in which it is background
    is_scene: bool
    weight: float = 1.0
    marks: Marks | None = None  # for partial truth: nothing is known but what these say


class Schedule(NamedTuple):
    """How long to fit each network, and on how many samples."""

    edges: Descent
    pairs: Descent
    background: Descent
    rounds: int  # of merging and fitting
    edges_per_image: int
    pairs_per_cut: int
    committee: int = 0  # further pair networks to fit; their mean is distilled into one
    # In each round, regions without truth take the verdict of the round before as their target.
    background_rounds: int = 1

    def steps(self, examples: int) -> int:
        """How often `fit_model` reports progress."""
        return (3 + self.rounds) * examples


class LabelledGraph(NamedTuple):
    """The region graph of an example, with what the truth says of its regions."""

    graph: RegionGraph
    overlaps: TruthOverlaps
    background: Array  # each region's pixels of it
    weight: float
    known: KnownPixels | None
    is_scene: bool


def fit_model(
    examples: Sequence[Example],
    atom_settings: AtomSettings,
    start: Model | None,
    maps: tuple[Floats, ...] | None,
    schedule: Schedule,
    *,
    threads: int,
    advance: Callable[[], object],
) -> Model:
    """Fit the edge, pair and background networks.

    Args:
        examples: What to fit to.
        atom_settings: How to cut an example into atoms.
        start: The model whose weights to start from and decay towards, or None for random ones.
        maps: The layers of the map network, which is used and not changed.
        schedule: How long to fit.
        threads: How many examples to work on at once. It does not change the model.
        advance: Called `schedule.steps(len(examples))` times, to show progress.
    """
    rng = np.random.default_rng(0)

    def sample_edges(example: Example, rng: np.random.Generator) -> Samples:
        own, teacher = (
            atom_settings_for(example, atom_settings, maps),
            start.edges if start else None,
        )
        return edge_samples(own, schedule.edges_per_image, teacher, example, rng)

    def each(task: Callable[..., Any], items: Sequence[Any]) -> list[Any]:
        seeded = zip(items, rng.spawn(len(items)), strict=True)
        results = []
        for result in StageRunner(threads=threads).map(lambda job: task(*job), seeded):
            results.append(result)
            advance()
        return results

    samples = Samples.joined(each(sample_edges, examples))
    edges = fit_network(samples, start.edges if start else None, schedule.edges, rng)
    scoring = replace(atom_settings, edge_network=edges)
    labelled_graphs = each(
        lambda one, _: make_labelled_graph(one, atom_settings_for(one, scoring, maps)), examples
    )

    first_pairs = pairs = start.pairs if start else None
    seen: list[Samples] = []
    for _ in range(schedule.rounds):
        found = each(
            partial(pair_samples, pairs, first_pairs, schedule.pairs_per_cut),
            labelled_graphs,
        )
        samples = Samples.joined([*seen, *found])
        # Merges made before there was any network teach nothing once there is one.
        seen = [] if pairs is None else [samples]
        pairs = fit_network(samples, first_pairs, schedule.pairs, rng)
    assert pairs is not None
    if schedule.committee:
        members = (
            fit_network(samples, first_pairs, schedule.pairs, rng)
            for _ in range(schedule.committee)
        )
        pairs = distil([pairs, *members], samples, DISTILLING, rng)
    first_background = start.background if start else None
    samples = Samples.joined(each(partial(background_samples, pairs), labelled_graphs))
    if start and start.background is None:  # a model of format 1 borrows `default`'s verdicts
        return Model(edges, pairs)
    background = fit_background(samples, first_background, schedule, rng)
    return Model(edges, pairs, background, maps, scale=start.scale if start else None)


def atom_settings_for(
    example: Example, atom_settings: AtomSettings, maps: tuple[Floats, ...] | None
) -> AtomSettings:
    """The settings for one example, with a map network of these layers."""
    network = MapNetwork(maps, example.image.constants.colour_axes) if maps else None
    return replace(atom_settings, map_network=network, is_scene=example.is_scene)


def edge_samples(
    atom_settings: AtomSettings,
    most: int,
    teacher: Network | None,
    example: Example,
    rng: np.random.Generator,
) -> Samples:
    """About `most` edges between atoms. `teacher` judges those that partial truth does not."""
    found = oversegment(example.image, atom_settings)
    cues = gather_cues(found, example.image.constants.colour_axes)
    overlaps = count_overlaps(found.atoms[1:-1, 1:-1], found.atom_count, example.truths)
    targets = overlaps.distinctness(cues.graph.ends)[0].mean(axis=1, dtype=np.float32)
    weights = example.weight * np.sqrt(cues.graph.length)
    if example.marks is not None:
        known = KnownPixels.of_regions(found.atoms[1:-1, 1:-1], found.atom_count, example.marks)
        targets = known.pairs(cues.graph.ends, targets)
        weights *= trust(targets)
        targets = filled(targets, cues.edges.features, teacher)
    # True edges are rare, so keep more of them, at less weight each.
    chosen, kept_weights = _thin_out(weights, 0.25 + targets, most, rng)
    return Samples(cues.edges.features[chosen], targets[chosen], kept_weights)


def make_labelled_graph(example: Example, atom_settings: AtomSettings) -> LabelledGraph:
    """The regions that the pair network starts from."""
    atoms, graph = window_atom_graph(example.image, atom_settings)
    assert isinstance(atoms, np.ndarray)
    merger = Merger(graph.copy())
    merge_across_faint_edges(merger, min_size=1)
    numbers = merger.tree(0).numbers(merger.merges)
    overlaps = count_overlaps(atoms, len(graph.area) - 1, example.truths).grouped(numbers)
    background = np.bincount(numbers[atoms.ravel()], example.background.ravel(), numbers.max() + 1)
    known = example.marks and KnownPixels.of_regions(
        numbers[atoms], int(numbers.max()), example.marks
    )
    graph = contract([graph], [numbers])
    return LabelledGraph(graph, overlaps, background, example.weight, known, example.is_scene)


def pair_samples(
    network: Network | None,
    teacher: Network | None,
    per_cut: int,
    labelled: LabelledGraph,
    rng: np.random.Generator,
) -> Samples:
    """Adjacent pairs, about `per_cut` from each of several cuts along an image's merge sequence.

    `network` makes the merges, or the default criterion if it is None. `teacher` judges the pairs
    that partial truth does not.
    """
    if network is None:
        tree = finish_tree(Merger(labelled.graph.copy()), Criterion(), min_size=1)
    else:
        tree, _ = merge_by_distinctness(labelled.graph.copy(), network, detail=0.5, min_size=1)
    parts = []
    for graph, overlaps, known in _cuts(labelled, tree, rng):
        # A wrong merge costs more the larger the regions, but small ones are far more common.
        weights: Array = np.sqrt(graph.area[graph.ends].min(axis=1))
        weights *= labelled.weight * min(len(weights), 50) ** 0.5 / max(weights.sum(), 1)
        if known is not None:
            weights *= trust(known.pairs(graph.ends, np.zeros(len(weights), np.float32)))
        chosen, weights = _thin_out(weights, 1.0, per_cut, rng)
        features = pair_features(graph, chosen)
        pairs = graph.ends[chosen]
        targets = overlaps.pair_targets(pairs, graph.length[chosen], is_scene=labelled.is_scene)
        if known is not None:
            targets = filled(known.pairs(pairs, targets), features, teacher)
        parts.append(Samples(features, targets, weights))
    return Samples.joined(parts)


def background_samples(
    network: Network, labelled: LabelledGraph, rng: np.random.Generator
) -> Samples:
    """The finished regions, at the usual stop and at another that users might choose."""
    parts = []
    for detail in (0.5, rng.uniform(0.25, 0.8)):
        tree, regions = merge_by_distinctness(
            labelled.graph.copy(), network, detail=detail, min_size=AUTO_MIN_SIZE
        )
        area = regions.area[1:]
        share = np.bincount(tree.numbers(tree.stop), labelled.background)[1:] / area
        # A count needs every region right, and a picture the large ones.
        weights = labelled.weight * (1 / np.sqrt(len(area) + 10) + area / np.maximum(area.sum(), 1))
        targets = (3 * share - 1).clip(0, 1)
        features = background_features(regions)
        if labelled.known is not None:
            targets = labelled.known.grouped(tree.numbers(tree.stop)).background()
            weights *= trust(targets)
        parts.append(Samples(features, targets.astype(np.float32), weights.astype(np.float32)))
    return Samples.joined(parts)


def fit_background(
    samples: Samples, start: Network | None, schedule: Schedule, rng: np.random.Generator
) -> Network | None:
    """Fit the background network. A target of NaN marks a region that has no truth."""
    samples, network = _with_lookalikes(samples, start, schedule.background, rng), start
    for _ in range(schedule.background_rounds):
        taught = samples._replace(targets=filled(samples.targets, samples.features, network))
        network = fit_network(taught, start, schedule.background, rng)
    return network


def _with_lookalikes(
    samples: Samples, start: Network | None, descent: Descent, rng: np.random.Generator
) -> Samples:
    """Unknown regions that are very like the marked background count as that.

    Otherwise the debris that has no stroke would teach that debris is an object.
    """
    is_known = ~np.isnan(samples.targets)
    if is_known.all() or not samples.targets[is_known].any():
        return samples
    network = fit_network(Samples(*(field[is_known] for field in samples)), start, descent, rng)
    verdicts = filled(samples.targets, samples.features, network)
    return samples._replace(targets=np.where(verdicts > SURE, verdicts, samples.targets))


def _cuts(
    labelled: LabelledGraph, tree: MergeTree, rng: np.random.Generator
) -> Iterator[tuple[RegionGraph, TruthOverlaps, KnownPixels | None]]:
    graph, overlaps, numbers = labelled.graph, labelled.overlaps, tree.numbers(0)
    regions = tree.atoms * SHRINK ** (rng.random() - 0.5)
    while True:
        coarser = tree.numbers(tree.merges_for(round(regions)))
        step = np.empty(len(graph.area), np.int32)
        step[numbers] = coarser
        graph, overlaps, numbers = contract([graph], [step]), overlaps.grouped(step), coarser
        yield graph, overlaps, labelled.known and labelled.known.grouped(numbers)
        regions *= SHRINK
        if regions < 1.5:
            return


def _thin_out(
    weights: Array, interest: Array | float, most: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """About `most` indices, with weights that make up for those left out."""
    chances = weights * interest
    chances = np.minimum(chances * most / max(chances.sum(), 1e-9), 1)
    chosen = np.flatnonzero(rng.random(len(weights)) < chances)
    return chosen, (weights[chosen] / chances[chosen]).astype(np.float32)
