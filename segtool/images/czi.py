"""Zeiss CZI. The tiles of a scene are stitched, and the gaps between them are no data."""

import contextlib
import math
import threading
from collections import defaultdict
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw import czi

from segtool.images.calibration import Calibration, calibration
from segtool.images.decoding import decoding_errors, interleaved, missing_planes
from segtool.images.image import ALL, Header, Image, Window
from segtool.pipelines.ranges.nodata import valid_in_all
from segtool.structures.arrays import Mask

_PLANE_AXES = "BVIRHTZ"  # outermost first
_DTYPES = {"Gray8": "u1", "Bgr24": "u1", "Gray16": "u2", "Bgr48": "u2"}  # the others are floats
_CACHE = czi.CacheOptions(czi.CacheType.Standard, max_memory_usage=256 * 2**20)

type TileBox = tuple[int, int, int, int]  # left, top, width and height


def count_scenes(path: Path) -> int:
    with czi.open_czi(str(path)) as file:
        return len(file.scenes_bounding_rectangle_no_pyramid) or 1


class CziImage(Image):
    def __init__(self, path: Path, scene: int) -> None:
        self._lock = threading.Lock()
        with contextlib.ExitStack() as stack:
            self._file = file = stack.enter_context(czi.open_czi(str(path), cache_options=_CACHE))
            scenes = sorted(file.scenes_bounding_rectangle_no_pyramid.items())
            self._scene, self._bounds = (scenes or [(None, file.total_bounding_rectangle)])[scene]
            self._tiles = self._find_tiles()
            # Scenes of one file may differ in their planes.
            *along, self._channels = (sorted(set(at)) for at in zip(*self._tiles, strict=True))
            self._along = dict(zip(_PLANE_AXES, along, strict=True))
            self.header = self._read_header()
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def _find_tiles(self) -> dict[tuple[int, ...], list[TileBox]]:
        """The tiles of the scene, by their index along each plane axis and their channel."""
        tiles = defaultdict(list)

        def note(_: int, block: Any) -> bool:
            place, box = block.coordinate.to_dict(), block.logicalRect
            if place.get("S", self._scene) == self._scene:
                key = tuple(place.get(axis, 0) for axis in _PLANE_AXES + "C")
                tiles[key].append((box.x, box.y, box.w, box.h))
            return True

        self._file.enumerate_subblocks_subset(note, only_layer0=True)
        return dict(tiles)

    def _read_header(self) -> Header:
        axes = tuple((axis, len(at)) for axis, at in self._along.items() if len(at) > 1)
        stated = math.prod(size for _, size in axes) * len(self._channels)
        if len(self._tiles) < stated:
            raise missing_planes(len(self._tiles), stated)
        kinds = [self._file.get_channel_pixel_type(channel) for channel in self._channels]
        bands = sum(3 if kind.startswith("Bgr") else 1 for kind in kinds)
        metadata = ElementTree.fromstring(self._file.raw_metadata or "<none/>")
        channels = metadata.iterfind("Metadata/Information/Image/Dimensions/Channels/Channel")
        named = dict(enumerate(channel.get("Name", "") for channel in channels))
        names = tuple(named.get(channel, "") for channel in self._channels)
        return Header(
            *(self._bounds.h, self._bounds.w, bands),
            dtype=np.result_type(*(_DTYPES.get(kind, "f4") for kind in kinds)),
            plane_axes=axes,
            colour=(len(kinds), bands) == (1, 3),
            band_names=names if len(names) == bands and any(names) else (),
            streamable=not axes,
            **_calibration(metadata)._asdict(),
        )

    def read(self, plane: int, rows: slice = ALL, columns: slice = ALL) -> Window:
        down, across = self.spans(rows, columns)
        box = (self._bounds.x + across.start, self._bounds.y + down.start, len(across), len(down))
        position = self.header.position(plane)
        place = {axis: at[position.get(axis, 0)] for axis, at in self._along.items()}
        with self._lock, decoding_errors():
            stated = {axis: at for axis, at in place.items() if at}
            channels = [
                self._file.read(box, stated | {"C": channel}, self._scene)[..., ::-1]  # from BGR
                for channel in self._channels
            ]
        tilings = {tuple(self._tiles[*place.values(), channel]) for channel in self._channels}
        valid = valid_in_all(*(_covered(box, tiles) for tiles in tilings))
        return interleaved(channels), valid


def _covered(box: TileBox, tiles: tuple[TileBox, ...]) -> Mask | None:
    if tiles == (box,):
        return None
    covered = np.zeros(box[:1:-1], np.bool_)
    for x, y, width, height in tiles:
        left, top = x - box[0], y - box[1]
        covered[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)] = True
    return covered


def _calibration(metadata: ElementTree.Element) -> Calibration:
    def micrometres(axis: str) -> tuple[float, str]:
        metres = metadata.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value")
        return float(metres or 0) * 1e6, "µm"

    times = "Metadata/Information/Image/Dimensions/T/Positions"
    interval: Any = metadata.findtext(f"{times}/Interval/Increment")
    if len(offsets := (metadata.findtext(f"{times}/List/Offsets") or "").split()) > 1:
        interval = np.median(np.diff(np.array(offsets, float)))
    return calibration(micrometres("X"), micrometres("Y"), micrometres("Z"), (interval, "s"))
