"""What `deep` says when it lacks something, and that other profiles need nothing of it."""

import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from segtool.pipelines import dinov2
from tests.conftest import ROOT
from tests.training.test_partial import segtool


@pytest.fixture(autouse=True)
def images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("images", "truth"):
        Path(folder).mkdir()
        cv2.imwrite(f"{folder}/a.png", np.eye(40, dtype=np.uint8))


@pytest.mark.parametrize(
    "command",
    ["run images", "train images --truth truth", "sweep images --vary merge.detail=0.4,0.6"],
)
def test_without_the_extra_a_command_stops_before_any_work(monkeypatch, command):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "pip install '.[deep]'" in segtool(f"{command} -o out -p deep", status=2).stderr
    assert not Path("out").exists()


@pytest.mark.parametrize(("content", "cause"), [(None, "cannot read"), ("{}", "of another model")])
def test_a_named_folder_must_hold_the_very_network(monkeypatch, content, cause):
    monkeypatch.setattr(dinov2, "LIBRARIES", ())
    monkeypatch.setenv("SEGTOOL_DINOV2", "truth")
    if content:
        Path("truth/config.json").write_text(content)
    message = segtool("run images -o out -p deep", status=2).stderr
    assert cause in message
    assert "SEGTOOL_DINOV2" in message
    assert not Path("out").exists()


def test_default_imports_none_of_its_libraries():
    code = """if True:
        import sys, numpy
        sys.modules |= dict.fromkeys(["torch", "transformers", "huggingface_hub"])
        import segtool
        segtool.segment(numpy.eye(40)).labels
    """
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)
