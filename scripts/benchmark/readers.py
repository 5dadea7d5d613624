"""Each reader against its library alone, on large files of each format."""

import importlib.util
import time

import imagecodecs
import liffile
import nd2
import numpy as np
import PIL.Image
import rasterio
import tifffile
from rasterio.shutil import copy as gdal_copy

from scripts.benchmark.bench import table
from scripts.benchmark.microscope_files import enlarge_nd2, write_lif
from segtool.images.read import open_image
from segtool.profiles.load import load_profile


def readers(bench):
    settings, rows = load_profile().input, {}
    for name, path, library in _files(bench):
        ours, theirs = _cpu_seconds(_read_as_a_run, path, settings), _cpu_seconds(library, path)
        rows[name] = {"segtool, ms": 1000 * ours, "library, ms": 1000 * theirs}
        rows[name]["ratio"] = ours / theirs
    yield table("Readers, against their libraries alone, in CPU time", "File", rows)


def _read_as_a_run(path, settings):
    """A stack is gone through a plane at a time, and any other image is loaded."""
    with open_image(path, settings) as image:
        if not image.header.is_stack:
            image.load()
            return
        for plane in range(image.header.planes):
            image.read(plane)


def _cpu_seconds(function, *arguments):
    times = []
    for _ in range(4):  # The first also imports.
        start = time.process_time()
        function(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def _files(bench):
    """A name, a file, and the plain call that reads it."""
    rgb, folder = bench.photograph("12 MP"), bench.scratch
    grey = rgb[..., 1].astype(np.uint16) * 16
    stack = grey[: len(grey) // 8 * 8].reshape(4, 2, -1, grey.shape[1])
    for name in ("JPEG", "PNG"):
        PIL.Image.fromarray(rgb).save(path := folder / name, name)
        yield name, path, lambda path: np.asarray(PIL.Image.open(path))
    tifffile.imwrite(path := folder / "tiled.tif", rgb, tile=(512, 512), compression="zlib")
    yield "Tiled TIFF", path, _tifffile
    tifffile.imwrite(
        path := folder / "a.ome.tif", stack, compression="zlib", metadata={"axes": "ZCYX"}
    )
    yield "OME-TIFF stack", path, _tifffile
    (path := folder / "plain.jp2").write_bytes(imagecodecs.jpeg2k_encode(grey))
    yield "JPEG 2000", path, imagecodecs.imread
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    for name, driver in (("GeoJP2", "JP2OpenJPEG"), ("ENVI", "ENVI"), ("ERDAS", "HFA")):
        path = folder / (f"{name}.jp2" if name == "GeoJP2" else f"{name}.img")
        with rasterio.open(path, "w", driver, *rgb.shape[1::-1], 3, dtype="uint8", **place) as file:
            file.write(rgb.transpose(2, 0, 1))
        yield name, path, _rasterio
    gdal_copy(folder / "tiled.tif", path := folder / "a.vrt", driver="VRT")
    yield "VRT", path, _rasterio
    if importlib.util.find_spec("pylibCZIrw"):  # after `make czi`
        _write_czi(path := folder / "a.czi", grey[..., None])
        yield "CZI", path, _czi
    frame = np.stack([grey, grey[::-1]])[:, : len(grey) // 2, : grey.shape[1] // 3]
    write_lif(path := folder / "a.lif", np.stack([frame] * 30))
    yield "LIF stack", path, liffile.imread
    write_lif(path := folder / "small.lif", np.stack([frame[:, :512, :512]] * 200))
    yield "LIF stack of small planes", path, liffile.imread
    write_lif(path := folder / "plane.lif", np.stack([grey] * 4)[None])
    yield "LIF plane", path, liffile.imread
    enlarge_nd2(bench.data / "formats/microscope/cluster.nd2", path := folder / "a.nd2", frame)
    yield "ND2 stack", path, nd2.imread


def _tifffile(path):
    return tifffile.imread(path, maxworkers=1)


def _rasterio(path):
    with rasterio.Env(GDAL_NUM_THREADS="1"), rasterio.open(path) as file:
        return file.read()


def _write_czi(path, pixels):
    from pylibCZIrw import czi

    with czi.create_czi(str(path), compression_options="zstd1:") as file:
        file.write(pixels)


def _czi(path):
    from pylibCZIrw import czi

    with czi.open_czi(str(path)) as file:
        return file.read()
