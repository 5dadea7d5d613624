"""Boundary maps as the BSDS benchmark draws them."""

import numpy as np

from segtool.structures.arrays import AnyLabels, Mask

# (row, column) steps to the eight neighbours, anticlockwise from the east.
_NEIGHBOURS = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))


def boundary_map(labels: AnyLabels) -> Mask:
    """A line one pixel wide between the regions."""
    return thin(touches_another(labels))


def touches_another(labels: AnyLabels | Mask) -> Mask:
    """The pixels whose lower right corner lies between different values."""
    padded = np.pad(labels, ((0, 1), (0, 1)), mode="edge")
    differs: Mask = (
        (labels != padded[:-1, 1:]) | (labels != padded[1:, :-1]) | (labels != padded[1:, 1:])
    )
    return differs


def thin(mask: Mask) -> Mask:
    """Guo and Hall's two-pass thinning, repeated until nothing changes."""
    padded = np.ascontiguousarray(np.pad(mask, 1))
    pixels = padded.ravel()
    steps = np.array([row * padded.shape[1] + column for row, column in _NEIGHBOURS])
    remaining = np.flatnonzero(pixels)
    before = -1
    while before != len(remaining):
        before = len(remaining)
        for removable in _REMOVABLE:
            patterns = np.packbits(pixels[remaining[:, None] + steps], bitorder="little")
            removed = removable[patterns]
            pixels[remaining[removed]] = False
            remaining = remaining[~removed]
    return padded[1:-1, 1:-1]


def _is_removable(pattern: int, turn: int) -> bool:
    """Whether a pixel goes. The second pass is the first, turned by four neighbours."""
    on = [bool(pattern >> ((index + turn) % 8) & 1) for index in range(9)]
    sides = range(0, 8, 2)
    crossings = sum(not on[side] and (on[side + 1] or on[side + 2]) for side in sides)
    filled_pairs = min(
        sum(on[side] or on[side + 1] for side in sides),
        sum(on[side + 1] or on[side + 2] for side in sides),
    )
    sheltered = on[0] and (on[1] or on[2] or not on[7])
    return crossings == 1 and 2 <= filled_pairs <= 3 and not sheltered


_REMOVABLE = [np.array([_is_removable(bits, turn) for bits in range(256)]) for turn in (0, 4)]
