"""Small pictures for the page. They never show a BSDS photograph, which may not be passed on."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import PIL.Image
from matplotlib.figure import Figure

from segtool.evaluation.boundaries import touches_another
from segtool.structures.arrays import Array, Bytes, Labels

type Panel = tuple[str, Array]  # a title and a picture

_INCHES_PER_PANEL = 1.9


def outlined(title: str, pixels: Bytes, labels: Labels) -> Panel:
    picture = np.broadcast_to(pixels, (*labels.shape, 3)) // 3 * 2  # dimmed, so that lines show
    picture[touches_another(labels)] = (255, 255, 255)
    return f"{title}: {len(np.unique(labels))}", picture


def save_panels(path: Path, rows: Sequence[Sequence[Panel]]) -> None:
    heights = [row[0][1].shape[0] / row[0][1].shape[1] for row in rows]
    size = (len(rows[0]), sum(heights) + 0.15 * len(rows))
    figure = Figure(
        (size[0] * _INCHES_PER_PANEL, size[1] * _INCHES_PER_PANEL), layout="constrained"
    )
    grid = figure.subplots(len(rows), len(rows[0]), squeeze=False, height_ratios=heights)
    for axes, (title, picture) in zip(grid.flat, (p for row in rows for p in row), strict=True):
        axes.imshow(picture, cmap="gray", vmin=0, vmax=255)
        axes.set_title(title, fontsize=9)
        axes.set(xticks=[], yticks=[])
    save(path, figure)


def charts(count: int) -> tuple[Figure, Array]:
    figure = Figure((3.1 * count, 2.5), layout="constrained")
    return figure, figure.subplots(1, count, squeeze=False)[0]


def save(path: Path, figure: Figure) -> None:
    drawn = io.BytesIO()
    figure.savefig(drawn, format="png", dpi=100)
    picture = PIL.Image.open(drawn).convert("RGB")
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".png":
        picture.quantize(64).save(path, optimize=True)
    else:
        picture.save(path, quality=72, optimize=True)
