"""Workers that are spawned, as on macOS and Windows, and the one private name of loky's."""

import os
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest

from segtool.batch import processes
from tests.batch.support import contents, finish, run, start, statuses, wait_until, write_image
from tests.batch.test_processes import is_over

SPAWNING = [sys.executable, "-m", "tests.batch.spawning"]
_held = []


def test_spawned_workers_give_the_results_of_forked_ones_and_die_alone(photos):
    run("photos", "-o", "forked")
    write_image("photos/fatal.png")
    assert "3 segmented" in finish(start("photos", "-o", "out", "-j2", program=SPAWNING), status=1)
    assert statuses()["fatal.png"] == "failed"
    for kind in ("labels", "overlay"):
        assert contents(f"out/{kind}") == contents(f"forked/{kind}")


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_spawned_worker_ends_with_its_run(stop, status):
    write_image("photos/endless.png")
    process = start("photos", "-o", "out", program=SPAWNING)
    wait_until(lambda: Path("endless.pid").exists() and Path("endless.pid").read_text())
    worker = psutil.Process(int(Path("endless.pid").read_text()))
    assert "spawn_main" in " ".join(worker.cmdline())
    process.send_signal(stop)
    errors = finish(process, status)
    wait_until(lambda: is_over(worker))
    assert stop == signal.SIGKILL or errors == "Interrupted.\n"


def test_spawned_workers_map_in_order(monkeypatch):
    monkeypatch.setattr(processes, "START_METHOD", "spawn")
    found = processes.map_in_workers(abs, range(0, -9, -1), workers=2, together=2)
    assert list(found) == list(range(9))


def grow(megabytes):
    _held.append(b"x" * (megabytes << 20))
    time.sleep(1.1 if megabytes else 0)  # loky looks at most once a second.
    return os.getpid()


def test_loky_keeps_a_worker_that_has_grown():
    workers = set(processes.map_in_workers(grow, [0, 400, 0], workers=1, even_one=True))
    assert len(workers) == 1, "loky's _USE_PSUTIL no longer stops its search for leaks"
