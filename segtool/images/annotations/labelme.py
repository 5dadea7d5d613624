"""LabelMe's JSON files, one for each image."""

import base64
from typing import Any

import imagecodecs
import numpy as np

from segtool.images.annotations.shapes import (
    Shape,
    as_points,
    box_ring,
    check_stated_size,
    class_name,
    ellipse_ring,
    patch_at,
)
from segtool.images.image import Header


def labelme_shapes(document: Any, header: Header) -> list[Shape]:
    """Shapes with one label and one `group_id` are the parts of one object."""
    check_stated_size(document.get("imageWidth"), document.get("imageHeight"), header)
    groups: dict[object, Shape] = {}
    for place, entry in enumerate(document["shapes"]):
        shape = _shape(entry)._replace(name=class_name(entry.get("label")))
        group = entry.get("group_id")
        key = place if group is None or shape.is_stroke else (shape.name, group)
        known = groups.get(key, Shape())
        groups[key] = shape._replace(
            polygons=[*known.polygons, *shape.polygons], patches=[*known.patches, *shape.patches]
        )
    return list(groups.values())


def _shape(entry: Any) -> Shape:
    points, kind = as_points(entry["points"]), entry.get("shape_type") or "polygon"
    if kind == "mask":
        mask = np.atleast_3d(imagecodecs.png_decode(base64.b64decode(entry["mask"])))[:, :, 0]
        return Shape(patches=[patch_at(int(points[0, 1]), int(points[0, 0]), mask != 0)])
    if kind == "circle":
        radius = np.hypot(*(points[1] - points[0]))
        return Shape(polygons=[[ellipse_ring(points[0] + [[-radius], [radius]])]])
    if kind in ("point", "points"):
        return Shape(lines=list(points[:, np.newaxis]))
    if kind in ("line", "linestrip"):
        return Shape(lines=[points])
    return Shape(polygons=[[box_ring(points) if len(points) == 2 else points]])
