"""With DINOv2 itself. `make test` does not collect this file: .ci/check-deep runs it."""

import os
import shutil
import subprocess
import sys

import cv2
import distributed
import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal

from scripts.model.patch_head import Network
from scripts.reproduce.study import validation_set
from segtool import segment
from segtool.evaluation.measures import score
from segtool.pipelines import dinov2
from segtool.pipelines.model import load_model
from segtool.stages.deep.head import head_inputs, patch_maps
from tests.conftest import ROOT
from tests.pipelines.support import read_rgb

PHOTOGRAPHS = [ROOT / f"sample_images/{name}.jpg" for name in ("astronaut", "coffee")]


def run(out, *options, **environment):
    command = [sys.executable, "-m", "segtool", "run", *PHOTOGRAPHS, "-o", out, "-p", "deep"]
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.run([*command, *options], env=variables, capture_output=True, text=True)


@pytest.fixture(scope="module")
def expected():
    return {path.name: segment(read_rgb(path), "deep").labels for path in PHOTOGRAPHS}


def assert_wrote(result, out, expected):
    assert result.returncode == 0, result.stderr
    for name, labels in expected.items():
        assert_array_equal(cv2.imread(out / f"labels/{name}.png", cv2.IMREAD_UNCHANGED), labels)


def test_the_first_run_downloads_it_and_says_so(tmp_path, expected):
    result = run(tmp_path / "out", "-j", "2", HF_HUB_CACHE=tmp_path / "cache")
    assert "Downloading facebook/dinov2-small" in result.stderr
    assert "Loading weights" not in result.stderr
    assert_wrote(result, tmp_path / "out", expected)


def test_offline_it_stops_unless_a_folder_is_named(tmp_path, expected):
    offline = {"HF_HUB_CACHE": tmp_path / "empty", "HF_HUB_OFFLINE": 1}
    refused = run(tmp_path / "out", **offline)
    assert refused.returncode == 2
    assert "SEGTOOL_DINOV2" in refused.stderr
    assert not (tmp_path / "out").exists()
    folder = shutil.copytree(dinov2.fetch(), tmp_path / "network")
    assert_wrote(
        run(tmp_path / "out", **offline, SEGTOOL_DINOV2=folder), tmp_path / "out", expected
    )


def test_dask_gives_the_same_labels(tmp_path, expected):
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        result = run(tmp_path / "out", "--scheduler", cluster.scheduler_address)
    assert_wrote(result, tmp_path / "out", expected)


def test_it_splits_photographs_more_as_people_do(data):
    examples = validation_set(data / "bsds500/val", 12)
    deep, default = (
        np.mean([score(segment(e.pixels, name).labels, e.truth).means["vi"] for e in examples])
        for name in ("deep", "default")
    )
    assert deep < default - 0.05


def test_it_leaves_a_callers_settings_alone():
    dinov2._load.cache_clear()
    torch.set_num_threads(3)
    transformers.logging.set_verbosity_warning()
    grey = read_rgb(PHOTOGRAPHS[0])[:, :, :1]
    assert dinov2.patch_features(grey, (2, 3), 6).shape == (2, 3, 2, 384)
    assert torch.get_num_threads() == 3
    assert transformers.logging.get_verbosity() == transformers.logging.WARNING


def test_the_head_computes_in_numpy_what_it_was_fitted_to_in_pytorch():
    features = dinov2.patch_features(read_rgb(PHOTOGRAPHS[0]), (5, 7), 12)
    network, axes = Network(), load_model("deep").deep.head.axes
    with torch.no_grad():
        cells, lines = network(torch.from_numpy(head_inputs(axes, features)).permute(2, 0, 1)[None])
    maps = patch_maps(network.head(axes), features)
    assert_allclose(np.dstack([maps.embedding, maps.extent]), cells.permute(1, 2, 0), atol=0.01)
    assert_allclose(maps.lines, lines.permute(1, 2, 0), atol=0.01)
