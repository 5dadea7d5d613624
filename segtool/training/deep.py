"""Fit the networks that see patch cues, once the model's own are fitted. The head stays."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from segtool.pipelines.deep import describe_by_patches, find_patches, for_patches
from segtool.pipelines.describe import Description, Recipe, describe
from segtool.pipelines.work import Work
from segtool.stages.learned.feature_names import BACKGROUND_FEATURES, PATCH_BACKGROUND_FEATURES
from segtool.stages.learned.network import Model, Network
from segtool.structures.arrays import Array
from segtool.training.fit import (
    Example,
    Lesson,
    Schedule,
    background_samples,
    fit_background,
    pair_samples,
    recipe_for,
)
from segtool.training.known import Known
from segtool.training.optimiser import Samples, fit_network
from segtool.training.targets import count_overlaps

APPEARANCE_JITTER = 1.0  # there are many axes and few regions, which any few would tell apart


def with_appearance(jitter: Array) -> Array:
    """From the jitter of each of BACKGROUND_FEATURES, that of PATCH_BACKGROUND_FEATURES."""
    added = len(PATCH_BACKGROUND_FEATURES) - len(jitter)
    return np.pad(jitter, (0, added), constant_values=APPEARANCE_JITTER)


def describe_example(example: Example, recipe: Recipe, model: Model) -> Description:
    """The regions that the last pair network starts from: in a deep model, with patch cues."""
    recipe = recipe_for(example, replace(recipe, edge_network=model.edges), model.maps)
    description = describe(example.image, recipe)
    if model.deep is None:
        return description
    patches = find_patches(example.image, model, example.is_scene, Work())
    return describe_by_patches(description, patches, model)


def lesson_of(example: Example, description: Description) -> Lesson:
    regions, graph = description
    assert isinstance(regions, np.ndarray)
    count = len(graph.area) - 1
    background = np.bincount(regions.ravel(), example.background.ravel(), count + 1)
    known = example.marks and Known.of_regions(regions, count, example.marks)
    overlaps = count_overlaps(regions, count, example.truths)
    return Lesson(graph, overlaps, background, example.weight, known, example.is_scene)


def fit_deep(
    examples: Sequence[Example],
    recipe: Recipe,
    model: Model,
    schedule: Schedule,
    work: Work,
    advance: Callable[[], object],
) -> Model:
    """`advance` is called once for each example."""
    assert model.deep is not None
    rng, kinds = np.random.default_rng(0), dict[bool, list[Lesson]]()
    descriptions = work.map(lambda each: describe_example(each, recipe, model), examples)
    for example, description in zip(examples, descriptions, strict=True):
        kinds.setdefault(example.is_scene, []).append(lesson_of(example, description))
        advance()
    deep, parts = model.deep, []
    for is_scene, lessons in kinds.items():
        pairs = _fit_pairs(for_patches(model, is_scene).pairs, lessons, schedule, rng)
        deep = deep._replace(scenes=pairs) if is_scene else deep._replace(fields=pairs)
        parts += [background_samples(pairs, lesson, rng) for lesson in lessons]
    samples = Samples.joined(parts)
    plain = np.full(len(BACKGROUND_FEATURES), schedule.background.jitter, np.float32)
    descent = schedule.background._replace(jitter=with_appearance(plain))
    first = for_patches(model, is_scene=True).background
    background = fit_background(samples, first, schedule._replace(background=descent), rng)
    return model._replace(deep=deep._replace(background=background))


def _fit_pairs(
    first: Network, lessons: Sequence[Lesson], schedule: Schedule, rng: np.random.Generator
) -> Network:
    pairs, seen = first, list[Samples]()
    for _ in range(schedule.rounds):
        seen += map(partial(pair_samples, pairs, first, schedule.pairs_per_cut, rng=rng), lessons)
        pairs = fit_network(Samples.joined(seen), first, schedule.pairs, rng)
    return pairs
