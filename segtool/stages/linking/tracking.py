"""Follows regions, or 3D objects, from frame to frame.

Each track is moved on by its velocity, and takes the region that it then overlaps best or,
failing that, the nearest of a like size. One that the segmentation lost in a neighbour keeps its
pixels for a while, if they still look as they did. A new region beside a track may be a daughter.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from segtool.stages.linking.lineage import Lineage, Numbering
from segtool.stages.linking.nearest import nearest
from segtool.stages.linking.spans import SpanOverlaps, Spans, VolumeShape, overlaps_of, patched
from segtool.structures.arrays import Array, Bytes, Mask

MOST_HELD_FRAMES = 10
_LEAST_IOU = 0.2
_REACH = 2.0  # how far a track may be from where it was expected, in its own diameters
_LEAST_SIZE_RATIO, _LEAST_SISTER_RATIO = 0.25, 0.4
_STEADY_SIZE_RATIO = 0.75  # A region that changes more has a new outline, not a new velocity.
_LIKE_LEVELS = 10  # grey levels
_MOST_NOISE = 4  # grey levels of change between smoothed frames
_NEIGHBOURS = 4


class Frame(NamedTuple):
    regions: Spans  # of the whole frame; label 0 is never followed
    is_background: Mask  # for each label, from 0
    grey: Bytes | None = None  # the smoothed picture of a 2D frame


class _Things(NamedTuple):
    """Regions or tracks, a row for each. Row 0 stands for none."""

    area: Array
    centre: Array  # planes, rows and columns
    level: Array  # mean grey
    is_background: Array


class _Tracks(NamedTuple):
    number: Array
    velocity: Array  # per frame
    missed: Array  # frames since it had pixels
    held: Array  # frames since it had a region of its own


class Tracker:
    """Give `follow` the frames in order, and then call `finish`.

    Args:
        shape: Of a frame. A 2D frame has one plane.
        gap: The most frames in a row that a track may have no pixels and still return.
        distance: How far a track may be from where it was expected, in pixels. None is twice its
            diameter.
        z_step: The distance between planes, in pixels.
    """

    def __init__(
        self, shape: VolumeShape, gap: int, distance: float | None, z_step: float = 1
    ) -> None:
        self._shape, self._gap, self._distance = shape, gap, distance
        self._steps = np.array([z_step, 1, 1])
        self._lineage, self._grey = Lineage(), np.zeros(0, np.uint8)
        nothing = np.zeros(1, np.int64)
        self._tracks = _Tracks(nothing, np.zeros((1, 3)), nothing, nothing)
        self._things = _Things(np.zeros(1), np.zeros((1, 3)), np.zeros(1), np.zeros(1, np.bool_))
        self._masks = Spans(nothing[:0], nothing[:0], np.zeros(0, np.int32))

    def follow(self, frame: Frame) -> Spans:
        """The frame's regions, labelled with provisional track numbers that `finish` settles."""
        regions = self._measure(frame.regions, frame.is_background, frame.grey)
        is_still, was_still = self._find_still(frame)
        travel = self._tracks.velocity * (self._tracks.missed[:, None] + 1)
        expected = self._things._replace(centre=self._things.centre + travel)
        masks = self._masks.shifted(np.rint(travel).astype(np.int64), self._shape)
        overlaps, pieces = overlaps_of(masks, frame.regions)

        track_of = np.zeros(len(regions.area), np.int64)
        self._match_by_overlap(track_of, overlaps, regions)
        held = self._hold(track_of, overlaps, pieces, frame.grey)
        self._match_by_distance(track_of, held, expected, regions, is_still)
        is_new = (track_of == 0) & (regions.area > 0)
        at_rest = was_still & (self._tracks.held < MOST_HELD_FRAMES) & (self._tracks.missed == 0)
        is_disputed = at_rest[overlaps.mask] & (is_still & (track_of > 0))[overlaps.label]
        is_disputed &= track_of[overlaps.label] != overlaps.mask
        kept = self._keep(is_disputed, overlaps, pieces, regions, frame.grey)
        divisions = self._find_divisions(track_of, is_new & ~is_still, expected, regions)
        self._begin_tracks(track_of, is_new, divisions, overlaps, regions)

        linked = patched(frame.regions.renumbered(track_of), Spans.joined([kept, held]))
        numbered = linked.renumbered(self._tracks.number)
        self._advance(linked, track_of, regions, is_still, frame.grey)
        return numbered

    def finish(self) -> Numbering:
        return self._lineage.settle()

    def _measure(self, spans: Spans, is_background: Array, grey: Bytes | None) -> _Things:
        count = len(is_background)
        area, centre = spans.moments(self._shape, count)
        area[0] = 0
        level = np.zeros(count) if grey is None else spans.means(grey, count)
        return _Things(area, centre, level, is_background)

    def _find_still(self, frame: Frame) -> tuple[Array, Array]:
        """Which regions, and which tracks, lie where the picture changed no more than by noise."""
        regions, tracks = len(frame.is_background), len(self._tracks.number)
        if frame.grey is None or not self._grey.size:
            return np.zeros(regions, np.bool_), np.zeros(tracks, np.bool_)
        change = np.asarray(cv2.absdiff(frame.grey, self._grey), np.uint8)
        sample = np.sort(change[::8, ::8], axis=None, kind="stable")
        noise = min(2 * sample[: max(len(sample) * 9 // 10, 1)].mean() + 0.25, _MOST_NOISE)
        in_regions = frame.regions.means(change, regions)
        return in_regions < noise, self._masks.means(change, tracks) < noise

    def _match_by_overlap(self, track_of: Array, overlaps: SpanOverlaps, regions: _Things) -> None:
        track, region, shared = overlaps
        old, new = self._things.area[track], regions.area[region]
        iou = shared / np.maximum(old + new - shared, 1)
        looks_alike = abs(self._things.level[track] - regions.level[region]) < _LIKE_LEVELS
        fits = (iou > _LEAST_IOU) | (looks_alike & (2 * shared > np.minimum(old, new)))
        fits &= (self._things.is_background[track] == regions.is_background[region]) | (iou > 0.5)
        fits &= region > 0
        # A recent piece ranks last, so if it rejoins its track, that track's number survives.
        merit = iou * 0.8 ** self._tracks.missed[track]
        merit[self._lineage.are_doubtful(self._tracks.number[track])] /= 10
        _assign(track_of, track[fits], region[fits], -merit[fits])

    def _hold(
        self, track_of: Array, overlaps: SpanOverlaps, pieces: Spans, grey: Bytes | None
    ) -> Spans:
        """The pixels of the tracks that have no region, but are still to be seen within another."""
        if grey is None:
            return pieces.where(slice(0))
        tracks, count = self._tracks, len(self._tracks.number)
        host, shared = overlaps.commonest(count)
        may_hold = (2 * shared > self._things.area) & (tracks.held < MOST_HELD_FRAMES) & (host > 0)
        may_hold[track_of] = False
        may_hold &= ~self._lineage.are_doubtful(tracks.number)
        track, region, _ = overlaps
        inside = pieces.with_labels(may_hold[track] & (region == host[track]))
        change = abs(inside.means(grey, len(track)) - self._things.level[track])
        return inside.with_labels(change < _LIKE_LEVELS).renumbered(track)

    def _keep(
        self,
        is_disputed: Array,
        overlaps: SpanOverlaps,
        pieces: Spans,
        regions: _Things,
        grey: Bytes | None,
    ) -> Spans:
        """The still pixels that stay with their track, since no other clearly suits them better."""
        if grey is None or not is_disputed.any():
            return pieces.where(slice(0))
        (track, region, _), disputed = overlaps, pieces.with_labels(is_disputed)
        level = disputed.means(grey, len(track))
        gain = abs(level - self._things.level[track]) - abs(level - regions.level[region])
        return disputed.with_labels(gain < _LIKE_LEVELS).renumbered(track)

    def _match_by_distance(
        self, track_of: Array, held: Spans, expected: _Things, regions: _Things, is_still: Array
    ) -> None:
        is_free = (expected.area > 0) & ~expected.is_background
        is_free[track_of] = is_free[held.label] = False
        is_open = (track_of == 0) & (regions.area > 0) & ~regions.is_background & ~is_still
        track, region = self._near(expected, is_free, regions, is_open)
        distance = self._length(expected.centre[track] - regions.centre[region])
        reach = self._distance or _REACH * self._diameter(expected.area[track])
        likeness = _ratio(expected.area[track], regions.area[region])
        fits = (distance <= reach) & (likeness > _LEAST_SIZE_RATIO)
        cost = distance / reach - np.log(likeness) / 2 + 0.1 * self._tracks.missed[track]
        _assign(track_of, track[fits], region[fits], cost[fits])

    def _find_divisions(
        self, track_of: Array, is_new: Array, expected: _Things, regions: _Things
    ) -> Array:
        """For each new region, the track of which it and that track's region are daughters, or 0.

        Sisters are of a like size, and lie around the place where their mother was expected.
        """
        region_of = _inverse(track_of, len(expected.area))
        may_divide = (region_of > 0) & ~expected.is_background & ~regions.is_background[region_of]
        mother, second = self._near(expected, may_divide, regions, is_new & ~regions.is_background)
        first, diameter = region_of[mother], self._diameter(expected.area[mother])
        to_first, to_second = (
            regions.centre[at] - expected.centre[mother] for at in (first, second)
        )
        off_centre, apart = (
            self._length(to_first + to_second) / 2,
            self._length(to_first - to_second),
        )
        fits = (off_centre < 0.6 * apart) & (off_centre < 0.75 * diameter)
        fits &= apart < 1.5 * _REACH * diameter
        fits &= _ratio(regions.area[first], regions.area[second]) > _LEAST_SISTER_RATIO
        # If the track kept its size and brightness, the new region is likely a passer-by.
        is_as_it_was = _ratio(regions.area[first], expected.area[mother]) > 0.8
        is_as_it_was &= _ratio(regions.level[first] + 1, expected.level[mother] + 1) > 0.8
        fits &= ~is_as_it_was | (off_centre < 0.2 * apart)
        mother_of = np.zeros_like(track_of)
        _assign(mother_of, mother[fits], second[fits], (off_centre / diameter)[fits])
        return mother_of

    def _begin_tracks(
        self,
        track_of: Array,
        is_new: Array,
        mother_of: Array,
        overlaps: SpanOverlaps,
        regions: _Things,
    ) -> None:
        """Give each new region a track, and both daughters of a division a new number."""
        old, new = self._tracks, np.flatnonzero(is_new)
        whole, shared = overlaps.swapped().commonest(len(track_of))
        is_piece = (2 * shared > regions.area) & (old.missed[whole] == 0)
        is_piece &= abs(regions.level - self._things.level[whole]) < 2 * _LIKE_LEVELS
        daughters = np.flatnonzero(mother_of)
        numbers = np.concatenate([old.number, self._lineage.begin(len(new))])
        track_of[new] = np.arange(len(old.number), len(numbers))
        for second, number in zip(daughters, self._lineage.begin(len(daughters)), strict=True):
            mother = mother_of[second]
            self._lineage.divide(int(numbers[mother]), int(number), int(numbers[track_of[second]]))
            numbers[mother] = number
        pieces = np.flatnonzero(is_new & is_piece)
        self._lineage.split(numbers[track_of[pieces]], old.number[whole[pieces]])
        self._tracks = _Tracks(numbers, *(_extended(column, len(new)) for column in old[1:]))
        self._things = _Things(*(_extended(column, len(new)) for column in self._things))

    def _advance(
        self, linked: Spans, track_of: Array, regions: _Things, is_still: Array, grey: Bytes | None
    ) -> None:
        tracks, before = self._tracks, self._things
        region_of = _inverse(track_of, len(tracks.number))
        is_seen = region_of > 0
        is_background = np.where(is_seen, regions.is_background[region_of], before.is_background)
        now = self._measure(linked, is_background, grey)
        votes = np.where(is_background, 1, -1) * regions.area[region_of]
        is_present = now.area > 0
        self._lineage.end_frame(tracks.number[is_seen & is_present], votes[is_seen & is_present])

        step = (now.centre - before.centre) / (tracks.missed[:, None] + 1)
        is_steady = is_seen & (_ratio(now.area, before.area) > _STEADY_SIZE_RATIO)
        is_steady &= now.area == regions.area[region_of]
        # Steps are noisy, so the velocity moves halfway to each. A track at rest takes all of it.
        weight = np.where(tracks.velocity.any(axis=1), 0.5, 1) * is_steady
        velocity = tracks.velocity + weight[:, None] * (step - tracks.velocity)
        velocity[is_seen & (is_still[region_of] | is_background)] = 0
        missed, held = (tracks.missed + 1) * ~is_present, (tracks.held + 1) * ~is_seen

        may_return = (missed <= self._gap) & ~self._lineage.are_doubtful(tracks.number)
        lives = is_present | (may_return & (before.area > 0))
        lives[0] = True
        lost = self._masks.with_labels(lives & ~is_present)
        masks = Spans.joined([linked.with_labels(is_present), lost])
        self._masks = masks.renumbered(np.cumsum(lives) - 1)
        self._tracks = _Tracks(*(each[lives] for each in (tracks.number, velocity, missed, held)))
        latest = (
            np.where(is_present, new.T, old.T).T for new, old in zip(now, before, strict=True)
        )
        self._things = _Things(*(column[lives] for column in latest))
        if grey is not None:
            # Against the mean of a few frames, even a slow drift shows as a change.
            earlier = self._grey if self._grey.size else grey
            self._grey = np.asarray(cv2.addWeighted(earlier, 0.7, grey, 0.3, 0), np.uint8)

    def _near(
        self, tracks: _Things, of_tracks: Array, regions: _Things, of_regions: Array
    ) -> tuple[Array, Array]:
        """Pairs of a chosen track and a chosen region: each region with its nearest few."""
        track, region = np.flatnonzero(of_tracks), np.flatnonzero(of_regions)
        if not (len(track) and len(region)):
            return track[:0], region[:0]
        count = min(_NEIGHBOURS, len(track))
        points, places = tracks.centre[track] * self._steps, regions.centre[region] * self._steps
        return track[nearest(points, places, count).ravel()], np.repeat(region, count)

    def _length(self, offsets: Array) -> Array:
        return np.asarray(np.sqrt(offsets**2 @ self._steps**2))

    def _diameter(self, area: Array) -> Array:
        if self._shape[0] == 1:
            return np.asarray(np.sqrt(area * 4 / math.pi))
        return np.asarray(np.cbrt(area * self._steps[0] * 6 / math.pi))


def _assign(track_of: Array, tracks: Array, regions: Array, costs: Array) -> None:
    """Pair tracks and regions that are both still free, the cheapest first."""
    taken, order = set(track_of.tolist()), np.argsort(costs, kind="stable")
    for track, region in zip(tracks[order].tolist(), regions[order].tolist(), strict=True):
        if track not in taken and not track_of[region]:
            track_of[region] = track
            taken.add(track)


def _inverse(track_of: Array, tracks: int) -> Array:
    region_of = np.zeros(tracks, np.int64)
    region_of[track_of] = np.arange(len(track_of))
    region_of[0] = 0
    return region_of


def _ratio(first: Array, second: Array) -> Array:
    return np.asarray(np.minimum(first, second) / np.maximum(np.maximum(first, second), 1))


def _extended(column: Array, rows: int) -> Array:
    return np.concatenate([column, np.zeros((rows, *column.shape[1:]), column.dtype)])
