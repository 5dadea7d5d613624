"""`python -m scripts.benchmark DATA`. Needs Linux, OpenCV's contrib wheel, scikit-image, psutil."""

import importlib.metadata
import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import cv2

from scripts.benchmark import (
    commands,
    deep,
    landcover,
    objects,
    quality,
    readers,
    speed,
    stacks,
    teaching,
)
from scripts.benchmark.bench import Bench
from scripts.benchmark.vectors import environment_without_avx512, users_of_avx512
from scripts.reproduce.page import fill_in
from scripts.reproduce.study import ROOT

PAGE = ROOT / "docs/benchmarks.md"
USUAL_PARTS = {
    "validation": quality.validation,
    "objects": objects.all_sets,
    "steadiness": objects.steadiness,
    "scale": quality.scale,
    "seams": quality.seams,
    "landcover": landcover.against_orfeo,
    "large": speed.large,
    "hard": speed.hard,
    "inputs": speed.inputs,
    "readers": readers.readers,
    "stages": speed.stages,
    "writers": speed.writers,
    "batch": commands.batch,
    "startup": commands.startup,
    "commands": commands.other_commands,
    "train": commands.train,
    "teaching": teaching.teaching,
    "outlines": teaching.outlines,
    "training-time": teaching.training_time,
    "training-memory": teaching.training_memory,
    "linking": stacks.linking,
    "video": stacks.video,
}
PARTS = USUAL_PARTS | {"huge": commands.huge, "many": commands.many, "long": stacks.long_video}
PARTS |= {"deep": deep.deep, "deep-training": deep.training}  # which need the extra


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--part", "parts", type=click.Choice(PARTS), multiple=True, help="Run only this.")
@click.option("--quick", is_flag=True, help="Shrink every input, to check that the parts run.")
@click.option("--write", is_flag=True, help="Put the tables into docs/benchmarks.md too.")
@click.option("--no-avx512", is_flag=True, help="Run as on a processor that has only AVX2.")
def main(data: Path, parts: tuple[str, ...], quick: bool, write: bool, no_avx512: bool) -> None:
    """Print Markdown tables. `huge`, `many`, `long` and the `deep` parts run only when named."""
    for needed in ("bsds500", "nuclei", "files"):
        if not (data / needed).is_dir():
            raise click.UsageError(f"{data} has no folder {needed}.")
    if no_avx512 and users_of_avx512():
        again = [argument for argument in sys.orig_argv if argument != "--no-avx512"]
        os.execve(sys.executable, again, os.environ | environment_without_avx512())
    cv2.setNumThreads(1)
    click.echo(_machine() + (" **Quick run: these figures mean nothing.**" if quick else ""))
    failed = False
    for name in parts or USUAL_PARTS:
        start = time.perf_counter()
        with tempfile.TemporaryDirectory(prefix="segtool-benchmark-") as scratch:
            try:
                text = "\n\n".join(PARTS[name](Bench(data.resolve(), Path(scratch), quick)))
                click.echo(f"\n{text}")
                if write and not quick:
                    fill_in(PAGE, {"machine": _machine(), name: f"\n\n{text}\n\n"})
            except subprocess.CalledProcessError as error:
                click.echo(f"{name} failed: {error}\n{error.stderr}", err=True)
                failed = True
        click.echo(f"{name}: {time.perf_counter() - start:.0f} s", err=True)
    sys.exit(failed)


def _machine() -> str:
    details = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(": ")[2] for line in details if line.startswith("model name"))
    versions = (f"{name} {importlib.metadata.version(name)}" for name in ("numba", "scikit-image"))
    users = ", ".join(users_of_avx512())
    return (
        f"{next(names, platform.machine())}, {len(os.sched_getaffinity(0))} cores, "
        f"{f'with AVX-512 in {users}' if users else 'without AVX-512'}. "
        f"Python {platform.python_version()}, OpenCV {cv2.__version__}, {', '.join(versions)}."
    )


if __name__ == "__main__":
    main()
