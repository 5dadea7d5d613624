import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LABELLED_SETS = [
    *("bsds500/train", "bsds500/val", "nuclei", "objects/nuclei/train", "counts", "partial"),
    *(f"objects/{name}/val" for name in ("particles", "cells", "axons", "powder", "pebbles")),
    *(f"unseen/{name}/{part}" for name in ("membranes", "grains") for part in ("train", "val")),
]
DATA_PARTS = [
    *(f"{name}/{part}" for name in LABELLED_SETS for part in ("images", "truth")),
    *("bsds500/scoring-check", "files/given", "files/large", "faults", "formats", "stacks"),
]


@pytest.fixture(scope="session")
def data():
    """The folder of public test data (docs/development.md). Tests that need it skip without it.

    They fail if it is there in part, since a skip would hide that.
    """
    # Absolute, since many tests work in a folder of their own.
    folder = ROOT / os.environ.get("SEGTOOL_DATA", "../shared/data")
    if not folder.is_dir():
        pytest.skip("no public test data: set SEGTOOL_DATA")
    if absent := [part for part in DATA_PARTS if not any((folder / part).glob("*"))]:
        pytest.fail(f"{folder} is incomplete: it has nothing in {', '.join(absent)}")
    return folder.resolve()
