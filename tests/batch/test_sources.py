"""Images of several files, and files of several images."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner

from segtool.batch.band_files import band_group
from segtool.cli import main
from segtool.store.records import read_record
from segtool.store.runs import read_run
from tests.batch.support import ENVIRONMENT, contents, run, statuses, tally, write_image
from tests.images.support import read, write_raster

FAST = ("-p", "graph-srm", "-j1", "-o", "out")


def halves(side=40, left=50, right=200):
    return np.repeat([[left, right]], side // 2, axis=1).repeat(side, axis=0).astype(np.uint8)


def write_wells(*wells):
    Path("in").mkdir(exist_ok=True)
    for well in wells:
        tifffile.imwrite(f"in/{well}_DAPI.tif", halves())
        tifffile.imwrite(f"in/{well}_GFP.tif", halves().T.astype(np.uint16) * 10)


def exported():
    result = CliRunner().invoke(main, ["export", "out", "--table", "all.csv"])
    assert result.exit_code == 0, result.output
    with Path("all.csv").open() as table:
        return list(csv.DictReader(table))


def labels(name):
    return read(next(Path("out/labels").glob(f"{name}.*"))).pixels[0, ..., 0]


@pytest.mark.parametrize(
    ("name", "parts", "others", "expected"),
    [
        ("D03d0f00d1.tif", "d0,d1", "D03d0f00d0.tif", "D03d0f00d0.tif D03d0f00d1.tif"),
        ("w1_c2", "1,2", "w1_c1 w2_c1 w2_c2", "w1_c1 w1_c2"),
        ("B8A.jp2", "B8,B8A", "", "B8.jp2 B8A.jp2"),
        ("b/x_b.png", "a,b", "a/x_a.png", "a/x_a.png b/x_b.png"),
        ("R2m/B9_2m", "B4_1m,B9_2m", "R1m/B4_1m R2m/B4_2m", "R1m/B4_1m R2m/B9_2m"),
        ("ch10.tif", "ch1,ch2", "", ""),
    ],
)
def test_names_are_taken_apart_where_the_files_differ(name, parts, others, expected):
    group = band_group(name, parts.split(","), {name, *others.split()}.__contains__)
    assert (group or []) == expected.split()


def test_band_files_are_segmented_on_one_and_measured_on_all():
    write_wells("A1", "A2")
    command = ("in", *FAST, "--band-files", "DAPI,GFP", "--set", "input.bands=gfp")
    assert tally(*command)["segmented"] == 2
    assert read_record("out", "A1_DAPI.tif").band_names == ("DAPI", "GFP")
    rows = [row for row in exported() if row["image"] == "A1_DAPI.tif"]
    assert [float(row["intensity_mean-0"]) for row in rows] == [125, 125]
    assert [float(row["intensity_mean-1"]) for row in rows] == [500, 2000]

    tifffile.imwrite("in/A2_GFP.tif", halves())
    assert (tally(*command)["segmented"], tally(*command)["segmented"]) == (1, 0)
    unknown = run(*command[:-1], "input.bands=RFP", status=1).stderr
    assert "band RFP, but the image has 2: DAPI, GFP" in unknown


def test_an_incomplete_group_fails_alone_and_names_the_file():
    write_wells("A1", "A2", "A3", "A4")
    Path("in/A1_GFP.tif").unlink()
    Path("in/A2_DAPI.tif").unlink()
    tifffile.imwrite("in/A3_GFP.tif", halves(20))
    errors = run("in", *FAST, "--band-files", "DAPI,GFP", status=1).stderr
    for cause in ("A1_GFP.tif is missing", "A2_DAPI.tif is missing", "A3_GFP.tif is 20 x 20"):
        assert cause in errors
    assert statuses()["A4_DAPI.tif"] == "done"
    assert "--band-files" in run("in", *FAST, "--band-files", "red,green", status=2).stderr


def test_georeferenced_bands_are_resampled_to_the_first():
    Path("in").mkdir()
    ramp = lambda side: np.tile((np.arange(side) + 0.5) * 1200 / side, (side, 1))  # noqa: E731
    for band, side in (("B02", 40), ("B11", 20), ("B08", 120)):
        write_raster(f"in/{band}.tif", ramp(side).astype(np.uint16), size=1200 / side)
    run("in", *FAST, "--band-files", "B02,B11,B08")
    files = read_record("out", "B02.tif").unchanged_source("out")
    pixels = read(files).pixels[0]
    np.testing.assert_array_equal(pixels[:, 1:-1], np.dstack([ramp(40)[:, 1:-1]] * 3))

    for cause, place in (("another CRS", {"crs": "EPSG:32634"}), ("elsewhere", {"corner": (0, 0)})):
        write_raster("in/B11.tif", halves(20), size=60, **place)
        assert cause in run("in", *FAST, "--band-files", "B02,B11,B08", status=1).stderr


def test_one_mask_serves_all_images_and_a_new_one_redoes_them():
    write_wells("A1")
    cv2.imwrite("in/well.png", halves(left=0, right=1))
    command = ("in", *FAST, "--mask", "in/well.png")
    assert tally(*command)["segmented"] == 2
    np.testing.assert_array_equal(labels("A1_GFP.tif") > 0, halves(left=0, right=1))
    assert tally(*command)["segmented"] == 0
    cv2.imwrite("in/well.png", halves(left=255, right=0))
    assert tally(*command)["segmented"] == 2
    assert not labels("A1_GFP.tif")[:, 20:].any()


def test_a_folder_has_a_mask_for_each_image():
    for name in "abc":
        write_image(f"in/{name}.png", size=40)
    Path("in/masks").mkdir()
    cv2.imwrite("in/masks/a_mask.png", halves(left=0))
    cv2.imwrite("in/masks/b.tif", halves(right=0))
    command = ("in", *FAST, "--mask", "in/masks")
    assert "no mask" in run(*command, status=1).stderr
    assert statuses() == {"a.png": "done", "b.png": "done", "c.png": "failed"}
    assert (labels("a.png")[0, 0], labels("b.png")[0, -1]) == (0, 0)
    cv2.imwrite("in/masks/c.png", halves())
    assert tally(*command)["segmented"] == 1


def test_sidecars_are_part_of_the_source():
    rasterio = pytest.importorskip("rasterio")
    write_image("in/a.png")
    assert tally("in", *FAST)["segmented"] == 1
    for x in (1, 101):
        Path("in/a.pgw").write_text(f"2\n0\n0\n-2\n{x}\n49\n")
        assert tally("in/a.png", "in/a.pgw", *FAST)["segmented"] == 1
        with rasterio.open("out/labels/a.png.tif") as file:
            assert (file.transform.c, file.transform.f) == (x - 1, 50)
    Path("in/a.png.aux.xml").write_text("<PAMDataset><Metadata/></PAMDataset>")
    assert tally("in", *FAST)["segmented"] == 0


@pytest.mark.parametrize("sidecar", ["a.pgw", "a.png.aux.xml", "a.png.msk"])
def test_a_sidecar_that_comes_after_the_run_outdates_its_image(sidecar):
    write_image("in/a.png")
    write_image("in/b.png")
    run("in", *FAST)
    Path("in/a.png.aux.xml").write_text("<PAMDataset><Metadata/></PAMDataset>")
    assert exported()
    Path("in", sidecar).write_text("<SRS/>")
    result = CliRunner().invoke(main, ["export", "out", "--table", "all.csv"])
    assert result.exit_code == 1 and "has changed" in result.output
    assert read_run(Path("out")).left_out["a.png"].status == "outdated"


def test_a_sidecar_that_goes_after_the_run_outdates_its_image():
    pytest.importorskip("rasterio")
    write_image("in/a.png")
    Path("in/a.pgw").write_text("2\n0\n0\n-2\n1\n49\n")
    run("in", *FAST)
    assert not read_run(Path("out")).left_out
    Path("in/a.pgw").unlink()
    assert read_run(Path("out")).left_out["a.png"].status == "outdated"


def test_a_record_that_never_listed_sidecars_is_not_outdated_by_one():
    write_image("in/a.png")
    run("in", *FAST)
    fields = json.loads((record := Path("out/records/a.png.json")).read_text())
    del fields["scenes"], fields["companions"]
    record.write_text(json.dumps(fields))
    Path("in/a.pgw").write_text("2\n0\n0\n-2\n1\n49\n")
    assert not read_run(Path("out")).left_out


@pytest.mark.parametrize("option", [("--band-files", "DAPI,GFP"), ("--mask", "in/A1_GFP.tif")])
def test_a_file_that_becomes_part_of_another_image_is_no_longer_pooled(option):
    write_wells("A1")
    run("in", *FAST)
    run("in", *FAST, *option)
    assert statuses() == {"A1_DAPI.tif": "done", "A1_GFP.tif": "missing"}
    assert {row["image"] for row in exported()} == {"A1_DAPI.tif"}
    run("in", *FAST, option[0], "none")
    assert statuses() == {"A1_DAPI.tif": "done", "A1_GFP.tif": "done"}
    run("in", *FAST, *option, "--prune")
    assert statuses() == {"A1_DAPI.tif": "done"}
    assert Path("in/A1_GFP.tif").exists()


def write_scenes(*sides):
    Path("in").mkdir(exist_ok=True)
    with tifffile.TiffWriter("in/plate.tif", ome=True) as file:
        for side in sides:
            file.write(halves(side))


def test_every_scene_gets_a_result_of_its_own_size():
    write_scenes(40, 60, 50)
    assert tally("in", *FAST)["segmented"] == 3
    assert [len(labels(f"plate.tif/scene-{scene}")) for scene in (1, 2, 3)] == [40, 60, 50]
    script = (
        "import sys; from segtool.cli import main; main(sys.argv[1:], standalone_mode=False);"
        "assert 'numpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, "run", "in", *FAST], check=True, env=ENVIRONMENT)

    for folder in ("in", "out"):
        shutil.move(folder, f"moved/{folder}")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir("moved")
        areas = {row["image"]: row["area"] for row in exported() if row["intensity_mean"]}
        assert areas["plate.tif/scene-2"] == "1800"
        assert tally("in", *FAST)["up_to_date"] == 3


def test_scenes_outlive_a_damaged_copy_and_go_with_a_shorter_file():
    write_scenes(40, 60, 50)
    whole, path = Path("in/plate.tif").read_bytes(), Path("in/plate.tif")
    for content, status in ((whole[:-900], 1), (whole, 0), (whole[:-900], 1)):
        path.write_bytes(content)
        run("in", *FAST, status=status)
    assert list(statuses().values()) == ["failed"] * 3
    write_scenes(40, 60)
    run("in", *FAST, "--prune")
    assert statuses() == {"plate.tif/scene-1": "done", "plate.tif/scene-2": "done"}


def test_the_record_says_how_an_ambiguous_file_was_read():
    tifffile.imwrite("a.tif", np.stack([halves()] * 3), photometric="rgb", planarconfig="separate")
    run("a.tif", *FAST)
    assert "input.layers" in json.loads(Path("out/records/a.tif.json").read_text())["notes"][0]
    run("a.tif", *FAST, "--set", "input.layers=planes")
    assert read_record("out", "a.tif").planes == 3


def test_the_record_says_that_a_doubtful_channel_was_taken_for_alpha():
    tifffile.imwrite("a.tif", np.dstack([halves().T] * 3 + [halves(left=0, right=255)]))
    run("a.tif", *FAST)
    assert "input.alpha=band" in read_record("out", "a.tif").notes[0]
    run("a.tif", *FAST, "--set", "input.alpha=band")
    assert (read_record("out", "a.tif").bands, read_record("out", "a.tif").notes) == (4, ())


@pytest.mark.parametrize(
    ("library", "options", "results"), [("pylibCZIrw", [], 14), ("nd2", ["--exclude", "*.czi"], 10)]
)
def test_public_instrument_files_all_get_results(data, library, options, results):
    pytest.importorskip(library)
    folders = (str(data / "formats" / name) for name in ("microscope", "gis"))
    result = tally(*folders, "--exclude", "s2_60m", *options, *FAST)
    assert result["segmented"] == results and not result["unread"]
    assert {path.suffix for path in Path("out/labels").rglob("*") if path.is_file()} == {".tif"}


def test_too_many_bands_are_refused_from_the_header(monkeypatch):
    tifffile.imwrite("a.tif", np.zeros((20, 20, 600), np.uint8), planarconfig="contig")
    run("a.tif", *FAST, "--set", "input.bands=600")
    monkeypatch.delattr("segtool.batch.production.read_image")
    assert "at most 512" in run("a.tif", *FAST, status=1).stderr


def test_band_files_with_a_mask_are_streamed_to_the_same_labels():
    Path("in").mkdir()
    lossless = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
    write_raster("in/B1.jp2", halves(200), **lossless)
    write_raster("in/B2.jp2", halves(100).T, size=20, **lossless)
    write_raster("clouds.tif", np.tri(50, k=30, dtype=np.uint8), size=40)
    command = ("in", "--band-files=B1,B2", "--mask=clouds.tif", "--set=tiling.size=64", "-j2")
    run(*command, "-o", "held")
    run(*command, "-o", "out", "--set=input.max_megapixels=0.01")
    streamed = labels("B1.jp2")
    np.testing.assert_array_equal(streamed, read("held/labels/B1.jp2.tif").pixels[0, ..., 0])
    assert streamed[0, -1] == 0 and streamed[-1, 0] > 0
    with tifffile.TiffFile("out/labels/B1.jp2.tif") as file:
        assert file.is_bigtiff and file.is_geotiff


@pytest.mark.parametrize(("option", "value"), [("--mask", "m.png"), ("--band-files", "DAPI,GFP")])
def test_a_run_that_forgets_an_option_of_the_folder_stops(option, value):
    write_wells("A1")
    cv2.imwrite("m.png", halves(left=0))
    run("in", *FAST, option, value)
    before = contents("out")
    write_image("in/new.png")
    for arguments in (["in"], ["in", "--force"], ["in/new.png"]):
        message = run(*arguments, *FAST, status=2).stderr
        assert value in message and f"{option} none" in message
    assert contents("out") == before
    assert tally("in", *FAST, option, "none")["segmented"] == 3
    assert tally("in", *FAST)["up_to_date"] == 3


@pytest.mark.parametrize("was_segmented", [False, True])
def test_a_group_without_its_first_file_is_a_failure_like_any_other(was_segmented):
    write_wells("A1", "A2")
    command = ("in", *FAST, "--band-files", "DAPI,GFP", "--prune")
    if was_segmented:
        run(*command)
    Path("in/A2_DAPI.tif").rename("away.tif")
    run(*command, status=1)
    assert statuses()["A2_DAPI.tif"] == "failed"
    assert Path("out/labels/A2_DAPI.tif.tif").exists() == was_segmented
    assert CliRunner().invoke(main, ["export", "out", "--table", "all.csv"]).exit_code == 1
    Path("away.tif").rename("in/A2_DAPI.tif")
    assert tally(*command)["segmented"] == (not was_segmented)


def test_band_files_may_each_have_an_id():
    Path("in/plate").mkdir(parents=True)
    for index, start in enumerate(("A01_w1", "A01_w2", "A02_w1", "A02_w2", "A03_w2")):
        tifffile.imwrite(
            f"in/plate/{start}{index}B3F0C1D-0000-4A5B-8C9D-0123456789AB.tif", halves()
        )
    result = tally("in", *FAST, "--band-files", "w1,w2", status=1)
    assert (result["segmented"], result["passed_over"]) == (2, 0)
    assert [failure["image"] for failure in result["failures"]] == ["plate/A03_w1.tif"]
