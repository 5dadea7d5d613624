"""A run does only what is needed."""

import os
import shutil
import sys
from pathlib import Path

import cv2
import pytest

from segtool.store import freshness
from segtool.store.records import read_record, read_records
from tests.batch.support import (
    contents,
    finish,
    run,
    start,
    statuses,
    summary,
    tally,
    times,
    write_image,
)

pytestmark = pytest.mark.usefixtures("photos")
RUN = ("photos", "-o", "out")


def reasons(*arguments):
    return {step["image"]: step["reason"] for step in tally(*arguments, "--dry-run")["planned"]}


def test_a_run_writes_labels_overlays_records_and_a_summary():
    assert run(*RUN).stdout == ""
    labels = cv2.imread("out/labels/trip/c.png.png", cv2.IMREAD_UNCHANGED)
    assert (labels[0, 0], labels[0, -1], labels.max()) == (1, 2, 2)
    record = read_record("out", "trip/c.png")
    assert (record.height, record.width, record.planes, record.regions) == (32, 32, 1, (2,))
    assert record.file("overlay") == "overlay/trip/c.png.jpg"
    assert [row["regions"] for row in summary().values()] == ["2"] * 3


def test_a_second_run_touches_nothing_and_imports_nothing_heavy():
    run(*RUN)
    before = times("out")
    imports = finish(start(*RUN, program=[sys.executable, "-X", "importtime", "-m", "segtool"]))
    assert "3 up to date" in imports
    assert not [name for name in ("numpy", "numba", "cv2", "joblib") if name in imports]
    assert times("out") == before


def test_labels_do_not_depend_on_the_number_of_workers():
    run(*RUN, "-j", "1")
    run("photos", "-o", "other", "-j", "3")
    assert contents("out/labels") == contents("other/labels")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda: write_image("photos/a.png", 9), "the image changed"),
        (lambda: Path("out/overlay/a.png.jpg").unlink(), "overlay/a.png.jpg was deleted"),
        (lambda: Path("out/records/a.png.json").unlink(), "new"),
    ],
)
def test_a_change_redoes_just_that_image(change, reason):
    run(*RUN)
    change()
    assert reasons(*RUN) == {"a.png": reason}
    assert tally(*RUN)["segmented"] == 1
    assert reasons(*RUN) == {}


def test_another_image_with_the_same_size_and_time_is_noticed():
    os.utime(write_image("photos/d.bmp", 1), (1e9, 1e9))
    run(*RUN)
    Path("photos/d.bmp").chmod(0o600)
    assert reasons(*RUN) == {}
    os.utime(write_image("photos/d.bmp", 2), (1e9, 1e9))
    assert reasons(*RUN) == {"d.bmp": "the image changed"}


def test_new_settings_a_new_algorithm_and_force_redo_all(monkeypatch):
    run(*RUN)
    assert tally(*RUN, "--force")["segmented"] == 3
    assert tally(*RUN, "--min-size", "7")["segmented"] == 3
    monkeypatch.setattr(freshness, "ALGORITHM_VERSION", 0)
    assert list(reasons(*RUN, "--min-size", "7").values()) == ["the algorithm changed"] * 3


def test_a_dry_run_writes_nothing():
    assert "would segment trip/c.png: new" in run(*RUN, "--dry-run").stdout
    assert not Path("out").exists()


def test_save_adds_kinds_and_leaves_finished_files_alone():
    run(*RUN, "--save", "labels")
    before = times("out/labels")
    run(*RUN, "--save", "mean")
    write_image("photos/d.png")
    assert times("out/labels") == before
    run(*RUN)
    assert [[file.kind for file in record.files] for record in read_records("out")] == [
        ["labels", "mean"]
    ] * 4


def test_outputs_of_older_settings_do_not_stay():
    run(*RUN, "--save", "edges")
    run(*RUN, "-p", "graph")
    assert contents("out/edges") == {}


def test_a_forgotten_profile_stops_the_run():
    run(*RUN, "--regions", "1")
    before = times("out")
    message = run(*RUN, status=2).stderr
    assert "-p out/profile.yaml" in message and "-p default" in message
    assert tally(*RUN, "-p", "out/profile.yaml")["up_to_date"] == 3
    assert times("out") == before
    assert tally(*RUN, "-p", "default")["segmented"] == 3
    assert tally(*RUN)["up_to_date"] == 3


def test_a_young_file_waits_without_failing():
    os.utime("photos/a.png", (1e9, 1e9))
    Path("photos/b.png").write_bytes(b"\x89PNG")
    assert tally(*RUN, "--min-age", "600")["waiting"] == 2
    assert statuses() == {"a.png": "done"}


def test_touch_renews_times_and_redoes_nothing():
    run(*RUN)
    outputs = [Path("out", path) for path in ("labels/a.png.png", "records/a.png.json")]
    for path in outputs:
        os.utime(path, (1e9, 1e9))
    assert tally(*RUN, "--touch")["segmented"] == 0
    assert all(path.stat().st_mtime > 1e9 for path in outputs)
    assert reasons(*RUN) == {}


def test_a_lost_source_is_marked_and_may_come_back():
    run(*RUN)
    Path("photos/a.png").rename("a.png")
    run(*RUN)
    assert statuses()["a.png"] == "missing"
    assert Path("out/labels/a.png.png").exists()
    Path("a.png").rename("photos/a.png")
    assert tally(*RUN)["segmented"] == 0
    assert statuses()["a.png"] == "done"


def test_prune_deletes_only_within_the_inputs():
    run(*RUN)
    Path("photos/a.png").unlink()
    Path("photos/trip/c.png").unlink()
    assert tally("photos/trip", "-o", "out", "--prune", "--allow-missing")["pruned"] == 1
    assert statuses() == {"a.png": "missing", "b.png": "done"}
    assert set(contents("out/labels")) == {"a.png.png", "b.png.png"}


def test_a_project_can_be_copied_without_its_times(monkeypatch):
    run(*RUN)
    shutil.copytree("photos", "copy/photos")
    shutil.copytree("out", "copy/out", copy_function=shutil.copyfile)
    monkeypatch.chdir("copy")
    assert tally("photos/trip", "-o", "out")["up_to_date"] == 1
    assert tally(*RUN)["up_to_date"] == 3
    assert not Path("out/replaced").exists()


def test_a_newer_format_is_refused():
    run(*RUN)
    Path("out/records/a.png.json").write_text('{"format_version": 2}')
    assert "newer segtool" in run(*RUN, status=2).stderr
