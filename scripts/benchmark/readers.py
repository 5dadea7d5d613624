"""Each reader against its library alone, on one large file of each format."""

import struct
import time

import imagecodecs
import liffile
import nd2
import numpy as np
import PIL.Image
import rasterio
import tifffile
from pylibCZIrw import czi
from rasterio.shutil import copy as gdal_copy

from scripts.benchmark.bench import table
from segtool.images.read import read_image
from segtool.profiles.load import load_profile


def readers(bench):
    settings, rows = load_profile().input, {}
    for name, path, library in _files(bench):
        ours, theirs = _cpu_seconds(read_image, path, settings), _cpu_seconds(library, path)
        rows[name] = {"segtool, ms": 1000 * ours, "library, ms": 1000 * theirs}
        rows[name]["ratio"] = ours / theirs
    yield table("Readers, against their libraries alone, in CPU time", "File", rows)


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
    with czi.create_czi(str(path := folder / "a.czi"), compression_options="zstd1:") as file:
        file.write(grey[..., None])
    yield "CZI", path, _czi
    _write_lif(path := folder / "a.lif", stack)
    yield "LIF", path, liffile.imread
    yield (
        "ND2 (0.4 MB: nothing writes one)",
        bench.data / "formats/microscope/cluster.nd2",
        nd2.imread,
    )


def _tifffile(path):
    return tifffile.imread(path, maxworkers=1)


def _rasterio(path):
    with rasterio.Env(GDAL_NUM_THREADS="1"), rasterio.open(path) as file:
        return file.read()


def _czi(path):
    with czi.open_czi(str(path)) as file:
        return file.read()


def _write_lif(path, stack):
    """The least that liffile takes for a Z x C x Y x X stack of 16 bits."""
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" BytesInc="{at}" '
        'NameOfMeasuredQuantity="" Min="0" Max="65535" Unit="" LUTName="Gray" IsLUTInverted="0" '
        'BitInc="0"/>'
        for at in range(0, stack[0].nbytes, stack.strides[1])
    )
    dimensions = "".join(
        f'<DimensionDescription DimID="{code}" NumberOfElements="{stack.shape[axis]}" Origin="0" '
        f'Length="1e-3" Unit="m" BytesInc="{stack.strides[axis]}" BitInc="0"/>'
        for code, axis in ((1, 3), (2, 2), (3, 0))
    )
    text = (
        '<LMSDataContainerHeader Version="2"><Element Name="a"><Children><Element Name="b"><Data>'
        f"<Image><ImageDescription><Channels>{channels}</Channels><Dimensions>{dimensions}"
        f'</Dimensions></ImageDescription></Image></Data><Memory Size="{stack.nbytes}" '
        'MemoryBlockID="M"/></Element></Children></Element></LMSDataContainerHeader>'
    )
    path.write_bytes(
        struct.pack("<IIBI", 0x70, 2 * len(text) + 5, 0x2A, len(text))
        + text.encode("utf-16-le")
        + struct.pack("<IIBQBI", 0x70, 16, 0x2A, stack.nbytes, 0x2A, 1)
        + "M".encode("utf-16-le")
        + stack.tobytes()
    )
