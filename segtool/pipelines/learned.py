"""The default method: find the atoms, then merge until a model finds all of them distinct."""

import math

import numpy as np

from segtool.pipelines import deep
from segtool.pipelines.atoms import AtomGraph, AtomSettings
from segtool.pipelines.model import load_model
from segtool.pipelines.rescaling.pyramid import Pyramid
from segtool.pipelines.rescaling.refit import Rescaling, refit, rescale
from segtool.pipelines.rescaling.scale import choose_scale
from segtool.pipelines.runner import StageRunner
from segtool.pipelines.segmentation import AtomClasses, Background, Segmentation
from segtool.pipelines.tiling.tiles import image_atom_graph, split
from segtool.pipelines.working_image import ImageConstants, WindowedImage
from segtool.profiles.schema import AUTO_MIN_SIZE, LearnedProfile
from segtool.stages.learned.background import judge_background
from segtool.stages.learned.classes import judge_classes
from segtool.stages.learned.distinctness import merge_by_distinctness
from segtool.stages.learned.maps import MapNetwork
from segtool.stages.learned.network import Model

# The maps are sharper on the photographs that they were fitted to than on new ones, so the pair
# network trusts them too much. In a scene its odds that two regions are distinct count this much.
SCENE_ODDS = 0.72


def segment_by_model(
    image: WindowedImage, profile: LearnedProfile, runner: StageRunner
) -> Segmentation:
    """Resize the image to suit the model, merge its atoms, and fit the result to the full size."""
    model = load_model(profile.merge.model)
    if model.deep:
        deep.check_bands(image)
    settings = (profile.input, profile.watershed, profile.edges, profile.tiling, profile.scale)
    key = (*settings, profile.merge.model)
    rescaling, atom_settings = runner.shared(
        "scale", key, lambda: find_scale(image, profile, model, runner)
    )
    tile_size = "auto" if rescaling.levels else profile.tiling.size
    atoms, graph = runner.shared(
        "atom graph",
        key,
        lambda: image_atom_graph(rescaling.image, atom_settings, tile_size, runner),
    )
    model = model.suited(is_scene=atom_settings.is_scene)
    own = AtomGraph(atoms, graph if runner.cache is None else graph.copy())
    detail, patches = profile.merge.detail, None
    if deep.needs_patches(model, atom_settings.is_scene):
        patches = deep.find_patches(rescaling.image, model, atom_settings.is_scene, runner, key)
    elif atom_settings.is_scene and model.maps:
        detail = SCENE_ODDS * detail / (SCENE_ODDS * detail + 1 - detail)
    if rescaling.scale == 1:
        return _merge(own, patches, image.constants, model, detail, profile.smallest_region)
    reliable_pairs = graph.ends[graph.reliable > 0]
    area_scale = math.prod(rescaling.image.shape) / math.prod(image.shape)
    asked = 1 if profile.min_size == "auto" else profile.min_size
    min_size = max(math.ceil(asked * area_scale), AUTO_MIN_SIZE)
    found = _merge(own, patches, image.constants, model, detail, min_size)
    # Fitting the boundaries chips fragments off, which must not pass for regions.
    smallest = max(asked, round(min_size / area_scale / 2))
    return refit(found, reliable_pairs, rescaling, smallest, runner)


def find_scale(
    image: WindowedImage, profile: LearnedProfile, model: Model, runner: StageRunner
) -> tuple[Rescaling, AtomSettings]:
    """The image at its working size, and how to find its atoms there.

    Neither depends on `merge.detail` or `min_size`, so those change a result smoothly.
    """
    pyramid = Pyramid(image, split(image.shape, profile.tiling.size), runner)
    weights, axes = model.maps or load_model("builtin").maps, image.constants.colour_axes
    assert weights is not None
    fields, network = model.suited(is_scene=False), MapNetwork(weights, axes)
    field_network = MapNetwork(fields.maps, axes) if model.fields and fields.maps else network
    counter = MapNetwork(fields.scale_maps, axes) if fields.scale_maps else field_network
    scale = runner.scale or choose_scale(
        pyramid, profile.scale, network, counter, fields.scale, runner
    )
    model, network = (model, network) if scale.is_scene else (fields, field_network)
    own_network = network if model.maps else None
    atom_settings = AtomSettings(
        profile.watershed, profile.edges, model.edges, own_network, scale.is_scene
    )
    return rescale(pyramid, scale.ratio), atom_settings


def _merge(
    atom_graph: AtomGraph,
    patches: deep.Patches | None,
    constants: ImageConstants,
    model: Model,
    detail: float,
    min_size: int,
) -> Segmentation:
    atoms, graph = atom_graph
    reliable, area = graph.reliable > 0, graph.area.copy()
    if patches is None:
        tree, regions = merge_by_distinctness(graph, model.pairs, detail=detail, min_size=min_size)
    else:
        first, model = model, deep.for_patches(model, patches.is_scene)
        tree, regions = deep.merge_with_patches(
            atom_graph, patches, first.pairs, model.pairs, detail=detail, min_size=min_size
        )
    numbers, background, classes = tree.numbers(tree.stop), None, None
    if model.background is not None:
        is_background = judge_background(regions, model.background)[numbers]
        background = Background(np.where(is_background, area, -area))
    if classifier := model.classifier:
        judged = judge_classes(regions, classifier, constants.file_values)
        classes = AtomClasses(classifier.names, judged[numbers], area)
    return Segmentation(atoms, tree, reliable, background=background, atom_classes=classes)
