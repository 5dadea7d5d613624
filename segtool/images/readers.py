"""From a file to the reader of its format, whatever its suffix says.

Each reader is imported only when it is needed.
"""

import contextlib
import importlib
from pathlib import Path
from types import ModuleType

from segtool.errors import ImageError
from segtool.images.decoding import decoding_errors, missing_extra
from segtool.images.formats import file_format, first_bytes
from segtool.images.image import Image
from segtool.images.sidecars import gdal_sidecars, world_file

_MICROSCOPE_READERS = {"czi": "CziImage", "nd2": "Nd2Image", "lif": "LifImage"}
_CZI_CURE = (
    "CZI needs an extra, whose library does not run on Python 3.15. In segtool's source folder: "
    "python3.14 -m venv ENV && ENV/bin/pip install '.[czi]'. That compiles C++: see "
    "docs/inputs.md. Or export the file as OME-TIFF."
)


def format_to_read(path: Path) -> str:
    """The file's format. Raises ImageError if it has none that segtool reads."""
    with decoding_errors():
        format_name = file_format(path)
        if format_name == "jpeg2000" and path.suffix.lower() == ".nd2":
            return "nd2"  # The oldest ND2 files are built of JPEG 2000 boxes.
        if format_name is not None:
            return format_name
        if not first_bytes(path):
            raise ImageError("the file is empty.")
    raise ImageError(
        "the content is not an image that segtool reads. "
        "Save it as JPEG, PNG, TIFF, WebP, AVIF, HEIC, JPEG 2000, BMP, GIF or PNM."
    )


def open_file(path: Path, scene: int = 0, *, as_labels: bool = False) -> Image:
    """One scene of a file, of which only the header has been read. Alpha is still a band.

    `as_labels` keeps a palette's indices, and leaves sidecars aside.
    """
    format_name = format_to_read(path)
    with decoding_errors():
        if format_name in _MICROSCOPE_READERS:
            reader = getattr(_microscope_module(format_name), _MICROSCOPE_READERS[format_name])
            image: Image = reader(path, scene)
            return image
        if format_name == "video":
            from segtool.images.video import VideoImage

            return VideoImage(path)
        has_sidecars = not as_labels and bool(gdal_sidecars(str(path)))
        has_world_file = not as_labels and bool(world_file(str(path)))
        if format_name == "tiff":
            return _open_tiff(path, scene, as_labels, has_sidecars, has_world_file)
        if _needs_gdal(path, format_name, has_sidecars or has_world_file):
            from segtool.images.gis import GdalImage

            return GdalImage(path, format_name, as_labels)
        if format_name == "jpeg2000":
            from segtool.images.jpeg2000 import Jpeg2000Image

            return Jpeg2000Image(path)
        from segtool.images.pictures import PictureImage

        return PictureImage(path, format_name, as_labels)


def count_scenes(path: Path) -> int:
    """How many separate images a file holds. Raises ImageError."""
    format_name = format_to_read(path)
    with decoding_errors():
        if format_name in _MICROSCOPE_READERS:
            return int(_microscope_module(format_name).count_scenes(path))
        if format_name == "tiff":
            from segtool.images.tiff.reader import count_scenes as count_series

            return count_series(path)
    return 1


def _microscope_module(format_name: str) -> ModuleType:
    try:
        return importlib.import_module(f"segtool.images.{format_name}")
    except ImportError as error:
        if format_name == "czi":
            raise ImageError(_CZI_CURE) from error
        raise missing_extra(format_name.upper(), format_name) from error


def _needs_gdal(path: Path, format_name: str, has_sidecars: bool) -> bool:
    if format_name == "jpeg2000":
        from segtool.images.jpeg2000 import has_georeference_box

        return has_sidecars or has_georeference_box(path)
    if format_name in ("avif", "heif"):  # for which GDAL has no driver
        return False
    return has_sidecars or format_name in ("vrt", "envi", "erdas")


def _open_tiff(
    path: Path, scene: int, as_labels: bool, has_sidecars: bool, has_world_file: bool
) -> Image:
    from segtool.images.tiff.reader import TiffImage

    image = TiffImage(path, scene, as_labels, is_placed=has_sidecars or has_world_file)
    # As in GDAL, a GeoTIFF's own tags overrule a world file.
    if not has_sidecars and (image.header.georeference or not has_world_file):
        return image
    from segtool.images.gis import GdalImage, WithSidecars

    with contextlib.ExitStack() as on_failure:
        on_failure.enter_context(image)
        described = WithSidecars(image, GdalImage(path, "tiff", keep_indices=True))
        on_failure.pop_all()
    return described
