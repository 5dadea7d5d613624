"""From an output kind to its writer, which is imported only when it is asked for."""

import importlib
import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from segtool.images.image import Image
from segtool.outputs.kinds import Output
from segtool.profiles.load import load_profile
from segtool.profiles.schema import Profile

if TYPE_CHECKING:
    from segtool.pipelines.segmentation import Segmentation

# The module that holds `write_<kind>(file, image, results, profile)`, which returns the suffix.
_MODULES = {
    "labels": "maps",
    "objects": "maps",
    "linked": "maps",
    "classes": "maps",
    "atoms": "maps",
    "edges": "maps",
    "strength": "maps",
    "overlay": "overlay",
    "mean": "mean",
    "cutout": "cutout",
    "rois": "rois",
    "regions": "regions.table",
    "polygons": "polygons.writer",
}


def render(
    kind: str,
    image: Image,
    results: Sequence[Segmentation],
    profile: Profile | None = None,
    path: Path | None = None,
) -> Output:
    """Make one output of an image.

    Args:
        kind: One of `kinds.KINDS`.
        image: The source.
        results: One for each of its planes.
        profile: Gives the polygons' simplification and the bands that pictures show. None is
            `default`.
        path: A new file to write. Without one, the output is returned as bytes.
    """
    writer = getattr(importlib.import_module(f"segtool.outputs.{_MODULES[kind]}"), f"write_{kind}")
    buffer = io.BytesIO()
    suffix = writer(path or buffer, image, results, profile or load_profile())
    return Output(suffix, path or buffer.getvalue())
