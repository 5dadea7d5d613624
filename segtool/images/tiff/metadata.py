"""What a TIFF says of the size of its pixels and the names of its bands."""

import math
import re
from xml.etree import ElementTree

from tifffile import TiffFile, TiffPage

from segtool.images.calibration import Calibration, calibration
from segtool.images.tiff.layout import Layout

_GDAL_METADATA_TAG = 42112
_MICROMETRES_PER_RESOLUTION_UNIT = {2: 25400.0, 3: 10000.0, 4: 1000.0, 5: 1.0}
_COARSEST_MEASURED_PIXEL = 10.0  # Micrometres. A coarser resolution is a setting for printing.
# ImageJ calls a picture's printing resolution a calibration in inches.
_NO_UNITS = ("", "pixel", "pixels", "px", "inch", "inches", "reference frame")
# Broken metadata do not spoil the pixels.
_BROKEN = (ValueError, TypeError, ZeroDivisionError, ElementTree.ParseError)


def read_calibration(tiff: TiffFile, layout: Layout) -> Calibration:
    """The size of a pixel where the file really states one: 72 dpi does not."""
    try:
        stated = _from_ome(tiff, layout) or _from_imagej(tiff, layout.page) or Calibration()
        size = stated.pixel_size or _from_tags(layout.page).pixel_size
    except _BROKEN:
        return Calibration()
    return stated._replace(pixel_size=size)


def read_band_names(tiff: TiffFile, layout: Layout, bands: int) -> tuple[str, ...]:
    """From OME channels, GDAL's band descriptions or ImageJ's labels of a composite image."""
    names: list[str] = []
    try:
        if (pixels := _ome_pixels(tiff, layout)) is not None:
            names = [channel.get("Name", "") for channel in pixels.iterfind("{*}Channel")]
        elif text := layout.page.tags.valueof(_GDAL_METADATA_TAG):
            items = ElementTree.fromstring(text).iterfind("Item[@role='description']")
            described = {item.get("sample"): item.text or "" for item in items}
            names = [described.get(str(band), "") for band in range(bands)]
        elif isinstance(labels := (tiff.imagej_metadata or {}).get("Labels"), list):
            names = [label.partition("\n")[0] for label in labels]
            names = names[:bands] if names == names[:bands] * layout.planes else []
    except _BROKEN:
        return ()
    return tuple(names) if len(names) == bands and any(names) else ()


def _ome_pixels(tiff: TiffFile, layout: Layout) -> ElementTree.Element | None:
    """The description of this very series."""
    if not tiff.ome_metadata:
        return None
    described = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image/{*}Pixels")
    stored = [pixels for pixels in described if pixels.find("{*}TiffData") is not None]
    series = layout.parts[0]
    if series.kind == "ome" and len(stored) == len(tiff.series):
        return stored[[each is series for each in tiff.series].index(True)]
    size = str(layout.size("X")), str(layout.size("Y"))
    return next((p for p in described if (p.get("SizeX"), p.get("SizeY")) == size), None)


def _from_ome(tiff: TiffFile, layout: Layout) -> Calibration | None:
    if (pixels := _ome_pixels(tiff, layout)) is None:
        return None
    x, y, z = (
        (pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "XYZ"
    )
    interval = pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s")
    return calibration((None, "") if x[1] in _NO_UNITS else x, y if y[0] else x, z, interval)


def _from_imagej(tiff: TiffFile, page: TiffPage) -> Calibration | None:
    if not (stated := tiff.imagej_metadata):
        return None
    unit = str(stated.get("unit", "")).strip()
    across, down = page.resolution
    return calibration(
        (None if unit.lower() in _NO_UNITS else 1 / across, unit),
        (1 / down, str(stated.get("yunit", unit))),
        (stated.get("spacing"), str(stated.get("zunit", unit))),
        (stated.get("finterval"), str(stated.get("tunit", "s"))),
    )


def _from_tags(page: TiffPage) -> Calibration:
    if page.is_svs and (stated := re.search(r"\|MPP = ([\d.]+)", page.description)):
        return calibration((stated[1], "µm"), (stated[1], "µm"))
    micrometres = _MICROMETRES_PER_RESOLUTION_UNIT.get(page.resolutionunit, math.inf)
    width, height = (micrometres / resolution for resolution in page.resolution)
    is_measured = width <= _COARSEST_MEASURED_PIXEL
    return calibration((width, "µm"), (height, "µm")) if is_measured else Calibration()
