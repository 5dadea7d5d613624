"""Atoms grown from single pixels, in rounds as in Boruvka's algorithm.

A watershed basin holds the slopes round its floor, so it mixes the values on the way to an edge.
These atoms follow the contours instead, and leave far less variance inside small regions.
"""

import numpy as np

from segtool.stages.merging.criteria import union_error
from segtool.structures.arrays import Array, Bytes, Indices, Labels, Mask, Totals
from segtool.structures.compiled import kernel, unsigned
from segtool.structures.heap import ABSENT, key_item, make_key
from segtool.structures.region_graph import sum_pixels
from segtool.structures.union_find import number_groups, renumber


def grow_atoms(image: Bytes, valid: Mask, smallest: int) -> Labels:
    """In each round, every undersized atom joins the neighbour that adds the least squared error.

    Ties go to the neighbour that starts first in raster order, but equal pixels all join, or a flat
    area would fall into strips.

    Args:
        image: H x W x bands.
        valid: H x W, true where there is data. It must be false all round the edge.
        smallest: Atoms of fewer pixels are undersized.

    Returns:
        An id for each atom, and 0 for no data.
    """
    atoms = np.arange(valid.size, dtype=np.int32).reshape(valid.shape) * valid
    area = np.ones(valid.size, np.int64)
    sums: Array = image.reshape(valid.size, -1)
    while True:
        choices = np.full(len(area), ABSENT, np.int64)
        pairs = np.empty((3 * len(area), 2), np.int32)
        joins = _choose(atoms.ravel(), atoms.shape[1], area, sums, smallest, choices, pairs)
        if not joins:
            return atoms
        numbers = number_groups(len(area), pairs[:joins])
        renumber(atoms, numbers, out=atoms)
        area, sums = sum_pixels(atoms, int(numbers.max()), image)


@kernel
def _choose(
    atoms: Indices,
    width: int,
    area: Totals,
    sums: Array,
    smallest: int,
    choices: Totals,
    pairs: Indices,
) -> int:
    """List this round's joins in `pairs`, and count them.

    An atom adds at most three: its choice, and equal pixels to its right and below it.
    """
    joins = 0
    for pixel in range(len(atoms) - width):
        for step in (1, width):
            here, there = unsigned(atoms[pixel]), unsigned(atoms[unsigned(pixel + step)])
            if (here != there) & (min(here, there) > 0) & (min(area[here], area[there]) < smallest):
                error = union_error(area, sums, here, there)
                choices[here] = min(choices[here], make_key(0, error, int(np.int64(there))))
                choices[there] = min(choices[there], make_key(0, error, int(np.int64(here))))
                if error == 0 and area[here] + area[there] == 2:
                    pairs[unsigned(joins), 0], pairs[unsigned(joins), 1] = here, there
                    joins += 1
    for atom in range(len(area)):
        pairs[unsigned(joins), 0], pairs[unsigned(joins), 1] = atom, key_item(choices[atom])
        joins += (area[atom] < smallest) & (choices[atom] != ABSENT)
    return joins
