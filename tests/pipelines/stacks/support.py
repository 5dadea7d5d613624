"""Stacks whose regions are known, and linking without a model's say."""

import csv
import io
import tempfile

import numpy as np
import tifffile
from click.testing import CliRunner

from segtool.cli import main
from segtool.pipelines.stacks.linking import Geometry, LinkedStack
from segtool.pipelines.stacks.spool import Spool
from segtool.profiles.load import load_profile
from segtool.stages.linking.sections import Sections
from segtool.stages.linking.spans import Spans
from segtool.stages.linking.tracking import Frame

# Any method finds flat boxes on a flat ground, and this one at once.
EXACT = ("-p", "graph", "--set", "graph.sigma=0", "--min-size", "1")


def command(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def exported(out, option, *options):
    return list(csv.DictReader(io.StringIO(command("export", out, option, "-", *options).stdout)))


def sliding_box(frames, step=3, shape=(32, 64)):
    """A box of 10 x 12 pixels, at level 200 on 40, that moves to the right."""
    stack = np.full((frames, *shape), 40, np.uint8)
    for frame, plane in enumerate(stack):
        plane[8:18, 4 + step * frame : 16 + step * frame] = 200
    return stack


def save_hyperstack(path, stack, axes, **metadata):
    metadata |= {"axes": f"{axes}YX", "unit": "um"}
    tifffile.imwrite(path, stack, imagej=True, resolution=(2, 2), metadata=metadata)
    return path


def balls(shape, *places):
    """Labels from 1. Each place is a centre and a radius, and the earlier lie on top."""
    labels, grid = np.zeros(shape, np.uint16), np.moveaxis(np.indices(shape), 0, -1)
    for number, (*centre, radius) in reversed(list(enumerate(places, 1))):
        labels[np.linalg.norm(grid - centre, axis=-1) < radius] = number
    return labels


def link(found, axes, pictures=None, **settings):
    """Link planes whose objects are `found`, 0 being background. `axes` is T, Z or TZ.

    Returns the linked stack and its parents.
    """
    pictures = np.where(found > 0, 200, 20).astype(np.uint8) if pictures is None else pictures
    size, evidence = found.shape[-2:], []
    for plane, grey in zip(found.reshape(-1, *size), pictures.reshape(-1, *size), strict=True):
        # Backwards, so that no number is handed on by chance.
        values, ranks = np.unique(-plane.astype(int), return_inverse=True)
        labels, is_background = ranks.astype(np.int32) + 1, np.append(False, values == 0)
        frame = Frame(Spans.of(labels), is_background, grey)
        evidence.append(Sections.of(labels, is_background, grey) if "Z" in axes else frame)
    sizes = dict(zip(axes, found.shape, strict=False))
    order = np.arange(len(evidence)).reshape(1, sizes.get("T", 1), sizes.get("Z", 1))
    profile = load_profile("default", {f"link.{key}": value for key, value in settings.items()})
    with tempfile.TemporaryFile() as file:
        stack = LinkedStack(evidence, Geometry(order, *size, 1), profile.link, Spool(file))
        planes = [stack.plane(index) for index in range(len(evidence))]
    return np.reshape(planes, found.shape), stack.parents
