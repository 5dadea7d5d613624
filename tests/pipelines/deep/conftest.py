import numpy as np
import pytest

from segtool.pipelines import dinov2
from segtool.stages.deep.head import WIDTH
from segtool.stages.resampling import resized


@pytest.fixture
def shown(monkeypatch):
    """What the pretrained network is shown. Made-up features of colour stand in for its own."""
    windows, mixing = [], np.random.default_rng(0).normal(0, 3, (3, 4 * WIDTH))

    def features(pixels, grid, depth):
        windows.append(pixels)
        colours = np.broadcast_to(resized(pixels, grid) / 255, (*grid, 3))
        waves = np.sin(colours @ mixing + mixing[0]).reshape(*grid, 4, WIDTH)
        return np.float32(waves / np.linalg.norm(waves, axis=3, keepdims=True))

    monkeypatch.setattr(dinov2, "patch_features", features)
    monkeypatch.setattr(dinov2, "fetch", lambda announce=None: None)
    return windows
