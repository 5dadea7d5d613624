"""Which files are taken, and what they are named."""

import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from segtool.cli import main
from segtool.store.records import read_records
from tests.batch.support import contents, run, statuses, summary, tally, write_image, write_images


def names(*arguments, **options):
    planned = tally(*arguments, "-o", "out", "--dry-run", **options)["planned"]
    return [step["image"] for step in planned]


def test_hidden_files_other_files_and_loops_are_passed_over(photos):
    for path in ("._a.png", ".cache/d.png", "@eaDir/thumbnail.png"):
        write_image(f"photos/{path}")
    Path("photos/notes.txt").write_text("notes")
    Path("photos/trip/loop").symlink_to("..")
    Path("photos/up").symlink_to("..")
    os.mkfifo("photos/pipe.png")
    result = tally("photos", "-o", "out")
    assert (result["segmented"], result["passed_over"]) == (3, 5)


@pytest.mark.parametrize("out", ["photos", "photos/out", "."])
def test_no_outputs_are_read_back(photos, out):
    run("photos", "-o", "photos/earlier")
    run("photos", "-o", out)
    listing = "\n".join(map(str, Path("photos").rglob("*")))
    assert tally("-", "-o", out, stdin=listing)["segmented"] == 0
    assert tally("photos", "-o", out)["segmented"] == 0
    assert list(statuses(out)) == ["a.png", "b.png", "trip/c.png"]


def test_odd_names_work_and_stay_text():
    odd = ["a b.png", "new\nline.png", "-dash.png", "写真.png", "\udcff.png", "=1+1.png"]
    listing = b"\0".join(os.fsencode(write_image(name)) for name in odd)
    run("-", "--null", "-o", "out", stdin=listing)
    assert [record.name for record in read_records("out")] == sorted(odd)
    assert {"'=1+1.png", "new\nline.png", "写真.png", "\\udcff.png"} < set(summary())
    assert tally(".", "-o", "out")["up_to_date"] == len(odd)


def test_a_name_too_long_for_its_record_fails_alone(photos):
    write_image(f"photos/{'x' * 250}.png")
    result = tally("photos", "-o", "out", status=1)
    assert (result["segmented"], result["failed"]) == (3, 1)


def test_the_root_is_given_stored_current_or_deepest(photos):
    assert names("photos/trip/c.png") == ["c.png"]
    assert names("photos/trip/c.png", "photos/a.png") == ["a.png", "trip/c.png"]
    assert names("photos/trip", "--root", ".") == ["photos/trip/c.png"]
    assert names("-", stdin="\ufeff./photos/a.png\r\n\r\n") == ["photos/a.png"]
    run("photos", "-o", "out")
    assert names("photos/trip/c.png", "--force") == ["trip/c.png"]


def test_a_source_that_gets_a_new_name_counts_once(photos):
    run("photos/trip", "-o", "out")
    run("photos", "-o", "out")
    assert (statuses()["c.png"], statuses()["trip/c.png"]) == ("missing", "done")


def test_include_and_exclude_match_files_and_folders(photos):
    assert names("photos", "--include", "C.*") == ["trip/c.png"]
    assert names("photos", "--exclude", "trip/") == ["a.png", "b.png"]
    assert names("photos", "--include", "*.png", "--exclude", "[ac].png") == ["b.png"]


def test_all_shards_equal_one_run():
    write_images("photos", 12)
    counts = [tally("photos", "-o", "out", "--shard", f"{i}/3")["segmented"] for i in (1, 2, 3)]
    run("photos", "-o", "whole")
    assert sum(counts) == 12 and min(counts) > 0
    assert contents("out/labels") == contents("whole/labels")
    assert statuses() == statuses("whole")


def test_an_empty_folder_is_no_error():
    Path("photos").mkdir()
    assert "No images" in run("photos", "-o", "out").stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "nowhere"),
        (["photos", "--root", "photos/trip"], "--root"),
        (["photos", "--save", "means"], "mean"),
        (["photos", "--shard", "0/4"], "1/4"),
        (["photos", "--regions", "2", "--region-size", "9"], "Give one"),
        (["photos", "--set", "min_sise=3"], "min_size"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(photos, arguments, cause):
    assert cause in run(*arguments, "-o", "out", status=2).stderr
    assert not Path("out").exists()


@pytest.mark.parametrize("name", ["notes.txt", "scan.dcm", "store.zarr", "pipe.png"])
def test_a_named_input_that_cannot_be_read_is_a_failure(photos, name):
    Path("photos/notes.txt").write_text("notes")
    Path("photos/scan.dcm").write_text("scan")
    Path("photos/store.zarr").mkdir()
    Path("photos/store.zarr/.zarray").touch()
    os.mkfifo("photos/pipe.png")
    result = run("photos/a.png", f"photos/{name}", "-o", "out", "--quiet", status=1)
    assert result.stderr.startswith(f"Failed: {name}: ")
    assert statuses() == {"a.png": "done"}


def test_formats_that_are_not_read_are_counted_even_by_a_quiet_idle_run(photos):
    for name in ("a.dcm", "b.nii.gz", "c.NEF", "notes.txt", "d.zarr/zarr.json", "d.zarr/c/0"):
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        Path("photos", name).write_text("data")
    Path("photos/IM0001").write_bytes(bytes(128) + b"DICM")
    unread = tally("photos", "-o", "out")["unread"]
    assert unread == {"DICOM": 2, "NIfTI": 1, "Zarr": 1, "camera raw": 1}
    assert "2 DICOM, 1 NIfTI, 1 Zarr, 1 camera raw" in run("photos", "-o", "out", "-q").stderr
    assert run("photos", "-o", "out", "-q", "--include", "*.png").stderr == ""


def test_the_users_own_folders_are_segmented_though_named_like_outputs(photos):
    own = ["labels/a.png", "mean/x/y.png", "records/d.png", "replaced/e.png", "report/figure.png"]
    for name in own:
        write_image(f"photos/{name}")
    run("photos", "-o", "photos")
    assert CliRunner().invoke(main, ["report", "photos"]).exit_code == 0
    Path("photos/labels/b.png.png").write_bytes(photos[0].read_bytes())
    Path("photos/records/a.png.json").unlink()
    assert tally("photos", "-o", "photos")["segmented"] == 2
    assert tally(*map(str, Path("photos").iterdir()), "-o", "photos")["segmented"] == 0
    assert set(statuses("photos")) == {"a.png", "b.png", "trip/c.png", *own}
