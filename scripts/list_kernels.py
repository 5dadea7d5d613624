"""Write segtool/batch/kernel_list.jsonl: `python -m scripts.list_kernels`.

Each pipeline, output kind and command is tried on a tiny image, in a process of its own, to see
which kernels it calls and with what types. Run it after adding a kernel or changing its arguments.
"""

import contextlib
import functools
import json
import multiprocessing
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from msgspec.structs import replace

from segtool.batch.kernel_list import LIST_FILE, describe_type, is_kernel
from segtool.batch.kernels import pipeline_name
from segtool.cli import main
from segtool.images.image import ArrayImage
from segtool.outputs.render import render
from segtool.pipelines import api, dinov2
from segtool.pipelines.working_image import ArrayPlane
from segtool.profiles.load import load_profile
from segtool.profiles.schema import LearnedProfile, ScaleSettings, TilingSettings, WatershedProfile
from segtool.stages.deep.head import WIDTH

PROFILES = ("default", "objects", "landcover", "merge-c1", "merge-c2", "graph", "graph-srm", "srm")
KINDS = ("overlay", "mean", "atoms", "edges", "strength", "regions", "polygons", "objects")
KINDS += ("cutout", "rois")
PIXELS = np.random.default_rng(0).integers(0, 256, (12, 48, 3), np.uint8)


def try_profile(profile):
    """In tiles, and where it can be, both at full size and reduced."""
    profile = replace(profile, input=replace(profile.input, bands="all", range="auto"))
    if isinstance(profile, WatershedProfile):
        profile = replace(profile, tiling=TilingSettings(size=32))
    variants = [profile]
    if isinstance(profile, LearnedProfile):
        scales = ScaleSettings(26, "never", megapixels=1), ScaleSettings("auto", "always", 1e-4)
        variants = [replace(profile, scale=scale) for scale in scales]
    for variant in variants:
        _ = api.segment_plane(ArrayPlane(PIXELS, colour=True), variant).labels


def try_deep():
    """With blank features in place of the pretrained network's."""
    try_profile(load_profile("default"))
    before = calls_so_far()
    dinov2.patch_features = lambda _, grid, depth: np.zeros((*grid, 1, WIDTH), np.float32)
    try_profile(load_profile("deep"))
    return before


def try_kind(kind, overrides=None):
    profile, image = load_profile("default", overrides), ArrayImage(PIXELS[None], colour=True)
    result = api.segment_plane(image.plane(0), profile)
    _ = result.labels
    before = calls_so_far()
    render(kind, image, [result], profile)
    return before


def try_linking():
    from segtool.stages.linking.nearest import nearest
    from segtool.stages.linking.sections import SectionJoiner, Sections
    from segtool.stages.linking.spans import Spans, patched
    from segtool.stages.linking.tracking import Frame, Tracker

    labels, grey = np.ones((2, 2), np.int32), np.zeros((2, 2), np.uint8)
    spans = Spans.of(labels)
    Tracker((1, 2, 2), 0, None).follow(Frame(spans, np.zeros(2, np.bool_), grey))
    patched(spans, spans)
    nearest(np.zeros((1, 3)), np.zeros((1, 3)), 1)
    joiner, plane = SectionJoiner(waist=0.5), Sections.of(labels, np.zeros(2, np.bool_), grey)
    joiner.add(plane, plane, plane)
    joiner.finish()


def try_eval():
    with tempfile.TemporaryDirectory() as folder:
        images, truth, out = (Path(folder, name) for name in ("images", "truth", "out"))
        for place, pixels in ((images, PIXELS), (truth, PIXELS[..., 0] // 128 + 1)):
            place.mkdir()
            cv2.imwrite(place / "a.png", pixels)
        segtool("run", images, "-o", out)
        before = calls_so_far()
        segtool("eval", out, "--truth", truth)
    return before


def segtool(*arguments):
    with contextlib.redirect_stdout(None):
        assert not main([*map(str, arguments), "--quiet"], standalone_mode=False)


def calls_so_far():
    """Each kernel's name with its argument types, as JSON."""
    modules = [module for name, module in sys.modules.items() if name.startswith("segtool.")]
    return {
        json.dumps([f"{each.__module__}:{each.__name__}", list(map(describe_type, signature))])
        for module in modules
        for each in vars(module).values()
        if is_kernel(each)
        for signature in each.signatures
    }


def calls_of(trial):
    """A trial may return the calls that it made only to prepare itself."""
    before = trial()
    return calls_so_far() - (before or set())


def kernel_list():
    """The text of the list, as the code now stands."""
    profiles = map(load_profile, PROFILES)
    trials = [
        (pipeline_name(type(each)), functools.partial(try_profile, each)) for each in profiles
    ]
    trials += [(kind, functools.partial(try_kind, kind)) for kind in KINDS]
    trials += [("deep", try_deep), ("linked", try_linking), ("eval", try_eval)]
    # No run asks for this by name, so it is compiled ahead only by `segtool compile`.
    simplified = functools.partial(try_kind, "polygons", {"polygons.simplify": 1})
    trials.append(("simplified polygons", simplified))
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["segtool.batch.kernels", "segtool.pipelines.api"])
    uses = defaultdict(set)
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as fresh_processes:
        for use, trial in trials:
            for call in fresh_processes.submit(calls_of, trial).result():
                uses[call].add(use)
    entries = ((*json.loads(call), sorted(uses[call])) for call in sorted(uses))
    return "".join(json.dumps([name, used, types]) + "\n" for name, types, used in entries)


if __name__ == "__main__":
    LIST_FILE.write_text(kernel_list())
