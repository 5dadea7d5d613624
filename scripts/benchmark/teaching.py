"""How well, and how fast, `segtool train` learns from complete truth and from a few outlines."""

import json
import subprocess
import sys
import time
from statistics import fmean

import cv2
import numpy as np

import segtool
from scripts.benchmark.bench import table
from scripts.benchmark.commands import SEGTOOL
from scripts.object_sets import SIX, UNSEEN, labelled_images, objects_f1

OUTLINES, DRAWS, LEAST_AREA = 20, 3, 20


def teaching(bench):
    rows = {}
    for name, folder in UNSEEN.items():
        source, scored = (bench.data / folder).with_name("train"), _scored(bench, folder)
        profile, taken = _train(bench, source / "images", source / "truth")
        rows[name] = {
            "Images": len(list((source / "images").iterdir())),
            "`default`": _f1("default", scored),
            "Trained": _f1(profile, scored),
            "Seconds": taken,
        }
    yield table("From complete truth", "F1 of `objects`", rows)

    rows = {}
    for name, folder in ({"membranes": UNSEEN["membranes"]} | SIX).items():
        source = bench.data / ("unseen" if name in UNSEEN else "objects") / name / "train"
        scored, draws = _scored(bench, folder), range(1 if bench.quick else DRAWS)
        trained = [
            _train(bench, *_few_outlines(bench, source, draw), "--partial") for draw in draws
        ]
        scores = [_f1(profile, scored) for profile, _ in trained]
        rows[name] = {
            "`default`": _f1("default", scored),
            "Trained": fmean(scores),
            "Worst draw": min(scores),
            "Refused": sum(profile == "default" for profile, _ in trained),
            "Seconds": fmean(taken for _, taken in trained),
        }
    yield table(f"From {OUTLINES} outlines in one image", "F1 of `objects`", rows)


def _scored(bench, folder):
    return list(labelled_images(bench.data / folder))[: 2 if bench.quick else None]


def _few_outlines(bench, source, draw):
    """A random image that has enough objects, and a label image with only some of them."""
    rng = np.random.default_rng(draw)
    for image in rng.permutation(sorted((source / "images").iterdir())):
        labels = cv2.imread(str(source / "truth" / f"{image.stem}.png"), cv2.IMREAD_UNCHANGED)
        objects = np.flatnonzero(np.bincount(labels.ravel())[1:] >= LEAST_AREA) + 1
        if len(objects) >= OUTLINES:
            break
    path = bench.scratch / "outlines.png"
    cv2.imwrite(str(path), labels * np.isin(labels, rng.permutation(objects)[:OUTLINES]))
    return image, path


def _train(bench, images, truth, *options):
    """The profile that a user is left with, which is `default` after a refusal, and the seconds."""
    out = bench.scratch / f"model-{len(list(bench.scratch.iterdir()))}"
    command = [sys.executable, *SEGTOOL, "train", images, "--truth", truth, "-o", out, "--json"]
    start = time.perf_counter()
    result = subprocess.run([*command, *options], capture_output=True, text=True)
    taken = time.perf_counter() - start
    if result.returncode not in (0, 1):
        result.check_returncode()
    return json.loads(result.stdout)["profile"] or "default", taken


def _f1(profile, scored):
    return fmean(
        objects_f1(segtool.segment(pixels, profile).objects, truth) for _, pixels, truth in scored
    )
