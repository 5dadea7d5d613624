"""How large an image may be, and when it is streamed instead of held."""

from segtool.errors import ImageError
from segtool.images.image import Header

# Working memory for the plane being segmented, and what the result of each plane keeps.
_WORKING_BYTES_PER_PIXEL = 50
_RESULT_BYTES_PER_PIXEL = 16
_MOST_BYTES_WITHOUT_STREAMING = 2 * 10**9
_BANDS_IN_A_PIXEL = 4  # Against the limit, a pixel of more bands counts as several.
_MOST_STREAMED_BYTES_PER_PIXEL = 512  # A window of a million pixels must fit in memory.


def weighed_megapixels(header: Header) -> float:
    """What counts against `input.max_megapixels`."""
    return header.megapixels * max(1, header.bands / _BANDS_IN_A_PIXEL)


def check_size(header: Header, max_megapixels: float, cure: str = "") -> None:
    """Raise ImageError for an image that is empty, or too large to hold."""
    if header.megapixels == 0:
        raise ImageError("the image has no pixels.")
    if (weighed := weighed_megapixels(header)) > max_megapixels:
        bands = f", which with {header.bands} bands count as {weighed:.6g}"
        raise ImageError(
            f"{header.size_in_words()}{bands * (weighed > header.megapixels)}, above the limit of "
            f"{max_megapixels:g} for what is held in memory (input.max_megapixels). {cure}".rstrip()
        )


def memory_if_held(header: Header) -> int:
    """Roughly the bytes that it takes to segment an image in memory."""
    per_plane = 2 * header.bands * header.dtype.itemsize + _RESULT_BYTES_PER_PIXEL
    return header.height * header.width * (_WORKING_BYTES_PER_PIXEL + header.planes * per_plane)


def has_too_many_bands_to_stream(header: Header) -> bool:
    return header.bands * header.dtype.itemsize > _MOST_STREAMED_BYTES_PER_PIXEL


def is_worth_streaming(header: Header, max_megapixels: float) -> bool:
    return (
        header.streamable
        and not has_too_many_bands_to_stream(header)
        and (
            weighed_megapixels(header) > max_megapixels
            or memory_if_held(header) > _MOST_BYTES_WITHOUT_STREAMING
        )
    )
