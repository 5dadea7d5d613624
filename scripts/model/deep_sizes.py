"""Plot quality against time for docs/benchmarks.md. A model is fitted at each smaller depth.

python -m scripts.model.deep_sizes DATA_FOLDER [CACHE_FOLDER]
"""

import sys
import tempfile
from pathlib import Path

from scripts.benchmark.bench import labels_by
from scripts.benchmark.deep import cpu_time_ratio
from scripts.model import deep
from scripts.model.feature_cache import features_cached_in
from scripts.reproduce import page, pictures
from scripts.reproduce.study import ROOT, validation_set
from segtool.evaluation.measures import score
from segtool.evaluation.scores import pool
from segtool.pipelines.model import load_model, model_bytes

DEPTHS, PATCH_COUNTS = (6, 9, 12), (350, 540, 780)
TIMED = 4  # photographs. All are of one size, and the network's work does not depend on content.
TIME = "CPU time / OpenCV's"
MEASURES = {"covering": "Covering", "vi": "VI (lower is better)", "boundary_f": "Boundary F"}


def measure(model, examples, cache):
    overrides = {"merge.model": model}
    ratio = cpu_time_ratio(examples[:TIMED], "default", overrides)
    with features_cached_in(cache):
        found = (score(labels_by("default", e.pixels, overrides), e.truth) for e in examples)
        measures = pool(found).measures()
    return {TIME: ratio} | {name: measures[name] for name in ("pri", *MEASURES)}


def measure_sizes(data, cache):
    """`default`'s figures, and those of each depth and count of patches."""
    examples, views = validation_set(data / "bsds500/val", None), deep.training_views(data)
    shipped, rows = load_model("deep"), {}
    for depth in DEPTHS:
        with features_cached_in(cache):
            fitted = shipped.deep if depth == deep.DEPTH else deep.fit_deep(views, depth, cache)
        for patches in PATCH_COUNTS:
            with tempfile.TemporaryDirectory() as scratch:
                path = Path(scratch, "model.npz")
                model = shipped._replace(deep=fitted._replace(patches=patches))
                path.write_bytes(model_bytes(model))
                rows[depth, patches] = measure(str(path), examples, cache)
    return measure("builtin", examples, cache), rows


def draw_sizes(default, rows):
    figure, charts = pictures.charts(len(MEASURES))
    shipped = rows[deep.DEPTH, deep.PATCHES]
    for axes, (name, title) in zip(charts, MEASURES.items(), strict=True):
        axes.plot(default[TIME], default[name], "ks", label="default")
        for depth in DEPTHS:
            line = [rows[depth, patches] for patches in PATCH_COUNTS]
            times, values = ([row[column] for row in line] for column in (TIME, name))
            axes.plot(times, values, ".-", label=f"{depth} layers")
        axes.plot(shipped[TIME], shipped[name], "ko", fillstyle="none", ms=11, label="deep")
        axes.set(xlabel=TIME, ylabel=title)
    charts[0].legend(fontsize=8)
    pictures.save(ROOT / "docs/images/deep-sizes.png", figure)
    named = {f"{depth}, {patches}": row for (depth, patches), row in rows.items()}
    table = page.table("Layers, patches", {"`default`": default} | named)
    page.fill_in(ROOT / "docs/benchmarks.md", {"sizes": table})


def main(data, cache=deep.CACHE):
    deep.use_one_thread()
    draw_sizes(*measure_sizes(data, cache))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
