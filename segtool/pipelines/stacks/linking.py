"""From the results of a stack's planes to `linked`, where a thing has one number in them all."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from segtool.pipelines.ranges.nodata import over_bands, valid_in_all
from segtool.pipelines.segmentation import Segmentation
from segtool.pipelines.stacks.spool import Spool
from segtool.pipelines.working_image import WorkingImage
from segtool.profiles.schema import LinkSettings
from segtool.stages.linking.quiet import averaged_as_noise_warrants
from segtool.stages.linking.sections import SectionJoiner, Sections
from segtool.stages.linking.spans import Spans
from segtool.stages.linking.tracking import Frame, Tracker
from segtool.stages.smoothing import fill_no_data
from segtool.structures.arrays import Array, Bytes, Indices

type Evidence = Frame | Sections


def frame_evidence(result: Segmentation, pixels: Bytes, *, has_background: bool) -> Frame:
    """What tracking needs of a 2D frame. Unless it `has_background`, every region is followed."""
    is_background = result.is_background if has_background else np.zeros(result.regions + 1, bool)
    return Frame(Spans.of(result.labels), is_background, _smooth_grey(pixels))


def section_evidence(result: Segmentation, pixels: Bytes) -> Sections:
    """What linking along Z needs of a plane."""
    return Sections.of(result.labels, result.is_background, _smooth_grey(pixels))


def with_neighbours(triple: Sequence[WorkingImage]) -> WorkingImage:
    """The middle one of three planes, averaged with the others and smoothed, against noise."""
    below, own, above = triple
    pixels, bands = fill_no_data(own.pixels, own.valid), []
    for band in range(pixels.shape[2]):
        middle = pixels[..., band].astype(np.float32)
        change = np.zeros_like(middle)
        for other in (below, above):
            has_data = valid_in_all(own.valid, other.valid)
            change += (other.pixels[..., band] - middle) * (True if has_data is None else has_data)
        bands.append(cv2.convertScaleAbs(averaged_as_noise_warrants(middle, change)))
    return dataclasses.replace(own, pixels=np.ascontiguousarray(np.dstack(bands)))


def with_either_side[Item](items: Iterable[Item]) -> Iterator[tuple[Item, Item, Item]]:
    """Each item between the one before and the one after. An end is its own neighbour."""
    stream = iter(items)
    before = own = next(stream)
    for after in stream:
        yield before, own, after
        before, own = own, after
    yield before, own, own


def _smooth_grey(pixels: Bytes) -> Bytes:
    bands = pixels.shape[2]
    if bands == 3:
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    else:
        grey = (over_bands(np.add, pixels.astype(np.uint32)) // bands).astype(np.uint8)
    return np.asarray(cv2.blur(grey, (3, 3)), np.uint8)


class Geometry(NamedTuple):
    planes: Array  # the index of each plane, as separate series x time x depth
    height: int
    width: int
    z_step: float  # in pixels


class LinkedStack:
    """The planes of `linked`. `evidence` comes in the order of `geometry.planes`."""

    def __init__(
        self,
        evidence: Iterable[Evidence],
        geometry: Geometry,
        settings: LinkSettings,
        spool: Spool[Indices],
    ) -> None:
        self._geometry, self._settings, self._spool = geometry, settings, spool
        self._numbers: dict[int, Indices] = {}  # for each plane, the table of its series
        self.count = 0
        self.parents: dict[int, int] = {}
        stream = iter(evidence)
        for series in geometry.planes:
            numbers, parents = self._link_series(series, stream)
            self.parents |= {self.count + child: self.count + of for child, of in parents.items()}
            numbers[numbers > 0] += self.count
            self.count = max(self.count, int(numbers.max()))
            self._numbers |= dict.fromkeys(series.ravel().tolist(), numbers)

    def plane(self, index: int) -> Array:
        """In the narrowest type that holds every number, from 16 bits up."""
        lengths, provisional = self._spool[index]
        narrow = np.promote_types(np.min_scalar_type(self.count), np.uint16)
        numbers = self._numbers[index][provisional].astype(narrow)
        return np.repeat(numbers, lengths).reshape(-1, self._geometry.width)

    def _link_series(
        self, series: Array, stream: Iterator[Evidence]
    ) -> tuple[Indices, dict[int, int]]:
        frames, depth = series.shape
        if frames == 1 and depth > 1:
            return self._join_sections(series[0], stream), {}
        _, height, width, z_step = self._geometry
        distance = None if self._settings.distance == "auto" else self._settings.distance
        tracker = Tracker((depth, height, width), self._settings.gap, distance, z_step)
        for planes in series.tolist():
            frame = next(stream) if depth == 1 else self._volume(planes, stream)
            assert isinstance(frame, Frame)
            followed = tracker.follow(frame)
            ends = np.searchsorted(followed.start, np.arange(depth + 1) * height * width)
            for plane, first, end in zip(planes, ends, ends[1:], strict=False):
                self._spool[plane] = followed.where(slice(first, end)).packed()
        return tracker.finish()

    def _join_sections(self, planes: Iterable[int], stream: Iterator[Evidence]) -> Indices:
        joiner, planes = SectionJoiner(self._settings.waist), list(planes)
        sections = (each for each in islice(stream, len(planes)) if isinstance(each, Sections))
        mended = (own.mended(below, above) for below, own, above in with_either_side(sections))
        for plane, triple in zip(planes, with_either_side(mended), strict=True):
            self._spool[int(plane)] = joiner.add(*triple).packed()
        return joiner.finish()

    def _volume(self, planes: list[int], stream: Iterator[Evidence]) -> Frame:
        """The 3D objects of one time."""
        numbers = self._join_sections(planes, stream)
        area = math.prod(self._geometry[1:3])
        parts = [Spans.unpacked(self._spool[plane], z * area) for z, plane in enumerate(planes)]
        return Frame(Spans.joined(parts).renumbered(numbers), np.zeros(numbers.max() + 1, np.bool_))
