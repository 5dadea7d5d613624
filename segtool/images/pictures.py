"""Everyday formats. Pillow reads them, except for samples that it would cut to 8 bits."""

import contextlib
import logging
import mmap
import struct
import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
import PIL.Image
from PIL.ImageFile import ImageFile

from segtool.errors import ImageError
from segtool.images.decoding import (
    as_displayed,
    missing_extra,
    swaps_axes,
    truncated_error,
    without_repeats,
)
from segtool.images.image import Alpha, DecodedByPlanes, Header, Window
from segtool.structures.arrays import Array

PIL.Image.MAX_IMAGE_PIXELS = None  # input.max_megapixels is the limit.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")  # About odd metadata.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())  # As for interlaced PNG.

_ORIENTATION_TAG = 274
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B", "F")
_LARGEST_IN_PNG_MODE = {"L;2": 3, "L;4": 15}
_UNEQUAL_FRAMES = "its frames differ in size. Save them as separate files."


class PictureImage(DecodedByPlanes):
    """A JPEG, PNG or the like. The frames of an animation are planes.

    With `keep_indices`, a palette is not applied.
    """

    def __init__(self, path: Path, format_name: str, keep_indices: bool) -> None:
        with contextlib.ExitStack() as on_failure:
            self._path, self._file = path, on_failure.enter_context(path.open("rb"))
            self._picture = picture = _open(self._file, format_name)
            self._size, self._orientation = picture.size, _orientation(picture)
            self._largest = _largest_value(picture)
            frames = getattr(picture, "n_frames", 1)
            if format_name == "gif" and frames > 1:
                _check_gif_frames(self._file, picture.size)
            self._mode = _mode(picture, frames, keep_indices)
            width, height = picture.size[::-1] if swaps_axes(self._orientation) else picture.size
            is_deep = self._largest > 255 and (frames == 1 or picture.mode.startswith("I"))
            bands, milliseconds = len(self._mode), picture.info.get("duration")
            header = Header(
                *(height, width, bands, np.dtype(np.uint16 if is_deep else np.uint8)),
                plane_axes=(("T", frames),) * (frames > 1),
                colour=bands >= 3,
                frame_interval=milliseconds / 1000 if milliseconds and frames > 1 else None,
                is_picture=True,
                alpha=Alpha(bands - 1, "certain") if self._mode.endswith("A") else None,
                is_lossy=format_name in ("jpeg", "webp", "avif", "heif"),
            )
            super().__init__(header)
            on_failure.pop_all()

    def close(self) -> None:
        self._picture.close()
        self._file.close()

    def decode(self, plane: int) -> Window:
        if self._largest > 255 and self.header.planes == 1:
            samples = _decode_deep(self._picture, self._path)
        else:
            samples = self._frame(plane)
        return as_displayed(samples, self._orientation), None

    def _frame(self, plane: int) -> Array:
        picture = self._picture
        if self.header.planes > 1:
            picture.seek(plane)
            if picture.size != self._size:
                raise ImageError(_UNEQUAL_FRAMES)
        picture.load()
        # `convert` would turn a 16-bit animation white.
        is_ready = picture.mode == self._mode or picture.mode.startswith("I")
        samples = np.atleast_3d(np.array(picture if is_ready else picture.convert(self._mode)))
        if self._largest < 255:  # Pillow has stretched the file's own values.
            values = samples[..., : self.header.bands - (self.header.alpha is not None)]
            values[:] = np.rint(np.arange(256) * self._largest / 255).astype(np.uint8)[values]
        return samples


def _open(file: BinaryIO, format_name: str) -> ImageFile:
    if format_name == "jpeg":
        # This loads no other plugin, and takes a phone's MPO for the one photograph that it is.
        from PIL.JpegImagePlugin import JpegImageFile

        return JpegImageFile(file)
    if format_name == "heif":
        try:
            import pillow_heif
        except ImportError as error:
            raise missing_extra("HEIC", "heic") from error
        pillow_heif.register_heif_opener()
    try:
        return PIL.Image.open(file, formats=[format_name.upper()])
    except PIL.UnidentifiedImageError as error:
        raise ValueError(f"invalid {format_name.upper()} header") from error


def _mode(picture: ImageFile, frames: int, keep_indices: bool) -> str:
    """The Pillow mode to read in: a letter for each band."""
    is_grey = picture.mode in _GREY_MODES or _stored_mode(picture) == "LA;16B"
    if picture.mode == "P" and frames == 1:
        if keep_indices:
            return "P"
        if picture.palette is not None:  # A copy, since `getpalette` would decode the picture.
            swatch = PIL.Image.new("P", (1, 1))
            swatch.putpalette(picture.palette.palette, picture.palette.rawmode or "RGB")
            is_grey = without_repeats(np.reshape(swatch.getpalette() or [], (-1, 3))).shape[1] == 1
    # Any frame of an animation may have transparency.
    has_alpha = picture.has_transparency_data or (frames > 1 and not picture.mode.startswith("I"))
    return ("L" if is_grey else "RGB") + "A" * has_alpha


def _check_gif_frames(file: BinaryIO, size: tuple[int, int]) -> None:
    """Refuse a frame that overhangs the picture. Pillow would allocate for it, however large."""

    def palette_length(flags: int) -> int:
        return 3 << ((flags & 7) + 1) if flags & 128 else 0

    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        at = 13 + palette_length(data[10])
        while at < len(data) and (kind := data[at : at + 1]) != b";":
            at += 1
            if kind == b",":
                left, top, width, height, flags = struct.unpack_from("<4HB", data, at)
                if left + width > size[0] or top + height > size[1]:
                    raise ImageError(_UNEQUAL_FRAMES)
                at += 9 + palette_length(flags)
            if kind in b",!":  # One byte, and then blocks that each begin with their length.
                at += 1
                while at < len(data) and data[at]:
                    at += data[at] + 1
                at += 1


def _orientation(picture: ImageFile) -> int:
    try:
        # PNG's own getexif would decode the whole picture, to look for EXIF behind it.
        return int(PIL.Image.Image.getexif(picture).get(_ORIENTATION_TAG, 1))
    except SyntaxError, ValueError, TypeError, struct.error:
        return 1  # Viewers, too, show a picture with broken EXIF as it is stored.


def _stored_mode(picture: ImageFile) -> str:
    return str(picture.tile[0].args) if picture.format == "PNG" and picture.tile else picture.mode


def _largest_value(picture: ImageFile) -> int:
    """The value that stands for white in the file. A picture of one bit is read as 0 and 255."""
    if picture.format == "PPM" and isinstance(arguments := picture.tile[0].args, tuple):
        return largest if isinstance(largest := arguments[-1], int) and largest > 1 else 255
    if picture.format == "PPM":
        return 65535 if picture.mode == "I" else 255
    if picture.format == "PNG" and ";16" in _stored_mode(picture):
        return 65535
    return _LARGEST_IN_PNG_MODE.get(_stored_mode(picture), 255)


def _decode_deep(picture: ImageFile, path: Path) -> Array:
    """Height x width x samples, alpha last, in the file's own values."""
    data = path.read_bytes()
    if picture.format == "PPM":
        return _decode_deep_pnm(data)
    import imagecodecs

    if b"IEND" not in data:
        raise truncated_error()
    return np.atleast_3d(imagecodecs.png_decode(data))


def _decode_deep_pnm(data: bytes) -> Array:
    import cv2

    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise truncated_error()
    return np.atleast_3d(samples)[..., ::-1].copy()
