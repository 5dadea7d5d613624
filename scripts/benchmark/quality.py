"""How good the regions are."""

from statistics import fmean

import joblib
import numpy as np

from scripts.benchmark import opencv_script
from scripts.benchmark.bench import LARGE_FILES, labels_by, resized, table, timed, warm_up
from scripts.benchmark.peers import FELZENSZWALB, OPENCV, WATERSHED
from scripts.reproduce.study import USUAL_MEASURES
from segtool.evaluation.measures import score
from segtool.evaluation.scores import pool
from segtool.evaluation.truth import Truth
from segtool.images.read import read_for_profile
from segtool.pipelines.tiling.tiles import split
from segtool.profiles.layers import builtin_names
from segtool.profiles.load import load_profile


def measure(name, found, truths):
    """One measure, pooled over images."""
    pairs = zip(found, truths, strict=True)
    return pool(score(*pair, boundaries=False) for pair in pairs).measures()[name]


def validation(bench):
    examples = bench.examples("bsds500/val")
    profiles = [name for name in builtin_names() if name != "deep"]  # which has its own part
    yield side_by_side(examples, [*profiles, OPENCV, FELZENSZWALB])
    yield side_by_side(examples[::20], ["default", OPENCV, WATERSHED])

    as_opencv = {
        "graph": {
            "sigma": opencv_script.SIGMA,
            "k": opencv_script.K,
            "neighbors": 4,
            "premerge": 0,
        },
        "min_size": opencv_script.MIN_SIZE,
        "input.range": [0, 255],
    }
    found = (labels_by("graph", example.pixels, as_opencv) for example in examples)
    truths = (Truth([labels_by(OPENCV, example.pixels)]) for example in examples)
    distance = measure("vi", found, truths)
    yield f"With OpenCV's settings, `graph` is at a mean VI of {distance:.4f} from its partition."


def side_by_side(examples, methods):
    warm_up(methods, examples[0].pixels)
    # The methods take turns on each image, so that a slow moment of the machine hits them all.
    runs = [
        {method: timed(labels_by, method, each.pixels) for method in methods} for each in examples
    ]
    seconds = {method: fmean(run[method][0] for run in runs) for method in methods}
    rows = {}
    for method in methods:
        scores = joblib.Parallel(-1, prefer="threads")(
            joblib.delayed(score)(run[method][1], example.truth)
            for run, example in zip(runs, examples, strict=True)
        )
        measures = pool(scores).measures()
        rows[method] = {
            "ms": 1000 * seconds[method],
            "speed / OpenCV's": seconds[OPENCV] / seconds[method],
            **{name: measures[name] for name in USUAL_MEASURES},
        }
    return table(f"{len(examples)} validation photographs, one thread, warm", "Method", rows)


def scale(bench):
    examples = bench.examples("bsds500/val")
    truths = [example.truth for example in examples]
    photographs = {name: bench.photograph(name) for name in LARGE_FILES}
    coverings, counts = {}, {}
    for profile in ("default", "photo"):
        original = (labels_by(profile, example.pixels) for example in examples)
        # Scored at the centre of each original pixel.
        enlarged = (labels_by(profile, resized(each.pixels, 3))[1::3, 1::3] for each in examples)
        coverings[profile] = {
            "original": measure("covering", original, truths),
            "enlarged 3 times": measure("covering", enlarged, truths),
        }
        for name, image in photographs.items():
            copy = resized(image, 481 / max(image.shape))
            full, small = (int(labels_by(profile, each).max()) for each in (image, copy))
            counts[f"{profile}, {name}"] = {
                "full size": full,
                "481 px": small,
                "ratio": full / small,
            }
    yield table("Covering of the validation set", "Profile", coverings)
    yield table("Regions in the large photographs", "Profile", counts)

    scene = read_for_profile(
        bench.data / "files/given/stars_L7_ETMs.tif", load_profile("landcover")
    )
    areas = np.bincount(labels_by("landcover", scene.pixels[0]).ravel())[1:]
    shares = ", ".join(f"{share:.1%}" for share in np.sort(areas)[:-4:-1] / areas.sum())
    yield f"`landcover` finds {len(areas)} regions in a Landsat scene; the largest cover {shares}."


def seams(bench):
    image, size = bench.photograph("20 MP"), 128 if bench.quick else 1024
    tiles = split(image.shape[:2], size)
    cases = {
        "default": ("default", {}),
        "default, never reduced": ("default", {"scale.reduce": "never"}),
        "merge-c2": ("merge-c2", {}),
    }
    rows = {}
    for name, (profile, overrides) in cases.items():
        whole, tiled = (
            labels_by(profile, image, {**overrides, "tiling.size": side})
            for side in (max(image.shape), size)
        )
        rows[name] = {
            "VI from untiled": measure("vi", [tiled], [Truth([whole])]),
            "boundary on tile borders / elsewhere": _excess_on_borders(tiled, tiles),
            "the same, untiled": _excess_on_borders(whole, tiles),
        }
    yield table(f"The 20 MP photograph in tiles of {size} px", "Profile", rows)


def _excess_on_borders(labels, tiles):
    on_borders, everywhere = [], []
    for axis in (0, 1):
        share = (np.diff(labels, axis=axis) != 0).mean(axis=1 - axis)
        on_borders += [share[start - 1] for start in {tile[axis].start for tile in tiles} - {0}]
        everywhere += [*share]
    return float(np.mean(on_borders) / np.mean(everywhere))
