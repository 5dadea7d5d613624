"""Pictures to a WebM video, which every browser plays.

PyAV encodes it: OpenCV cannot set the encoder's speed, and takes twice as long as segmenting does.
"""

import contextlib
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av

from segtool.images.image import Pixels
from segtool.outputs.encode import File

_USUAL_RATE, _MOST_RATE = 25, 1000  # frames a second; WebM counts time in milliseconds
_BITS_PER_PIXEL = 0.8  # enough to keep thin lines sharp


def write_webm(
    file: File, pictures: Iterable[Pixels], size: tuple[int, int], interval: float | None
) -> None:
    """`pictures` are RGB, of this height and width, and `interval` seconds apart."""
    rate = Fraction(min(1 / interval if interval else _USUAL_RATE, _MOST_RATE))
    rate = max(rate.limit_denominator(1001), Fraction(1, 1001))
    height, width = size
    opened = file.open("xb") if isinstance(file, Path) else contextlib.nullcontext(file)
    with opened as target, av.open(target, "w", "webm", options={"fflags": "bitexact"}) as video:
        options = {
            "deadline": "realtime",
            "cpu-used": "-16",
            "threads": "1",
            "crf": "10",
            "b": str(round(_BITS_PER_PIXEL * height * width * rate) + 1000),
        }
        stream = video.add_stream("libvpx", rate, options, width=width, height=height)
        assert isinstance(stream, av.VideoStream)
        for picture in pictures:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        video.mux(stream.encode())
