"""Video and stacks: how well planes are linked, and how fast and in how much memory clips run."""

import itertools
import resource
import tempfile
from pathlib import Path

import cv2
import numpy as np
import tifffile

from scripts import moving_scenes
from scripts.benchmark import opencv_script, peers
from scripts.benchmark.bench import table
from scripts.benchmark.commands import SEGTOOL, peak_memory, python, seconds
from scripts.reproduce.study import ROOT
from segtool.evaluation.linked import score_linked
from segtool.evaluation.scores import pool
from segtool.store.records import read_record

SIZE = (640, 360)
MODELS = ("default", "objects")
Z_STEPS = {"3D object F1": 1, "F1, every 2nd plane": 2, "F1, every 3rd plane": 3}
# Seeds that took no part in choosing the rules of linking.
SEEDS = range(100, 104)
MOVING = {
    "12 cells": {},
    "30 cells, crowded": {"count": 30},
    "Twice as fast": {"speed": 8},
}


def linking(bench):
    yield _nuclei_in_3d(bench)
    yield _tracks(bench)
    yield _fixed_camera(bench)


def _linked(bench, stacks, profile, axes):
    """Each stack's `linked` and record, from one run."""
    folder = Path(tempfile.mkdtemp(dir=bench.scratch))
    (folder / "in").mkdir()
    for at, stack in enumerate(stacks):
        colours = "rgb" if stack.ndim == 4 else "minisblack"
        tifffile.imwrite(folder / f"in/{at}.tif", stack, photometric=colours)
    options = ("-p", profile, "--save", "linked", "--set", f"input.axes={axes}", "-q")
    python(*SEGTOOL, "run", folder / "in", "-o", folder / "out", *options)
    records = [read_record(folder / "out", f"{at}.tif") for at in range(len(stacks))]
    return [(tifffile.imread(folder / "out" / each.file("linked")), each) for each in records]


def _nuclei_in_3d(bench):
    stack, truth = (
        tifffile.imread(bench.data / f"stacks/nuclei-3d{part}.tif") for part in ("", "-truth")
    )
    thinned = [stack[::step] for step in Z_STEPS.values()]
    found = {f"`{name}`": [own for own, _ in _linked(bench, thinned, name, "z")] for name in MODELS}
    found["3D Otsu + distance watershed"] = [*map(peers.otsu_and_watershed_3d, thinned)]
    rows = {}
    for name, results in found.items():
        rows[name] = {"objects": len(np.unique(results[0])) - 1}
        for (title, step), labels in zip(Z_STEPS.items(), results, strict=True):
            rows[name][title] = score_linked(labels[None], truth[None, ::step]).means["linked_f1"]
    return table(f"A Z stack of {len(np.unique(truth)) - 1} nuclei", "Method", rows)


def _tracks(bench):
    rows = {}
    for (title, scene), profile in itertools.product(MOVING.items(), MODELS):
        made = [moving_scenes.moving_cells(seed, **scene) for seed in SEEDS[: bench.shrunk(4)]]
        found = _linked(bench, [pictures for pictures, _, _ in made], profile, "t")
        pairs = zip(found, made, strict=True)
        measures = pool(score_linked(own[0], true[1]) for own, true in pairs).measures()
        rows[f"{title}, `{profile}`"] = {
            "link precision": measures["link_precision"],
            "link recall": measures["link_recall"],
            "divisions": sum(len(record.parents) for _, record in found) // 2,
            "true divisions": sum(len(parents) for _, _, parents in made) // 2,
        }
    return table("Generated cells that move, touch, divide and vanish", "Scene", rows)


def _fixed_camera(bench):
    names = ("astronaut", "coffee", "rocket", "tissue")
    paths = (str(ROOT / f"sample_images/{name}.jpg") for name in names)
    pictures = (cv2.imread(path, cv2.IMREAD_COLOR_RGB) for path in paths)
    resized = (cv2.resize(picture, SIZE, interpolation=cv2.INTER_AREA) for picture in pictures)
    clips = [moving_scenes.fixed_camera(each, bench.shrunk(20, 3), 4, SEEDS[0]) for each in resized]
    rows = {}
    for profile in ("default", "graph-srm"):
        found = zip(names, _linked(bench, clips, profile, "t"), strict=True)
        rows[f"`{profile}`"] = {name: (own[1:] == own[:-1]).mean() for name, (own, _) in found}
    title = "Share of pixels that keep their number, with a fixed camera and noise of 4 grey levels"
    return table(title, "Profile", rows)


def video(bench):
    frames = bench.shrunk(600)
    clip = _long_clip(bench, frames)
    python(*_run(bench, _long_clip(bench, 3), "linked"))  # compiles
    commands = {"OpenCV script": (opencv_script.__file__, clip, bench.scratch / "theirs", 2)}
    for kinds in ("labels", "labels,linked", "labels,overlay", "labels,overlay,linked"):
        commands[f"`graph-srm --save {kinds}`"] = _run(bench, clip, kinds)
    taken = {name: _wall_and_cpu(command) for name, command in commands.items()}
    rows = {
        name: {
            "seconds": wall,
            "speed / OpenCV's": taken["OpenCV script"][0] / wall,
            "CPU seconds": cpu,
        }
        for name, (wall, cpu) in taken.items()
    }
    yield table(f"{frames} frames of 640 x 360 on two cores, as whole commands", "Command", rows)


def long_video(bench):
    python(*_run(bench, _long_clip(bench, 3), "overlay,linked"))  # The compiler must not count.
    rows = {}
    for frames in (bench.shrunk(1000), bench.shrunk(10_000)):
        peak = peak_memory(_run(bench, _long_clip(bench, frames), "overlay,linked"))
        rows[f"{frames:,}"] = {"peak MB, all processes": round(peak / 1e6)}
    yield table("`graph-srm --save overlay,linked` on 640 x 360 video", "Frames", rows)


def _run(bench, clip, kinds):
    out = tempfile.mkdtemp(dir=bench.scratch)
    return (*SEGTOOL, "run", clip, "-o", out, "-p", "graph-srm", "-j", 2, "--save", kinds, "-q")


def _wall_and_cpu(command):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    return seconds(*command), used() - before


def _long_clip(bench, frames):
    """A second of film, played forwards and backwards."""
    capture = cv2.VideoCapture(str(bench.data / "formats/video/big_buck_bunny_432_433.webm"))
    film = []
    while (frame := capture.read()[1]) is not None:
        film.append(cv2.resize(frame, SIZE, interpolation=cv2.INTER_AREA)[..., ::-1])
    played = itertools.islice(itertools.cycle(film + film[-2:0:-1]), frames)
    return moving_scenes.write_clip(bench.scratch / f"{frames}.mp4", played)
