"""The distinctness predicate for atoms, which labels edges as reliable (Tan and Yung, 4.2).

An edge's two supports lie along it, inside its two atoms. Layer w of each holds the pixels w steps
from the edge along the normal of each pixel side, as far as the atom reaches.
"""

from typing import NamedTuple

import numpy as np

from segtool.stages.smoothing import Gradient
from segtool.structures.arrays import Bytes, Floats, Indices, Labels, Mask
from segtool.structures.boundaries import Boundaries, side_pixels
from segtool.structures.compiled import helper, kernel, unsigned

NARROWEST_SUPPORT, WIDEST_SUPPORT = 2, 16
BIMODAL_SNR = 4.0  # eq. 7
# Noise floors, in quantisation steps: a contour of one step in a clear sky is no edge.
VARIANCE_FLOOR = 1.0
GRADIENT_FLOOR = 0.2


class EdgeEvidence(NamedTuple):
    """A row per boundary between atoms."""

    gradient: Floats  # the mean magnitude on the edge
    prominence: Floats  # the slope along the normals: on the edge, over the rest of the supports
    reliable: Mask


class _Rays(NamedTuple):
    """The normals of the edge in hand: a row per side, a column per atom."""

    start: Indices
    step: Indices
    length: Indices


def label_reliable_edges(
    atoms: Labels,
    boundaries: Boundaries,
    image: Bytes,
    gradient: Gradient,
    *,
    margin: float,
    quantisation: float,
) -> EdgeEvidence:
    """Find the edges that are prominent, and whose supports differ in some band (eq. 7).

    The test of prominence departs from the paper's: docs/methods.md says why.

    Args:
        atoms: H x W, in a frame of 0 that is one pixel wide.
        boundaries: The edges between them.
        image: H x W x bands.
        gradient: From `find_gradient`.
        margin: An edge is prominent if the slope on it is more than this many times that in the
            rest of its supports.
        quantisation: The step between the image's values, in grey levels. It sets the noise floors.
    """
    edges = len(boundaries.ends)
    evidence = EdgeEvidence(
        np.empty(edges, np.float32), np.empty(edges, np.float32), np.empty(edges, np.bool_)
    )
    longest = np.diff(boundaries.start).max(initial=0)
    rays = _Rays(*np.empty((3, longest, 2), np.int32))
    samples = image.reshape(-1, image.shape[2])
    _label_edges(
        atoms.ravel(),
        atoms.shape[1],
        boundaries,
        samples,
        Gradient(gradient.magnitude.ravel(), gradient.slopes.reshape(2, -1)),
        float(margin),
        float(quantisation),
        rays,
        evidence,
    )
    return evidence


@kernel
def _label_edges(
    atoms: Indices,
    width: int,
    boundaries: Boundaries,
    samples: Bytes,
    gradient: Gradient,
    margin: float,
    quantisation: float,
    rays: _Rays,
    evidence: EdgeEvidence,
) -> None:
    for edge in range(len(boundaries.ends)):
        sides = boundaries.sides[boundaries.start[edge] : boundaries.start[edge + 1]]
        magnitude, on_edge, in_support = _walk_rays(atoms, width, gradient, sides, rays)
        prominence = on_edge / (in_support + GRADIENT_FLOOR * quantisation)
        reliable = False
        if prominence > margin:
            _aim_rays(atoms, width, sides, rays)
            floor = VARIANCE_FLOOR * quantisation**2
            for band in range(samples.shape[1]):
                reliable = reliable or distributions_differ(samples, band, rays, len(sides), floor)
        evidence.gradient[edge] = magnitude
        evidence.prominence[edge] = prominence
        evidence.reliable[edge] = reliable


@helper
def _aim_rays(atoms: Indices, width: int, sides: Indices, rays: _Rays) -> None:
    for side in range(len(sides)):
        pixel, across = side_pixels(sides[side], width)
        atom = int(atoms[unsigned(pixel)] > atoms[unsigned(across)])
        rays.start[side, unsigned(atom)] = pixel
        rays.step[side, unsigned(atom)] = pixel - across
        rays.start[side, unsigned(1 - atom)] = across
        rays.step[side, unsigned(1 - atom)] = across - pixel


@helper
def _walk_rays(
    atoms: Indices, width: int, gradient: Gradient, sides: Indices, rays: _Rays
) -> tuple[float, float, float]:
    """Find each ray's length. Returns means: the edge's magnitude, its slope, and that behind it.

    Slopes are along the rays. The magnitude would not do: at a junction, a ray runs along an edge.
    """
    magnitude, on_edge, behind, pixels_behind = 0.0, 0.0, 0.0, 0
    for side in range(len(sides)):
        pixel, across = side_pixels(sides[side], width)
        slope = gradient.slopes[unsigned(sides[side] & 1)]
        magnitude += gradient.magnitude[unsigned(pixel)] + gradient.magnitude[unsigned(across)]
        on_edge += np.float64(slope[unsigned(pixel)]) + slope[unsigned(across)]
        back, back_slopes = _walk(atoms, slope, pixel, pixel - across)
        forth, forth_slopes = _walk(atoms, slope, across, across - pixel)
        behind += back_slopes + forth_slopes
        pixels_behind += back + forth - 2
        atom = int(atoms[unsigned(pixel)] > atoms[unsigned(across)])
        rays.length[side, unsigned(atom)], rays.length[side, unsigned(1 - atom)] = back, forth
    magnitude, on_edge = magnitude / (2 * len(sides)), on_edge / (2 * len(sides))
    return magnitude, on_edge, behind / pixels_behind if pixels_behind else on_edge


@helper
def _walk(atoms: Indices, slope: Floats, pixel: int, step: int) -> tuple[int, float]:
    """A ray's length, and the sum of its slopes after the first."""
    label, length, total = atoms[unsigned(pixel)], 1, 0.0
    for _ in range(WIDEST_SUPPORT - 1):
        pixel += step
        if atoms[unsigned(pixel)] != label:
            break
        length, total = length + 1, total + slope[unsigned(pixel)]
    return length, total


@helper
def distributions_differ(samples: Bytes, band: int, rays: _Rays, sides: int, floor: float) -> bool:
    """Eq. 7 at the best width, with the two variances pooled. Any width that passes will do."""
    first, second = (0, 0, 0), (0, 0, 0)
    for layer in range(WIDEST_SUPPORT):
        pixels_before = first[0] + second[0]
        first = _add_layer(samples, band, rays, sides, 0, layer, first)
        second = _add_layer(samples, band, rays, sides, 1, layer, second)
        pixels = first[0] + second[0]
        if layer + 1 >= NARROWEST_SUPPORT:
            first_mean, second_mean = first[1] / first[0], second[1] / second[0]
            scatter = first[2] - first[1] * first_mean + second[2] - second[1] * second_mean
            if (first_mean - second_mean) ** 2 > BIMODAL_SNR * (scatter / pixels + floor):
                return True
            if pixels == pixels_before:
                break
    return False


@helper
def _add_layer(
    samples: Bytes,
    band: int,
    rays: _Rays,
    sides: int,
    atom: int,
    layer: int,
    support: tuple[int, int, int],
) -> tuple[int, int, int]:
    """Widen a support, given as its pixel count, sum and sum of squares."""
    count, total, squares = support
    for side in range(sides):
        inside = layer < rays.length[side, atom]
        pixel = rays.start[side, atom] + inside * layer * rays.step[side, atom]
        value = inside * np.int64(samples[unsigned(pixel), band])
        count, total, squares = count + inside, total + value, squares + value * value
    return count, total, squares
