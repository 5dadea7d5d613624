"""Fit the classifier: the background network, with an output for each class and every band."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from segtool.evaluation.overlap import overlap_table
from segtool.images.annotations.marks import CLASS_STROKE, OUTLINE, Marks
from segtool.pipelines.atoms import AtomSettings
from segtool.pipelines.deep import for_patches
from segtool.pipelines.runner import StageRunner
from segtool.profiles.schema import AUTO_MIN_SIZE
from segtool.stages.learned.classes import class_features
from segtool.stages.learned.distinctness import merge_by_distinctness
from segtool.stages.learned.feature_names import BACKGROUND_FEATURES
from segtool.stages.learned.network import Classifier, Model, Network, Spectrum, layer_shapes
from segtool.structures.arrays import Array, Floats, Indices, Labels
from segtool.structures.region_graph import RegionGraph, contract
from segtool.training.deep import describe_example, with_appearance
from segtool.training.fit import Example
from segtool.training.known import grouped, tally
from segtool.training.optimiser import Descent, Samples, fit_network

DESCENT = Descent(steps=600, rate=5e-3, decay=0.5)
# Noise on the features of shape, place and texture makes the network turn to them only where the
# bands do not tell the classes apart. Strokes say still less of shape than outlines do.
BAND_JITTER, OUTLINE_JITTER, STROKE_JITTER = 0.15, 0.9, 3.0
DARK = 0.05  # `Spectrum.dark`, as a share of the mean value of the bands
FINER_CUTS = (1, 2, 4, 16)  # times as many regions as at the stop


def fit_classifier(
    examples: Sequence[tuple[Example, Marks]],
    names: Sequence[str],
    atom_settings: AtomSettings,
    model: Model,
    runner: StageRunner,
) -> Classifier | None:
    """From the regions that `model` finds. None if no region lies under a shape with a class."""
    if not examples:
        return None
    images = [example.image for example, _ in examples]
    means = [each.constants.file_values(each.pixels.mean(axis=(0, 1))) for each in images]
    dark = DARK * float(np.abs(np.concatenate(means)).mean()) or 1.0
    spectrum = Spectrum(max(map(len, means)), dark)

    def sample(job: tuple[Example, Marks]) -> Samples:
        example, marks = job
        atoms, graph = describe_example(example, atom_settings, model)
        assert isinstance(atoms, np.ndarray)
        features = partial(class_features, spectrum, example.image.constants.file_values)
        own = for_patches(model, example.is_scene) if model.deep else model
        return Samples.joined(list(_samples(atoms, graph, marks, names, features, own)))

    samples = Samples.joined(list(runner.map(sample, examples)))
    if not len(samples.weights):
        return None
    # A class that was drawn less is not for that reason rarer.
    totals = samples.weights @ samples.targets
    samples = samples._replace(
        weights=(samples.weights / (samples.targets @ totals)).astype(np.float32)
    )
    has_outlines = any((marks.kinds == OUTLINE).any() for _, marks in examples)
    looks = np.full(len(BACKGROUND_FEATURES), OUTLINE_JITTER if has_outlines else STROKE_JITTER)
    looks = with_appearance(looks) if model.deep else looks
    jitter = np.pad(looks, (0, spectrum.bands), constant_values=BAND_JITTER).astype(np.float32)
    network = fit_network(samples, None, DESCENT._replace(jitter=jitter), np.random.default_rng(0))
    return Classifier(tuple(names), spectrum, network)


def with_no_background(model: Model) -> Model:
    """A model that takes no region for background."""
    first, second, output = (
        np.zeros(shape, np.float32) for shape in layer_shapes(len(BACKGROUND_FEATURES))
    )
    output[-1] = -3
    deep = model.deep and model.deep._replace(background=None)
    return model._replace(background=Network(first, second, output), deep=deep)


def _as_outlined(atoms: Labels, numbers: Indices, marks: Marks) -> Indices:
    """Each atom's region, where the atoms that lie mostly in one outline make one of their own."""
    table = overlap_table(atoms, marks.objects())
    atom, outline = table.found_values[table.found], table.true_values[table.true]
    is_inside = (2 * table.area > table.found_area[table.found]) & (outline != 0) & (atom != 0)
    regrouped = numbers.copy()
    regrouped[atom[is_inside]] = len(numbers) + outline[is_inside]
    return np.unique(regrouped, return_inverse=True)[1].astype(np.int32)


def _samples(
    atoms: Labels,
    graph: RegionGraph,
    marks: Marks,
    names: Sequence[str],
    features: Callable[[RegionGraph], Floats],
    model: Model,
) -> Iterator[Samples]:
    classes, count = marks.class_numbers(names), len(graph.area) - 1
    outlined, stroked = (
        tally(atoms, count, (classes * (marks.kinds == kind))[marks.shapes], len(names))[:, 1:]
        for kind in (OUTLINE, CLASS_STROKE)
    )
    tree, _ = merge_by_distinctness(graph.copy(), model.pairs, detail=0.5, min_size=AUTO_MIN_SIZE)
    found = tree.atoms - tree.stop
    cuts = [(each, tree.numbers(tree.merges_for(each * found))) for each in FINER_CUTS]
    if outlined.any():  # An object that merging gets wrong here may come out whole elsewhere.
        cuts.append((1, _as_outlined(atoms, cuts[0][1], marks)))
    for fineness, numbers in cuts:
        regions = contract([graph], [numbers])
        inside = grouped(outlined, numbers)
        inside *= 2 * inside.sum(axis=1, keepdims=True) > regions.area[:, np.newaxis]
        votes: Array = (inside + grouped(stroked, numbers))[1:]
        totals = votes.sum(axis=1)
        chosen = np.flatnonzero(totals)
        targets = (votes[chosen] / totals[chosen, np.newaxis]).astype(np.float32)
        weights = (np.sqrt(totals[chosen]) / fineness).astype(np.float32)
        yield Samples(features(regions)[chosen], targets, weights)
