"""A table with a row for each track or 3D object of `linked`."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from segtool.errors import ImageError
from segtool.evaluation.scores import table_rows
from segtool.images.image import Header, Image
from segtool.images.strips import pixel_strips
from segtool.outputs.csv_text import csv_bytes
from segtool.outputs.regions.table import (
    Table,
    band_columns,
    measure_shapes,
    measure_values,
    plain_unit,
    position_columns,
    touches_border,
)
from segtool.outputs.run_lengths import find_runs
from segtool.reports.export import Export
from segtool.stages.linking.spans import Spans
from segtool.store.records import Record
from segtool.store.stored import open_linked, open_source
from segtool.structures.arrays import Array

type LinkedRow = dict[str, object]


def linked_chunks(export: Export) -> Iterator[bytes]:
    """The CSV file. The filters take a track's mean area, or a 3D object's volume, for its area."""
    rows = []
    for record, own in export.each(partial(_image_rows, export)):
        export.metadata.refuse_clash(["image", *(own[0] if own else ())])
        rows += [{"image": record.name, **export.metadata.of(record.name), **row} for row in own]
    yield csv_bytes(table_rows(rows) if rows else [("image", "linked")])


def _image_rows(export: Export, record: Record) -> list[LinkedRow]:
    with open_linked(export.out, record) as linked, open_source(export.out, record) as source:
        if linked is None:
            raise ImageError("it has no intact `linked` output. Run segtool with --save linked.")
        if source is None:
            export.without_pixels.add(record.name)
        header = (source or linked).header
        planes = [_sections(record, linked, source, plane) for plane in range(record.planes)]
    sections = {name: np.concatenate([plane[name] for plane in planes]) for name in planes[0]}
    order = np.argsort(sections["linked"], kind="stable")
    starts = np.flatnonzero(np.diff(sections["linked"][order], prepend=0, append=-1))
    parents, rows = dict(record.parents), []
    for first, end in pairwise(starts.tolist()):
        own = {name: column[order[first:end]] for name, column in sections.items()}
        row, size = _row(own, record, header, parents)
        if export.selection.keeps(size, row["touches_border"] == "true", is_background=False):
            rows.append(row)
    return rows


def _sections(record: Record, linked: Image, source: Image | None, plane: int) -> Table:
    """A row for each number in one plane."""
    spans = Spans.of(linked.read(plane)[0][..., 0])
    # Numbers run into the millions in a long clip, and the measuring kernels index by them.
    numbers = np.union1d(spans.label, [0])
    ranks = np.searchsorted(numbers, spans.label).astype(np.int32)
    runs = find_runs([spans._replace(label=ranks).painted(record.width)])
    labels, sums = measure_shapes(runs)
    values = measure_values(runs, pixel_strips(source, plane), labels) if source else {}
    place = record.position(plane)
    ends = (record.position(0).get("z"), record.position(record.planes - 1).get("z"))
    return {
        "linked": numbers[labels],
        **{axis: np.full(len(labels), place.get(axis, 0)) for axis in "tz"},
        **position_columns(sums),
        "touches_border": touches_border(runs, sums) | ("z" in place and place["z"] in ends),
        **band_columns({name: values[name] for name in values if name != "std"}),
    }


def _row(
    own: Table, record: Record, header: Header, parents: dict[int, int]
) -> tuple[LinkedRow, float]:
    """From the sections of one number. Also returns its mean area or volume."""
    axes, number, area = dict(record.plane_axes), int(own["linked"][0]), own["area"]
    times, frame = np.unique(own["t"], return_inverse=True)
    sizes = np.bincount(frame, area)
    places = ("z", "centroid-0", "centroid-1")
    path = np.column_stack([np.bincount(frame, area * own[name]) / sizes for name in places])
    size_name = ("volume" if "Z" in axes else "area") + "_mean" * ("T" in axes)
    size, centre = float(sizes.mean()), np.average(path, axis=0, weights=sizes).tolist()
    row: LinkedRow = {"linked": number}
    if "T" in axes:
        row |= {"parent": parents.get(number), "t_first": times[0], "t_last": times[-1]}
        row |= {"frames": len(times), **_motion(path, int(times[-1] - times[0]))}
    row[size_name] = size if "T" in axes else int(size)
    if "Z" in axes:
        row |= {"z_first": own["z"].min(), "z_last": own["z"].max(), "centroid-z": centre[0]}
    row |= {"centroid-0": centre[1], "centroid-1": centre[2], **_intensities(own)}
    row["touches_border"] = "true" if own["touches_border"].any() else "false"
    row |= _physical(record, header, size_name, size, path, int(times[-1] - times[0]))
    return row, size


def _motion(path: Array, duration: float, suffix: str = "") -> LinkedRow:
    length = float(np.linalg.norm(np.diff(path, axis=0), axis=1).sum())
    return {
        f"path_length{suffix}": length,
        f"displacement{suffix}": math.dist(path[0], path[-1]),
        f"speed{suffix}": length / duration if duration else None,
    }


def _intensities(own: Table) -> LinkedRow:
    row: LinkedRow = {}
    for name, values in own.items():
        if name.startswith("intensity_mean"):
            row[name] = float(np.average(values, weights=own["area"]))
        elif name.startswith("intensity_"):
            row[name] = float(values.min() if name.startswith("intensity_min") else values.max())
    return row


def _physical(
    record: Record, header: Header, size_name: str, size: float, path: Array, frames: int
) -> LinkedRow:
    """Lengths in the file's unit and times in seconds, as far as the file states them."""
    axes, pixel = dict(record.plane_axes), header.pixel_size
    # The header's steps are between the chosen planes, while `t` and `z` count those of the file.
    along, _, step = record.chosen
    seconds = frames * (header.frame_interval or 0) / (step if along == "T" else 1)
    row: LinkedRow = {"duration": seconds} if "T" in axes and header.frame_interval else {}
    depth = header.z_spacing if "Z" in axes else 1
    if pixel is None or depth is None:
        return row
    row[f"{size_name}_physical"] = size * pixel.width * pixel.height * depth
    if "T" in axes:
        steps = [depth / (step if along == "Z" else 1), pixel.height, pixel.width]
        row |= _motion(path * steps, seconds, "_physical")
    return row | {"length_unit": plain_unit(pixel)}
