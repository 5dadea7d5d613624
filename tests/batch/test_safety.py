"""Nothing of the user's is lost, and one bad image costs only itself."""

import re
import shutil
from pathlib import Path

import pytest

from segtool.errors import UsageError
from segtool.outputs.csv_text import csv_bytes
from segtool.store import files
from segtool.store.folder import write_run_file
from tests.batch.support import (
    UNPRIVILEGED,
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

RUN = ("photos", "-o", "out")


@pytest.mark.parametrize("length", [0, 10, 60])
def test_a_cut_file_fails_alone_keeps_its_outputs_and_is_tried_again(photos, length):
    run(*RUN)
    photos[0].write_bytes(photos[0].read_bytes()[:length])
    for _ in range(2):
        assert run(*RUN, "--quiet", status=1).stderr.startswith("Failed: a.png: ")
    assert statuses() == {"a.png": "failed", "b.png": "done", "trip/c.png": "done"}
    assert Path("out/labels/a.png.png").exists()
    assert summary()["a.png"]["regions"] == summary()["a.png"]["labels"] == ""
    write_image(photos[0])
    assert run(*RUN, "--quiet").output == ""


def test_an_image_above_the_limit_is_refused_from_its_header(photos):
    # Sparse, and far too long for anything to read through.
    with write_image("photos/large.png", size=200).open("ab") as file:
        file.truncate(2**40)
    run(*RUN, "--set", "input.max_megapixels=0.01", status=1)
    assert "input.max_megapixels" in summary()["large.png"]["error"]
    assert statuses()["a.png"] == "done"
    Path("photos/large.png").unlink()


@pytest.mark.parametrize("path", ["labels/a.png.png", "records/a.png.json", "summary.csv"])
def test_every_edit_is_moved_aside(photos, path):
    run(*RUN)
    for edit in (b"first", b"second"):
        Path("out", path).write_bytes(edit)
        assert "replaced" in run(*RUN, "--quiet").stderr
    assert sorted(contents("out/replaced").values()) == [b"first", b"second"]
    assert set(statuses().values()) == {"done"}


def test_prune_keeps_an_edited_output(photos):
    run(*RUN)
    Path("out/labels/a.png.png").write_bytes(b"edit")
    photos[0].unlink()
    run(*RUN, "--prune")
    assert contents("out/replaced") == {"labels/a.png.png": b"edit"}


@pytest.mark.parametrize("name", ["summary.csv", "profile.yaml"])
def test_the_users_own_file_stops_the_run(photos, name):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    assert name in run(*RUN, status=2).stderr
    assert contents("out") == {name: b"mine"}


def test_another_source_of_the_same_name_is_refused():
    write_image("day1/a.png", 1)
    write_image("day2/a.png", 2)
    run("day1", "-o", "out")
    before = times("out")
    assert "--root" in run("day2", "-o", "out", "--force", "--prune", status=2).stderr
    shutil.rmtree("day1")
    assert "--prune" in run("day2", "-o", "out", status=2).stderr
    assert times("out") == before
    assert tally("day2", "-o", "out", "--prune")["segmented"] == 1


def test_a_renamed_folder_keeps_its_results(photos):
    run(*RUN)
    Path("photos").rename("pictures")
    assert tally("pictures", "-o", "out")["up_to_date"] == 3
    assert summary()["a.png"]["source"].endswith("pictures/a.png")


def test_an_output_folder_that_cannot_be_made_is_one_message(photos):
    errors = run("photos", "-o", "photos/a.png/out", status=2).stderr
    assert errors.startswith("Error: cannot write to") and errors.count("\n") == 1


def test_an_unwritable_output_folder_is_one_message_unless_nothing_is_to_do(photos):
    run(*RUN)
    for folder in filter(Path.is_dir, times("out")):
        folder.chmod(0o555)
    assert finish(start(*RUN, "--quiet", program=UNPRIVILEGED)) == ""
    write_image("photos/new.png")
    errors = finish(start(*RUN, program=UNPRIVILEGED), status=2)
    assert errors.startswith("Error: cannot write to") and errors.count("\n") == 1


def test_an_unreadable_file_or_folder_fails_alone(photos):
    photos[0].chmod(0)
    photos[2].parent.chmod(0)
    errors = finish(start(*RUN, program=UNPRIVILEGED), status=1)
    photos[2].parent.chmod(0o700)
    assert re.findall(r"Failed: (.*?):.*Permission denied", errors) == ["trip", "a.png"]
    assert "1 segmented" in errors


def test_a_whole_run_file_may_be_a_finished_temporary_file():
    with files.scratch_folder("out") as scratch:
        finished = Path(files.temporary_path(scratch))
        finished.write_bytes(b"page")
        assert write_run_file("out", "report/index.html", finished) is None
    assert contents("out/report") == {"index.html": b"page"}
    Path("out/mine.csv").touch()
    with pytest.raises(UsageError, match="not written by segtool"):
        write_run_file("out", "mine.csv", b"")


def test_formulas_stay_text_and_numbers_stay_numbers():
    assert csv_bytes([["=A1", " @x", -1.5, None, "a,b"]]) == b"'=A1,' @x,-1.5,,\"a,b\"\r\n"


@pytest.mark.parametrize("name", ["a;=1+1;b.png", 'a;"=1+1";b', "a\t@x", "a\n+1", "a; -1"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_no_formula_appears_wherever_a_spreadsheet_splits(name, delimiter):
    lines = csv_bytes([[name, f"/photos/{name}"]]).decode().splitlines()
    cells = [cell.lstrip(' "') for line in lines for cell in line.split(delimiter)]
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    assert csv_bytes([["a;b-c.png"]]) == b"a;b-c.png\r\n"
