"""Read a user's labelled images, and turn them into examples at the size that merging sees."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segtool.batch.inputs import Inputs, choose_root
from segtool.batch.names import itemise, match_truth
from segtool.batch.request import Request
from segtool.errors import ImageError, UsageError
from segtool.evaluation.overlap import Labels
from segtool.evaluation.truth import Truth, read_truth_planes
from segtool.images.image import Image
from segtool.images.read import Origin, read_for_profile
from segtool.outputs.display import centres
from segtool.pipelines.learned import find_scale
from segtool.pipelines.tiles import split
from segtool.pipelines.work import Work
from segtool.pipelines.working_image import WorkingImage, map_plane, whole
from segtool.profiles.schema import LearnedProfile
from segtool.stages.learned.network import Model
from segtool.structures.pieces import label_pieces
from segtool.training.fit import Example

WINDOW = 640  # pixels: larger images are learned from in parts
NO_DATA = "all its pixels are transparent or no data."


class Labelled(NamedTuple):
    name: str
    image: Origin
    truth: Path

    def read(self, profile: LearnedProfile) -> tuple[Image, list[Truth]]:
        """Raises ImageError."""
        image, truths = read_for_profile(self.image, profile), read_truth_planes(self.truth)
        if len(truths) != len(image.pixels):
            raise ImageError(f"it has {len(image.pixels)} planes, and its truth {len(truths)}.")
        (height, width), (true_height, true_width) = image.shape[:2], truths[0].shape
        if (height, width) != (true_height, true_width):
            raise ImageError(
                f"it is {width} x {height} pixels, and its truth {true_width} x {true_height}."
            )
        return image, truths


def numbered(truth: Truth) -> Truth:
    """Give each object of a mask its own value. The background stays 0, for object F1."""
    return Truth([_pieces(labels) * (labels != 0) for labels in truth.labels], truth.boundaries)


def _pieces(labels: Labels) -> Labels:
    """If distant objects shared a value, each would seem to belong with any neighbour that holds
    a few pixels of another, and the model would learn to merge them away."""
    pieces = np.searchsorted(np.unique(labels), labels).astype(np.int32, order="C") + 1
    label_pieces(pieces)
    return pieces


def find_labelled(request: Request, truth: Path) -> list[Labelled]:
    inputs = Inputs(request, choose_root(request, ()), ())
    refuse([f"{name}: {failure.error}" for name, failure in inputs.unreadable.items()])
    refuse([f"{name}: {each.problem}" for name, each in inputs.sources.items() if each.problem])
    images = {name: source.image_files for name, source in inputs.sources.items()}
    # The truth may be a sub-folder of the images.
    truth_folder = truth.resolve()
    names = [
        name
        for name, files in images.items()
        if not Path(files.path).parent.resolve().is_relative_to(truth_folder)
    ]
    if len(names) < 2:
        raise UsageError(
            f"training needs at least 2 images, so as to hold one out; found {len(names)} "
            f"outside the truth folder {truth}."
        )
    truths = match_truth(names, truth)
    return [Labelled(name, images[name], truths[name]) for name in sorted(truths)]


def refuse(problems: list[str]) -> None:
    if problems:
        raise UsageError(
            f"cannot train on these images. Mend or --exclude them:{itemise(sorted(problems))}"
        )


def read_examples(labelled: Labelled, profile: LearnedProfile, model: Model) -> list[Example]:
    """Raises ImageError."""
    image, truths = labelled.read(profile)
    examples = []
    for plane, truth in enumerate(truths):
        full_size = whole(map_plane(image.plane(plane), profile.input))
        rescaling, recipe = find_scale(full_size, profile, model, Work())
        working = rescaling.image
        nearest = np.ix_(*map(centres, truth.shape, working.shape))
        true = [_pieces(labels)[nearest] for labels in truth.labels]
        background = np.array([labels[nearest] == 0 for labels in truth.labels]).mean(0, np.float16)
        for window in split(working.shape, WINDOW):
            part = working.window(*window)
            if part.valid is None or part.valid.any():
                own = tuple(labels[window] for labels in true)
                examples.append(Example(part, own, background[window], recipe.is_scene))
    if not examples:
        raise ImageError(NO_DATA)
    return examples


def with_flips(examples: Sequence[Example], most_pixels: int) -> list[Example]:
    """The examples, in as many of their four flips as there is room for."""
    pixels = sum(example.image.pixels[:, :, 0].size for example in examples)
    copies = min(max(most_pixels // max(pixels, 1), 1), 4)
    return [flipped for example in examples for flipped in list(_flips(example))[:copies]]


def _flips(example: Example) -> Iterator[Example]:
    image = example.image
    for view in (np.s_[:, :], np.s_[:, ::-1], np.s_[::-1, :], np.s_[::-1, ::-1]):
        valid = None if image.valid is None else image.valid[view]
        flipped = WorkingImage(image.pixels[view], valid, image.constants)
        truths = tuple(labels[view] for labels in example.truths)
        yield example._replace(image=flipped, truths=truths, background=example.background[view])
