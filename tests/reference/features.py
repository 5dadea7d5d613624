"""Each named feature of the learned networks, from pixels and masks, in plain NumPy.

A feature is a value plus its floor. The networks see its logarithm. All images here have a frame
of one pixel with no data.
"""

from types import SimpleNamespace

import numpy as np
from scipy import ndimage

CHANNELS = [
    *("lightness", "red_green", "yellow_blue", "grain", "gradient", "chroma_gradient"),
    *("upright", "diagonal"),
]
MAPS = ["object", "boundary", "scene", "ground", "to_x", "to_y", "radius", "depth"]
FLOORS = dict.fromkeys(CHANNELS, 0.05) | {"lightness": 1, "red_green": 0.5, "yellow_blue": 0.5}
HISTOGRAMS = {"lightness": 16, "red_green": 16, "yellow_blue": 16, "gradient": 8, "orientation": 8}


def rough_log2(value):
    """Exact at powers of two, and straight in between."""
    mantissa, exponent = np.frexp(max(value, 1e-6))
    return exponent + 2 * mantissa - 2


def _named(names, values):
    return SimpleNamespace(**dict(zip(names, values, strict=True)))


def _under(prefix, features):
    return {f"{prefix}.{name}": value for name, value in features.items()}


def _chance(name, chance):
    return {name: chance + 0.02, f"not_{name}": 1.02 - chance}


def _both_ways(above, below, value, floor):
    return {above: max(value, 0) + floor, below: max(-value, 0) + floor}


def _interpolated(level, place, order=1):
    """`place` is x + iy."""
    where = np.array([np.imag(place), np.real(place)], float).reshape(2, -1)
    planes = np.moveaxis(np.float64(level), 2, 0)
    found = [ndimage.map_coordinates(plane, where, order=order, mode="nearest") for plane in planes]
    return np.squeeze(found)


def _on_maps(maps, place):
    return (place - (1 + 1j) + (0.5 + 0.5j)) / maps.step - (0.5 + 0.5j)


class Region:
    def __init__(self, mask, scene):
        self.mask, self.area = mask, mask.sum()
        y, x = np.nonzero(mask)
        self.centre = (x + 1j * y).mean()
        self.channels = np.float64(scene.channels[:, mask])
        self.mean = _named(CHANNELS, self.channels.mean(axis=1))
        self.bands = scene.image[mask].mean(axis=0)
        maps = _interpolated(scene.maps.values, _on_maps(scene.maps, x + 1j * y))
        self.map = _named(MAPS, maps.reshape(len(MAPS), -1).mean(axis=1))
        self.to_centre = self.map.to_x + 1j * self.map.to_y
        self.light_variance = self.channels[0].var()
        self.chroma_variance = self.channels[1:3].var(axis=1).sum()
        self.orientation = abs(self.mean.upright) + abs(self.mean.diagonal)
        self.on_frame = (mask & ndimage.binary_dilation(scene.atoms == 0, np.ones((3, 3)))).sum()
        covariance = np.cov([x, y], bias=True) + np.eye(2) / 12
        spread = np.sqrt(max(np.linalg.det(covariance), 1e-3))
        self.shape = {
            "ellipse_excess": max(4 * np.pi * spread / self.area - 1, 0) + 0.01,
            "elongation": np.trace(covariance) / spread - 1.5,
        }
        radius = np.exp(self.map.radius)
        self.wholeness = {
            "expected_area_share": self.area / (np.pi * radius**2) + 0.05,
            "off_centre": abs(self.to_centre) / radius + 0.05,
        }
        self.map_features = {
            **self.wholeness,
            **_chance("object", self.map.object),
            **_chance("ground", self.map.ground),
            "boundary": self.map.boundary + 0.02,
            "depth": self.map.depth + 0.1,
        }

    def chroma_gap(self, other):
        return np.abs(self.channels[1:3].mean(axis=1) - other.channels[1:3].mean(axis=1)).sum()

    def centres_apart(self, other):
        apart = abs(self.centre + self.to_centre - other.centre - other.to_centre)
        return apart / np.exp((self.map.radius + other.map.radius) / 2) + 0.1


def _sides(first, second):
    """The pixels of `first` and of `second` at each side that they share, as x + iy."""
    pairs = []
    for step in (1, -1, 1j, -1j):
        y, x = np.nonzero(first & np.roll(second, (-int(step.imag), -int(step.real)), (0, 1)))
        pairs += [(place, place + step) for place in x + 1j * y]
    return np.array(pairs).reshape(-1, 2).T


def _at(plane, places):
    return np.float64(plane[places.imag.astype(int), places.real.astype(int)])


def edge_features(scene, edge):
    """The features of an edge between atoms, and the cues that it adds to a boundary."""
    one, two = (Region(scene.atoms == atom, scene) for atom in scene.ends[edge])
    inside, outside = _sides(one.mask, two.mask)
    length, across, apart = len(inside), (outside - inside).sum(), two.centre - one.centre
    normal = across + apart / (abs(apart) + 1e-3) + 1e-3
    place, normal = (inside + outside).mean() / 2, normal / abs(normal)
    here, there = _at(scene.channels[0], inside), _at(scene.channels[0], outside)
    light, (darker, lighter) = (
        (here + there).mean() / 2,
        sorted([one.mean.lightness, two.mean.lightness]),
    )
    features = _under(
        "edge",
        {
            "length": length,
            "straightness": abs(across) / length + 0.5,
            "normal_y": abs(normal.imag) + 1,
            "gradient": scene.evidence.gradient[edge] + 0.3,
            "prominence": scene.evidence.prominence[edge] + 0.3,
            "reliable": scene.evidence.reliable[edge] + 1,
            "lightness_step": abs((there - here).mean()) + 1,
            "lightness": light + 20,
            "valley": max(darker - light, 0) + 2,
            "ridge": max(light - lighter, 0) + 2,
        },
    )
    features |= _under("atoms", _atom_features(one, two))
    cues = {
        "prominence": min(scene.evidence.prominence[edge], 6),
        "level": np.mean((outside - inside).imag != 0),
        "valley": darker - light,
        "lightness": light,
    }
    for depth, level in enumerate(scene.levels, 1):
        own, steps = _level_features(level, place / 2**depth, normal)
        features |= _under(f"level{depth}", own)
        cues |= {name: steps[name] for name in _LEVEL_CUES.get(depth, ())}
    along = (_at(scene.maps.boundary, inside) + _at(scene.maps.boundary, outside)).mean() / 2
    own, map_cues = _edge_map_features(scene.maps, _on_maps(scene.maps, place), normal, along)
    return features | _under("edge.map", own), cues | _under("map", map_cues)


_LEVEL_CUES = {1: ("lightness_step", "chroma_step"), 3: ("coarse_step", "texture_step")}


def _atom_features(one, two):
    first, second = vars(one.mean), vars(two.mean)
    features = {
        "least_area": min(one.area, two.area) + 5,
        "most_area": max(one.area, two.area) + 5,
        "largest_band_gap": np.abs(one.bands - two.bands).max() + 1,
        "distance": abs(one.centre - two.centre) + 1.001,
        "map.centres_apart": one.centres_apart(two),
    }
    for name in CHANNELS[:6]:
        features[f"{name}_gap"] = abs(first[name] - second[name]) + FLOORS[name]
    for name in ("red_green", "yellow_blue"):
        features[f"{name}_sum"] = max(first[name] + second[name], -200) + 250
    for name in ("grain", "gradient"):
        features[f"least_{name}"] = min(first[name], second[name]) + 0.2
    for name in ("object", "boundary", "ground"):
        least, most = sorted([vars(one.map)[name], vars(two.map)[name]])
        features |= {f"map.least_{name}": least + 0.05, f"map.{name}_gap": most - least + 0.05}
    return features


def _level_features(level, place, normal):
    def sample(offset):
        values = _interpolated(level, place + offset * normal)
        facing = (values[6] + 1j * values[7]) / normal**2
        return np.array([*values[:6], facing.real, facing.imag])

    def step_further_on(along):
        ends = place + along * 1j * normal + np.array([1.5, -1.5]) * normal
        ahead, behind = _interpolated(level, ends, order=0).T
        return ahead - behind

    ahead, behind, centre = (_named(CHANNELS, sample(offset)) for offset in (1.25, -1.25, 0))
    step = sample(1.25) - sample(-1.25)
    features = {f"{name}_step": abs(step[at]) + FLOORS[name] for at, name in enumerate(CHANNELS)}
    for name in ("grain", "gradient", "chroma_gradient"):
        features[name] = vars(centre)[name] + 0.2
        features[f"least_{name}"] = min(vars(ahead)[name], vars(behind)[name]) + 0.2
    weighted = step[:3] * [1, 4, 4]
    size = np.sqrt(weighted @ step[:3]) + 0.1
    further = [step_further_on(along) for along in (2.5, -2.5)]
    least, most = sorted(weighted @ each[:3] / size for each in further)
    tints = [
        np.array([at.red_green, at.yellow_blue]) / (at.lightness + 10) for at in (ahead, behind)
    ]
    features |= {
        "alignment": centre.upright / (centre.gradient + 0.2) + 3,
        "side_alignment": (ahead.upright + behind.upright)
        / (ahead.gradient + behind.gradient + 0.4)
        + 3,
        "obliqueness": abs(centre.diagonal) + 0.1,
        **_both_ways(
            "ridge", "valley", 2 * centre.lightness - ahead.lightness - behind.lightness, 2
        ),
        **_both_ways("least_agreement", "disagreement", least, 2),
        "most_agreement": max(most, 0) + 2,
        "continued_grain_step": abs(further[0][3] + further[1][3] + step[3]) + 0.1,
        "tint_step": np.abs(tints[0] - tints[1]).sum() + 0.01,
    }
    return features, {
        "lightness_step": abs(step[0]),
        "chroma_step": np.abs(step[1:3]).sum(),
        "coarse_step": size,
        "texture_step": abs(step[3]),
    }


def _edge_map_features(maps, place, normal, along):
    ahead, behind, centre = (
        _named(MAPS, _interpolated(maps.values, place + offset * normal))
        for offset in (1.25, -1.25, 0)
    )
    spreading = complex(ahead.to_x - behind.to_x, ahead.to_y - behind.to_y) / normal
    parting = max(spreading.real / np.exp(centre.radius) + 0.5, 0)
    features = {
        **_chance("boundary", along),
        "midpoint_boundary": centre.boundary + 0.02,
        "parting": parting + 0.2,
        "depth": centre.depth + 0.1,
        "radius": centre.radius + 1,
        "scene": centre.scene + 0.1,
    }
    for name in ("object", "boundary", "depth"):
        least, most = sorted([vars(ahead)[name], vars(behind)[name]])
        features |= {f"least_{name}": least + 0.05, f"most_{name}": most + 0.05}
    cues = {"boundary": along, "object": centre.object, "depth": centre.depth, "parting": parting}
    return features, cues


class Partition:
    """Regions made of atoms. `numbers` is each atom's region, and `log_odds` each edge's."""

    def __init__(self, scene, numbers, log_odds):
        self.labels, self.ends = numbers[scene.atoms], numbers[scene.ends]
        self.regions = {n: Region(self.labels == n, scene) for n in range(1, numbers.max() + 1)}
        self.whole, self.scene = Region(scene.atoms > 0, scene), scene
        edges = [edge_features(scene, edge) for edge in range(len(scene.ends))]
        self.length = np.array([features["edge.length"] for features, _ in edges])
        self.cues = {name: np.array([cues[name] for _, cues in edges]) for name in edges[0][1]}
        self.cues["log_odds"] = np.float64(log_odds).clip(-8, 8)
        self.strength = self.cues["strength"] = 1 / (1 + np.exp(-self.cues["log_odds"]))
        self.cues |= {"strength_squared": self.strength**2, **scene.evidence._asdict()}
        self.cues["prominence"] = self.cues["prominence"].clip(max=6)

    def ends_in(self, region):
        """For each edge between atoms: 1 on the region's outline, and 2 inside it."""
        return (self.ends == region).sum(axis=1)

    def outline(self, region):
        return self.length @ (self.ends_in(region) == 1)

    def mean_along(self, edges):
        return {
            name: np.average(cue[edges], weights=self.length[edges])
            for name, cue in self.cues.items()
        }

    def inner_strength(self, region):
        inner = 2 * self.length * (self.ends_in(region) == 2)
        return inner @ self.strength / max(inner.sum(), 2) + 0.02


def _histograms(region):
    light, first, second, _, gradient, _, upright, diagonal = region.channels
    y, x = np.nonzero(region.mask)
    dither = ((5 * x + 3 * y) % 8 + 0.5) / 8
    along = np.where(abs(diagonal) > abs(upright), diagonal, upright)
    places = [
        light * 15 / 255 + dither,
        *(7 + 9 * chroma / (abs(chroma) + 18) + dither for chroma in (first, second)),
        4 * np.sqrt(gradient) - 1.5 + dither,
        4 * (abs(along) > 2) + 2 * (abs(diagonal) > abs(upright)) + (along > 0),
    ]
    return [
        np.bincount(place.clip(0, bins - 1).astype(int), minlength=bins) / region.area
        for place, bins in zip(places, HISTOGRAMS.values(), strict=True)
    ]


def _looks(region, *, variance_floors, orientation_floor):
    return {
        "lightness": region.mean.lightness + 20,
        "lightness_variance": region.light_variance + variance_floors[0],
        "chroma_variance": region.chroma_variance + variance_floors[1],
        **{
            name: vars(region.mean)[name] + 0.2 for name in ("grain", "gradient", "chroma_gradient")
        },
        "gradient_squared": np.mean(region.channels[4] ** 2) + 0.2,
        "orientation": region.orientation + orientation_floor,
    }


def _region_features(partition, number, shared):
    region, whole = partition.regions[number], partition.whole
    outline = partition.outline(number) + region.on_frame
    other = partition.length * (partition.ends_in(number) == 1) * ~shared
    brighter = (region.mean.lightness - whole.mean.lightness) / np.sqrt(whole.light_variance + 1)
    return {
        "area": region.area + 4,
        "shared_outline": partition.length @ shared / outline + 0.02,
        "outline": outline + 4,
        "on_frame": region.on_frame / outline + 0.05,
        **region.shape,
        "other_strength": other @ partition.strength / (other.sum() + 1) + 0.05,
        "inner_strength": partition.inner_strength(number),
        "atom_outline": partition.length @ partition.ends_in(number) / region.area + 0.05,
        "red_green": max(region.mean.red_green, -60) + 80,
        "yellow_blue": max(region.mean.yellow_blue, -60) + 80,
        **_looks(region, variance_floors=(1, 0.5), orientation_floor=0.1),
        **_both_ways("brighter_than_image", "darker_than_image", brighter, 0.3),
        "chroma_from_image": region.chroma_gap(whole) + 2,
        **_under("map", region.map_features),
    }


def _difference_features(small, large):
    one, two = vars(small.mean), vars(large.mean)
    lighter = one["lightness"] - two["lightness"]
    features = {
        "largest_band": np.abs(small.bands - large.bands).max() + 1,
        **_both_ways("lighter", "darker", lighter, 2),
        "lightness_snr": lighter**2 / (small.light_variance + large.light_variance + 1) + 0.05,
        "chroma_snr": small.chroma_gap(large) ** 2
        / (small.chroma_variance + large.chroma_variance + 1)
        + 0.05,
        **{name: abs(one[name] - two[name]) + FLOORS[name] for name in CHANNELS[1:6]},
        "orientation": sum(abs(one[name] - two[name]) for name in CHANNELS[6:]) + 0.05,
        "map.centres_apart": small.centres_apart(large),
    }
    for name in ("red_green", "yellow_blue"):
        tints = [mean[name] / (mean["lightness"] + 10) for mean in (one, two)]
        features[f"{name}_tint"] = np.ptp(tints) + 0.005
    for name in ("object", "ground", "radius"):
        features[f"map.{name}"] = abs(vars(small.map)[name] - vars(large.map)[name]) + 0.05
    return features


def _boundary_features(mean, length, small, large):
    floors = {"reliable": 0.3, "gradient": 0.3, "strength": 0.02, "strength_squared": 0.01}
    floors |= {"log_odds": 12, "prominence": 0.3, "level": 0.5, "lightness_step": 1}
    floors |= {"chroma_step": 0.5, "coarse_step": 1, "texture_step": 0.05}
    floors |= {"map.object": 0.05, "map.depth": 0.1, "map.parting": 0.2}
    features = {
        "length": length + 1,
        **{name: mean[name] + floor for name, floor in floors.items()},
        "weakness": 1.05 - mean["strength"],
        "strength_variance": mean["strength_squared"] - mean["strength"] ** 2 + 0.005,
        **_both_ways("valley", "ridge", mean["valley"], 1),
        **_under("map", _chance("boundary", mean["map.boundary"])),
    }
    for name, region in (("small", small), ("large", large)):
        darker = region.mean.lightness - mean["lightness"]
        features |= _both_ways(f"darker_than_{name}", f"lighter_than_{name}", darker, 2)
    return features


def pair_features(partition, pair):
    numbers = sorted(pair, key=lambda number: partition.regions[number].area)
    small, large = (partition.regions[number] for number in numbers)
    shared = (partition.ends_in(pair[0]) == 1) & (partition.ends_in(pair[1]) == 1)
    length, whole = partition.length @ shared, partition.whole
    union = Region(small.mask | large.mask, partition.scene)
    outline = sum(map(partition.outline, pair)) - 2 * length
    apart = small.centre - large.centre
    distances = [
        ((a - b) ** 2 / (a + b + 1e-3)).sum() + 0.05
        for a, b in zip(*map(_histograms, (small, large)), strict=True)
    ]
    return {
        **_under("small", _region_features(partition, numbers[0], shared)),
        **_under("large", _region_features(partition, numbers[1], shared)),
        **_under(
            "union", union.shape | {"across": abs(apart.real) + 4, "down": abs(apart.imag) + 4}
        ),
        "union.raggedness": outline**2 / union.area + 2,
        **_under("union.map", union.wholeness),
        **_under("difference", _difference_features(small, large)),
        **_under("histogram", dict(zip(HISTOGRAMS, distances, strict=True))),
        **_under(
            "boundary", _boundary_features(partition.mean_along(shared), length, small, large)
        ),
        **_under("image", _looks(whole, variance_floors=(10, 2), orientation_floor=0.03)),
        "image.strength": 2 * partition.length @ partition.strength / whole.area + 0.005,
        **_under("image.map", _chance("scene", whole.map.scene)),
    }


def background_features(partition, number):
    region, on_outline = partition.regions[number], partition.ends_in(number) == 1
    mean, outline = partition.mean_along(on_outline), partition.outline(number) + region.on_frame
    others = [partition.regions[sum(ends) - number] for ends in partition.ends[on_outline]]

    def around(measure):
        return np.average(
            [measure(other) for other in others], weights=partition.length[on_outline]
        )

    def snr(other):
        step = region.mean.lightness - other.mean.lightness
        return step**2 / (region.light_variance + other.light_variance + 1)

    def looks(each):
        return np.array(
            [*np.log([each.area, each.mean.gradient + 0.2]), *each.channels[:3].mean(axis=1)]
        )

    everywhere = np.argwhere(partition.whole.mask)
    away = np.argwhere(region.mask) - everywhere.mean(axis=0)
    distances = (away**2 + 1 / 12) / (everywhere.var(axis=0) + 1 / 12)
    trust = np.array([0, *(each.map.ground**4 + 1e-6 for each in partition.regions.values())])
    pixels, weights = partition.whole.channels, trust[partition.labels[partition.whole.mask]]
    ground = np.average(pixels, axis=1, weights=weights)
    from_ground = np.abs(region.channels.mean(axis=1) - ground)
    spread = np.sqrt(np.average((pixels[0] - ground[0]) ** 2, weights=weights) + 4)
    peers = np.array([looks(each) for each in partition.regions.values()])
    sureness = np.array([each.map.object**4 + 1e-6 for each in partition.regions.values()])
    typical = np.average(peers, axis=0, weights=sureness)
    away = looks(region) - typical
    gaps = abs(away) / np.sqrt(np.average((peers - typical) ** 2, axis=0, weights=sureness) + 9)
    ratios = [
        np.exp(around(lambda other, at=at: np.clip(looks(region) - looks(other), -5, 5)[at]))
        for at in (0, 1)
    ]
    return {
        "region.area": min(region.area, 1e5) + 4,
        "region.on_frame": region.on_frame / outline + 0.05,
        "region.frame_share": region.on_frame / partition.whole.on_frame + 0.02,
        "region.periphery": np.mean(distances) + 0.3,
        "region.raggedness": min(outline**2 / region.area, 500) + 2,
        **_under("region", region.shape),
        "region.outline_strength": mean["strength"] + 0.05,
        "region.inner_strength": partition.inner_strength(number),
        "region.gradient": region.mean.gradient + 0.2,
        **_under("region.map", region.map_features),
        "region.map.expected_area_share": min(region.wholeness["expected_area_share"], 50.05),
        "region.map.scene": region.map.scene + 0.05,
        "outline.map.boundary": mean["map.boundary"] + 0.05,
        "outline.map.object": mean["map.object"] + 0.05,
        "neighbours.object": around(lambda other: other.map.object) + 0.05,
        "neighbours.area_ratio": ratios[0],
        "neighbours.gradient_ratio": ratios[1],
        "neighbours.lightness_snr": around(snr) + 0.1,
        "neighbours.chroma_gap": around(region.chroma_gap) + 2,
        "typical.area_ratio": np.exp(away[0].clip(-5, 5)),
        "typical.gradient_ratio": np.exp(away[1]),
        "typical.lightness_gap": gaps[2] + 0.5,
        "typical.chroma_gap": gaps[3] + gaps[4] + 0.5,
        "ground.lightness_gap": from_ground[0] / spread + 0.3,
        "ground.chroma_gap": from_ground[1:3].sum() + 2,
        "ground.gradient_ratio": (region.mean.gradient + 0.2) / (ground[4] + 0.2),
        "typical.objects": min(sureness.sum(), 30) + 1,
        **_under("image.map", _chance("scene", partition.whole.map.scene)),
    }
