"""A real scheduler and two real workers, on loopback."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.batch.support import (
    ENVIRONMENT,
    SEGTOOL,
    UNPRIVILEGED,
    WITHOUT_PRIVILEGE,
    contents,
    finish,
    run,
    start,
    statuses,
    wait_until,
    write_image,
    write_images,
)

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    contact, processes = folder / "scheduler.json", []

    def dask(*arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        program = [*WITHOUT_PRIVILEGE, sys.executable, "-m", "dask"]
        command = [*program, *arguments, *local, "--scheduler-file", contact]
        # One retry in place of three spares the test some restarts.
        environment = {**ENVIRONMENT, "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1"}
        processes.append(
            subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)
        )

    try:
        dask("scheduler", "--port", "0")
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        for _ in range(2):
            dask("worker", "--nthreads", "1", "--preload", "tests.batch.saboteur")
        address = json.loads(contact.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            yield client
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait(60)


def run_on(cluster, status=0):
    cluster.wait_for_workers(2, timeout=120)
    arguments = ("photos", "-o", "out", "--scheduler", cluster.scheduler.address)
    return finish(start(*arguments, program=UNPRIVILEGED), status)


def test_labels_equal_a_local_runs_though_workers_die(cluster):
    write_images("photos", 4)
    write_images("photos/later", 10)
    write_image("photos/once.png")
    run("photos", "-o", "local")
    write_image("photos/fatal.png")
    errors = run_on(cluster, status=1)
    assert "Failed: fatal.png" in errors and Path("once.pid").exists()
    assert statuses() == {**statuses("local"), "fatal.png": "failed"}
    assert contents("out/labels") == contents("local/labels")


def test_an_unreadable_first_image_fails_alone_and_no_worker_is_blamed(cluster, photos):
    photos[0].chmod(0)
    run_on(cluster, status=1)
    assert statuses() == {"a.png": "failed", "b.png": "done", "trip/c.png": "done"}


@pytest.mark.parametrize("address", ["scheduler.json", "127.0.0.1:{port}"])
def test_a_wrong_address_is_one_message(photos, address):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = address.format(port=deaf.getsockname()[1])
        errors = finish(start("photos", "-o", "out", "--scheduler", address), status=2)
    assert errors.startswith("Error: cannot reach a Dask scheduler") and errors.count("\n") == 1
    assert not Path("out").exists()


def test_a_sweep_equals_a_local_one(cluster, photos):
    cluster.wait_for_workers(2, timeout=120)
    line = [*SEGTOOL, "sweep", "photos", "--vary", "regions=1,2", "-q", "-o"]
    for rest in (["local"], ["out", "--scheduler", cluster.scheduler.address]):
        subprocess.run([*line, *rest], env=ENVIRONMENT, check=True)
    assert contents("out")["sweep.csv"] == contents("local")["sweep.csv"]
    assert contents("out/regions=2/labels") == contents("local/regions=2/labels") != {}


@pytest.mark.parametrize(
    ("module", "name", "stand_in", "cause"),
    [
        ("segtool.batch.cluster", "__version__", "0.0.1", "has segtool 0.0.1"),
        ("os", "access", lambda *_, **__: False, "cannot see"),
    ],
)
def test_an_unfit_worker_is_named_before_work_starts(
    cluster, photos, module, name, stand_in, cause
):
    def swap(module, name, stand_in):
        import importlib

        members = vars(importlib.import_module(module))
        members[name] = members.pop("original") if stand_in is None else stand_in

    def keep(module, name):
        import importlib

        members = vars(importlib.import_module(module))
        members["original"] = members[name]

    cluster.wait_for_workers(2, timeout=120)
    unfit, fit = cluster.nthreads()
    cluster.run(keep, module, name, workers=[unfit])
    cluster.run(swap, module, name, stand_in, workers=[unfit])
    try:
        errors = run_on(cluster, status=2)
    finally:
        cluster.run(swap, module, name, None, workers=[unfit])
    assert f"worker {unfit} {cause}" in errors and fit not in errors
    assert [path.name for path in Path().iterdir()] == ["photos"]


def test_a_run_stops_once_every_worker_is_dead(cluster, photos, monkeypatch):
    """It leaves the cluster without workers, so it comes last."""
    monkeypatch.setattr("segtool.batch.cluster._RESTART_SECONDS", 1)
    cluster.wait_for_workers(2, timeout=120)
    write_image("photos/tiled.png")  # never finished

    def close_workers():
        wait_until(Path("out/labels/a.png.png").exists)
        for worker in cluster.run(os.getpid, nanny=True), cluster.run(os.getpid):
            for process in worker.values():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process, signal.SIGKILL)

    threading.Thread(target=close_workers, daemon=True).start()
    result = run("photos", "-o", "out", "--scheduler", cluster.scheduler.address, status=1)
    assert "has had no worker" in result.stderr
    assert statuses()["a.png"] == "done"
