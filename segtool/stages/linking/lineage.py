"""The life of every track, from which their final numbers and parents are settled at the end."""

from typing import NamedTuple

import numpy as np

from segtool.structures.arrays import Array, Indices

LASTING_FRAMES = 3  # A split that is seen in fewer frames was a slip of the segmentation.


class Numbering(NamedTuple):
    numbers: Indices  # for each provisional number: 1..N by first appearance, or 0 for background
    parents: dict[int, int]  # by final number


class Lineage:
    """Hands out provisional numbers, from 1. Whether a split lasts is known only frames later."""

    def __init__(self) -> None:
        self._count = 1
        self._seen = np.zeros(1024, np.int64)  # the frames in which each had a region of its own
        self._votes = np.zeros(1024)  # its pixels that were background, less those that were not
        self._split_from: dict[int, int] = {}
        self._divisions: list[tuple[int, int, int]] = []

    def begin(self, count: int) -> Array:
        """The numbers of so many new tracks."""
        self._count += count
        if self._count > len(self._seen):
            self._seen = np.pad(self._seen, (0, self._count))
            self._votes = np.pad(self._votes, (0, self._count))
        return np.arange(self._count - count, self._count)

    def see(self, numbers: Array, votes: Array) -> None:
        self._seen[numbers] += 1
        self._votes[numbers] += votes

    def split(self, pieces: Array, wholes: Array) -> None:
        self._split_from.update(zip(pieces.tolist(), wholes.tolist(), strict=True))

    def divide(self, mother: int, first: int, second: int) -> None:
        self._divisions.append((mother, first, second))

    def is_doubtful(self, number: int) -> bool:
        """Whether a track is a piece of another, and has not lasted yet."""
        return number in self._split_from and self._seen[number] < LASTING_FRAMES

    def settle(self, present: Array) -> Numbering:
        """`present` are the tracks that the last frame shows, whose time to last was cut short."""
        lasts = self._seen[: self._count] >= LASTING_FRAMES
        lasts[present] = True
        same_as, mothers = np.arange(self._count), {}
        for piece, whole in self._split_from.items():
            if not lasts[piece]:
                same_as[piece] = whole
        # A daughter that divides in her turn has lasted, so the latest divisions come first.
        for mother, first, second in reversed(self._divisions):
            if lasts[first] and lasts[second]:
                mothers[first] = mothers[second] = mother
            else:
                same_as[second if lasts[second] else first] = mother
            lasts[mother] |= lasts[first] or lasts[second]
            same_as[mother] = mother if lasts[mother] else same_as[mother]
        while (same_as[same_as] != same_as).any():
            same_as = same_as[same_as]
        is_kept = same_as == np.arange(self._count)
        is_kept &= np.bincount(same_as, self._votes[: self._count], self._count) < 0
        numbers = (np.cumsum(is_kept) * is_kept)[same_as].astype(np.int32)
        pairs = sorted((int(numbers[child]), int(numbers[mothers[child]])) for child in mothers)
        return Numbering(numbers, {child: mother for child, mother in pairs if child and mother})
