"""The first half of a watershed pipeline: from a window's pixels to atoms and their graph.

Nothing here is scaled by the window's own extremes, so tiles of one image agree.
"""

from dataclasses import dataclass
from typing import NamedTuple, cast

import cv2
import numpy as np

from segtool.pipelines.working_image import WorkingImage
from segtool.profiles.schema import EdgeSettings, WatershedSettings
from segtool.stages.landcover.grown_atoms import grow_atoms
from segtool.stages.learned.channels import pixel_channels, pyramid
from segtool.stages.learned.edge_cues import OUTLINE_CUES, with_strength
from segtool.stages.learned.edge_features import EdgeDescription, describe_edges
from segtool.stages.learned.map_cues import add_map_sums
from segtool.stages.learned.maps import MapNetwork, Maps, blank_maps
from segtool.stages.learned.network import Network, logits
from segtool.stages.learned.region_cues import ATOM_OUTLINE, ON_FRAME, sum_region_cues
from segtool.stages.reliable_edges import EdgeEvidence, label_reliable_edges
from segtool.stages.resampling import edge_padded
from segtool.stages.smoothing import fill_no_data, find_gradient
from segtool.stages.watershed import find_markers, flood, flood_levels
from segtool.structures.arrays import Array, Bytes, Floats, Indices, Labels, Mask
from segtool.structures.boundaries import Boundaries, find_boundaries
from segtool.structures.pieces import label_pieces
from segtool.structures.region_graph import RegionGraph, build_region_graph, sum_outlines
from segtool.structures.tiled_labels import TiledLabels

BOUNDARY_LEVELS = 80  # what a sure boundary in the maps adds to the relief that is flooded


@dataclass(frozen=True)
class AtomSettings:
    """How atoms are found, and which cues their graph gets."""

    watershed: WatershedSettings
    edges: EdgeSettings
    edge_network: Network | None = None  # with one, the graph also gets the learned cues
    map_network: MapNetwork | None = None
    is_scene: bool = False  # a scene's regions are large, so it is mapped at half size
    grown_to: int | None = None  # atoms are grown to this many pixels, in place of the watershed


class AtomGraph(NamedTuple):
    """An image's atoms, and their region adjacency graph."""

    atoms: Labels | TiledLabels
    graph: RegionGraph


class Oversegmentation(NamedTuple):
    """A window's atoms and edges. Every image here has a frame of one no-data pixel."""

    image: Bytes
    valid: Mask
    gradient: Floats
    atoms: Labels
    atom_count: int
    boundaries: Boundaries
    evidence: EdgeEvidence
    maps: Maps | None


class AtomCues(NamedTuple):
    """What the learned predicate adds to an oversegmentation."""

    channels: Floats
    graph: RegionGraph  # of the atoms, with their region cues
    edges: EdgeDescription


def window_atom_graph(window: WorkingImage, atom_settings: AtomSettings) -> AtomGraph:
    """Oversegment a window, and give the graph of its atoms all that merging needs."""
    found = oversegment(window, atom_settings)
    if atom_settings.edge_network is None:
        graph = build_region_graph(found.atoms, found.atom_count, found.image, found.boundaries)
        return AtomGraph(unframe(found.atoms), with_edges(graph, found.evidence, None))
    cues = gather_cues(found, window.constants.colour_axes)
    edge_cues = score_edges(cues.edges, atom_settings.edge_network)
    return AtomGraph(unframe(found.atoms), with_edges(cues.graph, found.evidence, edge_cues))


def oversegment(window: WorkingImage, atom_settings: AtomSettings) -> Oversegmentation:
    """Find a window's atoms and their reliable edges (Tan and Yung, sections 3 to 4.3)."""
    filled = fill_no_data(window.pixels, window.valid)
    image = edge_padded(filled, (1, 1), (1, 1))
    maps = None
    valid = np.zeros(image.shape[:2], np.bool_)
    valid[1:-1, 1:-1] = True if window.valid is None else window.valid
    gradient = find_gradient(image, atom_settings.watershed.sigma)
    levels = flood_levels(gradient.magnitude)
    if atom_settings.map_network is not None:
        maps = atom_settings.map_network.maps(filled, is_scene=atom_settings.is_scene)
        if not atom_settings.is_scene:  # objects often touch with no edge between them
            raised = cv2.addWeighted(levels, 1, maps.boundary, BOUNDARY_LEVELS, 0, dtype=cv2.CV_8U)
            levels = cast(Bytes, raised)
    if atom_settings.grown_to is None:
        markers = find_markers(
            levels, valid, atom_settings.watershed.radius, atom_settings.watershed.depth
        )
        atoms = flood(levels, markers, valid)
    else:
        atoms = grow_atoms(image, valid, atom_settings.grown_to)
        label_pieces(atoms)
    count = int(atoms.max())
    boundaries = find_boundaries(atoms, count)
    evidence = label_reliable_edges(
        atoms,
        boundaries,
        image,
        gradient,
        margin=atom_settings.edges.margin,
        quantisation=window.constants.quantisation,
    )
    return Oversegmentation(
        image, valid, gradient.magnitude, atoms, count, boundaries, evidence, maps
    )


def gather_cues(found: Oversegmentation, colour_axes: Floats) -> AtomCues:
    """The channels, the atoms' cues and the edges' features that the learned predicate needs."""
    channels = pixel_channels(found.image, colour_axes, found.gradient)
    graph = build_region_graph(found.atoms, found.atom_count, found.image, found.boundaries)
    graph = with_region_cues(graph, found.atoms, found, channels, origin=(0, 0))
    levels = pyramid(channels)
    maps = found.maps or blank_maps(found.atoms.shape)
    edges = describe_edges(
        graph, found.boundaries, found.evidence, found.atoms, channels, levels, maps
    )
    return AtomCues(channels, graph, edges)


def score_edges(edges: EdgeDescription, network: Network) -> Floats:
    """Each edge's cues, with the strength that the edge network gives it."""
    return with_strength(edges.cues, logits(network, edges.features))


def with_region_cues(
    graph: RegionGraph,
    labels: Labels,
    found: Oversegmentation,
    channels: Floats,
    origin: tuple[int, int],
) -> RegionGraph:
    """The graph with the cues and moments of `labels`, whose first pixel lies at `origin`."""
    cues, moments = sum_region_cues(labels, len(graph.area) - 1, channels, origin)
    if found.maps is not None:
        add_map_sums(labels, found.maps, cues)
    valid = found.valid
    inner = cv2.erode(valid.view(np.uint8), np.ones((3, 3), np.uint8)).view(np.bool_)
    cues[1:, ON_FRAME] = np.bincount(labels[valid & ~inner], minlength=len(cues))[1:]
    return graph._replace(region_cues=cues, moments=moments)


def with_edges(
    graph: RegionGraph, evidence: EdgeEvidence, cues: Floats | None, edges: Indices | None = None
) -> RegionGraph:
    """The graph with sums along its boundaries, from the means in `evidence` and `cues`.

    `edges` is needed if the boundaries are pieces of edges, as in a tile: it has each one's edge.
    """
    which = slice(None) if edges is None else edges
    length = graph.length.astype(np.float32)
    graph = graph._replace(
        reliable=graph.length * evidence.reliable[which], gradient=length * evidence.gradient[which]
    )
    if cues is None:
        return graph
    sums = cues[which] * length[:, None]
    outline = sum_outlines(graph.ends, sums[:, :OUTLINE_CUES], len(graph.area))
    graph.region_cues[:, ATOM_OUTLINE : ATOM_OUTLINE + OUTLINE_CUES] = outline
    return graph._replace(boundary_cues=sums, outline=outline)


def unframe(image: Array) -> Array:
    return np.ascontiguousarray(image[1:-1, 1:-1])
