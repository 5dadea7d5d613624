"""Tan and Yung's method: describe the atoms, then merge them until all neighbours are distinct."""

from segtool.pipelines.describe import Recipe
from segtool.pipelines.segmentation import Segmentation
from segtool.pipelines.tiles import describe_scene
from segtool.pipelines.work import Work
from segtool.pipelines.working_image import Scene
from segtool.profiles.schema import C1Profile, C2Profile
from segtool.stages.merging.criteria import normalised_criterion
from segtool.stages.merging.natural_stop import merge_c1, merge_c2


def segment_by_criterion(scene: Scene, profile: C1Profile | C2Profile, work: Work) -> Segmentation:
    recipe = Recipe(profile.watershed, profile.edges)
    atoms, graph = work.shared(
        "description",
        (profile.input, recipe, profile.tiling),
        lambda: describe_scene(scene, recipe, profile.tiling.size, work),
    )
    criterion = normalised_criterion(graph, profile.merge.alpha, profile.merge.lambda_)
    t0 = None if profile.merge.t0 == "auto" else float(profile.merge.t0)
    if isinstance(profile, C1Profile):
        found = merge_c1(graph, criterion, profile.smallest_region, t0)
    else:
        found = merge_c2(graph, criterion, profile.smallest_region, t0, work.map)
    note = "no partition had all neighbours distinct; kept the one that scores best by eq. 13"
    notes = (note,) if found.by_best_score else ()
    return Segmentation(atoms, found.tree, graph.reliable > 0, found.t0, notes)
