"""Ordinary files from many programs, against answers confirmed by other decoders."""

import csv
import subprocess
import sys

import numpy as np
import pytest

from segtool.errors import ImageError
from tests.images.support import header_of, opened, read


@pytest.fixture(scope="module")
def files(data):
    with (data / "files" / "manifest.tsv").open(newline="") as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t"))
    return {data / "files" / row["file"]: row for row in rows}


def quadrant_means(band):
    row, column = band.shape[0] // 2, band.shape[1] // 2
    parts = band[:row, :column], band[:row, column:], band[row:, :column], band[row:, column:]
    return np.array([part.mean(dtype=np.float64) for part in parts])


def test_every_file_gives_its_stated_size_bands_no_data_and_values(files):
    pytest.importorskip("pillow_heif")
    for path, row in files.items():
        image, header = read(path), header_of(path)
        shape = int(row["height"]), int(row["width"]), int(row["bands"])
        assert image.pixels.shape[1:] == shape == (header.height, header.width, header.bands), (
            path.name
        )
        assert (len(image.pixels), image.pixels.dtype) == (header.planes, header.dtype), path.name
        assert image.pixels.dtype == row["dtype"], path.name
        assert image.pixels.flags.c_contiguous and image.pixels.flags.writeable, path.name
        pixels, valid = image.read(0)
        assert (0 if valid is None else (~valid).sum()) == int(row["invalid_pixels"]), path.name
        # The manifest has the stored values of that one, which are premultiplied.
        if row["quadrant_means"] and path.name != "itiff_strike.tif":
            band = pixels[..., 0] if valid is None else np.where(valid, pixels[..., 0], 0)
            expected = np.array(row["quadrant_means"].split(","), float)
            expected *= 255 if "white = 1" in row["note"] else 1
            assert quadrant_means(band) == pytest.approx(expected, rel=0.005), path.name
        if row["same_pixels_as"]:
            twin = read(path.parent.parent / row["same_pixels_as"])
            assert np.array_equal(pixels, twin.pixels[0]), path.name


def test_no_file_that_is_cut_short_gives_other_pixels(files, tmp_path):
    for path in (path for path in files if path.parent.name == "given"):
        content = path.read_bytes()
        for share in (0.3, 0.9):
            (tmp_path / "cut").write_bytes(content[: int(len(content) * share)])
            try:
                cut = read(tmp_path / "cut")
            except ImageError:
                continue
            assert np.array_equal(cut.pixels, read(path).pixels), (path.name, share)


def test_windows_equal_the_same_part_of_the_whole_image(files):
    streamed = 0
    for path in (path for path in files if path.suffix in (".tif", ".tiff")):
        if not header_of(path).streamable:
            continue
        streamed += 1
        whole, whole_valid = read(path).read(0)
        with opened(path) as windows:
            for part in (np.s_[:, :], np.s_[5:-3, 7:-2]):
                pixels, valid = windows.read(0, *part)
                assert np.array_equal(pixels, whole[part]), path.name
                assert pixels.dtype == whole.dtype
                if valid is None:
                    assert whole_valid is None or whole_valid[part].all(), path.name
                else:
                    assert np.array_equal(valid, whole_valid[part]), path.name
    assert streamed > 30


def test_reading_prints_nothing(files):
    script = (
        "import sys; from tests.images.support import read\nfor path in sys.argv[1:]: read(path)"
    )
    paths = [path for path in files if path.parent.name == "given" and path.suffix != ".heif"]
    run = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, check=True)
    assert run.stdout + run.stderr == b""
