"""The commands of docs/teaching.md do what the page says."""

import shutil
from pathlib import Path

import pytest

from scripts.make_teaching import SAMPLES, commands
from tests.batch.test_docs import shell
from tests.training.test_partial import rows


def test_twenty_outlines_count_the_cells_of_other_pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SAMPLES, "docs/teaching")
    for command in commands():
        shell(command)
    assert all(int(row["regions"]) > 1.2 * 44 for row in rows("first/summary.csv"))
    counted = rows("out/classes.csv")
    assert len(counted) == 3 * 2
    for row in counted:
        true = {"healthy": 29, "infected": 15}[row["class"]]
        assert int(row["count"]) == pytest.approx(true, abs=1)
    assert Path("better/model.npz").exists()
