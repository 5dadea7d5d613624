"""The life of every track, from which their final numbers and parents are settled at the end."""

from typing import NamedTuple

import numpy as np

from segtool.structures.arrays import Array, Indices

LASTING_FRAMES = 3  # A split that is seen in fewer frames was a slip of the segmentation.

_LIFE = np.dtype(
    [
        ("born", np.int32),
        ("last", np.int32),  # the last frame in which it had a region of its own
        ("seen", np.int32),  # in how many it had
        ("whole", np.int32),  # the track that it began as a piece of, or 0
        ("votes", np.float64),  # its pixels that were background, less those that were not
    ]
)


class Numbering(NamedTuple):
    numbers: Indices  # for each provisional number: 1..N by first appearance, or 0 for background
    parents: dict[int, int]  # by final number


class Lineage:
    """Hands out provisional numbers, from 1. Whether a split lasts is known only frames later."""

    def __init__(self) -> None:
        self._count, self._frame = 1, 0
        self._lives = np.zeros(1024, _LIFE)
        self._divisions: list[tuple[int, int, int]] = []

    def begin(self, count: int) -> Array:
        """The numbers of so many new tracks."""
        numbers = np.arange(self._count, self._count + count)
        self._count += count
        if self._count > len(self._lives):
            self._lives = np.concatenate([self._lives, np.zeros(self._count, _LIFE)])
        self._lives["born"][numbers] = self._frame
        return numbers

    def split(self, pieces: Array, wholes: Array) -> None:
        """Note that each new track in `pieces` broke off the track beside it in `wholes`."""
        self._lives["whole"][pieces] = wholes

    def divide(self, mother: int, first: int, second: int) -> None:
        """Note a division. If neither daughter lasts, `first` becomes the mother again."""
        self._divisions.append((mother, first, second))
        self._lives["whole"][first] = mother

    def end_frame(self, seen: Array, votes: Array) -> None:
        """`seen` are the tracks that had a region, and `votes` its area: negative for an object."""
        self._lives["last"][seen] = self._frame
        self._lives["seen"][seen] += 1
        self._lives["votes"][seen] += votes
        self._frame += 1

    def are_doubtful(self, numbers: Array) -> Array:
        """Whether each track is a piece of another, and has not lasted yet."""
        lives = self._lives[numbers]
        return np.asarray((lives["whole"] > 0) & (lives["seen"] < LASTING_FRAMES))

    def settle(self) -> Numbering:
        """Undo the splits and divisions that did not last, drop the background, and renumber."""
        lives, own = self._lives[: self._count], np.arange(self._count)
        # A track that reaches the last frame counts as lasting, however late it began.
        lasts = (lives["seen"] >= LASTING_FRAMES) | (lives["last"] == self._frame - 1)
        same_as, mothers = np.where(lasts | (lives["whole"] == 0), own, lives["whole"]), {}
        # A daughter that divides in her turn has lasted, so the latest divisions come first.
        for mother, first, second in reversed(self._divisions):
            if lasts[first] and lasts[second]:
                mothers[first] = mothers[second] = mother
            else:
                same_as[second if lasts[second] else first] = mother
            if lasts[first] or lasts[second]:
                lasts[mother], same_as[mother] = True, mother
        same_as = _with_heirs(_resolved(same_as), lives, mothers)
        is_kept = (same_as == own) & (np.bincount(same_as, lives["votes"], self._count) < 0)
        numbers = (np.cumsum(is_kept) * is_kept)[same_as].astype(np.int32)
        pairs = sorted((int(numbers[child]), int(numbers[mothers[child]])) for child in mothers)
        return Numbering(numbers, {child: mother for child, mother in pairs if child and mother})


def _with_heirs(same_as: Array, lives: Array, mothers: dict[int, int]) -> Array:
    """If the rest of a track ends just after a split, the piece that lasts is that track."""
    last = lives["last"].copy()
    np.maximum.at(last, same_as, lives["last"])
    has_divided = set(same_as[list(mothers.values())].tolist())
    is_lasting_piece = (lives["whole"] > 0) & (same_as == np.arange(len(lives)))
    for piece in np.flatnonzero(is_lasting_piece).tolist():
        whole = same_as[same_as[lives["whole"][piece]]]
        ends_soon = last[whole] < min(lives["born"][piece] + LASTING_FRAMES - 1, last[piece])
        if ends_soon and piece not in mothers and whole not in has_divided:
            same_as[piece], last[whole] = whole, last[piece]
            if piece in has_divided:
                has_divided.add(whole)
    return _resolved(same_as)


def _resolved(same_as: Array) -> Array:
    while (same_as[same_as] != same_as).any():
        same_as = same_as[same_as]
    return same_as
