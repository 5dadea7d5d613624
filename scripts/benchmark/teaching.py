"""How well, and how fast, `segtool train` learns from complete truth, outlines and strokes."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np
import tifffile

import segtool
from scripts.benchmark.bench import table, timed
from scripts.benchmark.commands import SEGTOOL, peak_memory
from scripts.object_sets import SIX, UNSEEN, labelled_images, objects_f1, read_pixels
from scripts.parcels import crop_shapes, parcels, shares_right

OUTLINES, LEAST_AREA = 20, 20
NOISE = 12  # grey levels
LANDSAT = "files/given/stars_L7_ETMs.tif"
# Model-labelled: x and y at both ends of each stroke, in pixels.
LANDSAT_STROKES = {
    "forest": "30 20 40 50, 75 110 115 125, 140 140 170 155, 205 195 222 200, 280 8 305 25",
    "town": "280 85 300 125, 165 235 190 245, 60 320 110 330, 250 160 280 175, 90 190 115 185",
    "water": "325 150 320 190, 300 280 280 320, 340 75 335 115, 240 330 250 345, 330 300 340 340",
}


def teaching(bench):
    rows = {}
    for name, folder in UNSEEN.items():
        source, scored = _training_set(bench, name), _scored(bench, folder)
        profile = _train(bench, source / "images", source / "truth")
        rows[name] = {
            "Images": len(list((source / "images").iterdir())),
            "`default`": _f1("default", scored),
            "Trained": _f1(profile, scored),
            "Trained, with noise added": _f1(profile, _with_noise(scored)),
        }
    yield table("From complete truth", "F1 of `objects`", rows)
    yield _outlines_table(bench, {"membranes": UNSEEN["membranes"]}, draws=5)
    yield _few_nuclei(bench)
    yield _strokes(bench)


def outlines(bench):
    yield _outlines_table(bench, SIX, draws=3)


def training_time(bench):
    jobs = {
        f"1 with {OUTLINES} outlines": (*_few_outlines(bench, "membranes", 0), "--partial"),
        **{f"{count} with complete truth": _copies(bench, count) for count in (1, 20)},
    }
    _train(bench, *next(iter(jobs.values())))  # compiles
    rows = {name: {"Seconds": timed(_train, bench, *job)[0]} for name, job in jobs.items()}
    yield table("Time to train", "Images", rows)


def training_memory(bench):
    """The fewer images already fill the sample that is fitted."""
    rows = {}
    for count in (125, 500):
        command = _command(bench, *_copies(bench, count), "--force", "--quiet")
        rows[str(count)] = {"Peak GB": peak_memory(command) / 1e9}
    yield table("Memory to train", "Images with complete truth", rows)


def _copies(bench, count):
    """A folder of so many membrane images, which holds their truth too."""
    source, folder = _training_set(bench, "membranes"), bench.scratch / str(count)
    files = sorted((source / "images").iterdir())
    folder.mkdir()
    for number in range(bench.shrunk(count)):
        file = files[number % len(files)]
        shutil.copy(file, folder / f"{number}.png")
        shutil.copy(source / "truth" / file.name, folder / f"{number}_mask.png")
    return folder, folder


def _outlines_table(bench, sets, draws):
    rows = {}
    for name, folder in sets.items():
        scored = _scored(bench, folder)
        trained = [
            _train(bench, *_few_outlines(bench, name, draw), "--partial")
            for draw in range(1 if bench.quick else draws)
        ]
        scores = [_f1(profile, scored) for profile in trained]
        rows[name] = {
            "`default`": _f1("default", scored),
            f"Trained, mean of {draws} draws": fmean(scores),
            "Worst draw": min(scores),
            "Refused": trained.count("default"),
        }
    return table(f"From {OUTLINES} outlines in one image", "F1 of `objects`", rows)


def _few_nuclei(bench):
    source, rows = bench.data / "partial", {}
    profile = _train(bench, source / "images", source / "truth", "--partial")
    for path in sorted((source / "images").iterdir()):
        pixels = read_pixels(path)
        rows[path.stem] = {
            "Outlined": len(np.unique(tifffile.imread(source / "truth" / path.name))) - 1,
            "`default`": segtool.segment(pixels).object_count,
            "Trained": segtool.segment(pixels, profile).object_count,
        }
    title = "Nuclei counted, from a few outlines in each of six images"
    return table(title + " (refused)" * (profile == "default"), "Image", rows)


def _strokes(bench):
    strokes = [
        {"label": name, "shape_type": "line", "points": ends.tolist()}
        for name, text in LANDSAT_STROKES.items()
        for ends in np.array(text.replace(",", "").split(), int).reshape(-1, 2, 2)
    ]
    pixels = read_pixels(bench.data / LANDSAT)
    result = segtool.segment(pixels, _train_on_shapes(bench, bench.data / LANDSAT, strokes))
    plain = _plain_land_cover(pixels)
    agreement = np.mean((np.take(result.classes, result.labels) == plain)[plain != 0])

    (image, field), path = parcels(0), bench.scratch / "parcels.tif"
    tifffile.imwrite(path, image, planarconfig="contig", photometric="minisblack")
    profile = _train_on_shapes(bench, path, crop_shapes(field))
    others = map(parcels, range(1, 6))
    shares = [shares_right(segtool.segment(image, profile), field) for image, field in others]
    regions, area = np.mean(shares, axis=0)
    return (
        f"With five strokes each of forest, town and water, a Landsat scene's map of "
        f"{result.regions} regions agrees with spectral indices on {agreement:.1%} of the "
        f"{np.mean(plain != 0):.0%} of its pixels where those are clear. With five for each of "
        f"four crops in a generated scene, {regions:.1%} of the regions of five other scenes are "
        f"right, and {area:.1%} of their pixels."
    )


def _plain_land_cover(pixels):
    """1 forest, 2 town or 3 water, by the NDVI and MNDWI of Landsat 7's bands, or 0 if unclear."""
    _, green, red, near, short, _ = np.moveaxis(pixels.astype(float), 2, 0)
    vegetation, wetness = (near - red) / (near + red), (green - short) / (green + short)
    return np.select([wetness > 0.4, vegetation > 0.25, vegetation < 0], [3, 1, 2])


def _training_set(bench, name):
    return bench.data / ("unseen" if name in UNSEEN else "objects") / name / "train"


def _scored(bench, folder):
    return list(labelled_images(bench.data / folder))[: 2 if bench.quick else None]


def _with_noise(scored):
    rng = np.random.default_rng(0)
    for name, pixels, truth in scored:
        yield name, np.uint8(rng.normal(pixels, NOISE).round().clip(0, 255)), truth


def _few_outlines(bench, name, draw):
    """A random image that has enough objects, and a label image with only some of them."""
    rng, source = np.random.default_rng(draw), _training_set(bench, name)
    for image in rng.permutation(sorted((source / "images").iterdir())):
        labels = cv2.imread(str(source / "truth" / f"{image.stem}.png"), cv2.IMREAD_UNCHANGED)
        objects = np.flatnonzero(np.bincount(labels.ravel())[1:] >= LEAST_AREA) + 1
        if len(objects) >= OUTLINES:
            break
    path = bench.scratch / "outlines.png"
    cv2.imwrite(str(path), labels * np.isin(labels, rng.permutation(objects)[:OUTLINES]))
    return image, path


def _train_on_shapes(bench, image, shapes):
    path = bench.scratch / "shapes.json"
    path.write_text(json.dumps({"shapes": shapes}))
    return _train(bench, image, path, "--partial")


def _command(bench, images, truth, *options):
    out = Path(tempfile.mkdtemp(dir=bench.scratch))
    return (*SEGTOOL, "train", images, "--truth", truth, "-o", out, "-j", "2", *options)


def _train(bench, images, truth, *options):
    """The profile that a user is left with, which is `default` after a refusal."""
    command = [sys.executable, *_command(bench, images, truth, "--json", *options)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if not result.stdout:
        result.check_returncode()
    return json.loads(result.stdout)["profile"] or "default"


def _f1(profile, scored):
    return fmean(
        objects_f1(segtool.segment(pixels, profile).objects, truth) for _, pixels, truth in scored
    )
