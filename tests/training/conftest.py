import pytest

from segtool.training import train


@pytest.fixture
def few_views(monkeypatch):
    """Simple pictures need far fewer views than real ones."""
    monkeypatch.setattr(train, "FIRST_PIXELS", 600_000)
    monkeypatch.setattr(train, "MOST_PIXELS", 600_000)
