"""What the page needs to draw one plane: its picture, its regions, and how they meet the truth.

The page paints boundaries and colours itself, so that they stay sharp at any zoom.
"""

import base64
import math
import statistics
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import cv2
import numpy as np

from segtool.errors import ImageError
from segtool.evaluation.objects import ObjectMatches, match_objects
from segtool.evaluation.overlap import overlap_table
from segtool.evaluation.partial import judged_labels
from segtool.evaluation.truth import read_truth_planes
from segtool.images.image import Header, Image
from segtool.images.strips import pixel_strips
from segtool.outputs import encode
from segtool.outputs.display import centres, class_colour
from segtool.outputs.overlay import draw_outlines, fitted_size
from segtool.outputs.planes import LabelPlane, StackedPlane, label_strips
from segtool.store.records import Record
from segtool.structures.arrays import Array

SIZE_BINS_PER_DECADE = 10

_THUMBNAIL_ROOM = (336, 480)
_CARD_HEIGHT = 200  # about the height at which the page shows a thumbnail
_LARGEST_LOSSLESS = 256 * 256  # Pictures this small are seen magnified, JPEG's blocks included.
_MOST_STEPS, _MOST_STEPPED_PIXELS = 200, 100_000_000  # Each step is a picture in the report.
_MOST_BANDS = 6  # whose means the page lists
_BACKGROUND_BRIGHTNESS = 0.45
_CLASS_TINT = 0.4


class Drawing(NamedTuple):
    summary: dict[str, Any]  # for the card and the plots
    detail: dict[str, Any]  # for the viewer
    other_planes: Mapping[int, dict[str, Any]] = MappingProxyType({})  # their details


def shown_plane(record: Record) -> int:
    return record.planes // 2


def stepped_planes(record: Record) -> list[int]:
    """The planes through which the viewer steps: all, or an even choice around the shown one."""
    pixels = math.prod(fitted_size(record.height, record.width))
    step = math.ceil(record.planes / min(_MOST_STEPS, _MOST_STEPPED_PIXELS // pixels))
    return list(range(shown_plane(record) % step, record.planes, step))


def is_about_objects(record: Record) -> bool:
    """Whether the user asked for objects or classes, and so wants to see those first."""
    return bool(record.file("objects") or record.class_names)


def picture_address(picture: Array) -> str:
    """A picture as a `data:` URL. A page opened from disk may read the pixels of no other kind."""
    is_small = picture.shape[0] * picture.shape[1] <= _LARGEST_LOSSLESS
    kind, content = ("png", encode.png(picture)) if is_small else ("jpeg", encode.jpeg(picture))
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def draw_regions(
    record: Record, planes: Sequence[LabelPlane], shown: Array, image: Image | None
) -> Drawing:
    """The summary of all planes, and the detail of the shown one.

    `shown` holds that plane's labels, reduced. Measurements are of the full size.
    """
    plane = shown_plane(record)
    detail = plane_detail(record, planes[plane], plane, shown, image)
    areas = (
        detail["area"] if at == plane else _measure(each, None, at)[0].tolist()
        for at, each in enumerate(planes)
    )
    return Drawing(_summarise_sizes(record, areas), detail)


def plane_detail(
    record: Record, labels: LabelPlane, plane: int, shown: Array, image: Image | None
) -> dict[str, Any]:
    """What the viewer needs of one plane's regions."""
    area, means = _measure(labels, image, plane)
    pixel_size = image.header.pixel_size if image else None
    detail = {
        **_run_lengths(shown),
        "area": area.tolist(),
        "means": [[float(f"{mean:.5g}") for mean in band] for band in means.tolist()],
        "bands": _band_names(image.header)[:_MOST_BANDS] if image else [],
        "background": record.plane_background(plane),
        "classes": _classes(record, plane),
        "classNames": record.class_names,
        "classColours": [class_colour(at + 1) for at in range(len(record.class_names))],
        "pixel": pixel_size and [pixel_size.width * pixel_size.height, pixel_size.unit],
    }
    if record.planes > 1 and isinstance(labels, StackedPlane) and labels.read_linked:
        linked = _reduced(labels.read_linked(), record)
        detail["linked"] = _run_lengths(linked) | {"noun": _linked_noun(record)}
    return detail


def _linked_noun(record: Record) -> str:
    return "track" if "t" in record.position(0) else "3D object"


def _reduced(labels: Array, record: Record) -> Array:
    size = fitted_size(record.height, record.width)
    reduced: Array = labels[np.ix_(*map(centres, labels.shape, size, strict=True))]
    return reduced


def draw_thumbnail(record: Record, picture: Array, shown: Array, *, outline: bool = True) -> bytes:
    size = fitted_size(shown.shape[0], shown.shape[1], _THUMBNAIL_ROOM)[::-1]
    small = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    labels = cv2.resize(shown, size, interpolation=cv2.INTER_NEAREST_EXACT)
    if is_about_objects(record):
        small = _with_objects_marked(record, small, labels)
        if (background := record.plane_background(shown_plane(record))) and not record.class_names:
            labels[np.isin(labels, background)] = background[0]  # so no line runs through it
    if outline:
        small = draw_outlines(small, labels, shown_shrunk=len(shown) > _CARD_HEIGHT)
    return encode.jpeg(small)


def draw_truth(
    record: Record, planes: Sequence[LabelPlane], path: Path, header: Header, partial: bool
) -> Drawing:
    """Compare the planes with the truth at `path`. Raises ImageError.

    Of several people's truths, the first is used.
    """
    given = read_truth_planes(path, header, record.name)
    truths = [truth.labels[0] for truth in given]
    if [truth.shape for truth in truths] != [plane.shape for plane in planes]:
        raise ImageError("the truth is not the size of the image.")
    matches = [
        _match(np.concatenate(list(label_strips(plane))), truth, record.plane_background(at))
        for at, (plane, truth) in enumerate(zip(planes, truths, strict=True))
    ]
    if partial:  # Where nothing was drawn, no object is false.
        for at, (true, found) in enumerate(matches):
            judged = judged_labels(np.concatenate(list(label_strips(planes[at]))), given[at].marks)
            kept = np.isin(found.labels, judged) | ~np.isin(found.labels, found.unmatched)
            matches[at] = true, ObjectMatches(found.labels[kept], found.best_iou[kept])
    summary = {"true": sum(len(true.labels) for true, _ in matches)}
    # Truth without a background divides a scene. It has no objects to miss.
    has_objects = not all(truth.all() for truth in truths)
    if has_objects:
        summary["missed"] = sum(len(true.unmatched) for true, _ in matches)
        summary["false"] = sum(len(found.unmatched) for _, found in matches)
    details = {
        plane: _truth_detail(_reduced(truths[plane], record), *matches[plane], has_objects)
        for plane in stepped_planes(record)
    }
    return Drawing(summary, details.pop(shown_plane(record)), details)


def _truth_detail(
    shown: Array, true: ObjectMatches, found: ObjectMatches, has_objects: bool
) -> dict[str, Any]:
    # The page's tables are indexed by label, and a truth's own numbers may be in the millions.
    ranks = np.searchsorted(true.labels, shown, side="right") * np.isin(shown, true.labels)
    true = true._replace(labels=np.arange(1, len(true.labels) + 1))
    sides = {"true": _side(true, has_objects), "found": _side(found, has_objects)}
    return _run_lengths(ranks) | sides | {"hasObjects": has_objects}


def _match(
    labels: Array, truth: Array, background: Sequence[int] | None
) -> tuple[ObjectMatches, ObjectMatches]:
    if not (has_data := labels != 0).any():
        nothing = ObjectMatches(np.zeros(0, np.int32), np.zeros(0))
        return nothing, nothing
    table = overlap_table(labels[has_data], truth[has_data])
    return match_objects(table, () if truth.all() else background)


def _side(side: ObjectMatches, has_objects: bool) -> dict[str, Any]:
    return {
        "iou": dict(zip(side.labels.tolist(), side.best_iou.round(3).tolist(), strict=True)),
        "unmatched": side.unmatched.tolist() if has_objects else [],
    }


def _runs(labels: Array) -> tuple[Array, Array]:
    """Where each run of one label starts in a flat array, and its length."""
    is_bound = np.ones(len(labels) + 1, np.bool_)
    np.not_equal(labels[1:], labels[:-1], out=is_bound[1:-1])
    bounds = is_bound.nonzero()[0]
    return bounds[:-1], bounds[1:] - bounds[:-1]


def _run_lengths(labels: Array) -> dict[str, Any]:
    flat = labels.ravel()
    starts, lengths = _runs(flat)
    size = {"height": labels.shape[0], "width": labels.shape[1]}
    return size | {"runLabels": flat[starts].tolist(), "runLengths": lengths.tolist()}


def _measure(labels: LabelPlane, image: Image | None, plane: int) -> tuple[Array, Array]:
    """By label, the areas and each band's means.

    The region table has more, but takes longer for a small image than all the rest of its report.
    """
    values = pixel_strips(image, plane) if image else None
    owners, sums = [], []
    for strip in label_strips(labels):
        starts, lengths = _runs(strip.ravel())
        owners.append(strip.ravel()[starts])
        columns = [lengths]
        if values:
            pixels = next(values).reshape(strip.size, -1)[:, :_MOST_BANDS]
            columns += [np.add.reduceat(each, starts, dtype=np.float64) for each in pixels.T]
        sums.append(columns)
    owner = np.concatenate(owners)
    totals = np.array([np.bincount(owner, column) for column in np.concatenate(sums, axis=1)])
    return totals[0].astype(np.int64), totals[1:] / np.maximum(totals[0], 1)


def _summarise_sizes(record: Record, areas: Iterable[list[int]]) -> dict[str, Any]:
    """Of the objects of all planes, or of their regions where no background was judged."""
    sizes = []
    for plane, area in enumerate(areas):
        background = {0, *(record.plane_background(plane) or ())}
        sizes += [size for at, size in enumerate(area) if size and at not in background]
    bins = Counter(int(SIZE_BINS_PER_DECADE * math.log10(size)) for size in sizes)
    return {"size": statistics.median(sizes), "sizes": bins} if sizes else {}


def _classes(record: Record, plane: int) -> Sequence[int]:
    return record.classes[plane] if record.classes else ()


def _band_names(header: Header) -> list[str]:
    plain = {1: ["intensity"], 3: ["red", "green", "blue"] * header.colour}.get(header.bands)
    plain = plain or [f"band {band + 1}" for band in range(header.bands)]
    return [own or name for name, own in zip_longest(plain, header.band_names)]


def _with_objects_marked(record: Record, picture: Array, labels: Array) -> Array:
    """The background dimmed, and each class tinted."""
    plane = shown_plane(record)
    marked = picture.astype(np.float32)
    marked[np.isin(labels, record.plane_background(plane) or ())] *= _BACKGROUND_BRIGHTNESS
    if classes := _classes(record, plane):
        numbers = np.array([*classes, 0]).take(labels, mode="clip")
        for number in set(classes) - {0}:
            within, tint = numbers == number, np.array(class_colour(number))
            marked[within] = (1 - _CLASS_TINT) * picture[within] + _CLASS_TINT * tint
    return marked.astype(np.uint8)
