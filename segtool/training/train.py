"""Adapt a model to a user's truth, and score it on a part that it has not seen."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import cv2
import numpy as np

from segtool.batch.request import Listener
from segtool.errors import ImageError, UsageError
from segtool.evaluation.partial import refuse_if_partial
from segtool.evaluation.scores import Score, pool
from segtool.images.annotations.marks import CLASS_STROKE, GROUND, OUTLINE
from segtool.pipelines import dinov2
from segtool.pipelines.atoms import AtomSettings
from segtool.pipelines.model import load_model, model_bytes
from segtool.pipelines.runner import StageRunner
from segtool.profiles.load import profile_yaml
from segtool.profiles.models import is_deep
from segtool.profiles.schema import LearnedProfile
from segtool.stages.learned.network import Model
from segtool.store.files import writing_to
from segtool.store.layout import MARKER, PROFILE
from segtool.training import class_map, start
from segtool.training.classes import fit_classifier, with_no_background
from segtool.training.deep import fit_deep
from segtool.training.effort import effort_for, view_pixels
from segtool.training.examples import LabelledImage, LabelledPlane, refuse
from segtool.training.fit import fit_model
from segtool.training.hold_out import PlaneKey, Split, split_truth
from segtool.training.judging import fallen, score_plane, segment_for_scoring
from segtool.training.map_tuning import tune_maps
from segtool.training.truth_summary import TruthSummary, summarise_truth, truth_classes
from segtool.training.views import View, views_of

MODEL = "model.npz"
MOST_TRIALS = 5  # planes on which each starting model is tried
# The merit by which another model must beat the first of `TrainingOptions.models`. A few outlines
# compare two models only roughly, and the first is the better on most objects.
FIRST_MODELS_LEAD = 0.1


class TrainingOptions(NamedTuple):
    models: Sequence[str]  # those that training on objects may start from
    partial: bool | None  # None: complete, unless it is plainly partial
    hold_out: float  # the share of the truth that is only scored, between 0 and 1
    threads: int


class Trained(NamedTuple):
    """A fitted model, and the held-out scores of the user's profile and of this one."""

    profile: LearnedProfile  # which still names the model that training started from
    model: Model
    split: Split
    before: Score
    after: Score
    worse: list[str]  # the measures by which the model must not be handed over


def check_folder(folder: Path, *, force: bool) -> None:
    """Raise UsageError now, so that no fit is wasted on a folder that cannot take it."""
    if (folder / MARKER).exists():
        raise UsageError(
            f"{folder} holds the results of a run. Give the model a folder of its own."
        )
    taken = [name for name in (PROFILE, MODEL) if os.path.lexists(folder / name)]
    if taken and not force:
        raise UsageError(
            f"{folder / taken[0]} exists. Choose another folder, or replace it with --force."
        )
    with writing_to(folder):
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()


def save(trained: Trained, folder: Path) -> None:
    """Write the profile and its model into `folder`."""
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".train-", dir=folder) as scratch:
            Path(scratch, MODEL).write_bytes(model_bytes(trained.model))
            profile = profile_yaml(start.with_model(trained.profile, MODEL))
            Path(scratch, PROFILE).write_text(profile, "utf-8")
            for name in (MODEL, PROFILE):
                Path(scratch, name).replace(folder / name)


def train(
    images: Sequence[LabelledImage],
    profile: LearnedProfile,
    options: TrainingOptions,
    listener: Listener,
) -> Trained:
    """Fit a model, and compare it with `profile` on held-out truth. Writes nothing."""
    if not 0 < options.hold_out < 1:  # NaN passes click's range
        raise UsageError(f"--hold-out must be between 0 and 1, not {options.hold_out}.")
    cv2.setNumThreads(1)
    if is_deep(profile):
        dinov2.fetch(listener.note)
    reader = _Reader({each.name: each for each in images}, profile, options.threads, listener)
    listener.note(f"Reading {len(images)} image{'s' * (len(images) > 1)}.")
    summaries = reader.each(None, lambda _, plane: summarise_truth(plane))
    _check_truth(summaries, options.partial)
    split = split_truth(summaries, options.hold_out, partial=bool(options.partial))
    trainer = _Trainer(reader, summaries, split, options)

    adapted, merit, are_samples = trainer.choose_start()
    if are_samples:
        listener.note("The outlines follow no edges, so they count as samples of their classes.")
        samples = [each._replace(has_only_samples=True) for each in images]
        return train(samples, profile, options, listener)
    diameter = adapted.scale.diameter
    size = "" if diameter == "auto" else f", with scale.diameter={diameter:g}"
    listener.note(f"Fitting, from the model {adapted.merge.model}{size}.")
    views = trainer.views(adapted)
    first = _starting_model(adapted, views)
    fitted = trainer.fit(views, adapted, first, merit)
    model = trainer.with_classes(fitted, views, adapted)
    adapted = trainer.with_map_detail(adapted, model)
    before, after = trainer.score(profile), trainer.score(adapted, model)
    worse = fallen(before, after, has_objects=trainer.has_objects)
    if worse and (trainer.classes or fitted is first):
        listener.note(
            f"That found worse regions, so those of the model {profile.merge.model} are kept"
            f"{', and only the classes are learned' * bool(trainer.classes)}."
        )
        adapted, views = profile, trainer.views(profile)
        model = trainer.with_classes(_starting_model(profile, views), views, profile)
        after = trainer.score(profile, model)
        worse = fallen(before, after, has_objects=trainer.has_objects)
    old, new = (each.measures().get("class_accuracy", 0) for each in (before, after))
    return Trained(adapted, model, split, before, after, worse + ["class_accuracy"] * (new < old))


def _starting_model(profile: LearnedProfile, views: Sequence[View]) -> Model:
    is_scene = any(view.example.is_scene for view in views)
    return load_model(profile.merge.model).suited(is_scene=is_scene)


def _check_truth(summaries: dict[PlaneKey, TruthSummary], partial: bool | None) -> None:
    if partial is None:
        _refuse_partial(
            {key: plane.is_sketched for key, plane in summaries.items() if plane.is_marked}
        )
    if not partial and not any(plane.shows_a_boundary for plane in summaries.values()):
        raise UsageError("no truth of the images to fit has two labels, so none shows a boundary.")


def _refuse_partial(is_partial: dict[PlaneKey, bool]) -> None:
    refuse_if_partial([(name, flag) for (name, _), flag in is_partial.items()])


@dataclass(frozen=True)
class _Reader:
    """Reads the images again for each pass, so that only a few are in memory at once."""

    images: dict[str, LabelledImage]
    profile: LearnedProfile
    threads: int
    listener: Listener

    def each[Result](
        self, keys: Sequence[PlaneKey] | None, task: Callable[[PlaneKey, LabelledPlane], Result]
    ) -> dict[PlaneKey, Result]:
        """The task's result for these planes, or for all. A UsageError names bad images."""
        names = list(self.images if keys is None else dict.fromkeys(name for name, _ in keys))
        problems: list[str] = []
        results: dict[PlaneKey, Result] = {}

        def attempt(name: str) -> dict[PlaneKey, Result]:
            try:
                planes = enumerate(self.images[name].read(self.profile))
                wanted = ((at, plane) for at, plane in planes if keys is None or (name, at) in keys)
                return {(name, at): task((name, at), plane) for at, plane in wanted}
            except ImageError as error:
                problems.append(f"{name}: {error}")
                return {}

        self.listener.begin(len(names))
        for result in StageRunner(threads=self.threads).map(attempt, names):
            results |= result
            self.listener.advance()
        self.listener.end()
        refuse(problems)
        return results


class _Start(NamedTuple):
    profile: LearnedProfile
    merit: float | None = None  # of its model on the truth's objects, if there are any
    are_samples: bool = False  # whether the outlines are only patches of their classes


class _Trainer:
    """The steps of one training, on one split of the truth."""

    def __init__(
        self,
        reader: _Reader,
        summaries: dict[PlaneKey, TruthSummary],
        split: Split,
        options: TrainingOptions,
    ) -> None:
        self.reader, self.summaries, self.split, self.options = reader, summaries, split, options
        self.partial, self.runner = bool(options.partial), StageRunner(threads=options.threads)
        fitted = [summaries[key] for key in split.fitted]
        self.classes = truth_classes(fitted)
        has_outlines = any(plane.count(OUTLINE) for plane in fitted)
        self.has_objects = has_outlines and any(plane.has_background for plane in fitted)
        # Strokes alone, with none on the background, divide a whole scene into classes.
        self.is_all_classed = self.partial and not any(
            each.count(OUTLINE, GROUND) for each in fitted
        )

    def choose_start(self) -> _Start:
        """The profile with the model that does best on the truth to fit."""
        profiles = [start.with_model(self.reader.profile, name) for name in self.options.models]
        if self.is_all_classed:
            return _Start(start.at_full_size(self.reader.profile))
        if not self.has_objects:
            return _Start(self.reader.profile)

        def try_models(key: PlaneKey, plane: LabelledPlane) -> list[start.ModelTrial]:
            part = self.split.part_to_fit(key, plane)
            return [start.try_model(part, each, partial=self.partial) for each in profiles]

        by_plane = self.reader.each(self._few_with(OUTLINE), try_models)
        if self.options.partial is None:
            _refuse_partial({key: any(t.overlooked for t in row) for key, row in by_plane.items()})
        by_model = list(zip(*by_plane.values(), strict=True))
        merits = [fmean(trial.merit for trial in trials) for trials in by_model]
        best = max(range(len(merits)), key=lambda at: merits[at] + FIRST_MODELS_LEAD * (at == 0))
        are_samples = self.partial and len(self.classes) > 1 and start.are_samples(by_model[best])
        scaled = start.with_learned_scale(profiles[best], by_model[best])
        return _Start(scaled, merits[best], are_samples)

    def _few_with(self, kind: int) -> list[PlaneKey]:
        """Fitted planes that have this kind of shape, evenly spread."""
        keys = [key for key in self.split.fitted if self.summaries[key].count(kind)]
        count = min(len(keys), MOST_TRIALS)
        return [keys[at * len(keys) // count] for at in range(count)]

    def views(self, profile: LearnedProfile) -> list[View]:
        keys = self.split.fitted
        pixels = view_pixels(len(keys))

        def plane_views(key: PlaneKey, plane: LabelledPlane) -> list[View]:
            rng, scale = np.random.default_rng(keys.index(key)), start.scale_of(plane, profile)
            part = self.split.part_to_fit(key, plane)
            return list(views_of(part, scale, pixels, rng, partial=self.partial))

        return [view for own in self.reader.each(keys, plane_views).values() for view in own]

    def fit(
        self, views: Sequence[View], profile: LearnedProfile, first: Model, merit: float | None
    ) -> Model:
        marks_ground = any(self.summaries[key].count(GROUND) for key in self.split.fitted)
        schedule, tuning, is_slight = effort_for(
            len(self.split.fitted),
            merit,
            partial=self.partial,
            marks_ground=marks_ground,
            has_lines=2 * sum(view.had_lines for view in views) > len(views),
        )
        listener = self.reader.listener
        if is_slight:
            listener.note(
                "That model finds nearly all these outlines already, so it changes little. "
                "To teach it more, outline objects that it gets wrong."
            )
            if not marks_ground:
                return first
        listener.begin(schedule.steps(len(views)) + len(views) * bool(first.deep), "step")
        examples, maps = [view.example for view in views], first.maps
        if maps and tuning:
            maps = tune_maps(maps, examples, tuning, self.runner)
        atom_settings = AtomSettings(profile.watershed, profile.edges)
        # The pairs that a few outlines decide are mostly distinct. Fitted to those, the pair
        # network keeps every sliver apart, so the maps alone learn the objects.
        keeps_pairs = self.partial and self.has_objects and maps is not None
        if keeps_pairs and not marks_ground:
            model = first._replace(maps=maps)
        else:
            model = fit_model(
                examples,
                atom_settings,
                first,
                maps,
                schedule._replace(rounds=0) if keeps_pairs else schedule,
                threads=self.options.threads,
                advance=listener.advance,
            )
        if first.deep:
            model = model._replace(deep=first.deep)
            model = fit_deep(
                examples, atom_settings, model, schedule, self.runner, listener.advance
            )
        listener.end()
        # Tuned maps count objects differently, which would mislead the choice of the scale.
        scale_maps = first.scale_maps or (first.maps if tuning else None)
        return model._replace(classifier=first.classifier, scale_maps=scale_maps)

    def with_classes(self, model: Model, views: Sequence[View], profile: LearnedProfile) -> Model:
        if not self.classes:
            return model
        examples = [(view.example, view.marks) for view in views if view.has_true_colours]
        atom_settings = AtomSettings(profile.watershed, profile.edges)
        if not (
            classifier := fit_classifier(examples, self.classes, atom_settings, model, self.runner)
        ):
            raise UsageError("no region lies within a shape that has a class. Draw larger ones.")
        model = model._replace(classifier=classifier)
        return with_no_background(model) if self.is_all_classed else model

    def with_map_detail(self, profile: LearnedProfile, model: Model) -> LearnedProfile:
        if not self.is_all_classed or profile.merge.detail != class_map.DETAILS[0]:
            return profile
        with _using(profile, model) as own:
            by_plane = self.reader.each(
                self._few_with(CLASS_STROKE), lambda _, plane: class_map.agreements(plane, own)
            )
        return class_map.with_enough_detail(profile, by_plane.values())

    def score(self, profile: LearnedProfile, model: Model | None = None) -> Score:
        """On the held-out truth, through the very file that would be handed over."""

        def score_part(key: PlaneKey, plane: LabelledPlane) -> Score:
            plane, window = self.split.part_to_score(key, plane)
            found = segment_for_scoring(
                plane, own, max(self.options.threads // len(self.split.held_out), 1)
            )
            found, part = found._replace(labels=found.labels[window]), plane.window(window)
            return score_plane(found, part, partial=self.partial, has_objects=self.has_objects)

        with _using(profile, model) as own:
            return pool(self.reader.each(self.split.held_out, score_part).values())


@contextmanager
def _using(profile: LearnedProfile, model: Model | None) -> Iterator[LearnedProfile]:
    """The profile with this model, if there is one, in a file that lasts for the block."""
    if model is None:
        yield profile
        return
    with tempfile.TemporaryDirectory(prefix="segtool-train-") as scratch:
        with writing_to(scratch):
            Path(scratch, MODEL).write_bytes(model_bytes(model))
        yield start.with_model(profile, str(Path(scratch, MODEL)))
