import pytest

from segtool.training import effort


@pytest.fixture
def few_views(monkeypatch):
    """Simple pictures need far fewer views than real ones."""
    monkeypatch.setattr(effort, "MOST_STEPS", 60)
    monkeypatch.setattr(effort, "MOST_PIXELS", 600_000)
