"""What the pretrained network gains, and what it costs. Needs the extra `deep`."""

from scripts.benchmark.peers import OPENCV
from scripts.benchmark.quality import side_by_side


def deep(bench):
    yield side_by_side(bench.examples("bsds500/val"), ["deep", "default", OPENCV])
