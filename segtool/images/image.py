"""The one form of an image: a header, and windows of its planes on request."""

import abc
import math
import threading
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from segtool.images.decoding import decoding_errors
from segtool.images.georeference import Georeference
from segtool.profiles.planes import source_position
from segtool.structures.arrays import Array, Mask

# Height x width x bands in the file's own values, and which pixels hold data (None: all do).
type Window = tuple[Array, Mask | None]

ALL = slice(None)


class PixelSize(NamedTuple):
    width: float
    height: float
    unit: str


class Alpha(NamedTuple):
    """A band that its file calls transparency.

    It is `doubtful` in a format whose writers also put that tag on a band of data.
    """

    band: int
    kind: Literal["certain", "doubtful", "premultiplied"]


@dataclass(frozen=True)
class Header:
    """What is known of an image before decoding it. The size is as displayed."""

    height: int
    width: int
    bands: int
    dtype: np.dtype[Any]
    # How planes nest, outermost first, such as (("T", 2), ("Z", 5)). T is time and Z is depth;
    # any other letter is an axis that the file does not name as one of those.
    plane_axes: tuple[tuple[str, int], ...] = ()
    colour: bool = False  # whether the bands, alpha aside, are R, G and B
    band_names: tuple[str, ...] = ()  # one for each band ("" if it has none), or none at all
    pixel_size: PixelSize | None = None
    z_spacing: float | None = None  # in the unit of `pixel_size`
    frame_interval: float | None = None  # seconds
    # The axis that `input.planes` chose along, the file's index of the first, and the step.
    chosen: tuple[str, int, int] = ("", 0, 1)
    georeference: Georeference | None = None
    is_video: bool = False
    is_picture: bool = False  # an everyday format, such as JPEG, whose labels are PNG, not TIFF
    streamable: bool = False  # whether a window costs only its own size, and not its plane's
    notes: tuple[str, ...] = ()  # how an ambiguous file was read
    # A reader states these, and `open_image` applies them.
    alpha: Alpha | None = None
    nodata: float | None = None
    is_lossy: bool = False

    @property
    def planes(self) -> int:
        return math.prod(size for _, size in self.plane_axes)

    @property
    def is_stack(self) -> bool:
        """Whether it is read a plane at a time. A clip is, however short."""
        return self.planes > 1 or self.is_video

    @property
    def megapixels(self) -> float:
        """Of all planes together."""
        return self.planes * self.height * self.width / 1e6

    def position(self, plane: int) -> dict[str, int]:
        """A plane's index along each of `plane_axes`."""
        indices = np.unravel_index(plane, [size for _, size in self.plane_axes] or [1])
        return {name: int(at) for (name, _), at in zip(self.plane_axes, indices, strict=False)}

    def source_position(self, plane: int) -> dict[str, int]:
        """A plane's `t` and `z` in its file, leaving out an axis that the file lacks."""
        return source_position(plane, self.plane_axes, self.chosen)

    def size_in_words(self) -> str:
        planes = f" x {self.planes} planes" if self.planes > 1 else ""
        return f"{self.width} x {self.height} pixels{planes} is {self.megapixels:.6g} megapixels"


class Image(abc.ABC):
    """Threads may share an image. Close it, or use it in a `with`."""

    header: Header

    @abc.abstractmethod
    def read(self, plane: int, rows: slice = ALL, columns: slice = ALL) -> Window:
        """A window of one plane: its pixels, and which of them hold data. Raises ImageError.

        The window must have at least one pixel. The arrays may be shared, so do not write to them.
        """

    def count_frames(self, most: int) -> None:  # noqa: B027 (only a clip needs it)
        """Make the header's number of planes exact, looking no further than so many."""

    def close(self) -> None:  # noqa: B027 (not every image has a file open)
        """Release the files."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def shape(self) -> tuple[int, int, int]:
        """Height, width and bands."""
        return self.header.height, self.header.width, self.header.bands

    @property
    def is_streamed(self) -> bool:
        """Whether each window comes from disk, and no plane is held."""
        return self.header.streamable

    def spans(self, rows: slice, columns: slice) -> tuple[range, range]:
        """The rows and columns of a window, cut to the image."""
        return range(self.header.height)[rows], range(self.header.width)[columns]

    def plane(self, index: int) -> ImagePlane:
        """One plane, as `segment_plane` takes it."""
        return ImagePlane(self, index)

    def load(self) -> ArrayImage:
        """Every plane, in memory."""
        if self.header.planes == 1:
            pixels, valid = self.read(0)
            pixels = np.require(pixels, requirements=["C", "W"])
            return ArrayImage(pixels[None], None if valid is None else valid[None], self.header)
        pixels, valid = np.empty((self.header.planes, *self.shape), self.header.dtype), None
        for index in range(len(pixels)):
            pixels[index], has_data = self.read(index)
            if has_data is not None:
                valid = np.ones(pixels.shape[:3], np.bool_) if valid is None else valid
                valid[index] = has_data
        return ArrayImage(pixels, valid, self.header)


class ArrayImage(Image):
    """An image in memory: planes x height x width x bands, and a mask of the first three axes.

    `facts` are fields of the header, such as `colour=True`.
    """

    def __init__(
        self, pixels: Array, valid: Mask | None = None, header: Header | None = None, **facts: Any
    ) -> None:
        planes, height, width, bands = pixels.shape
        axes = (("I", planes),) * (planes > 1)
        plain = Header(height, width, bands, pixels.dtype, axes, is_picture=True)
        self.pixels, self.valid = pixels, valid
        self.header = replace(header or plain, **facts, streamable=False)

    def read(self, plane: int, rows: slice = ALL, columns: slice = ALL) -> Window:
        valid = None if self.valid is None else self.valid[plane, rows, columns]
        return self.pixels[plane, rows, columns], valid

    def load(self) -> ArrayImage:
        return self


class DecodedByPlanes(Image):
    """An image whose library gives whole planes, to one thread at a time. The last one is kept."""

    def __init__(self, header: Header) -> None:
        self.header, self._lock = header, threading.Lock()
        self._kept: tuple[int, Window] | None = None

    @abc.abstractmethod
    def decode(self, plane: int) -> Window:
        """One whole plane."""

    def read(self, plane: int, rows: slice = ALL, columns: slice = ALL) -> Window:
        with self._lock, decoding_errors():
            if self._kept is None or self._kept[0] != plane:
                self._kept = None
                self._kept = plane, self.decode(plane)
            pixels, valid = self._kept[1]
        return pixels[rows, columns], None if valid is None else valid[rows, columns]


class Derived(Image):
    """An image that is computed from others, window by window, and closes them."""

    def __init__(self, header: Header, *sources: Image) -> None:
        self.header, self.sources = header, sources

    def close(self) -> None:
        for source in self.sources:
            source.close()


class ImagePlane(NamedTuple):
    """One plane of an image."""

    image: Image
    number: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.image.shape

    @property
    def colour(self) -> bool:
        return self.image.header.colour

    @property
    def band_names(self) -> tuple[str, ...]:
        return self.image.header.band_names

    @property
    def is_streamed(self) -> bool:
        return self.image.is_streamed

    def read(self, rows: slice = ALL, columns: slice = ALL) -> Window:
        return self.image.read(self.number, rows, columns)
