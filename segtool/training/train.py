"""Adapt a model to a user's labelled images, and score it on some that it has not seen."""

import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import cv2
import numpy as np
from msgspec.structs import replace

from segtool.batch.request import Listener
from segtool.errors import ImageError, UsageError
from segtool.evaluation.measures import score
from segtool.evaluation.scores import Score, pool
from segtool.pipelines.api import segment_plane
from segtool.pipelines.describe import Recipe
from segtool.pipelines.model import load_model, model_bytes
from segtool.pipelines.work import Work
from segtool.profiles.load import profile_yaml
from segtool.profiles.schema import LearnedProfile
from segtool.store.files import writing_to
from segtool.store.layout import MARKER, PROFILE
from segtool.training.examples import NO_DATA, Labelled, numbered, read_examples, refuse, with_flips
from segtool.training.fit import Example, Schedule, fit_model
from segtool.training.optimiser import Descent

MODEL = "model.npz"
FLIPPED_PIXELS = 25_000_000  # flips fill a small training set up to this
SCHEDULE = Schedule(
    edges=Descent(steps=2000, rate=1e-3, decay=10.0, jitter=0.05),
    pairs=Descent(steps=1500, rate=1e-3, decay=4.0, jitter=0.15),
    background=Descent(steps=600, rate=1e-3, decay=4.0, jitter=0.15),
    rounds=2,
    edges_per_image=2000,
    pairs_per_cut=200,
)

Result = TypeVar("Result")


class Trained(NamedTuple):
    fitted: list[str]
    held_out: list[str]
    before: Score
    after: Score


def check_folder(folder: Path, *, force: bool) -> None:
    if (folder / MARKER).exists():
        raise UsageError(
            f"{folder} holds the results of a run. Give the model a folder of its own."
        )
    taken = [name for name in (PROFILE, MODEL) if os.path.lexists(folder / name)]
    if taken and not force:
        raise UsageError(
            f"{folder / taken[0]} exists. Choose another folder, or replace it with --force."
        )


def train(
    images: Sequence[Labelled],
    profile: LearnedProfile,
    folder: Path,
    *,
    hold_out: float,
    threads: int,
    listener: Listener,
) -> Trained:
    """Writes the profile and its model into `folder`, and only when all has gone well."""
    if not 0 < hold_out < 1:  # NaN passes click's range
        raise UsageError(f"--hold-out must be between 0 and 1, not {hold_out}.")
    cv2.setNumThreads(1)
    start, work = load_model(profile.merge.model), Work(threads=threads)
    order = np.random.default_rng(0).permutation(len(images))
    count = min(max(round(hold_out * len(images)), 1), len(images) - 1)
    held_out, fitted = ([images[at] for at in sorted(part)] for part in np.split(order, [count]))

    listener.note(f"Reading {len(images)} images, of which {count} are held out.")
    scores, unscored = _each(lambda image: _score(image, profile), held_out, work, listener)
    parts, unread = _each(
        lambda image: read_examples(image, profile, start), fitted, work, listener
    )
    refuse(unscored + unread)
    before = pool(scores)
    examples = with_flips([example for part in parts for example in part], FLIPPED_PIXELS)
    _check_truth(examples)

    with writing_to(folder):  # now, so that no fit is wasted on a folder that cannot be made
        folder.mkdir(parents=True, exist_ok=True)
    listener.note("Fitting.")
    listener.begin(SCHEDULE.work(len(examples)), "step")
    recipe = Recipe(profile.watershed, profile.edges)
    model = fit_model(
        examples, recipe, start, start.maps, SCHEDULE, threads=threads, advance=listener.advance
    )
    listener.end()

    with writing_to(folder), tempfile.TemporaryDirectory(prefix=".train-", dir=folder) as scratch:
        Path(scratch, MODEL).write_bytes(model_bytes(model))
        Path(scratch, PROFILE).write_text(profile_yaml(_with_model(profile, MODEL)), "utf-8")
        adapted = _with_model(profile, str(Path(scratch, MODEL)))
        scores, unscored = _each(lambda image: _score(image, adapted), held_out, work, listener)
        refuse(unscored)
        for name in (MODEL, PROFILE):
            Path(scratch, name).replace(folder / name)
    return Trained(_names(fitted), _names(held_out), before, pool(scores))


def _each(
    task: Callable[[Labelled], Result], images: Sequence[Labelled], work: Work, listener: Listener
) -> tuple[list[Result], list[str]]:
    """The results, and what is wrong with each image that gave none."""
    problems, results = [], []

    def attempt(image: Labelled) -> list[Result]:
        try:
            return [task(image)]
        except ImageError as error:
            problems.append(f"{image.name}: {error}")
            return []

    listener.begin(len(images))
    for result in work.map(attempt, images):
        results += result
        listener.advance()
    listener.end()
    return results, problems


def _score(labelled: Labelled, profile: LearnedProfile) -> Score:
    image, truths = labelled.read(profile)
    scores = []
    for plane, truth in enumerate(truths):
        labels = segment_plane(image.plane(plane), profile).labels
        if labels.any():
            scores.append(
                score(labels, numbered(truth), valid=None if labels.all() else labels != 0)
            )
    if not scores:
        raise ImageError(NO_DATA)
    return pool(scores)


def _check_truth(examples: Iterable[Example]) -> None:
    if not any(np.ptp(labels) for example in examples for labels in example.truths):
        raise UsageError("no truth of the images to fit has two labels, so none shows a boundary.")


def _with_model(profile: LearnedProfile, model: str) -> LearnedProfile:
    return replace(profile, merge=replace(profile.merge, model=model))


def _names(images: Iterable[Labelled]) -> list[str]:
    return [image.name for image in images]
