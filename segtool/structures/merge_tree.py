"""The result of merging: an ordered list of merges, to be cut anywhere."""

from typing import NamedTuple

import numpy as np

from segtool.structures.arrays import Floats, Indices
from segtool.structures.compiled import helper, kernel
from segtool.structures.union_find import number_groups, singletons, unite


class MergeTree(NamedTuple):
    """Merge i joins the regions that hold the two adjacent atoms `pairs[i]`, at `costs[i]`.

    The first `forced` merges absorb undersized regions, and belong to every cut. The method's own
    choice is to stop after `stop` merges.
    """

    atoms: int
    pairs: Indices
    costs: Floats
    forced: int
    stop: int

    def merges_for(self, regions: int) -> int:
        """How many merges leave this many regions, or as near as the tree allows."""
        return min(max(self.atoms - regions, self.forced), len(self.pairs))

    def numbers(self, merges: int) -> Indices:
        """Each atom's region after so many merges. Regions keep the order of their first atoms."""
        return number_groups(self.atoms + 1, self.pairs[:merges])

    def joined_by(self, pairs: Indices) -> Indices:
        """The index of the merge that first puts each pair of atoms in one region.

        It is -1 for an atom paired with itself, and the number of merges if none does.
        """
        merges = np.empty(len(pairs), np.int32)
        linked_by = np.full(self.atoms + 1, len(self.pairs), np.int32)
        _joined_by(self.pairs, singletons(self.atoms + 1), linked_by, pairs, merges)
        return merges


@kernel
def _joined_by(
    merged: Indices, parent: Indices, linked_by: Indices, pairs: Indices, merges: Indices
) -> None:
    # `linked_by` is the merge that gave each set its parent. Paths are not compressed, so it rises
    # towards the root, and the answer is the last link on the way to the common ancestor.
    for merge in range(len(merged)):
        first, second = _root(parent, merged[merge, 0]), _root(parent, merged[merge, 1])
        linked_by[first + second - unite(parent, first, second)] = merge
    for pair in range(len(pairs)):
        first, second, latest = pairs[pair, 0], pairs[pair, 1], -1
        while first != second and latest < len(merged):
            if linked_by[first] > linked_by[second]:
                first, second = second, first
            latest, first = linked_by[first], parent[first]
        merges[pair] = latest


@helper
def _root(parent: Indices, member: int) -> int:
    while parent[member] >= 0:
        member = parent[member]
    return member
