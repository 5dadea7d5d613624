"""What all decoders share: their errors, and turning stored arrays into displayed ones."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from segtool.errors import ImageError, extra_cure
from segtool.structures.arrays import Array


def missing_extra(what: str, extra: str) -> ImageError:
    return ImageError(f"{what} needs an extra. {extra_cure(extra)}")


def missing_planes(present: int, stated: int) -> ImageError:
    return ImageError(
        f"it holds only {present} of the {stated} frames that it describes. "
        "Copy it again, or export the frames that were taken as a new file."
    )


def truncated_error() -> ImageError:
    return ImageError("the file is truncated. Copy it again, or wait until it is fully written.")


@contextlib.contextmanager
def decoding_errors() -> Iterator[None]:
    """Decoders raise almost anything for a damaged file. Turn it all into ImageError."""
    try:
        yield
    except ImageError, MemoryError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise ImageError(f"cannot read the file: {error.strerror}.") from error
        if "truncated" in str(error).lower():
            raise truncated_error() from error
        cause = " ".join(str(error).split()) or type(error).__name__
        raise ImageError(
            f"the file is damaged, incomplete or of an unsupported kind ({cause}). "
            "Copy or export it again."
        ) from error


def swaps_axes(orientation: int) -> bool:
    return 5 <= orientation <= 8


def as_displayed(plane: Array, orientation: int) -> Array:
    """Apply an EXIF or TIFF orientation to the first two axes. The result is contiguous."""
    if swaps_axes(orientation):
        plane = plane.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        plane = plane[:, ::-1]
    if orientation in (3, 4, 7, 8):
        plane = plane[::-1]
    if plane.ndim == 3 and not plane.flags.c_contiguous and plane.strides[2] == plane.itemsize:
        # Moving whole pixels is quicker than moving their samples one by one.
        whole_pixels = plane.view(f"V{plane.shape[2] * plane.itemsize}")
        return np.ascontiguousarray(whole_pixels).view(plane.dtype)
    return np.ascontiguousarray(plane)


def interleaved(bands: Sequence[Array]) -> Array:
    """As `np.dstack`, which takes several times as long as OpenCV for plain bands."""
    if len(bands) == 1:
        return np.atleast_3d(bands[0])
    first = bands[0]
    is_plain = first.dtype.char in "BbHhifd" and first.dtype.isnative and len(bands) <= 64
    if not is_plain or any(b.dtype != first.dtype or b.shape[2:] not in ((), (1,)) for b in bands):
        return np.dstack(bands)
    import cv2

    return cv2.merge(bands)


def without_repeats(palette: Array) -> Array:
    """Entries x (R, G, B) as they are or, if all are grey, as one band."""
    return palette[:, :1] if (palette == palette[:, :1]).all() else palette
