"""Which finished regions are background, by their own cues and those of the other regions."""

import numpy as np

from segtool.stages.learned import map_input as maps
from segtool.stages.learned.channels import GRADIENT, LIGHTNESS, RED_GREEN, YELLOW_BLUE
from segtool.stages.learned.edge_cues import MAP_BOUNDARY, MAP_OBJECT, SIDES, STRENGTH
from segtool.stages.learned.feature_names import BACKGROUND_FEATURES
from segtool.stages.learned.network import Network, logits
from segtool.stages.learned.patch_features import appearance, has_patch_cues
from segtool.stages.learned.region_cues import (
    ATOM_OUTLINE,
    ATOM_OUTLINE_STRENGTH,
    LIGHTNESS_SQUARED,
    MAP_SUMS,
    ON_FRAME,
)
from segtool.structures.arrays import Array, Floats, Mask
from segtool.structures.region_graph import RegionGraph

type Features = dict[str, Array]  # by name; each has a floor added, as in `network.put`


def judge_background(regions: RegionGraph, network: Network) -> Mask:
    """Whether the network finds each region more likely background than not.

    `regions` is the graph at the stop. Row 0 stands for no data, and is never background.
    """
    return np.append(False, logits(network, background_features(regions)) > 0)


def background_features(regions: RegionGraph) -> Floats:
    """A row of BACKGROUND_FEATURES for each region from 1, as logarithms.

    If the graph has patch cues, the region's `appearance` follows.
    """
    plain = _plain_features(regions)
    return np.hstack([plain, appearance(regions)]) if has_patch_cues(regions) else plain


def _plain_features(regions: RegionGraph) -> Floats:
    if len(regions.area) == 1:
        return np.empty((0, len(BACKGROUND_FEATURES)), np.float32)
    area = regions.area.clip(1).astype(np.float64)
    means = regions.region_cues / area[:, None]
    features = {
        **_shape_features(regions, area, means),
        **_map_features(area, means[:, MAP_SUMS:]),
        **_neighbour_features(regions, area, means),
        **_peer_features(area, means),
        **_ground_features(regions.area, means),
    }
    columns = np.broadcast_arrays(*(features[name] for name in BACKGROUND_FEATURES))
    return np.asarray(np.log2(np.stack(columns, axis=1)[1:].clip(1e-6)), np.float32)


def _shape_features(regions: RegionGraph, area: Array, means: Array) -> Features:
    cues, (sides, strength) = regions.region_cues, regions.outline[:, [SIDES, STRENGTH]].T
    on_frame = cues[:, ON_FRAME]
    outline = np.maximum(sides + on_frame, 1)
    x, y, xx, yy, xy = regions.moments.T / area
    periphery = np.zeros_like(x)
    for place, squared in ((x, xx), (y, yy)):
        middle = np.average(place, weights=regions.area)
        away = squared - 2 * middle * place + middle**2 + 1 / 12
        periphery += away / np.average(away, weights=regions.area) / 2
    xx, yy, xy = xx - x * x + 1 / 12, yy - y * y + 1 / 12, xy - x * y
    spread = np.sqrt(np.maximum(xx * yy - xy * xy, 1e-3))
    inner = (cues[:, ATOM_OUTLINE_STRENGTH] - strength) / (cues[:, ATOM_OUTLINE] - sides).clip(2)
    return {
        "region.area": np.minimum(area, 1e5) + 4,
        "region.on_frame": on_frame / outline + 0.05,
        "region.frame_share": on_frame / np.maximum(on_frame.sum(), 1) + 0.02,
        "region.periphery": periphery + 0.3,
        "region.raggedness": np.minimum(outline**2 / area, 500) + 2,
        "region.ellipse_excess": (4 * np.pi * spread / area - 1).clip(0) + 0.01,
        "region.elongation": (xx + yy) / spread - 1.5,
        "region.outline_strength": strength / sides.clip(1) + 0.05,
        "region.inner_strength": inner.clip(0) + 0.02,
        "region.gradient": means[:, GRADIENT] + 0.2,
    }


def _map_features(area: Array, means: Array) -> Features:
    radius = np.exp(means[:, maps.RADIUS])
    off_centre = np.hypot(means[:, maps.TO_CENTRE_X], means[:, maps.TO_CENTRE_Y])
    scene = np.average(means[1:, maps.SCENE], weights=area[1:])
    return {
        "region.map.expected_area_share": np.minimum(area / (np.pi * radius**2), 50) + 0.05,
        "region.map.off_centre": off_centre / radius + 0.05,
        "region.map.object": means[:, maps.OBJECT] + 0.02,
        "region.map.not_object": 1.02 - means[:, maps.OBJECT],
        "region.map.ground": means[:, maps.GROUND] + 0.02,
        "region.map.not_ground": 1.02 - means[:, maps.GROUND],
        "region.map.boundary": means[:, maps.BOUNDARY] + 0.02,
        "region.map.depth": means[:, maps.DEPTH] + 0.1,
        "region.map.scene": means[:, maps.SCENE] + 0.05,
        "image.map.scene": scene + 0.02,
        "image.map.not_scene": 1.02 - scene,
    }


def _neighbour_features(regions: RegionGraph, area: Array, means: Array) -> Features:
    """Means along each region's outline."""
    own, other, length = (
        regions.ends.ravel(),
        regions.ends[:, ::-1].ravel(),
        regions.length.repeat(2),
    )
    sides = np.bincount(own, length, len(area)).clip(1)

    def along(values: Array) -> Array:
        return np.asarray(np.bincount(own, values * length, len(area)) / sides)

    def ratio(values: Array) -> Array:
        return np.asarray(np.exp(along(np.log(values[own] / values[other]).clip(-5, 5))))

    light, cues = means[:, LIGHTNESS], regions.boundary_cues.repeat(2, axis=0) / length[:, None]
    variance = (means[:, LIGHTNESS_SQUARED] - light**2).clip(0)
    snr = (light[own] - light[other]) ** 2 / (variance[own] + variance[other] + 1)
    chroma = means[:, RED_GREEN : YELLOW_BLUE + 1]
    return {
        "outline.map.boundary": along(cues[:, MAP_BOUNDARY]) + 0.05,
        "outline.map.object": along(cues[:, MAP_OBJECT]) + 0.05,
        "neighbours.object": along(means[other, MAP_SUMS + maps.OBJECT]) + 0.05,
        "neighbours.area_ratio": ratio(area),
        "neighbours.lightness_snr": along(snr) + 0.1,
        "neighbours.chroma_gap": along(np.abs(chroma[own] - chroma[other]).sum(axis=1)) + 2,
        "neighbours.gradient_ratio": ratio(means[:, GRADIENT] + 0.2),
    }


def _peer_features(area: Array, means: Array) -> Features:
    """How a region compares with the image's surest objects, so that like objects fare alike."""
    sureness = means[:, MAP_SUMS + maps.OBJECT] ** 4 + 1e-6
    sureness[0] = 0  # Row 0 is no data. The floor above would give it a weight.
    looks = np.column_stack([np.log(area), np.log(means[:, GRADIENT] + 0.2), means[:, :3]])
    away = looks - np.average(looks, axis=0, weights=sureness)
    spread = np.sqrt(np.average(away[:, 2:] ** 2, axis=0, weights=sureness) + 9)
    gaps = np.abs(away[:, 2:]) / spread
    return {
        "typical.area_ratio": np.exp(away[:, 0].clip(-5, 5)),
        "typical.gradient_ratio": np.exp(away[:, 1]),
        "typical.lightness_gap": gaps[:, LIGHTNESS] + 0.5,
        "typical.chroma_gap": gaps[:, RED_GREEN] + gaps[:, YELLOW_BLUE] + 0.5,
        "typical.objects": np.minimum(sureness.sum(), 30) + 1,
    }


def _ground_features(area: Array, means: Array) -> Features:
    """How a region compares with the surest ground, which a pocket between objects resembles."""
    ground = np.average(
        means, axis=0, weights=area * (means[:, MAP_SUMS + maps.GROUND] ** 4 + 1e-6)
    )
    away = np.abs(means[:, :3] - ground[:3])
    spread = np.sqrt(max(ground[LIGHTNESS_SQUARED] - ground[LIGHTNESS] ** 2, 0) + 4)
    return {
        "ground.lightness_gap": away[:, LIGHTNESS] / spread + 0.3,
        "ground.chroma_gap": away[:, RED_GREEN] + away[:, YELLOW_BLUE] + 2,
        "ground.gradient_ratio": (means[:, GRADIENT] + 0.2) / (ground[GRADIENT] + 0.2),
    }
