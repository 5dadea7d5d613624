import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from segtool.cli import main


@pytest.fixture
def segtool(tmp_path, monkeypatch):
    """Run a command in a temporary folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def sources(tmp_path):
    """`in/` with a colour image of a ring and a box, and a grey one of a single box."""
    folder = tmp_path / "in"
    (folder / "sub").mkdir(parents=True)
    colour = np.full((90, 120, 3), 30, np.uint8)
    cv2.circle(colour, (40, 45), 24, (60, 90, 240), 14)
    colour[20:60, 85:110] = (230, 180, 40)
    cv2.imwrite(str(folder / "colour.png"), colour)
    grey = np.full((60, 80), 20, np.uint8)
    grey[10:40, 20:50] = 200
    cv2.imwrite(str(folder / "sub" / "grey.png"), grey)
    return folder
