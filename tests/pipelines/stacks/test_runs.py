"""Stacks through the commands."""

import itertools
import json
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from msgspec.structs import replace

from scripts.moving_scenes import fixed_camera
from segtool.batch.production import OutputProducer
from segtool.batch.request import Target
from segtool.batch.targets import resolve
from segtool.images.read import read_header
from segtool.pipelines.runner import StageRunner
from segtool.profiles.load import builtin_names, load_profile
from segtool.store.records import read_record
from tests.batch.support import contents, summary
from tests.conftest import ROOT
from tests.pipelines.stacks.support import (
    EXACT,
    balls,
    command,
    exported,
    save_hyperstack,
    sliding_box,
)


def run(source, *options, out="out", status=0):
    return command("run", source, "-o", out, *options, status=status)


def produce(source, kinds, progress=lambda *_: None):
    """In this process, unlike a run."""

    Path("scratch").mkdir(exist_ok=True)
    destination = resolve(Target(Path("out"), load_profile("graph-srm")), kinds, ".")
    producer = OutputProducer(source, threads=2, share=False, progress=progress)
    return producer.produce(replace(destination, scratch="scratch"))


def test_a_track_is_measured_in_the_files_units_and_frames():
    source = save_hyperstack("t.tif", sliding_box(12), "T", finterval=10)
    run(source, *EXACT, "--save", "linked", "--set", "input.planes=1::2")
    (row,) = exported("out", "--linked", "--no-border")
    expected = {"t_first": 1, "t_last": 11, "frames": 6, "path_length": 30, "speed": 3}
    expected |= {"area_mean": 120, "centroid-0": 12.5, "intensity_mean": 200, "duration": 100}
    expected |= {"area_mean_physical": 30, "path_length_physical": 15, "speed_physical": 0.15}
    assert {name: float(row[name]) for name in expected} == pytest.approx(expected)
    assert (row["parent"], row["length_unit"]) == ("", "µm")
    boxes = exported("out", "--table", "--no-border")
    assert [(box["t"], box["linked"]) for box in boxes] == [(str(t), "2") for t in range(1, 12, 2)]
    for kind in ("labels", "linked"):
        assert read_header(f"out/{kind}/t.tif.tif", load_profile().input).frame_interval == 20


def test_3d_objects_are_measured_and_scored_once_a_setting_names_the_axis():
    truth = balls((24, 64, 64), (11, 18, 18, 9), (12, 44, 42, 10))
    stack = np.where(truth, 200, 20).astype(np.uint8)
    Path("truth").mkdir()
    tifffile.imwrite("z.tif", stack)
    tifffile.imwrite("truth/z.tif", truth)
    options = ("-p", "objects", "--diameter", 26, "--save", "linked")
    assert "input.axes=z" in run("z.tif", *options, status=1).output
    run("z.tif", *options, "--set", "input.axes=z")
    rows = exported("out", "--linked")
    assert [round(float(row["centroid-z"])) for row in rows] == [11, 12]
    volumes = [int(row["volume"]) for row in rows]
    assert volumes == np.bincount(tifffile.imread("out/linked/z.tif.tif").ravel())[1:].tolist()
    assert volumes == pytest.approx(np.bincount(truth.ravel())[1:], rel=0.25)
    assert '"linked_f1": 1.0' in command("eval", "out", "--truth", "truth", "--json").stdout


@pytest.mark.parametrize("axes", ["TZ", "ZT"])
def test_both_axes_are_linked_in_either_order_and_keep_their_steps(axes):
    places = ([(7, 18, 18 + 4 * t, 6), (7, 44, 42, 6)] for t in range(3))
    truth = np.array([balls((15, 64, 64), *each) for each in places])
    stored = truth if axes == "TZ" else truth.swapaxes(0, 1)
    steps = {f"PhysicalSize{axis}": step for axis, step in zip("XYZ", (2, 2, 3), strict=True)}
    metadata = {"axes": f"{axes}YX", "TimeIncrement": 5, **steps}
    tifffile.imwrite("a.ome.tif", np.where(stored, 200, 20).astype(np.uint8), metadata=metadata)
    run("a.ome.tif", "-p", "objects", "--diameter", 13, "--save", "linked")
    header = read_header("out/linked/a.ome.tif.tif", load_profile().input)
    assert "".join(dict(header.plane_axes)) == axes
    assert (header.z_spacing, header.frame_interval) == (3, 5)
    rows = exported("out", "--linked")
    speeds = sorted(float(row["speed_physical"]) for row in rows)
    assert speeds == pytest.approx([0, 4 * 2 / 5], abs=0.1)
    assert float(rows[0]["volume_mean_physical"]) == 12 * float(rows[0]["volume_mean"])


@pytest.mark.parametrize("profile", [name for name in builtin_names() if name != "deep"])
def test_every_profile_takes_a_stack_whatever_the_cores(profile):
    source = save_hyperstack("t.tif", fixed_camera(sliding_box(1)[0], 5), "T")
    for jobs in (1, 2):
        run(source, "-p", profile, "-j", jobs, "--save", "linked", out=f"out-{jobs}")
    for kind in ("labels", "linked"):
        assert contents(f"out-1/{kind}") == contents(f"out-2/{kind}")
    assert len(set(read_record("out-1", "t.tif").scale)) == 1


def test_an_almost_empty_plane_is_seen_in_the_range_of_the_whole_stack():
    faint = np.where(sliding_box(1) == 200, 1010, 1000)
    save_hyperstack("z.tif", np.vstack([sliding_box(2) * np.uint16(200), faint]).astype("u2"), "Z")
    run("z.tif", *EXACT, "--save", "mean")
    assert read_record("out", "z.tif").regions == (2, 2, 1)
    assert tifffile.imread("out/mean/z.tif.tif")[2].max() < 20
    run("z.tif", *EXACT, "--set", "input.planes=2")
    assert read_record("out", "z.tif").regions == (2,)


def test_stage_positions_are_linked_apart():
    stack = np.array([sliding_box(3)] * 2)
    tifffile.imwrite("p.tif", stack, photometric="minisblack", metadata={"axes": "QTYX"})
    run("p.tif", *EXACT, "--save", "linked", "--set", "input.axes=t")
    linked = tifffile.imread("out/linked/p.tif.tif")
    assert [np.unique(series).tolist() for series in linked] == [[1, 2], [3, 4]]


def test_the_pixel_limit_counts_one_plane():
    source = save_hyperstack("t.tif", sliding_box(8), "T")
    run(source, *EXACT, "--save", "linked", "--set", "input.max_megapixels=0.003")
    assert len(exported("out", "--linked")) == 2
    run(source, *EXACT, "--force", "--set", "input.max_megapixels=0.002", status=1)
    assert "64 x 32 pixels is" in summary()["t.tif"]["error"]


def test_saving_linked_later_adds_its_column_and_link_settings_keep_the_labels():
    source = save_hyperstack("t.tif", sliding_box(3), "T")
    run(source, *EXACT, "--save", "regions")
    assert "--save linked" in command("export", "out", "--linked", "-", status=1).output
    for options in (("--save", "linked"), ("--set", "link.gap=1")):
        (written,) = json.loads(run(source, *EXACT, *options, "--json").stdout)["written"]
        assert {Path(path).parent.name for path in written["files"]} == {"linked", "regions"}
    assert Path("out/regions/t.tif.csv").read_text().splitlines()[0].endswith(",t,linked")


def test_most_pixels_of_a_fixed_camera_keep_their_number():
    photograph = cv2.imread(str(ROOT / "sample_images/coffee.jpg"), cv2.IMREAD_GRAYSCALE)
    small = cv2.resize(photograph, (300, 200), interpolation=cv2.INTER_AREA)
    source = save_hyperstack("t.tif", fixed_camera(small, 20, noise=4), "T")
    run(source, "-p", "graph-srm", "--min-size", 200, "--save", "linked")
    linked = tifffile.imread("out/linked/t.tif.tif")
    assert len(np.unique(linked[-1])) > 5
    assert (linked[1:] == linked[:-1]).mean() >= 0.95


def test_progress_counts_frames_in_order():
    heard = []
    produce(save_hyperstack("t.tif", sliding_box(4), "T"), ["linked"], lambda *at: heard.append(at))
    assert heard[:4] == [(done, 4, "frame") for done in (1, 2, 3, 4)]


def test_no_output_holds_every_plane(monkeypatch):
    monkeypatch.setattr("segtool.pipelines.stacks.constants._MOST_SAMPLED", 3)
    peaks = []
    for frames in (2, 20, 120):  # The first also imports.
        source = save_hyperstack("t.tif", sliding_box(frames, 1, (200, 200)), "T")
        tracemalloc.start()
        produce(source, ["linked", "atoms", "mean", "strength"])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 100 * 200 * 200 / 2  # half a byte for each further pixel


def test_a_stream_reads_only_a_little_ahead():
    items = itertools.count()
    assert list(itertools.islice(StageRunner(threads=2).stream(str, items), 3)) == ["0", "1", "2"]
    assert next(items) < 10
