"""Nikon ND2. Each stage position is a scene."""

import contextlib
import math
from pathlib import Path

import nd2
import numpy as np

from segtool.images.calibration import Calibration, calibration
from segtool.images.decoding import missing_planes, truncated_error
from segtool.images.image import DecodedByPlanes, Header, Window


def count_scenes(path: Path) -> int:
    with nd2.ND2File(path) as file:
        return int(file.sizes.get("P", 1))


class Nd2Image(DecodedByPlanes):
    def __init__(self, path: Path, scene: int) -> None:
        with contextlib.ExitStack() as on_failure:
            self._file = file = on_failure.enter_context(nd2.ND2File(path))
            self._scene, sizes = scene, file.sizes
            self._loops = {axis: size for axis, size in sizes.items() if axis not in "CYXS"}
            if (taken := file.attributes.sequenceCount) < math.prod(self._loops.values()):
                raise missing_planes(taken, math.prod(self._loops.values()))
            channels, samples = sizes.get("C", 1), sizes.get("S", 1)
            names = tuple(each.channel.name for each in file.metadata.channels or ())
            header = Header(
                *(sizes.get("Y", 1), sizes.get("X", 1), channels * samples, file.dtype),
                plane_axes=tuple(loop for loop in self._loops.items() if loop[0] != "P"),
                colour=(channels, samples) == (1, 3),
                band_names=names if len(names) == channels * samples else (),
                **self._calibration()._asdict(),
            )
            super().__init__(header)
            on_failure.pop_all()

    def close(self) -> None:
        self._file.close()

    def _frame_number(self, position: dict[str, int]) -> int:
        place = [(position | {"P": self._scene}).get(axis, 0) for axis in self._loops]
        return int(np.ravel_multi_index(place, list(self._loops.values()))) if place else 0

    def _calibration(self) -> Calibration:
        file, interval = self._file, None
        if (last := self._loops.get("T", 1) - 1) and not file.is_legacy:
            frames = (file.frame_metadata(self._frame_number({"T": at})) for at in (0, last))
            start, end = (frame.channels[0].time.relativeTimeMs for frame in frames)
            interval = (end - start) / last
        volumes = [channel.volume for channel in file.metadata.channels or ()]
        # An axis that is not calibrated says 1.
        x, y, z = (
            (volumes[0].axesCalibration[axis] if volumes and volumes[0].axesCalibrated[axis] else 0)
            for axis in range(3)
        )
        return calibration((x, "µm"), (y, "µm"), (z * ("Z" in self._loops), "µm"), (interval, "ms"))

    def decode(self, plane: int) -> Window:
        height, width, bands = self.shape
        frame = self._file.read_frame(self._frame_number(self.header.position(plane)))
        if frame.size != height * width * bands:
            raise truncated_error()
        frame = frame.reshape(self._file.sizes.get("C", 1), height, width, -1)
        if self.header.colour and not self._file.is_legacy:
            frame = frame[..., ::-1]  # from BGR
        # A copy, since the frame is mapped from the file.
        return np.array(frame.transpose(1, 2, 0, 3), order="C").reshape(self.shape), None
