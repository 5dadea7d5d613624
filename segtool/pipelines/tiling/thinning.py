"""Keep the region graph of a huge image in memory, by making each tile's surest merges early."""

import numpy as np

from segtool.stages.learned.distinctness import merge_across_faint_edges
from segtool.stages.merging.criteria import Criterion, merge_by_criterion
from segtool.stages.merging.engine import Merger, Rules
from segtool.stages.merging.natural_stop import LOWEST_T0
from segtool.structures.arrays import Indices
from segtool.structures.region_graph import RegionGraph

THINNED_ABOVE = 64_000_000  # pixels
MOST_ATOMS = 1_500_000  # about 1.5 GB while they merge


def thinning_numbers(graph: RegionGraph, quota: int) -> Indices:
    """New numbers for the atoms, which leave `quota` of them, or more if clear edges part them."""
    # The pieces just beyond the tile have no area here: they are the next tile's to merge.
    inside = (graph.length > 0) & graph.area[graph.ends].all(axis=1)
    merger = Merger(graph.with_boundaries(np.flatnonzero(inside)).copy())
    if graph.boundary_cues.shape[1]:
        merge_across_faint_edges(merger, min_size=1)
    else:
        merger.run(merge_by_criterion, Criterion(t0=LOWEST_T0), Rules(min_size=1))
    tree = merger.tree(merger.merges)
    return tree.numbers(tree.merges_for(quota))
