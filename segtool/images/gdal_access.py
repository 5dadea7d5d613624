"""GDAL, through rasterio, kept to local files and made to report damage."""

import contextlib
import logging
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from segtool.errors import ImageError
from segtool.images.decoding import missing_extra, truncated_error
from segtool.images.formats import file_format, first_bytes
from segtool.images.vrt import checked_vrt

DRIVERS = {
    **{"tiff": "GTiff", "png": "PNG", "jpeg": "JPEG", "gif": "GIF", "bmp": "BMP", "ppm": "PNM"},
    **{"webp": "WEBP", "jpeg2000": "JP2OpenJPEG", "erdas": "HFA", "envi": "ENVI", "vrt": "VRT"},
}
_SETTINGS = {
    "GDAL_VRT_ENABLE_PYTHON": "NO",
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "PROJ_NETWORK": "OFF",
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",  # or a cut JPEG is filled with grey
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # which returns rubbish for a cut PNG
    "GDAL_NUM_THREADS": "1",
    "GDAL_CACHEMAX": 512 * 2**20,
}

logging.getLogger("rasterio").addHandler(logging.NullHandler())
warnings.filterwarnings("ignore", module=r"rasterio\b")  # as for a file with no georeference


@contextlib.contextmanager
def gdal() -> Iterator[Any]:
    """The rasterio module, with segtool's settings in force on this thread."""
    try:
        import rasterio
    except ImportError as error:
        raise missing_extra("this GIS format, or the georeference beside it,", "geo") from error
    with rasterio.Env(**_SETTINGS):
        try:
            yield rasterio
        except rasterio.errors.RasterioError as error:  # GDAL's own words are in the first cause.
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
            raise ValueError(str(cause)[-300:]) from error


def open_dataset(path: Path, format_name: str) -> Any:
    """Open a file with the one driver of its format."""
    with gdal() as rasterio:
        if format_name == "vrt":
            return rasterio.open(checked_vrt(str(path), _as_vrt_source), driver="VRT")
        _check_sidecars(str(path))
        dataset = rasterio.open(path.absolute(), driver=DRIVERS[format_name])
        if format_name == "envi":
            _check_envi_length(path, dataset)
        return dataset


def _as_vrt_source(path: str) -> str:
    """A source's name with its driver fixed, so GDAL cannot read it as a web service's address."""
    format_name = file_format(path)
    if format_name not in DRIVERS or format_name == "vrt" or "?" in path:
        raise ImageError(f"it names {path}, which segtool does not read as part of a VRT.")
    _check_sidecars(path)
    if format_name == "envi":
        open_dataset(Path(path), format_name).close()
    return f"vrt://{path}?if={DRIVERS[format_name]}"


def _check_sidecars(path: str) -> None:
    """GDAL opens masks and overviews with any driver, so they could lead to the network too."""
    for sidecar in (path + ending for ending in (".msk", ".MSK", ".ovr", ".OVR")):
        if os.path.lexists(sidecar):
            if file_format(sidecar) != "tiff":
                raise ImageError(f"{sidecar} is not a TIFF file. Restore or remove it.")
            _check_sidecars(sidecar)
    with contextlib.suppress(FileNotFoundError):
        described = first_bytes(path + ".aux.xml", -1).lower()
        if b"overview_file" in described:
            raise ImageError(f"{path}.aux.xml names an overview file. Remove that entry.")
        if b"<pamdataset>" in described and b"</pamdataset>" not in described:
            # GDAL would go on without the place and the nodata value.
            raise ImageError(f"{path}.aux.xml is cut short. Restore or remove it.")


def _check_envi_length(path: Path, dataset: Any) -> None:
    """Refuse a file that is cut short, which GDAL would fill up with zeros."""
    import numpy as np

    stated = dataset.tags(ns="ENVI")
    samples = dataset.count * dataset.height * dataset.width
    length = int(stated.get("header_offset", 0)) + samples * np.dtype(dataset.dtypes[0]).itemsize
    if stated.get("file_compression", "0") == "0" and path.stat().st_size < length:
        dataset.close()
        raise truncated_error()
