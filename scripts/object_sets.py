"""The labelled sets of objects, and the changes that must not alter a count."""

import cv2
import numpy as np

from segtool.evaluation.objects import match_objects
from segtool.evaluation.overlap import overlap_table
from segtool.evaluation.truth import read_truth
from segtool.images.read import read_for_profile
from segtool.profiles.load import load_profile

# The built-in models were fitted to other images of these kinds...
SIX = {
    "nuclei": "nuclei",
    **{
        name: f"objects/{name}/val" for name in ("particles", "cells", "axons", "powder", "pebbles")
    },
}
UNSEEN = {name: f"unseen/{name}/val" for name in ("membranes", "grains")}  # ...and to none of these


def read_pixels(path):
    return read_for_profile(path, load_profile()).pixels[0]


def labelled_images(folder):
    """Each image's name, pixels and true labels."""
    for path in sorted((folder / "images").iterdir()):
        truth = read_truth(folder / "truth" / f"{path.stem}.png")
        yield path.stem, read_pixels(path), truth.labels[0]


def objects_f1(objects, truth):
    """In both, 0 is the background."""
    true, found = match_objects(overlap_table(objects, truth), background=[0])
    total = len(true.labels) + len(found.labels)
    return 1 - (len(true.unmatched) + len(found.unmatched)) / total if total else 1.0


def enlarged(times):
    return lambda image: cv2.resize(image, None, fx=times, fy=times, interpolation=cv2.INTER_CUBIC)


def in_dark_frame(image):
    height, width = image.shape[:2]
    return np.pad(image, ((height + 37, 2 * height), (2 * width, width + 11), (0, 0)))


def repeated(image):
    """A dark line between the copies keeps the objects that their edges cut from joining up."""
    return np.tile(np.pad(image, ((0, 3), (0, 3), (0, 0))), (6, 6, 1))


# Each change, and how many copies of the objects it leaves.
CHANGES = {
    "enlarged 2 times": (enlarged(2), 1),
    "enlarged 4 times": (enlarged(4), 1),
    "repeated 6 x 6": (repeated, 36),
    "in a dark frame": (in_dark_frame, 1),
}
