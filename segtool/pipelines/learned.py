"""The default method: describe the atoms, then merge until a model finds all of them distinct."""

import math

import numpy as np

from segtool.pipelines import deep
from segtool.pipelines.describe import Description, Recipe
from segtool.pipelines.model import load_model
from segtool.pipelines.pyramid import Pyramid
from segtool.pipelines.rescaling import Rescaling, refit, rescale
from segtool.pipelines.scale import choose_scale
from segtool.pipelines.segmentation import AtomClasses, Background, Segmentation
from segtool.pipelines.tiles import describe_scene, split
from segtool.pipelines.work import Work
from segtool.pipelines.working_image import ImageConstants, Scene
from segtool.profiles.schema import AUTO_MIN_SIZE, LearnedProfile
from segtool.stages.learned.background import judge_background
from segtool.stages.learned.classes import judge_classes
from segtool.stages.learned.distinctness import merge_by_distinctness
from segtool.stages.learned.maps import MapNetwork
from segtool.stages.learned.network import Model

# The maps are sharper on the photographs that they were fitted to than on new ones, so the pair
# network trusts them too much. In a scene its odds that two regions are distinct count this much.
SCENE_ODDS = 0.72


def segment_by_model(scene: Scene, profile: LearnedProfile, work: Work) -> Segmentation:
    model = load_model(profile.merge.model)
    if model.deep:
        deep.check_bands(scene)
    settings = (profile.input, profile.watershed, profile.edges, profile.tiling, profile.scale)
    key = (*settings, profile.merge.model)
    rescaling, recipe = work.shared("scale", key, lambda: find_scale(scene, profile, model, work))
    tile_size = "auto" if rescaling.levels else profile.tiling.size
    atoms, graph = work.shared(
        "description", key, lambda: describe_scene(rescaling.image, recipe, tile_size, work)
    )
    model = model.suited(is_scene=recipe.is_scene)
    own = Description(atoms, graph if work.cache is None else graph.copy())
    detail, patches = profile.merge.detail, None
    if deep.needs_patches(model, recipe.is_scene):
        patches = deep.find_patches(rescaling.image, model, recipe.is_scene, work, key)
    elif recipe.is_scene and model.maps:
        detail = SCENE_ODDS * detail / (SCENE_ODDS * detail + 1 - detail)
    if rescaling.scale == 1:
        return _merge(own, patches, scene.constants, model, detail, profile.smallest_region)
    reliable_pairs = graph.ends[graph.reliable > 0]
    area_scale = math.prod(rescaling.image.shape) / math.prod(scene.shape)
    asked = 1 if profile.min_size == "auto" else profile.min_size
    min_size = max(math.ceil(asked * area_scale), AUTO_MIN_SIZE)
    found = _merge(own, patches, scene.constants, model, detail, min_size)
    # Fitting the boundaries chips fragments off, which must not pass for regions.
    smallest = max(asked, round(min_size / area_scale / 2))
    return refit(found, reliable_pairs, rescaling, smallest, work)


def find_scale(
    scene: Scene, profile: LearnedProfile, model: Model, work: Work
) -> tuple[Rescaling, Recipe]:
    """The image at its working size, and how to describe it there.

    Neither depends on `merge.detail` or `min_size`, so those change a result smoothly.
    """
    pyramid = Pyramid(scene, split(scene.shape, profile.tiling.size), work)
    weights, axes = model.maps or load_model("builtin").maps, scene.constants.colour_axes
    assert weights is not None
    fields, network = model.suited(is_scene=False), MapNetwork(weights, axes)
    field_network = MapNetwork(fields.maps, axes) if model.fields and fields.maps else network
    scale = work.scale or choose_scale(
        pyramid, profile.scale, network, field_network, fields.scale, work
    )
    model, network = (model, network) if scale.is_scene else (fields, field_network)
    own_network = network if model.maps else None
    recipe = Recipe(profile.watershed, profile.edges, model.edges, own_network, scale.is_scene)
    return rescale(pyramid, scale.ratio), recipe


def _merge(
    description: Description,
    patches: deep.Patches | None,
    constants: ImageConstants,
    model: Model,
    detail: float,
    min_size: int,
) -> Segmentation:
    atoms, graph = description
    reliable, area = graph.reliable > 0, graph.area.copy()
    if patches is None:
        tree, regions = merge_by_distinctness(graph, model.pairs, detail=detail, min_size=min_size)
    else:
        first, model = model, deep.for_patches(model, patches.is_scene)
        tree, regions = deep.merge_with_patches(
            description, patches, first.pairs, model.pairs, detail=detail, min_size=min_size
        )
    numbers, background, classes = tree.numbers(tree.stop), None, None
    if model.background is not None:
        is_background = judge_background(regions, model.background)[numbers]
        background = Background(np.where(is_background, area, -area))
    if classifier := model.classifier:
        judged = judge_classes(regions, classifier, constants.file_values)
        classes = AtomClasses(classifier.names, judged[numbers], area)
    return Segmentation(atoms, tree, reliable, background=background, atom_classes=classes)
