"""Time and memory inside one process, on one thread."""

import copy
import cProfile
import math
import multiprocessing
import pstats
import re
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np
from skimage.measure import regionprops_table

import segtool
from scripts.benchmark.bench import (
    LARGE_FILES,
    MAIN_PROFILES,
    area,
    labels_by,
    table,
    timed,
    warm_up,
)
from scripts.benchmark.peers import OPENCV
from scripts.scenes import many_objects
from segtool.images.image import ArrayImage
from segtool.images.read import read_for_profile
from segtool.outputs.kinds import KINDS
from segtool.outputs.regions.table import measure_regions
from segtool.outputs.render import render
from segtool.profiles.load import load_profile

GEOPACKAGE = "polygons, as a GeoPackage"
OBJECT_PITCH = 14  # gives 100,000 objects in 20 MP
# The functions of each stage. None calls one of another stage.
STAGES = {
    "Range mapping": ["map_plane", "whole"],
    "Gradient or edge weights": ["find_gradient", "edge_weights"],
    "Map network": ["_forward", "map_input"],
    "Markers and flood": ["flood_levels", "find_markers", "flood"],
    "Buckets": ["segment_graph"],
    "Region graph": ["label_pieces", "find_boundaries", "build_region_graph"],
    "Reliable edges": ["label_reliable_edges"],
    "Learned cues": [
        "pixel_channels",
        "with_region_cues",
        "pyramid",
        "describe_edges",
        "score_edges",
    ],
    "Merging": ["run", "trace_votes"],
}
REGION_PROPERTIES = [
    *("label", "area", "centroid", "bbox", "perimeter", "eccentricity", "orientation"),
    *("axis_major_length", "axis_minor_length"),
    *("intensity_mean", "intensity_std", "intensity_min", "intensity_max"),
]


def large(bench):
    methods, path = [*MAIN_PROFILES, "photo", "srm", OPENCV], bench.scratch / "image.npy"
    for name in LARGE_FILES:
        image = bench.photograph(name)
        np.save(path, image)
        warm_up(methods, image)
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
            runs = {method: fresh.apply(_time_and_peak, (method, path)) for method in methods}
        rows = {
            method: {
                "seconds": seconds,
                "speed / OpenCV's": runs[OPENCV][0] / seconds,
                "peak bytes per pixel": peak / area(image),
            }
            for method, (seconds, peak) in runs.items()
        }
        yield table(f"The {name} photograph, one thread, warm", "Method", rows)


def _time_and_peak(method, path):
    """The peak is above the idle process, and includes the image itself."""

    def memory(field):
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    cv2.setNumThreads(1)
    labels_by(method, np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8))
    idle = memory("VmRSS")
    seconds, _ = timed(labels_by, method, np.load(path))
    return seconds, memory("VmHWM") - idle


def _hard_cases(bench, pixels):
    yield "photograph", bench.photograph("20 MP", pixels)
    side = math.isqrt(bench.shrunk(pixels))
    rows, columns = np.ogrid[:side, :side]
    yield "flat", np.full((side, side), 128, np.uint8)
    yield "noise", np.random.default_rng(0).integers(256, size=(side, side, 3), dtype=np.uint8)
    yield "checkerboard, 8 px", np.uint8((rows // 8 + columns // 8) % 2 * 255)
    yield "stripes, 2 px", np.tile(np.uint8(columns // 2 % 2 * 255), (side, 1))
    yield "small objects", many_objects(side // OBJECT_PITCH, OBJECT_PITCH)[0]


def hard(bench):
    warm_up(MAIN_PROFILES, bench.photograph("20 MP"))
    small, big = (
        {
            name: {
                profile: 1e9 * timed(labels_by, profile, image, repeats=2)[0] / area(image)
                for profile in MAIN_PROFILES
            }
            for name, image in _hard_cases(bench, pixels)
        }
        for pixels in (2_000_000, 20_000_000)
    )
    yield table("Nanoseconds per pixel at 2 MP", "Image", small)
    growth = {name: _ratios(big[name], small[name]) for name in small}
    yield table("Time per pixel at 20 MP / that at 2 MP", "Image", growth)

    field, _ = many_objects(math.isqrt(bench.shrunk(10_000)))
    cases = {"default, never reduced": ("default", {"scale.reduce": "never"})}
    rows = {}
    for name, (profile, overrides) in ({p: (p, {}) for p in MAIN_PROFILES} | cases).items():
        photographs = (bench.photograph(large, 4_000_000) for large in LARGE_FILES)
        objects, *others = (
            timed(labels_by, profile, image, overrides, repeats=2)[0]
            for image in (field, *photographs)
        )
        rows[name] = {"seconds": objects, "time / a photograph's": objects / fmean(others)}
    yield table("10,000 objects on one background in 4 MP", "Profile", rows)


def _ratios(row, base):
    return {column: row[column] / base[column] for column in row}


def inputs(bench):
    image = bench.photograph("12 MP", 2_000_000)
    noise = np.random.default_rng(0).integers(16, size=image.shape, dtype=np.uint16)
    deep = 16 * image.astype(np.uint16) + noise
    rows, columns = np.indices(image.shape[:2])
    cases = {
        "8-bit RGB": (image, None),
        "8-bit grey": (image[..., 1].copy(), None),
        "16-bit RGB": (deep, None),
        "float RGB": (np.float32(deep / 4095), None),
        "six 16-bit bands": (np.dstack([deep, deep[:, ::-1]]), None),
        "RGB, a fifth masked": (image, (rows + columns) % 200 >= 40),
    }
    opencv, _ = timed(labels_by, OPENCV, image)
    speeds = {
        name: {
            profile: opencv / timed(labels_by, profile, pixels, mask=mask, repeats=2)[0]
            for profile in MAIN_PROFILES
        }
        for name, (pixels, mask) in cases.items()
    }
    yield table("Speed on a 2 MP photograph / OpenCV's on its 8-bit RGB", "Input", speeds)


def stages(bench):
    images = [example.pixels for example in bench.examples("bsds500/val")[::2]]
    warm_up(MAIN_PROFILES, images[0])
    rows = {stage: {} for stage in [*STAGES, "The rest", "All"]}
    for profile in MAIN_PROFILES:
        with cProfile.Profile() as profiler:
            for image in images:
                labels_by(profile, image)
        calls = pstats.Stats(profiler).stats.items()
        spent = [
            (name, 1000 * times[3] / len(images))
            for (file, _, name), times in calls
            if file.startswith(segtool.__path__[0])
        ]
        for stage, functions in {**STAGES, "All": ["segment", "labels"]}.items():
            rows[stage][profile] = math.fsum(ms for name, ms in spent if name in functions)
        rows["The rest"][profile] = rows["All"][profile] - sum(rows[s][profile] for s in STAGES)
    yield table("Milliseconds per validation photograph, under the profiler", "Stage", rows)


def writers(bench):
    rows = {name: {} for name in ("default segmentation", *KINDS, GEOPACKAGE)}
    landsat = read_for_profile(bench.data / "files/given/stars_L7_ETMs.tif", load_profile())
    small = bench.examples("bsds500/val")[0].pixels
    for size, pixels, repeats in (("0.15 MP", small, 5), ("12 MP", bench.photograph("12 MP"), 2)):
        image = ArrayImage(pixels[None], colour=True)
        seconds = {"default segmentation": timed(labels_by, "default", pixels, repeats=repeats)[0]}
        result = segtool.segment(pixels)
        _ = result.labels  # counted in the segmentation
        mapped = ArrayImage(pixels[None], colour=True, georeference=landsat.header.georeference)
        jobs = {kind: (kind, image) for kind in KINDS} | {GEOPACKAGE: ("polygons", mapped)}
        for name, job in jobs.items():
            # A copy that shares the labels, but nothing that another writer has computed.
            seconds[name] = min(timed(render, *job, [copy.copy(result)])[0] for _ in range(repeats))
        for name, taken in seconds.items():
            rows[name][f"{size}, ms"] = 1000 * taken
            rows[name][f"{size}, share"] = taken / seconds["default segmentation"]
    yield table("Writers, against the segmentation of the same image", "Output", rows)

    pixels = bench.photograph("12 MP", 2_000_000)
    image = ArrayImage(pixels[None], colour=True)
    result = segtool.segment(pixels, "landcover", {"regions": bench.shrunk(5000)})
    labels = result.labels
    ours, _ = timed(lambda: measure_regions(result, image), repeats=3)
    theirs, _ = timed(regionprops_table, labels, pixels, REGION_PROPERTIES)
    yield (
        f"The table of {labels.max():,} regions takes {1000 * ours:.0f} ms: "
        f"{theirs / ours:.1f} times as fast as `regionprops_table`."
    )
