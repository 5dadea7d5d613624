"""Tan and Yung's method: find the atoms, then merge them until all neighbours are distinct."""

import math

from segtool.pipelines.atoms import AtomSettings
from segtool.pipelines.runner import StageRunner
from segtool.pipelines.segmentation import Segmentation
from segtool.pipelines.tiling.thinning import MOST_ATOMS
from segtool.pipelines.tiling.tiles import image_atom_graph
from segtool.pipelines.working_image import WindowedImage
from segtool.profiles.schema import C1Profile, C2Profile
from segtool.stages.landcover.even_sizes import with_even_sizes
from segtool.stages.merging.criteria import normalised_criterion
from segtool.stages.merging.natural_stop import merge_c1, merge_c2

GROWN_SIZE = 5  # pixels. From there on, merging in order leaves less variance than growing does.


def segment_by_criterion(
    image: WindowedImage, profile: C1Profile | C2Profile, runner: StageRunner
) -> Segmentation:
    """Merge by the paper's criterion C1 (section 5.1) or C2 (section 5.2), at the full size."""
    atom_settings = AtomSettings(
        profile.watershed, profile.edges, grown_to=_grown_size(image, profile)
    )
    atoms, graph = runner.shared(
        "atom graph",
        (profile.input, atom_settings, profile.tiling),
        lambda: image_atom_graph(image, atom_settings, profile.tiling.size, runner),
    )
    criterion = normalised_criterion(graph, profile.merge.alpha, profile.merge.lambda_)
    t0 = None if profile.merge.t0 == "auto" else float(profile.merge.t0)
    if isinstance(profile, C1Profile):
        found = merge_c1(graph, criterion, profile.smallest_region, t0)
    else:
        found = merge_c2(graph, criterion, profile.smallest_region, t0, runner.map)
    note = "no partition had all neighbours distinct; kept the one that scores best by eq. 13"
    notes = (note,) if found.by_best_score else ()
    tree = with_even_sizes(found.tree, graph) if profile.merge.sizes == "even" else found.tree
    return Segmentation(atoms, tree, graph.reliable > 0, found.t0, notes)


def _grown_size(image: WindowedImage, profile: C1Profile | C2Profile) -> int | None:
    """The area to which atoms are grown, in pixels, or None for a watershed.

    Their mean is about twice that, so a huge image gets a size that leaves about MOST_ATOMS.
    """
    if profile.merge.atoms != "grown":
        return None
    size = min(max(profile.smallest_region, 2), GROWN_SIZE)
    return max(size, math.prod(image.shape) // (2 * MOST_ATOMS))
