"""`landcover` against Orfeo Toolbox's LargeScaleMeanShift, at the same number of regions."""

import os
import shutil
import subprocess

import numpy as np
import tifffile

from scripts.benchmark.bench import labels_by, table, timed
from scripts.scenes import farmland, inner_variance, relative_region_size, under_clouds

ORFEO = "otbcli_LargeScaleMeanShift"
# Orfeo's range radius, in the scene's own units, and its smallest region. (15, 50) is its default.
SETTINGS = {
    "uint8": {"fine": (8, 10), "default": (15, 50), "coarse": (15, 300)},
    "uint16": {"fine": (150, 20), "default": (15, 50), "coarse": (300, 200)},
}


def _scenes(bench):
    """Each with the opacity of its clouds, if that is known."""
    side = 128 if bench.quick else 600
    given = bench.data / "files/given"
    yield "Landsat, six bands", tifffile.imread(given / "stars_L7_ETMs.tif")[:side, :side], None
    islands = tifffile.imread(given / "rio_RGB.byte.tif")[150:600, 170:620]  # within its data
    yield "Landsat, sea and clouds", islands[:side, :side], None
    yield "Generated fields and clouds", *under_clouds(farmland(side, seed=7), 0.3, seed=8)


def _orfeo(pixels, radius, smallest, folder):
    """Seconds on one thread, and the labels."""
    tifffile.imwrite(folder / "scene.tif", pixels, photometric="minisblack", planarconfig="contig")
    command = [ORFEO, "-in", "scene.tif", "-ranger", str(radius), "-minsize", str(smallest)]
    command += ["-mode", "raster", "-mode.raster.out", "labels.tif", "uint32"]
    environment = os.environ | {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1"}
    seconds, _ = timed(
        subprocess.run, command, cwd=folder, env=environment, check=True, capture_output=True
    )
    return seconds, tifffile.imread(folder / "labels.tif")


def against_orfeo(bench):
    if shutil.which(ORFEO) is None:
        yield f"Not compared with Orfeo Toolbox: `{ORFEO}` is not installed (Debian: `otb-bin`)."
        return
    start_up, _ = _orfeo(farmland(16), 15, 50, bench.scratch)
    rows, sizes = {}, {}
    for name, pixels, opacity in _scenes(bench):
        for setting, (radius, smallest) in SETTINGS[pixels.dtype.name].items():
            seconds, theirs = _orfeo(pixels, radius, smallest, bench.scratch)
            count = len(np.unique(theirs))
            own_seconds, ours = timed(labels_by, "landcover", pixels, {"regions": count}, repeats=2)
            rows[f"{name}, {setting}"] = {
                "pixels per region": ours.size / count,
                "variance / Orfeo's": inner_variance(pixels, ours) / inner_variance(pixels, theirs),
                "speed / Orfeo's": (seconds - start_up) / own_seconds,
            }
            if opacity is not None:
                sizes[setting] = {
                    f"{part}, {kind}": relative_region_size(labels, where)
                    for kind, labels in (("landcover", ours), ("Orfeo", theirs))
                    for part, where in (("clear", opacity == 0), ("clouded", opacity > 0))
                }
    yield table("`landcover` and Orfeo at equal counts, one thread", "Scene", rows)
    yield table("Mean region size in parts of the generated scene / the whole's", "Cut", sizes)
