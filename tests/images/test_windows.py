import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile

from segtool.errors import ImageError
from segtool.images.tiff import segments
from tests.images.support import header_of, opened

PIXELS = np.random.default_rng(0).integers(0, 4000, (70, 90, 3), np.uint16)
STORAGE = [
    {},
    {"byteorder": ">"},
    {"rowsperstrip": 8, "compression": "lzw", "predictor": True},
    {"tile": (16, 32)},
    {"tile": (32, 16), "compression": "zlib", "byteorder": ">"},
]
ARRANGEMENTS = [
    {"data": PIXELS, "photometric": "rgb"},
    {"data": PIXELS.transpose(2, 0, 1), "photometric": "rgb", "planarconfig": "separate"},
    {"data": PIXELS.transpose(2, 0, 1), "photometric": "minisblack", "metadata": {"axes": "CYX"}},
    {"data": PIXELS.transpose(2, 0, 1), "photometric": "minisblack", "ome": True},
]


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
def test_threads_read_the_right_windows_of_every_layout(tmp_path, storage, arrangement):
    tifffile.imwrite(tmp_path / "a.tif", **arrangement, **storage)
    parts = [np.s_[y : y + 33, x : x + 41] for y in range(0, 70, 23) for x in range(0, 90, 29)]
    with opened(tmp_path / "a.tif") as image, ThreadPoolExecutor(4) as pool:
        windows = list(pool.map(lambda part: image.read(0, *part), parts))
    for part, (pixels, valid) in zip(parts, windows, strict=True):
        assert np.array_equal(pixels, PIXELS[part])
        assert valid is None


def test_tiles_left_out_of_a_sparse_file_are_no_data(tmp_path):
    tiles = iter([np.ones((16, 16), np.int16), None])
    nodata = [(42113, "s", 0, "-9999", True)]
    path = tmp_path / "a.tif"
    tifffile.imwrite(
        path, tiles, shape=(16, 32), dtype="i2", tile=(16, 16), compression="zlib", extratags=nodata
    )
    with opened(path) as image:
        assert image.read(0, slice(0, 1), slice(14, 18))[1].tolist() == [[True, True, False, False]]


def test_memory_stays_far_below_the_images_size(tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "_CACHED_STRIP_ROWS", 200)
    pixels = np.zeros((8000, 1000), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pixels, rowsperstrip=50, compression="zlib")
    with opened(tmp_path / "a.tif") as image:
        tracemalloc.start()
        for top in range(0, 8000, 100):
            image.read(0, slice(top, top + 100), slice(0, 100))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < pixels.nbytes / 4


def test_stacks_and_one_large_compressed_strip_cannot_be_streamed(tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "_LARGEST_SEGMENT_BYTES", 1000)
    tifffile.imwrite(tmp_path / "strip.tif", PIXELS, rowsperstrip=70, compression="zlib")
    tifffile.imwrite(tmp_path / "stack.tif", np.zeros((5, 20, 20), np.uint8))
    for path in tmp_path.iterdir():
        assert not header_of(path).streamable


def test_a_truncated_file_fails_before_the_first_window(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", PIXELS, tile=(16, 16), compression="zlib")
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(ImageError, match="truncated"), opened(path) as image:
        image.read(0, slice(0, 1))
