"""Real processes, real signals and real limits."""

import itertools
import os
import pty
import resource
import select
import shutil
import signal
import subprocess
import termios
from pathlib import Path

import psutil
import pytest

from segtool.store.records import read_records
from tests.batch.support import (
    ENVIRONMENT,
    SABOTAGED,
    SEGTOOL,
    UNPRIVILEGED,
    contents,
    finish,
    run,
    start,
    statuses,
    summary,
    times,
    wait_until,
    write_image,
    write_images,
)
from tests.conftest import ROOT

RUN = ("photos", "-o", "out")


def is_over(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_an_image_that_kills_its_worker_fails_alone(jobs):
    write_images("photos", 6)
    write_images("photos/later", 14)
    write_image("photos/fatal.png")
    assert "20 segmented" in finish(start(*RUN, "-j", jobs, program=SABOTAGED), status=1)
    assert [name for name, status in statuses().items() if status != "done"] == ["fatal.png"]
    assert "killed" in summary()["fatal.png"]["error"]
    assert "1 segmented" in run(*RUN).stderr


def test_a_file_that_grows_while_it_is_read_waits():
    write_image("photos/growing.png")
    assert "1 still being written" in finish(start(*RUN, program=SABOTAGED))
    assert statuses() == {}


@pytest.mark.parametrize(
    ("send", "stop", "status"),
    [
        (os.killpg, signal.SIGINT, 130),
        (os.kill, signal.SIGTERM, 143),
        (os.kill, signal.SIGKILL, -9),
    ],
)
def test_a_signal_stops_a_run_inside_endless_work_and_leaves_no_worker(photos, send, stop, status):
    write_image("photos/endless.png")
    process = start(
        *RUN,
        "-j2",
        program=SABOTAGED,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: [record.status for record in read_records("out")] == ["done"] * 3)
    wait_until(Path("endless.pid").exists)
    workers = psutil.Process(process.pid).children(recursive=True)
    send(process.pid, stop)
    finish(process, status)
    wait_until(lambda: workers and all(map(is_over, workers)))
    if stop != signal.SIGKILL:
        assert list(statuses().values()) == ["done"] * 3
        assert not list(Path("out").glob("*/run-*"))


def test_a_kill_at_any_step_leaves_whole_files_and_the_next_run_mends_all():
    write_image("photos/a.png")
    run("photos", "-o", "old")
    redo = (*RUN, "--regions", "1")
    run("photos", "-o", "new", "--regions", "1")
    old, new = contents("old"), contents("new")
    outputs = ("labels/a.png.png", "overlay/a.png.jpg")
    for step in itertools.count(1):
        shutil.rmtree("out", ignore_errors=True)
        shutil.copytree("old", "out")
        process = start(*redo, program=SABOTAGED, env={**ENVIRONMENT, "KILL_AT_STEP": str(step)})
        process.communicate()
        if process.returncode == 0:
            break
        assert process.returncode == -signal.SIGKILL
        left = {path: data for path, data in contents("out").items() if path in outputs}
        assert left.items() <= old.items() or left.items() <= new.items()
        run(*redo)
        mended = contents("out")
        assert mended.keys() == new.keys()
        assert [mended[path] for path in outputs] == [new[path] for path in outputs]
        assert summary()["a.png"]["regions"] == "1"
    assert step > 8


def test_runs_at_once_end_as_one_run_would():
    images = write_images("photos", 30)
    run("photos", "-o", "alone")
    inputs = ["photos", "photos", images[0], images[-1]]
    for process in [start(path, "--root", "photos", "-o", "out", "-q") for path in inputs]:
        assert finish(process) == ""
    assert contents("out").keys() == contents("alone").keys()
    assert contents("out/labels") == contents("alone/labels")
    assert statuses() == statuses("alone")


@pytest.mark.parametrize("command", [["run"], ["sweep", "--vary", "regions=1,2"]], ids=str)
def test_shards_at_once_end_as_one_run_would(command):
    write_images("photos", 12)
    line = [*SEGTOOL, *command, "photos", "-q", "-o"]
    lines = [[*line, "whole"], *([*line, "out", "--shard", f"{i}/3"] for i in (1, 2, 3))]
    processes = [subprocess.Popen(each, env=ENVIRONMENT) for each in lines]
    assert [process.wait(300) for process in processes] == [0] * 4
    whole, sharded = contents("whole"), contents("out")
    assert sharded.keys() == whole.keys()
    for path in whole:
        if path.endswith((".png", "sweep.csv", "settings.csv")):
            assert sharded[path] == whole[path]
        elif path.endswith("summary.csv"):
            assert list(statuses(Path("out", path).parent).values()) == ["done"] * 12


def test_a_disk_that_takes_no_more_stops_the_run_with_one_message(photos):
    run(*RUN)
    before = contents("out/labels")
    process = start(
        *RUN, "--force", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
    )
    errors = finish(process, status=1)
    assert errors.startswith("Error: cannot write to") and errors.count("\n") == 1
    assert contents("out/labels") == before


def test_results_sent_to_a_full_disk_give_one_message(photos):
    command = [*SEGTOOL, "run", *RUN, "--dry-run"]
    with Path("/dev/full").open("w") as full:
        process = subprocess.Popen(
            command, stdout=full, stderr=subprocess.PIPE, text=True, env=ENVIRONMENT
        )
    assert finish(process, status=1).startswith("Error: [Errno 28] No space left")


def test_a_run_needs_no_standard_streams(photos):
    finish(start(*RUN, preexec_fn=lambda: os.closerange(0, 3)))
    assert list(statuses().values()) == ["done"] * 3


def test_runs_without_a_home_compile_once_between_them(photos, tmp_path):
    bare = {"PYTHONPATH": ENVIRONMENT["PYTHONPATH"], "TMPDIR": str(tmp_path), "HOME": "/dev/null"}
    arguments = ("photos", "-p", "graph", "--save", "labels")
    processes = [start(*arguments, "-o", out, env=bare) for out in ("one", "two")]
    assert "".join(map(finish, processes)).count("Compiling") == 1
    assert "Compiling" not in finish(start(*arguments, "-o", "three", env=bare))


def test_a_read_only_install_works(photos):
    for part in ("segtool", "configs"):
        shutil.copytree(ROOT / part, f"site/{part}", ignore=shutil.ignore_patterns("__pycache__"))
    for path in times("site"):
        path.chmod(0o555)
    before = times("site")
    bare = {"PYTHONPATH": "site", "PATH": ENVIRONMENT["PATH"], "TMPDIR": str(Path.cwd())}
    arguments = (*RUN, "-p", "graph", "--save", "labels")
    finish(
        start(*arguments, program=UNPRIVILEGED, env={**bare, "HOME": str(Path("site").resolve())})
    )
    assert list(statuses().values()) == ["done"] * 3
    assert times("site") == before


def test_the_bars_of_images_and_tiles_show_only_on_a_terminal(photos):
    assert "image/s" not in run(*RUN).stderr
    write_image("photos/tiled.png")
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    command = [*SABOTAGED, "run", *RUN, "--force"]
    process, shown = subprocess.Popen(command, stderr=terminal, env=ENVIRONMENT), b""
    try:
        while b"3/7" not in shown and select.select([screen], [], [], 60)[0]:
            shown += os.read(screen, 65536)
    finally:
        Path("go-on").touch()
    assert process.wait(60) == 0
    assert b"0/4" in shown and b"3/7" in shown and b"tile/s" in shown
    os.close(screen)
    os.close(terminal)


def test_a_sweep_has_more_settings_than_it_may_open_files():
    write_image("photos/a.png")
    values = ",".join(map(str, range(1, 71)))
    sweep = ["sweep", "photos", "-o", "out", "-q", "-j1", "-p", "graph", "--save", "labels"]
    subprocess.run(
        [*SEGTOOL, *sweep, "--vary", f"min_size={values}"],
        env=ENVIRONMENT,
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
    )
    assert len(Path("out/settings.csv").read_text().splitlines()) == 71


def test_runs_with_other_settings_take_turns(photos):
    write_image("photos/tiled.png")
    first = start(*RUN, "--regions", "1", program=SABOTAGED)
    try:
        wait_until(lambda: read_records("out"))
        second = start(*RUN, "--regions", "2")
        assert "Waiting for a run with other settings" in second.stderr.readline()
    finally:
        Path("go-on").touch()
    finish(first)
    finish(second)
    assert [record.regions for record in read_records("out")] == [(2,)] * 4
    assert "regions: 2" in Path("out/profile.yaml").read_text()
