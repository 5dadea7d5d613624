"""Fit the networks that see patch cues, once the model's own are fitted. The head stays."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from segtool.pipelines.atoms import AtomGraph, AtomSettings, window_atom_graph
from segtool.pipelines.deep import find_patches, for_patches, graph_with_patch_cues
from segtool.pipelines.runner import StageRunner
from segtool.stages.learned.feature_names import BACKGROUND_FEATURES, PATCH_BACKGROUND_FEATURES
from segtool.stages.learned.network import Model, Network
from segtool.structures.arrays import Array
from segtool.training.fit import (
    Example,
    LabelledGraph,
    Schedule,
    atom_settings_for,
    background_samples,
    fit_background,
    pair_samples,
)
from segtool.training.known import KnownPixels
from segtool.training.optimiser import Samples, fit_network
from segtool.training.pair_targets import count_overlaps

# Appearance has many features and a user marks few regions, so without much noise it overfits.
APPEARANCE_JITTER = 1.0


def with_appearance(jitter: Array) -> Array:
    """From the jitter of each of BACKGROUND_FEATURES, that of PATCH_BACKGROUND_FEATURES."""
    added = len(PATCH_BACKGROUND_FEATURES) - len(jitter)
    return np.pad(jitter, (0, added), constant_values=APPEARANCE_JITTER)


def describe_example(example: Example, atom_settings: AtomSettings, model: Model) -> AtomGraph:
    """The regions that the last pair network starts from: in a deep model, with patch cues."""
    atom_settings = atom_settings_for(
        example, replace(atom_settings, edge_network=model.edges), model.maps
    )
    atom_graph = window_atom_graph(example.image, atom_settings)
    if model.deep is None:
        return atom_graph
    patches = find_patches(example.image, model, example.is_scene, StageRunner())
    return graph_with_patch_cues(atom_graph, patches, model)


def labelled_graph_of(example: Example, atom_graph: AtomGraph) -> LabelledGraph:
    """The example's regions, with what its truth says of each."""
    regions, graph = atom_graph
    assert isinstance(regions, np.ndarray)
    count = len(graph.area) - 1
    background = np.bincount(regions.ravel(), example.background.ravel(), count + 1)
    known = example.marks and KnownPixels.of_regions(regions, count, example.marks)
    overlaps = count_overlaps(regions, count, example.truths)
    return LabelledGraph(graph, overlaps, background, example.weight, known, example.is_scene)


def fit_deep(
    examples: Sequence[Example],
    atom_settings: AtomSettings,
    model: Model,
    schedule: Schedule,
    runner: StageRunner,
    advance: Callable[[], object],
) -> Model:
    """The model with its deep pair and background networks fitted to the examples.

    `advance` is called once for each example, to show progress.
    """
    assert model.deep is not None
    rng, kinds = np.random.default_rng(0), dict[bool, list[LabelledGraph]]()
    atom_graphs = runner.map(lambda each: describe_example(each, atom_settings, model), examples)
    for example, atom_graph in zip(examples, atom_graphs, strict=True):
        kinds.setdefault(example.is_scene, []).append(labelled_graph_of(example, atom_graph))
        advance()
    deep, parts = model.deep, []
    for is_scene, labelled_graphs in kinds.items():
        pairs = _fit_pairs(for_patches(model, is_scene).pairs, labelled_graphs, schedule, rng)
        deep = deep._replace(scenes=pairs) if is_scene else deep._replace(fields=pairs)
        parts += [background_samples(pairs, labelled, rng) for labelled in labelled_graphs]
    samples = Samples.joined(parts)
    plain = np.full(len(BACKGROUND_FEATURES), schedule.background.jitter, np.float32)
    descent = schedule.background._replace(jitter=with_appearance(plain))
    first = for_patches(model, is_scene=True).background
    background = fit_background(samples, first, schedule._replace(background=descent), rng)
    return model._replace(deep=deep._replace(background=background))


def _fit_pairs(
    first: Network,
    labelled_graphs: Sequence[LabelledGraph],
    schedule: Schedule,
    rng: np.random.Generator,
) -> Network:
    pairs, seen = first, list[Samples]()
    for _ in range(schedule.rounds):
        seen += map(
            partial(pair_samples, pairs, first, schedule.pairs_per_cut, rng=rng), labelled_graphs
        )
        pairs = fit_network(Samples.joined(seen), first, schedule.pairs, rng)
    return pairs
