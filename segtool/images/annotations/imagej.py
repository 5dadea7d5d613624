"""ImageJ's `.roi` files, and the ROI Manager's `.zip` sets of them."""

import re
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
from roifile import ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from segtool.errors import ImageError
from segtool.images.annotations.files import is_roi_entry
from segtool.images.annotations.shapes import (
    Points,
    Shape,
    as_points,
    box_ring,
    class_name,
    ellipse_ring,
    plane_at,
)
from segtool.images.image import Header

_MOST_BYTES = 1 << 30
_LINES = (ROI_TYPE.LINE, ROI_TYPE.FREELINE, ROI_TYPE.POLYLINE, ROI_TYPE.ANGLE)
_CAPTIONS = (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.ARROW, ROI_SUBTYPE.IMAGE)
# The ROI Manager names a shape by its place (0028-0787), and a second `cell` as `cell-1`.
_SERIAL = re.compile(r"^\d+([-_ ]+\d+)*([-_ ]+|$)|(-\d+)+$")
_LAST_NUMBER = re.compile(r"[-_ #]*\d+$")


def read_rois(path: Path, header: Header) -> list[Shape]:
    """A ROI's name is its class, less any numbering."""
    rois = [roi for roi in _parse(path) if roi.subtype not in _CAPTIONS]
    names = [_SERIAL.sub("", roi.name.strip()) for roi in rois]
    # cell1, cell2 and cell3 number objects. Type1 and type2, on several shapes each, are classes.
    uses = Counter(names)
    classed = {_LAST_NUMBER.sub("", name) for name, count in uses.items() if count > 1}
    stems = [_LAST_NUMBER.sub("", name) for name in names]
    return [
        _shape(roi)._replace(
            name=class_name(_exported_class(roi) or (name if stem in classed else stem)),
            plane=_plane(roi, header),
        )
        for roi, name, stem in zip(rois, names, stems, strict=True)
    ]


def _exported_class(roi: ImagejRoi) -> str:
    """The class that segtool's export noted in the ROI, unless the ROI was renamed since.

    The name alone would not do, since a class may end in a number.
    """
    noted = re.search(r"^class: (.+)$", roi.props, re.MULTILINE)
    return noted[1] if noted and roi.name.startswith(f"{noted[1]}-") else ""


def _parse(path: Path) -> list[ImagejRoi]:
    if path.suffix.lower() == ".roi":
        return [ImagejRoi.frombytes(path.read_bytes())]
    with zipfile.ZipFile(path) as archive:
        entries = [entry for entry in archive.infolist() if is_roi_entry(entry.filename)]
        if sum(entry.file_size for entry in entries) > _MOST_BYTES:
            raise ImageError("its ROIs take more than 1 GB.")
        return [ImagejRoi.frombytes(archive.read(entry)) for entry in entries]


def _shape(roi: ImagejRoi) -> Shape:
    if roi.roitype in (ROI_TYPE.RECT, ROI_TYPE.OVAL) and not roi.composite:
        ring = box_ring if roi.roitype == ROI_TYPE.RECT else ellipse_ring
        return Shape(polygons=[[ring(_bounds(roi))]])
    paths = [as_points(path) for path in roi.coordinates(multi=True) if len(path)]
    # Lines and points are counted from the centre of a pixel.
    if roi.roitype == ROI_TYPE.POINT:
        return Shape(lines=[point[np.newaxis] + 0.5 for path in paths for point in path])
    if roi.roitype in _LINES:
        return Shape(lines=[path + 0.5 for path in paths], width=roi.stroke_width)
    return Shape(polygons=[paths] if paths else [])


def _bounds(roi: ImagejRoi) -> Points:
    if roi.widthd and roi.heightd:
        return as_points([[roi.xd, roi.yd], [roi.xd + roi.widthd, roi.yd + roi.heightd]])
    return as_points([[roi.left, roi.top], [roi.right, roi.bottom]])


def _plane(roi: ImagejRoi, header: Header) -> int:
    """Positions count from 1. In an image of one plane, a position can only be a channel's."""
    if header.planes == 1:
        return 0
    if roi.z_position or roi.t_position:
        return plane_at(max(roi.z_position - 1, 0), max(roi.t_position - 1, 0), header)
    return max(roi.position - 1, 0)
