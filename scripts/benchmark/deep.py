"""What the pretrained network gains, and what it costs. Needs the extra `deep`."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

import segtool
from scripts.benchmark.bench import labels_by, table, timed
from scripts.benchmark.commands import SEGTOOL
from scripts.benchmark.peers import OPENCV
from scripts.benchmark.quality import side_by_side
from scripts.object_sets import UNSEEN, labelled_images, objects_f1

STARTS = ("default", "deep")
PHOTOGRAPHS, CLASSES = 4, 4
STROKES, STROKE_REACH = 3, 10  # for each class; and pixels on either side of a stroke's middle
IMAGES = 3


def deep(bench):
    examples = bench.examples("bsds500/val")
    yield side_by_side(examples, ["deep", "default", OPENCV])
    yield f"`deep` takes {cpu_time_ratio(examples[::10], 'deep'):.1f} times OpenCV's CPU time."


def cpu_time_ratio(examples, profile, overrides=None):
    """The profile's CPU time over OpenCV's."""

    def seconds(method):
        labels_by(method, examples[0].pixels, overrides)  # which loads what it needs
        start = time.process_time()
        for example in examples:
            labels_by(method, example.pixels, overrides)
        return time.process_time() - start

    return seconds(profile) / seconds(OPENCV)


def training(bench):
    examples = bench.examples("bsds500/val")[: bench.shrunk(PHOTOGRAPHS)]
    rows = {example.name: _from_strokes(bench, example) for example in examples}
    yield table(f"Share of pixels in the right class, from {STROKES} strokes each", "Photo", rows)
    rows = {name: _from_images(bench, name) for name in list(UNSEEN)[: bench.shrunk(len(UNSEEN))]}
    yield table(f"F1 of `objects`, from the complete truth of {IMAGES} images", "Set", rows)


def _from_strokes(bench, example):
    """The classes are the largest regions that one person drew."""
    truth, rng = example.truth.labels[0], np.random.default_rng(0)
    largest = np.argsort(-np.bincount(truth.ravel()))[:CLASSES]
    strokes, expected = [], np.zeros_like(truth)
    for region in largest:
        inside = cv2.erode(np.uint8(truth == region), np.ones((5, 2 * STROKE_REACH + 5), np.uint8))
        if inside.any():
            expected[truth == region] = number = int(expected.max()) + 1
            for y, x in rng.choice(np.argwhere(inside), STROKES).tolist():
                ends = [[x - STROKE_REACH, y], [x + STROKE_REACH, y]]
                strokes.append({"label": f"class {number}", "shape_type": "line", "points": ends})
    path = bench.scratch / "strokes.json"
    path.write_text(json.dumps({"shapes": strokes}))

    def share_right(profile):
        result = segtool.segment(example.pixels, profile)
        return np.mean((np.take(result.classes, result.labels) == expected)[expected != 0])

    image = bench.data / "bsds500/val/images" / example.name
    return _from_each_start(bench, share_right, image, "--truth", path, "--partial")


def _from_images(bench, name):
    source = bench.data / "unseen" / name / "train"
    scored = list(labelled_images(bench.data / UNSEEN[name]))[:IMAGES]

    def f1(profile):
        found = ((segtool.segment(pixels, profile).objects, truth) for _, pixels, truth in scored)
        return np.mean([objects_f1(*pair) for pair in found])

    images = sorted((source / "images").iterdir())[:IMAGES]
    return _from_each_start(bench, f1, *images, "--truth", source / "truth")


def _from_each_start(bench, measure, *arguments):
    row = {}
    for start in STARTS:
        out = Path(tempfile.mkdtemp(dir=bench.scratch))
        command = [sys.executable, *SEGTOOL, "train", *arguments, "-p", start, "-o", out, "--force"]
        seconds, _ = timed(subprocess.run, command, capture_output=True, text=True, check=True)
        row |= {f"From `{start}`": measure(out), f"Seconds from `{start}`": seconds}
    return row
