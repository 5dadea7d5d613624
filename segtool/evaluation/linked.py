"""Scores the `linked` output against a truth in which one thing has one number."""

from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np

from segtool.errors import ImageError, UsageError
from segtool.evaluation.overlap import MATCHING_IOU, overlap_table
from segtool.evaluation.scores import Score
from segtool.images.formats import looks_like_image
from segtool.images.labels import read_labels
from segtool.store.records import Record
from segtool.structures.arrays import AnyLabels

type Sighting = tuple[int, int]  # a frame, and a number in it


def score_linked_file(out: Path, record: Record, truth_file: Path | None) -> Score:
    """Empty unless the image is a stack that has both that output and a truth."""
    names = "".join(name for name, _ in record.plane_axes)
    if not (truth_file and record.file("linked")) or names not in ("T", "Z", "TZ", "ZT"):
        return Score({}, {})
    if not looks_like_image(truth_file):  # Annotation files outline each plane by itself.
        return Score({}, {})
    try:
        linked, truth = read_labels(out / str(record.file("linked"))), read_labels(truth_file)
    except ImageError as error:
        raise UsageError(f"{record.name}: its `linked` output cannot be scored: {error}") from error
    if linked.shape != truth.shape:
        raise UsageError(f"{record.name}: its `linked` output is not the size of its truth.")
    nesting = [size for _, size in record.plane_axes]
    volumes = (each.reshape(*nesting, *each.shape[1:]) for each in (linked, truth))
    frames = (
        np.moveaxis(each, names.index("T"), 0) if "T" in names else each[None] for each in volumes
    )
    return score_linked(*frames)


def score_linked(linked: AnyLabels, truth: AnyLabels) -> Score:
    """Both are frames x height x width, or frames x planes x height x width. 0 is background.

    An object is found in a frame by a number whose IoU with it is above 0.5. A link joins one
    sighting of a number to its next, and is right if both find successive sightings of one object.
    """
    finds: dict[Sighting, Sighting] = {}
    found_in: dict[int, list[int]] = defaultdict(list)  # the frames of each number
    true_in: dict[int, list[int]] = defaultdict(list)
    for frame, (found, true) in enumerate(zip(linked, truth, strict=True)):
        table = overlap_table(found, true)
        for frames_of, values in ((found_in, table.found_values), (true_in, table.true_values)):
            for number in values[values != 0].tolist():
                frames_of[number].append(frame)
        is_match = table.iou > MATCHING_IOU
        pairs = table.found_values[table.found[is_match]], table.true_values[table.true[is_match]]
        for number, of in zip(*(values.tolist() for values in pairs), strict=True):
            if number and of:
                finds[frame, number] = frame, of
    sightings = sum(map(len, [*found_in.values(), *true_in.values()]))
    means = {"linked_f1": 2 * len(finds) / sightings if sightings else 1.0}
    if len(linked) == 1:
        return Score(means, {})
    links, true_links = _links(found_in), _links(true_in)
    right = sum((finds.get(start), finds.get(end)) in true_links for start, end in links)
    ratios = {"link_precision": (right, len(links)), "link_recall": (right, len(true_links))}
    return Score(means, dict(ratios))


def _links(frames_of: dict[int, list[int]]) -> set[tuple[Sighting, Sighting]]:
    return {
        ((start, number), (end, number))
        for number, frames in frames_of.items()
        for start, end in pairwise(frames)
    }
