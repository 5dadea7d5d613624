"""MP4, MOV, AVI, MKV and WebM clips, through OpenCV, which turns them upright."""

import functools
import io
import math
import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from segtool.errors import ImageError
from segtool.images.decoding import decoding_errors, truncated_error
from segtool.images.image import DecodedByPlanes, Header, Window
from segtool.images.video_containers import has_blank_part, is_cut_short
from segtool.images.video_rows import TopDownFile

_TRIES_PAST_A_BAD_FRAME = 100
_ROUNDING_SECONDS = 0.002  # Containers may count time in milliseconds.
_NO_VIDEO = (
    "it holds no video that can be decoded: it is unfinished, sound alone, or in a rare codec. "
    "Export it again, for instance as H.264."
)


class VideoImage(DecodedByPlanes):
    """Frames come quickly in order. Going back starts again, since OpenCV seeks only roughly.

    Until `count_frames` is called, the header has the number and rate that the file states.
    """

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            if is_cut_short(file):
                raise truncated_error()
        self._path, self._decoder = path, _Decoder(path)
        stated = self._decoder.capture.get
        height, width = (
            int(stated(cv2.CAP_PROP_FRAME_HEIGHT)),
            int(stated(cv2.CAP_PROP_FRAME_WIDTH)),
        )
        rate = stated(cv2.CAP_PROP_FPS)
        header = Header(
            *(height, width, 3, np.dtype(np.uint8)),
            plane_axes=(("T", max(int(stated(cv2.CAP_PROP_FRAME_COUNT)), 1)),),
            colour=True,
            frame_interval=1 / rate if 0 < rate < math.inf else None,
            is_video=True,
            is_lossy=True,
        )
        super().__init__(header)

    def count_frames(self, most: int) -> None:
        """Decode up to so many. Trimmed clips and dropped frames make the stated number wrong."""
        with decoding_errors():
            status = self._path.stat()
            count = _count_frames(self._path, most, (status.st_ino, status.st_ctime_ns))
        interval = self.header.frame_interval
        # Where the rate varies, the stated one may be the highest, or the clock's.
        if count.steps and abs(count.steps * (interval or 0) - count.seconds) > _ROUNDING_SECONDS:
            interval = count.seconds / count.steps
        axes = (("T", count.frames),)
        self.header = replace(self.header, plane_axes=axes, frame_interval=interval)

    def decode(self, plane: int) -> Window:
        if plane < self._decoder.position:
            self._decoder.close()
            self._decoder = _Decoder(self._path)
        while self._decoder.position <= plane:
            if not self._decoder.advance():
                raise truncated_error()
        is_read, frame = self._decoder.capture.retrieve()
        if not is_read or frame.shape != self.shape:
            raise ImageError(f"frame {plane} is damaged or of another size. Export the clip again.")
        if self._decoder.is_upside_down:
            frame = cv2.flip(frame, 0)
        return cv2.cvtColor(frame, cv2.COLOR_BGR2RGB, frame), None

    def close(self) -> None:
        self._decoder.close()


class _Decoder:
    """FFmpeg is given the open file, so that it never takes a name for an address or a pattern."""

    def __init__(self, path: Path) -> None:
        # Faults are raised, not logged.
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        file = TopDownFile(path)
        self._file, self.is_upside_down = io.BufferedReader(file), file.is_upside_down
        self.position = 0
        threads = [cv2.CAP_PROP_N_THREADS, max(cv2.getNumThreads(), 1)]
        self.capture = cv2.VideoCapture(self._file, cv2.CAP_FFMPEG, threads)  # type: ignore[call-overload]
        if not self.capture.isOpened():
            self.close()
            raise ImageError(_NO_VIDEO)

    def advance(self) -> bool:
        """Decode the next frame. False at the end."""
        if self.capture.grab():
            self.position += 1
            return True
        # OpenCV reports a frame that it cannot decode just as it reports the end.
        if any(self.capture.grab() for _ in range(_TRIES_PAST_A_BAD_FRAME)):
            raise ImageError(f"it is damaged at frame {self.position}. Copy or export it again.")
        return False

    def close(self) -> None:
        self.capture.release()
        self._file.close()


class _Count(NamedTuple):
    frames: int
    seconds: float  # from the first frame to the last that has a time
    steps: int  # from that frame to this


@functools.lru_cache(maxsize=16)
def _count_frames(path: Path, most: int, _version: object) -> _Count:
    decoder, first, latest, steps = _Decoder(path), 0.0, 0.0, 0
    stated = decoder.capture.get(cv2.CAP_PROP_FRAME_COUNT)
    try:
        while decoder.position < most and decoder.advance():
            time = decoder.capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            if decoder.position == 1:
                first = latest = time
            elif time > latest:
                latest, steps = time, decoder.position - 1
    finally:
        decoder.close()
    if not decoder.position:
        raise ImageError(_NO_VIDEO)
    if decoder.position < min(stated, most):
        with path.open("rb") as file:
            if has_blank_part(file):
                raise ImageError("it is damaged: a part of it is blank. Copy or export it again.")
    return _Count(decoder.position, latest - first, steps)
