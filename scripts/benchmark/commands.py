"""Whole processes, as a user starts them."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import psutil
import tifffile

from scripts.benchmark import opencv_script
from scripts.benchmark.bench import LARGE_FILES, MAIN_PROFILES, area, table, timed

SEGTOOL = ("-m", "segtool")
TILE = 512


def python(*arguments, status=0, **environment):
    """Run Python to its end, and return what it printed."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode != status:
        raise subprocess.CalledProcessError(done.returncode, command, done.stdout, done.stderr)
    return done.stdout


def seconds(*arguments, **options):
    return timed(python, *arguments, **options)[0]


def run_command(source, out, profile="default", jobs=2):
    return (*SEGTOOL, "run", source, "-o", out, "-p", profile, "-j", jobs, "--save", "labels", "-q")


def time_run(bench, source, profile="default", jobs=2, **options):
    """The seconds of a run into a new folder, and that folder."""
    out = Path(tempfile.mkdtemp(dir=bench.scratch))
    return seconds(*run_command(source, out, profile, jobs), **options), out


def copied(files, folder):
    folder.mkdir()
    for file in files:
        shutil.copy(file, folder)
    return folder


def photographs(bench, count, name="photographs"):
    files = sorted(
        bench.data.glob("bsds500/*/images/*.jpg"), key=lambda file: file.parts[-3] != "val"
    )
    files = [file for file in files if file.parts[-3] in ("val", "train")]
    return copied(files[: bench.shrunk(count, least=min(count, 4))], bench.scratch / name)


def tiny_images(bench, count):
    folder = bench.scratch / f"tiny-{count}"
    _, png = cv2.imencode(".png", cv2.circle(np.zeros((32, 32), np.uint8), (16, 16), 9, 200, -1))
    for number in range(bench.shrunk(count)):
        (folder / str(number // 1000)).mkdir(parents=True, exist_ok=True)
        (folder / str(number // 1000) / f"{number}.png").write_bytes(png)
    return folder


def saved_photograph(bench):
    """The 12 MP photograph as a TIFF, and its pixels."""
    path, image = bench.scratch / "12MP.tif", bench.photograph("12 MP")
    tifffile.imwrite(path, image, tile=(TILE, TILE))
    return path, image


def batch(bench):
    folder, rows = photographs(bench, 300), {}
    script = seconds(opencv_script.__file__, folder, bench.scratch / "opencv", 2)
    long = bench.scratch / "long"
    for copy in range(5):
        shutil.copytree(folder, long / str(copy))
    for profile in MAIN_PROFILES:
        time_run(bench, next(folder.iterdir()), profile)  # compiles
        taken, _ = time_run(bench, folder, profile)
        one, two = (time_run(bench, long, profile, jobs)[0] for jobs in (1, 2))
        rows[profile] = {
            "seconds": taken,
            "speed / the script's": script / taken,
            "two workers' speed / one's, on 1,500": one / two,
        }
    title = f"300 photographs on two cores; a joblib + OpenCV script takes {script:.1f} s"
    yield table(title, "Profile", rows)

    (path, _), rows, same = saved_photograph(bench), {}, True
    for profile in MAIN_PROFILES:
        (one, first), (two, second) = (
            min(time_run(bench, path, profile, jobs) for _ in range(3)) for jobs in (1, 2)
        )
        same &= np.array_equal(
            *(tifffile.imread(next(out.glob("labels/*"))) for out in (first, second))
        )
        alone, shared = (
            json.loads(next(out.glob("records/*")).read_text())["times"]["segment"]
            for out in (first, second)
        )
        rows[profile] = {
            "one core, s": one,
            "two cores, s": two,
            "two cores' speed / one's, segmenting only": alone / shared,
        }
    yield table(
        f"The 12 MP photograph alone: {'the same' if same else 'DIFFERENT'} labels", "Profile", rows
    )


def startup(bench):
    folder, rows, repeats = photographs(bench, 1), {}, 2 if bench.quick else 9
    script = seconds(opencv_script.__file__, folder, bench.scratch / "opencv", 1, repeats=repeats)
    for profile in ["graph-srm"] if bench.quick else MAIN_PROFILES:
        cache = {"SEGTOOL_CACHE_DIR": str(bench.scratch / f"cache-{profile}")}
        first, *later = (time_run(bench, folder, profile, **cache)[0] for _ in range(1 + repeats))
        rows[profile] = {
            "first run, s": first,
            "later, s": min(later),
            "time / the script's": min(later) / script,
        }
    yield table(f"One small photograph; the OpenCV script takes {script:.2f} s", "Profile", rows)

    tiny, large = tiny_images(bench, 10_000), bench.data / "files/large" / LARGE_FILES["20 MP"]
    first_run, out = time_run(bench, tiny)
    refuse = (*run_command(large, bench.scratch / "refused"), "--set", "input.max_megapixels=0.01")
    # A quick check goes on with the cache that it has begun.
    cache = cache if bench.quick else {"SEGTOOL_CACHE_DIR": str(bench.scratch / "cache")}
    compile_ahead = (*SEGTOOL, "compile", "-j", 2, *(["-p", "graph-srm"] if bench.quick else []))
    taken = {
        "`segtool compile` on two cores": seconds(*compile_ahead, **cache),
        '`python -c "import click"`': seconds("-c", "import click", repeats=9),
        "`segtool --help`": seconds(*SEGTOOL, "--help", repeats=9),
        "Refusing an image above the pixel limit": seconds(*refuse, status=1),
        "10,000 tiny images": first_run,
        "The same, up to date": seconds(*run_command(tiny, out), repeats=2),
        "Their report": seconds(*SEGTOOL, "report", out),
    }
    yield _seconds_table("Small jobs", taken)


def other_commands(bench):
    folder, truth = photographs(bench, 100), bench.data / "bsds500/val/truth"
    time_run(bench, next(folder.iterdir()))  # compiles
    run, out = time_run(bench, folder)
    export = (*SEGTOOL, "export", out)
    taken = {
        "`run`": run,
        "`eval`, all measures": seconds(*SEGTOOL, "eval", out, "--truth", truth),
        "`report`": seconds(*SEGTOOL, "report", out),
        "`export --table`": seconds(*export, "--table", bench.scratch / "table.csv", repeats=2),
        "`export --coco`": seconds(*export, "--coco", bench.scratch / "coco.json", repeats=2),
    }
    yield _seconds_table("100 validation photographs on two cores", taken)

    few, values = photographs(bench, 40, "few"), [f"{0.3 + 0.05 * step:.2f}" for step in range(10)]
    sweep = (*SEGTOOL, "sweep", few, "-o", bench.scratch / "sweep", "-j", 2, "--save", "labels")
    together = seconds(*sweep, "--vary", f"merge.detail={','.join(values)}")
    apart = sum(
        seconds(*run_command(few, bench.scratch / value), "--set", f"merge.detail={value}")
        for value in values
    )
    yield (
        f"A sweep of ten values of `merge.detail` over 40 photographs takes {together:.1f} s: "
        f"{together / apart:.2f} of the time of ten runs."
    )


def train(bench):
    files, truth = sorted((bench.data / "nuclei/images").iterdir()), bench.data / "nuclei/truth"
    taught = copied(files[: bench.shrunk(20, least=5)], bench.scratch / "taught")
    unseen = copied(files[-bench.shrunk(22, least=2) :], bench.scratch / "unseen")
    taken = seconds(*SEGTOOL, "train", taught, "--truth", truth, "-o", bench.scratch / "model")

    def object_f1(profile):
        _, out = time_run(bench, unseen, profile)
        return json.loads(python(*SEGTOOL, "eval", out, "--truth", truth, "--json"))["object_f1"]

    before, after = map(object_f1, ("default", bench.scratch / "model/profile.yaml"))
    yield (
        f"`train` on 20 nuclei images takes {taken:.0f} s, and moves object F1 on the other 22 "
        f"from {before:.3f} to {after:.3f}."
    )


def huge(bench):
    (small, image), path = saved_photograph(bench), bench.scratch / "huge.tif"
    side = 2000 if bench.quick else 20_000
    # Mirrored copies of the photograph, so that both images hold the same detail.
    down, across = (np.pad(np.arange(length), (0, side), "symmetric") for length in image.shape[:2])
    starts = range(0, side, TILE)
    tiles = (
        image[np.ix_(down[y : y + TILE], across[x : x + TILE])] for y in starts for x in starts
    )
    tifffile.imwrite(
        path, tiles, shape=(side, side, 3), dtype=np.uint8, tile=(TILE, TILE), photometric="rgb"
    )

    cases = {"12 MP": (small, area(image)), f"{side:,} x {side:,}": (path, side**2)}
    variants = {
        "default": ("default",),
        "default, never reduced": ("default", "--set", "scale.reduce=never"),
        "merge-c2": ("merge-c2",),
    }
    rows = {}
    for name, variant in variants.items():
        time_run(bench, small, variant[0])  # compiles
        rows |= {
            f"{name}, {size}": row for size, row in _growth(bench, cases, "pixel", *variant).items()
        }
    yield table("One RGB TIFF on two cores", "Profile and image", rows)


def many(bench):
    cases = {f"{count:,}": (tiny_images(bench, count), count) for count in (10_000, 100_000)}
    # The cheapest profile shows the cost of the batch itself best.
    time_run(bench, next(bench.scratch.rglob("*.png")), "graph-srm")  # compiles
    rows = _growth(bench, cases, "image", "graph-srm")
    yield table("Images of 32 x 32 pixels, `graph-srm` on two cores", "Images", rows)


def _growth(bench, cases, unit, profile="default", *options):
    """Rows for runs on sources of growing size. Each case is a source and its size in units."""
    rows, first_pace = {}, None
    for name, (source, size) in cases.items():
        command = run_command(source, tempfile.mkdtemp(dir=bench.scratch), profile)
        taken, peak = timed(peak_memory, (*command, *options))
        first_pace = first_pace or taken / size
        rows[name] = {
            "seconds": taken,
            f"relative time per {unit}": taken / size / first_pace,
            "peak GB": peak / 1e9,
        }
    return rows


def peak_memory(arguments):
    """Run Python, and sample the resident memory of it and its workers together."""
    process, peak = psutil.Popen([sys.executable, *map(str, arguments)]), 0
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args, stderr="")
    return peak


def _seconds_table(title, taken):
    return table(title, "Job", {name: {"ms": round(1000 * value)} for name, value in taken.items()})
