"""A run as COCO instance annotations."""

import itertools
import json
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np

from segtool import __version__
from segtool.errors import ImageError
from segtool.images.annotations.coco import EXPORTED_BY_SEGTOOL
from segtool.outputs.planes import LabelPlane, classes_by_label, label_strips
from segtool.outputs.polygons.trace import rings_by_region
from segtool.outputs.polygons.writer import outline_regions
from segtool.reports.export import Export, measure_selected
from segtool.store.records import FORMAT_VERSION, Record
from segtool.store.stored import open_labels
from segtool.structures.arrays import Array


class CocoOptions(NamedTuple):
    category: str
    polygons: bool
    simplify: float | None  # None: the run's own polygons.simplify


def coco_chunks(export: Export, options: CocoOptions) -> Iterator[bytes]:
    """The JSON file, an annotation at a time."""
    about = {"description": EXPORTED_BY_SEGTOOL, "version": __version__}
    classes = (name for record in export.records for name in record.class_names)
    names = dict.fromkeys([options.category, *classes])
    categories = {name: number for number, name in enumerate(names, 1)}
    head = {
        "info": about | {"format_version": FORMAT_VERSION},
        "licenses": [{"id": 0, "name": "", "url": ""}],
        "categories": [
            {"id": number, "name": name, "supercategory": ""} for name, number in categories.items()
        ],
    }
    yield json.dumps(head).encode()[:-1] + b',\n"annotations": ['
    images: list[dict[str, object]] = []
    ids = itertools.count(1)
    for record, annotations in export.each(partial(_annotate, export, options, categories)):
        images.append({"id": len(images) + 1} | _describe_image(export, record))
        for annotation, number in zip(annotations, ids, strict=False):
            keys = {"id": number, "image_id": len(images)}
            yield (b",\n" if number > 1 else b"\n") + msgspec.json.encode(keys | annotation)
    yield b'\n],\n"images": ' + json.dumps(images).encode() + b"}\n"


def _describe_image(export: Export, record: Record) -> dict[str, object]:
    size = {"width": record.width, "height": record.height}
    metadata = {"metadata": export.metadata.of(record.name)} if export.metadata.columns else {}
    return {"file_name": record.name, "license": 0, **size, **metadata}


def _annotate(
    export: Export, options: CocoOptions, categories: dict[str, int], record: Record
) -> list[dict[str, Any]]:
    if record.planes > 1:
        raise ImageError(
            f"it has {record.planes} planes, and COCO has no place for planes. "
            "Use --table or `run --save polygons`, or save the planes as separate images."
        )
    with open_labels(export.out, record) as (labels,):
        regions = {region.label: region for region in measure_selected(labels, export.selection)}
        classes = classes_by_label(labels)
        # Asking for a background that no run has judged would segment the image.
        is_judged = record.background and record.background[0] is not None
        background = set(np.flatnonzero(labels.is_background)) if is_judged else set()
        return [
            {
                "category_id": categories[classes.get(label, options.category)],
                "iscrowd": 0,
                "label": label,
                **({"is_background": True} if label in background else {}),
                "area": box.area,
                "bbox": [box.left, box.top, box.right - box.left, box.bottom - box.top],
                "segmentation": msgspec.Raw(msgspec.json.encode(shape)),  # far smaller than lists
            }
            for label, shape in _shapes(labels, options, record)
            if (box := regions.get(label))
        ]


def _shapes(labels: LabelPlane, options: CocoOptions, record: Record) -> Iterator[tuple[int, Any]]:
    """Each label, in order, with its `segmentation`."""
    if not options.polygons:
        return _run_length_masks(*_column_runs(labels), labels.shape)
    tolerance = options.simplify
    if tolerance is None:
        tolerance = record.profile().polygons.simplify
    outlines = rings_by_region(outline_regions(labels, tolerance))
    return ((label, [_join_rings(rings).ravel().tolist()]) for label, rings in outlines)


def _column_runs(labels: LabelPlane) -> tuple[Array, Array]:
    """Where each run down the columns starts, counted in that order, and its label."""
    height, top, starts, owners = labels.shape[0], 0, [], []
    above = np.full(labels.shape[1], -1, np.int32)
    for strip in label_strips(labels):
        changes = np.flatnonzero(np.vstack([strip[0] != above, strip[1:] != strip[:-1]]))
        rows, columns = np.divmod(changes, strip.shape[1])
        starts.append(columns * height + top + rows)
        owners.append(strip[rows, columns])
        top, above = top + len(strip), strip[-1]
    start = np.concatenate(starts)
    order = np.argsort(start)
    owner = np.concatenate(owners)[order]
    is_new = np.append(True, owner[1:] != owner[:-1])  # a run may go on in the next column
    return start[order[is_new]], owner[is_new]


def _run_length_masks(
    starts: Array, owners: Array, shape: tuple[int, int]
) -> Iterator[tuple[int, dict[str, list[int]]]]:
    """Each label in order, with the alternating counts of other and own pixels."""
    size = shape[0] * shape[1]
    bounds = np.append(starts, size)
    order = np.argsort(owners, kind="stable")
    switches = np.column_stack([bounds[order], bounds[order + 1]]).ravel()
    present, firsts = np.unique(owners[order], return_index=True)
    for label, own in zip(present, np.split(switches, 2 * firsts[1:]), strict=True):
        if label:
            counts = np.diff(own, prepend=0, append=size).tolist()
            yield int(label), {"size": list(shape), "counts": counts if counts[-1] else counts[:-1]}


def _join_rings(rings: list[Array]) -> Array:
    """COCO polygons have no holes, so reach each by a cut of no width from the outer ring."""
    outer, *holes = rings
    if not holes:
        return outer[:-1]
    from scipy.spatial import KDTree

    _, gates = KDTree(outer[:-1]).query([hole[0] for hole in holes])
    parts, last = [], 0
    for hole in np.argsort(gates, kind="stable"):
        parts += [outer[last : gates[hole] + 1], holes[hole]]
        last = gates[hole]
    return np.concatenate([*parts, outer[last:-1]])
