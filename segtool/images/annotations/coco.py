"""COCO instance annotations: one file for many images."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from segtool.errors import ImageError
from segtool.images.annotations.shapes import (
    BACKGROUND,
    IGNORED,
    Patch,
    Shape,
    as_points,
    check_stated_size,
    class_name,
    patch_at,
)
from segtool.images.image import Header

EXPORTED_BY_SEGTOOL = "Regions found by segtool"


class Coco:
    """A parsed file. `images` has each image's entry under its file name."""

    def __init__(self, document: Any) -> None:
        self.images = {each["file_name"].replace("\\", "/"): each for each in document["images"]}
        if len(self.images) < len(document["images"]):
            raise ImageError("it lists two images under one file name.")
        self._names = {each["id"]: each["name"] for each in document.get("categories", ())}
        if (document.get("info") or {}).get("description") == EXPORTED_BY_SEGTOOL:
            self._names.pop(1, None)  # which it gives to regions that have no class
        self._annotations = defaultdict(list)
        for annotation in document["annotations"]:
            self._annotations[annotation["image_id"]].append(annotation)

    def shapes(self, file_name: str, header: Header) -> list[Shape]:
        """A crowd is many objects that nobody told apart, so it is left out of the truth."""
        image, shapes = self.images[file_name], []
        check_stated_size(image.get("width"), image.get("height"), header)
        for annotation in self._annotations[image["id"]]:
            name = class_name(self._names.get(annotation.get("category_id")))
            if annotation.get("is_background") and not name:
                name = BACKGROUND
            outline = annotation.get("segmentation")
            if not outline:
                raise ImageError("it has boxes without outlines. Export it with segmentations.")
            if isinstance(outline, dict):
                # CVAT, which adds `attributes`, calls every mask a crowd.
                is_crowd = annotation.get("iscrowd") and "attributes" not in annotation
                shapes.append(
                    Shape(IGNORED if is_crowd else name, patches=[_mask(outline, header)])
                )
            else:
                rings = [[as_points(np.reshape(ring, (-1, 2)))] for ring in outline if ring]
                shapes.append(Shape(IGNORED if annotation.get("iscrowd") else name, rings))
        return shapes


def _mask(encoded: Any, header: Header) -> Patch:
    """Runs go down the columns, and alternate from background. Only their columns are decoded."""
    height, width = encoded["size"]
    check_stated_size(width, height, header)
    counts = encoded["counts"]
    counts = np.array(list(_unpacked(counts)) if isinstance(counts, str) else counts, np.int64)
    if (counts < 0).any() or counts.sum() != header.height * header.width:
        raise ValueError("a mask's runs do not add up to its size")
    switches = np.cumsum(counts)[: len(counts) // 2 * 2]
    if not len(switches):
        return patch_at(0, 0, np.zeros((1, 1), np.bool_))
    left, right = int(switches[0] // height), int(-(-switches[-1] // height))
    lengths = np.diff(switches, prepend=left * height, append=right * height)
    mask = (np.arange(len(lengths)) % 2 == 1).repeat(lengths).reshape(-1, height).T
    rows = np.flatnonzero(mask.any(axis=1))
    top, bottom = (int(rows[0]), int(rows[-1]) + 1) if len(rows) else (0, 1)
    return patch_at(top, left, mask[top:bottom].copy())


def _unpacked(text: str) -> Iterator[int]:
    """Decode COCO's compressed counts, which are signed numbers in groups of 5 bits.

    From the fourth on, each is the difference from the count two places before it.
    """
    counts: list[int] = []
    value = shift = 0
    for character in text:
        bits = ord(character) - 48
        value, shift = value | (bits & 31) << shift, shift + 5
        if not bits & 32:
            value -= (1 << shift) if bits & 16 else 0
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            yield counts[-1]
            value = shift = 0
