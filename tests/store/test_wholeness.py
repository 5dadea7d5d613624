"""`eval`, `export` and `report` never pass a part of a run for the whole."""

import errno
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from segtool.store.records import read_records
from tests.batch.support import SABOTAGED, run, start, wait_until, write_image

pytestmark = pytest.mark.usefixtures("photos")
RUN = ("photos", "-o", "out")


@pytest.fixture
def unfinished(segtool):
    """What `eval` finds unfinished, once the other commands are seen to agree."""

    def look(status):
        names = json.loads(segtool("eval", "out", "--json", status=status).stdout)["unfinished"]
        export = segtool("export", "out", "-q", "--coco", "all.json", status=status)
        exported = {
            each["file_name"] for each in json.loads(Path("all.json").read_text())["images"]
        }
        segtool("report", "out")
        page = Path("out/report/index.html").read_text()
        for name in names:
            assert f"Left out {name}" in export.stderr and name not in exported and name in page
        assert page.count('"status":"done"') == len(exported)
        return names

    return look


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_was_stopped_is_not_whole(unfinished, stop):
    write_image("photos/zoo/endless.png")
    write_image("photos/zoo/last.png")
    process = start(*RUN, "-j1", program=SABOTAGED)
    wait_until(Path("photos/endless.pid").exists)
    process.send_signal(stop)
    process.communicate()
    assert unfinished(1) == ["zoo/endless.png", "zoo/last.png"]
    run("photos/zoo/endless.png", "-o", "out")
    assert unfinished(1) == ["zoo/last.png"]
    Path("photos/zoo/last.png").unlink()
    run(*RUN)
    assert unfinished(0) == []


def test_a_run_that_filled_the_disk_is_not_whole(unfinished, monkeypatch):
    def replace_until_full(source, destination, replace=os.replace):
        if "trip" in str(destination):
            raise OSError(28, "No space left on device")
        replace(source, destination)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace_until_full)
        run(*RUN, "-j1", status=1)
    assert unfinished(1) == ["trip/c.png"]
    run(*RUN, "--exclude", "trip", "--prune")
    assert unfinished(0) == []


def test_an_image_that_can_have_no_record_keeps_the_run_from_being_whole(unfinished):
    Path("photos/d.png").symlink_to("nowhere")
    run(*RUN, status=1)
    assert unfinished(1) == ["d.png"]


@pytest.mark.parametrize("lost", [[], ["records/a.png.json"], ["summary.csv"]], ids=str)
def test_an_emptied_or_deleted_record_is_noticed(unfinished, lost):
    run(*RUN)
    Path("out/records/a.png.json").write_bytes(b"")
    for path in lost:
        Path("out", path).unlink()
    assert unfinished(1) == ["a.png"]
    run(*RUN)
    assert unfinished(0) == []


def test_a_replaced_source_is_noticed_even_with_the_same_size_and_time(unfinished):
    os.utime(write_image("photos/d.bmp", 1), (1e9, 1e9))
    run(*RUN)
    os.utime(write_image("photos/d.bmp", 2), (1e9, 1e9))
    os.utime("photos/a.png")
    assert unfinished(1) == ["d.bmp"]


def test_a_copy_is_judged_by_its_own_sources_and_a_moved_folder_is_not(unfinished, monkeypatch):
    run(*RUN)
    shutil.copytree("out", "copy/out")
    for record in read_records("out"):
        write_image(f"copy/photos/{record.name}", 9)
    monkeypatch.chdir("copy")
    assert unfinished(0) == []  # None of these is an image of the run.
    shutil.copytree("../photos", "photos", dirs_exist_ok=True)
    write_image("photos/a.png", 9)
    assert unfinished(1) == ["a.png"]


def test_a_quiet_export_names_missing_images(segtool, photos):
    run(*RUN)
    photos[0].unlink()
    run(*RUN)
    assert "Left out a.png" in segtool("export", "out", "-q", "--table", "all.csv").stderr


def test_a_file_system_without_locks_gives_one_message(photos, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", unsupported)
    errors = run("photos", "-o", "out", status=2).stderr
    assert "No locks available. Use a folder on a file system with locks" in errors
