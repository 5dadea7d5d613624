"""The objects as an ImageJ ROI set: a ZIP file that the ROI Manager opens."""

import re
import zipfile
from collections.abc import Iterator, Sequence

import numpy as np
from roifile import ROI_TYPE, ImagejRoi

from segtool.images.image import Header, Image
from segtool.outputs.encode import File
from segtool.outputs.planes import LabelPlane, classes_by_label, slice_and_time
from segtool.outputs.polygons.trace import rings_by_region
from segtool.outputs.polygons.writer import outline_regions
from segtool.profiles.schema import Profile
from segtool.structures.arrays import Array

_MOVE_TO, _LINE_TO, _CLOSE = 0, 1, 4  # the steps of a Java path


def write_rois(file: File, image: Image, results: Sequence[LabelPlane], _: Profile) -> str:
    """Outlines follow the pixel sides, so ImageJ measures the very pixels of each object."""
    with zipfile.ZipFile(file, "w") as archive:
        for plane, result in enumerate(results):
            for roi in _plane_rois(result, plane, image.header):
                # A ZipInfo has a fixed date, so the same objects give the same file.
                entry = zipfile.ZipInfo(re.sub(r"[/\\]", "_", f"{roi.name}.roi"))
                archive.writestr(entry, roi.tobytes(), zipfile.ZIP_DEFLATED)
    return ".zip"


def _plane_rois(result: LabelPlane, plane: int, header: Header) -> Iterator[ImagejRoi]:
    z, time = slice_and_time(plane, header)
    slices = header.planes // dict(header.plane_axes).get("T", 1)
    classes = classes_by_label(result)
    for label, rings in rings_by_region(outline_regions(result, simplify=0)):
        if result.is_background[label]:
            continue
        roi = _as_roi(rings, f"{plane}-{label}" if header.planes > 1 else str(label))
        if name := classes.get(label):
            roi.name, roi.props = f"{name}-{roi.name}", f"class: {name}\n"
        if header.plane_axes:
            roi.position, roi.z_position, roi.t_position = time * slices + z + 1, z + 1, time + 1
        yield roi


def _as_roi(rings: list[Array], name: str) -> ImagejRoi:
    traced = ImagejRoi.frompoints(rings[0][:-1], name=name)
    traced.roitype = ROI_TYPE.TRACED
    if len(rings) == 1:
        return traced
    # Only a composite ROI has holes. The format stores it as a rectangle with a path.
    path = np.concatenate([_closed_path(ring[:-1]) for ring in rings])
    box = {side: getattr(traced, side) for side in ("top", "left", "bottom", "right")}
    return ImagejRoi(
        roitype=ROI_TYPE.RECT, name=name, multi_coordinates=path, shape_roi_size=len(path), **box
    )


def _closed_path(points: Array) -> Array:
    steps = np.column_stack([np.full(len(points), _LINE_TO), points])
    steps[0, 0] = _MOVE_TO
    return np.append(steps, _CLOSE).astype(np.float32)
