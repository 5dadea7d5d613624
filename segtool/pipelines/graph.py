"""Fahad and Morris's method and its two baselines."""

import math

import numpy as np

from segtool.errors import ImageError
from segtool.pipelines.runner import StageRunner
from segtool.pipelines.segmentation import Segmentation
from segtool.pipelines.working_image import WorkingImage
from segtool.profiles.schema import GraphProfile, GraphSrmProfile, SrmProfile
from segtool.stages.merging.criteria import (
    ALWAYS_DISTINCT,
    Criterion,
    finish_tree,
    merge_by_criterion,
)
from segtool.stages.merging.engine import Merger, Rules
from segtool.stages.merging.statistical import SrmBound, merge_by_srm, srm_bound
from segtool.stages.pixel_graph.buckets import segment_graph
from segtool.stages.pixel_graph.edges import MAX_PIXELS
from segtool.stages.pixel_graph.srm import merge_pixels
from segtool.stages.pixel_graph.weights import STRIP_SAMPLES, edge_weights
from segtool.structures.arrays import Labels, Map
from segtool.structures.boundaries import find_boundaries
from segtool.structures.pieces import label_pieces
from segtool.structures.region_graph import RegionGraph, build_region_graph


def segment_by_graph(
    image: WorkingImage, profile: GraphProfile | GraphSrmProfile, runner: StageRunner
) -> Segmentation:
    """Fahad and Morris's steps 0 to 7 and, for `graph-srm`, step 8.

    The components of step 7 are the result's atoms.
    """
    _check_size(image)

    def components() -> tuple[Labels, RegionGraph]:
        settings = profile.graph
        map_: Map = runner.map if image.pixels.size > STRIP_SAMPLES else map
        found = segment_graph(
            edge_weights(image.pixels, image.valid, settings.sigma, settings.neighbors, map_),
            image.valid,
            k=settings.k,
            premerge=settings.premerge,
            min_size=profile.smallest_region,
            map_=map_,
        )
        return _as_atoms(found.ids, image)

    key = (profile.input, profile.graph, profile.smallest_region)
    atoms, graph = runner.shared("components", key, components)
    merger = _without_fragments(graph.copy(), profile.smallest_region)
    if isinstance(profile, GraphSrmProfile):
        merger.run(merge_by_srm, _bound(image, profile.srm.q), Rules(profile.smallest_region))
    return Segmentation(atoms, finish_tree(merger, Criterion(), profile.smallest_region))


def segment_by_srm(image: WorkingImage, profile: SrmProfile) -> Segmentation:
    """Nock and Nielsen's statistical region merging. Its regions are the result's atoms."""
    _check_size(image)
    ids = merge_pixels(
        image.pixels, image.valid, _bound(image, profile.srm.q), profile.smallest_region
    )
    atoms, graph = _as_atoms(ids, image)
    return Segmentation(atoms, finish_tree(Merger(graph), Criterion(), profile.smallest_region))


def _check_size(image: WorkingImage) -> None:
    if math.prod(image.shape) > MAX_PIXELS:
        raise ImageError(
            f"graph, graph-srm and srm take at most {MAX_PIXELS // 10**6} megapixels. "
            "Use a profile such as default or merge-c2."
        )


def _as_atoms(ids: Labels, image: WorkingImage) -> tuple[Labels, RegionGraph]:
    count = len(label_pieces(ids)) - 1
    return ids, build_region_graph(ids, count, image.pixels, find_boundaries(ids, count))


def _without_fragments(graph: RegionGraph, min_size: int) -> Merger:
    """With 8 neighbours, a component can fall into 4-connected pieces that are undersized."""
    merger = Merger(graph)
    merger.run(merge_by_criterion, Criterion(t0=ALWAYS_DISTINCT), Rules(min_size))
    return merger


def _bound(image: WorkingImage, q: float) -> SrmBound:
    valid = image.valid
    return srm_bound(
        q, image.pixels[:, :, 0].size if valid is None else int(np.count_nonzero(valid))
    )
