"""`python -m scripts.reproduce DATA_FOLDER`. Needs scikit-image and Matplotlib."""

import time
from pathlib import Path

import click
import cv2

from scripts.reproduce import edges, graph, normalized_cut, readings, stops, weights
from scripts.reproduce.page import fill_in
from scripts.reproduce.study import ROOT, Study, validation_set

PARTS = {
    "stops": stops.compare_stops,
    "t0": stops.spread_of_t0,
    "readings": readings.compare_readings,
    "edges": edges.compare_with_canny,
    "weights": weights.vary_weights,
    "ncut": normalized_cut.compare_with_normalized_cut,
    "premerge": graph.vary_premerge,
    "clips": graph.vary_premerge_on_clips,
    "speed": graph.compare_with_full_sort,
    "table1": graph.table_1,
}
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("data_folder", type=_FOLDER)
@click.option("--limit", type=click.IntRange(2), metavar="N", help="Use only N photographs.")
@click.option("--part", "parts", type=click.Choice(PARTS), multiple=True, help="Run only this.")
@click.option("--docs", type=_FOLDER, default=ROOT / "docs", help="Holds the page to rewrite.")
def main(data_folder: Path, limit: int | None, parts: tuple[str, ...], docs: Path) -> None:
    """Rewrite the figures and pictures of reproduction.md from the public data in DATA_FOLDER."""
    if not (data_folder / "bsds500/val").is_dir():
        raise click.UsageError(f"{data_folder} has no folder bsds500/val.")
    cv2.setNumThreads(1)
    study = Study(
        validation_set(data_folder / "bsds500/val", limit),
        docs / "images",
        data_folder / "formats/video",
    )
    for name in parts or PARTS:
        start = time.perf_counter()
        fill_in(docs / "reproduction.md", PARTS[name](study))
        click.echo(f"{name}: {time.perf_counter() - start:.0f} s", err=True)


if __name__ == "__main__":
    main()
