"""The images that the experiments use, and how they are segmented and scored."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import joblib
import numpy as np

from scripts import scenes
from segtool.batch.names import list_files, match_truth
from segtool.evaluation.scores import Score, pool
from segtool.evaluation.truth import Truth, read_truth
from segtool.images.read import read_for_profile
from segtool.pipelines.api import segment_plane
from segtool.pipelines.segmentation import Segmentation
from segtool.pipelines.working_image import ArrayPlane
from segtool.profiles.load import load_profile
from segtool.profiles.schema import Profile
from segtool.structures.arrays import Array, Bytes

ROOT = Path(__file__).resolve().parents[2]
CRITERIA = {"C1": "merge-c1", "C2": "merge-c2"}
USUAL_MEASURES = ("regions", "covering", "pri", "vi", "boundary_f")


class Example(NamedTuple):
    name: str
    pixels: Bytes  # H x W x bands
    truth: Truth

    def segment(self, profile: Profile, cache: dict[str, Any] | None = None) -> Segmentation:
        colour = self.pixels.shape[2] == 3
        return segment_plane(ArrayPlane(self.pixels, colour=colour), profile, cache=cache)


class Study(NamedTuple):
    photographs: list[Example]
    pictures: Path  # the folder to draw into
    clips: Path  # a folder of videos

    def each[Result](self, experiment: Callable[[Example], Result]) -> list[Result]:
        with ThreadPoolExecutor(joblib.cpu_count()) as threads:
            return list(threads.map(experiment, self.photographs))


def pooled(
    scores: Sequence[Mapping[str, Score]], measures: Iterable[str] = USUAL_MEASURES
) -> dict[str, dict[str, float]]:
    """From each image's score by method, each method's measures."""
    totals = {method: pool(image[method] for image in scores).measures() for method in scores[0]}
    return {method: {name: total[name] for name in measures} for method, total in totals.items()}


def validation_set(folder: Path, limit: int | None) -> list[Example]:
    names = [str(file) for file in list_files(folder / "images")][:limit]
    truths = match_truth(names, folder / "truth")
    return [
        Example(name, _read(folder / "images" / name), read_truth(truths[name])) for name in names
    ]


def sample(name: str) -> Example:
    """A photograph that may be shown, halved to near the size of the papers'. It has no truth."""
    pixels = _read(ROOT / "sample_images" / f"{name}.jpg")
    halved = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return Example(name, np.asarray(halved, np.uint8), Truth([]))


def noisy_scene() -> Example:
    return _scene("noisy", *scenes.three_noisy_regions())


def shaded_scene() -> Example:
    return _scene("shaded", *scenes.objects_under_ramp())


def _scene(name: str, pixels: Bytes, labels: Array) -> Example:
    return Example(name, pixels[..., None], Truth([labels]))


def _read(path: Path) -> Bytes:
    return np.array(read_for_profile(path, load_profile()).pixels[0])
