"""Lets GDAL see only a checked copy of a VRT, since the original can name any URL or program.

Light to import.
"""

# ruff: noqa: PTH100, PTH113, PTH118, PTH120

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from xml.etree import ElementTree

from segtool.errors import ImageError
from segtool.images.sidecars import sidecars

# What gdalbuildvrt, gdal_translate and gdalwarp write for mosaics, stacks, crops and projections.
_KNOWN = frozenset(
    """VRTDataset SRS GeoTransform GCPList GCP VRTRasterBand MaskBand Description ColorInterp
    NoDataValue HideNoDataValue ColorTable Entry UnitType Offset Scale SimpleSource ComplexSource
    AveragedSource NoDataFromMaskSource KernelFilteredSource Kernel Size Coefs SourceFilename
    SourceBand SrcRect DstRect NODATA UseMaskBand ScaleOffset ScaleRatio Exponent SrcMin SrcMax
    DstMin DstMax LUT ColorTableComponent MaskValueThreshold RemappedValue BlockXSize BlockYSize
    GDALWarpOptions WarpMemoryLimit ResampleAlg WorkingDataType Option SourceDataset Transformer
    ApproxTransformer MaxError BaseTransformer GenImgProjTransformer SrcGeoTransform
    SrcInvGeoTransform DstGeoTransform DstInvGeoTransform ReprojectTransformer
    ReprojectionTransformer SourceSRS TargetSRS BandList BandMapping SrcNoDataReal SrcNoDataImag
    DstNoDataReal DstNoDataImag SrcAlphaBand DstAlphaBand Cutline""".lower().split()
)
# GDAL takes an attribute for an element of the same name, so these are limited too.
_KNOWN_ATTRIBUTES = frozenset(
    """rasterXSize rasterYSize dataType band blockXSize blockYSize subClass xOff yOff xSize ySize
    resampling dataAxisToSRSAxisMapping Projection Id Pixel Line X Y Z c1 c2 c3 c4 name src dst
    normalized clip""".lower().split()
)
_KNOWN_CLASSES = ("VRTSourcedRasterBand", "VRTWarpedDataset", "VRTWarpedRasterBand")
_NEEDLESS = frozenset(
    """Metadata Histograms Overview OverviewList SourceProperties OpenOptions Options CategoryNames
    GDALRasterAttributeTable SrcOvrLevel""".lower().split()
)
_SOURCES = ("sourcefilename", "sourcedataset")
_CRS_TEXT = re.compile(r"\s*([A-Za-z_]+\[[^\0]*|EPSG:[\d+]+|\+proj=[^/]*|)\s*")
_DEEPEST, _MOST_SOURCES = 8, 100_000


def checked_vrt(path: str, name_source: Callable[[str], str]) -> str:
    """The VRT's text, in which `name_source` has replaced the path of each file that is no VRT."""
    return _checked(path, name_source, iter(range(_MOST_SOURCES)), 0, lambda _: None)


def vrt_files(path: str) -> list[str]:
    """The files that a VRT reads. For a damaged or refused one, those before the fault."""
    found: list[str] = []

    def note(source: str) -> str:
        found.extend([source, *sidecars(source)])
        return source

    with contextlib.suppress(ImageError, OSError):
        _checked(path, note, iter(range(_MOST_SOURCES)), 0, found.append)
    return list(dict.fromkeys(found))


def _checked(
    path: str,
    name_source: Callable[[str], str],
    allowance: Iterator[int],
    depth: int,
    note_nested: Callable[[str], None],
) -> str:
    try:
        root = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise ImageError(f"{path} is damaged or incomplete ({error}). Copy it again.") from error
    for element in root.iter():
        element[:] = [child for child in element if child.tag.lower() not in _NEEDLESS]
        attributes = {key.lower(): value for key, value in element.attrib.items()}
        element.attrib = {k: v for k, v in element.items() if k.lower() in _KNOWN_ATTRIBUTES}
        _check_element(element)
        if element.tag.lower() in _SOURCES:
            source = _local_file(path, element.text or "", attributes.get("relativetovrt") == "1")
            if depth > _DEEPEST or next(allowance, None) is None:
                raise _refusal("names itself, or too many files")
            if source.lower().endswith(".vrt"):
                note_nested(source)
                element.text = _checked(source, name_source, allowance, depth + 1, note_nested)
            else:
                element.text = name_source(source)
    return ElementTree.tostring(root, encoding="unicode")


def _check_element(element: ElementTree.Element) -> None:
    if element.tag.lower() not in _KNOWN:
        raise _refusal(f"uses <{element.tag}>")
    for key, value in element.items():
        if key.lower() == "subclass" and value not in _KNOWN_CLASSES:
            raise _refusal(f"uses a {value}")
        if key.lower() == "projection" and not _CRS_TEXT.fullmatch(value):
            raise _refusal(f"takes its CRS from {value[:80]}")
    if element.tag.lower().endswith("srs") and not _CRS_TEXT.fullmatch(element.text or ""):
        raise _refusal(f"takes its CRS from {(element.text or '')[:80]}")


def _local_file(vrt: str, name: str, is_relative: bool) -> str:
    if name.startswith("/vsi") or "://" in name:
        raise _refusal(f"names {name[:200]}")
    # GDAL would look in the working folder for a name that is not marked as relative.
    beside = os.path.abspath(os.path.join(os.path.dirname(os.path.realpath(vrt)), name))
    for path in [beside] if is_relative else [os.path.abspath(name), beside]:
        if os.path.isfile(path):
            return path
    raise ImageError(f"it names {name[:200]}, which is missing or is not a plain file.")


def _refusal(what: str) -> ImageError:
    return ImageError(
        f"this VRT {what}. segtool reads only VRTs that combine local images and run no code. "
        "If you trust it, convert it with gdal_translate."
    )
