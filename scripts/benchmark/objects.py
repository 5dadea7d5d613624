"""How well objects are found and counted."""

from itertools import islice
from statistics import fmean

import numpy as np

import segtool
from scripts.benchmark.bench import table, timed, warm_up
from scripts.benchmark.peers import OPENCV, OTSU, PEERS
from scripts.object_sets import CHANGES, SIX, UNSEEN, labelled_images, objects_f1
from segtool.evaluation.overlap import object_f1, overlap_table
from segtool.pipelines.working_image import to_working_image
from segtool.profiles.load import load_profile

PROFILES = ("objects", "default")
MOST_CHANGED_PIXELS = 300_000  # of an image that is then made 36 times as large


def _scores(pixels, truth):
    """Each row's F1 and seconds. The peers are given the 8-bit image that segtool works on."""
    eight_bits = to_working_image(
        pixels, None, load_profile().input, colour=pixels.shape[2] == 3
    ).pixels
    for profile in PROFILES:
        seconds, result = timed(_segmented, pixels, profile)
        yield profile, objects_f1(result.objects, truth), seconds
    yield "default, all its regions", object_f1(overlap_table(result.labels, truth)), seconds
    seconds, found = timed(PEERS[OTSU], eight_bits)
    yield OTSU, objects_f1(found, truth), seconds
    seconds, found = timed(PEERS[OPENCV], eight_bits)
    yield f"{OPENCV}, all its regions", object_f1(overlap_table(found, truth)), seconds


def _segmented(pixels, profile):
    result = segtool.segment(pixels, profile)
    _ = result.objects
    return result


def all_sets(bench):
    warm_up([*PROFILES, OTSU], bench.photograph("12 MP"))
    rows, times = {}, {}
    for name, folder in (SIX | UNSEEN | {"generated": "counts"}).items():
        scores = {}
        for _, pixels, truth in islice(labelled_images(bench.data / folder), bench.shrunk(50)):
            for method, f1, seconds in _scores(pixels, truth):
                scores.setdefault(method, []).append(f1)
                times[method] = times.get(method, 0) + seconds * (name in SIX)
        for method, values in scores.items():
            row = rows.setdefault(method, {})
            row[name] = fmean(values)
            if name == list(SIX)[-1]:
                row["mean of six"] = fmean(row.values())
    for method, row in rows.items():
        row["speed / Otsu's"] = times[OTSU] / times[method]
    yield table("Object F1", "Method", rows)


def steadiness(bench):
    images = [
        pixels
        for folder in SIX.values()
        for _, pixels, truth in islice(labelled_images(bench.data / folder), 0, None, 3)
        if truth.size <= MOST_CHANGED_PIXELS and len(np.unique(truth)) > 20
    ][: bench.shrunk(50)]
    rows, counts = {}, np.array([segtool.segment(image).object_count for image in images])
    for name, (change, copies) in CHANGES.items():
        changed = [segtool.segment(change(image)).object_count for image in images]
        errors = np.abs(np.array(changed) / copies / counts - 1)
        rows[name] = {
            "images within 10%": f"{np.sum(errors <= 0.1)} of {len(images)}",
            "median change": f"{np.median(errors):.1%}",
            "largest": f"{errors.max():.1%}",
        }
    yield table("How far counts move", "Change", rows)
