"""Find and read a user's labelled images."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segtool.batch.inputs import Inputs, choose_root
from segtool.batch.names import itemise
from segtool.batch.request import Request
from segtool.errors import ImageError, UsageError
from segtool.evaluation.truth import Truth, read_truth_planes
from segtool.evaluation.truth_files import find_truth
from segtool.images.read import Origin, read_for_profile
from segtool.pipelines.deep import check_bands
from segtool.pipelines.working_image import WorkingImage, map_plane, whole
from segtool.profiles.models import is_deep
from segtool.profiles.schema import LearnedProfile
from segtool.structures.arrays import AnyLabels, Mask
from segtool.structures.pieces import label_pieces
from segtool.structures.tiled_labels import Tile

NO_DATA = "all its pixels are transparent or no data."


class LabelledPlane(NamedTuple):
    """A plane or a part of one, as the pipeline sees it, with its truth."""

    image: WorkingImage
    truth: Truth

    def window(self, tile: Tile) -> LabelledPlane:
        return LabelledPlane(self.image.window(*tile), self.truth.window(tile))


class LabelledImage(NamedTuple):
    """Where an image and its truth are. Neither is read until it is needed."""

    name: str
    image: Origin
    truth: Path
    has_only_samples: bool = False  # its outlines tell their class, and not where an object ends

    def read(self, profile: LearnedProfile) -> Iterator[LabelledPlane]:
        """The planes that hold data. Raises ImageError."""
        image = read_for_profile(self.image, profile)
        truths = read_truth_planes(self.truth, image.header, self.name)
        if len(truths) != len(image.pixels):
            raise ImageError(f"it has {len(image.pixels)} planes, and its truth {len(truths)}.")
        (height, width), (true_height, true_width) = image.shape[:2], truths[0].shape
        if (height, width) != (true_height, true_width):
            raise ImageError(
                f"it is {width} x {height} pixels, and its truth {true_width} x {true_height}."
            )
        has_data = False
        for number, truth in enumerate(truths):
            working = whole(map_plane(image.plane(number), profile.input))
            if is_deep(profile):
                check_bands(working)
            if working.valid is None or working.valid.any():
                has_data = True
                if self.has_only_samples:
                    truth = Truth.of_marks(truth.marks.as_strokes())
                yield LabelledPlane(working, truth if truth.annotations else _numbered(truth))
        if not has_data:
            raise ImageError(NO_DATA)


def counted_pixels(plane: LabelledPlane) -> Mask:
    """The pixels that hold data, and that the truth does not say to ignore."""
    counted = plane.truth.counted(plane.image.valid)
    return np.ones(plane.image.shape, np.bool_) if counted is None else counted


def _numbered(truth: Truth) -> Truth:
    """Give each object of a mask its own value. The background stays 0, for object F1."""
    return Truth([pieces(labels) * (labels != 0) for labels in truth.labels], truth.drawn)


def pieces(labels: AnyLabels) -> AnyLabels:
    """A number for each connected piece of a value, 0 included.

    If distant objects shared a value, each would seem to belong with any neighbour that holds a
    few pixels of another, and the model would learn to merge them away.
    """
    numbered = (labels + 1).astype(np.int32, order="C")
    label_pieces(numbered)
    return numbered


def find_labelled(request: Request, truth: Path, *, partial: bool) -> list[LabelledImage]:
    """Each image with its truth. If that is `partial`, images without any are left out."""
    inputs = Inputs(request, choose_root(request, ()), ())
    refuse([f"{name}: {failure.error}" for name, failure in inputs.unreadable.items()])
    refuse([f"{name}: {each.problem}" for name, each in inputs.sources.items() if each.problem])
    images = {name: source.image_files for name, source in inputs.sources.items()}
    # The truth may be a sub-folder of the images, or lie among them.
    outside = {
        name: files
        for name, files in images.items()
        if not Path(files.path).parent.resolve().is_relative_to(truth.resolve())
    }
    if not (images := outside or images):
        raise UsageError("found no image to train on.")
    sources = {
        name: [files.path, *(path for _, path in files.bands)] for name, files in images.items()
    }
    truths = find_truth(sources, truth, partial=partial)
    return [LabelledImage(name, images[name], truths[name]) for name in sorted(truths)]


def refuse(problems: list[str]) -> None:
    """Raise a UsageError that lists the problems, if there are any."""
    if problems:
        raise UsageError(
            f"cannot train on these images. Mend or --exclude them:{itemise(sorted(problems))}"
        )
