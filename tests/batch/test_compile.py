"""`segtool compile`, and the list of kernels from which it works."""

import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from scripts.list_kernels import kernel_list
from segtool.batch import kernel_list as listing
from segtool.batch import kernels
from segtool.structures import kernel_cache
from tests.batch.support import ENVIRONMENT, UNPRIVILEGED, finish, start, wait_until

# The command, with the list cut down to what compiles in a few seconds.
ONLY_SRM = """
from segtool.batch import kernel_list
from segtool.cli import main

calls = kernel_list.listed_calls()
calls[:] = [call for call in calls if {"srm", "merge-c1"} & set(call.uses)]
calls[:] = [call._replace(uses=["srm" if "srm" in call.uses else "merge-c1"]) for call in calls]
main()
"""
GRAPH_RUN = ("photos", "-o", "out", "-p", "graph", "--save", "labels", "-j2")


@pytest.fixture
def cold(tmp_path):
    """An environment in which nothing is compiled yet."""
    return {**ENVIRONMENT, "SEGTOOL_CACHE_DIR": "cache", "NUMBA_CACHE_DIR": str(tmp_path / "own")}


def compile_kernels(environment, *options, status=0):
    command = [*UNPRIVILEGED[:-2], "-c", ONLY_SRM, "compile", *options]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result.stderr


def test_the_list_is_up_to_date():
    assert listing.LIST_FILE.read_text() == kernel_list(), "run: python -m scripts.list_kernels"


def test_each_entry_gives_back_the_types_that_it_describes():
    for call in listing.listed_calls():
        assert list(map(listing.describe_type, call.resolve()[1])) == call.arguments


def test_an_entry_that_is_out_of_date_is_passed_over(monkeypatch):
    good = listing.listed_calls()[0]
    stale = [
        good._replace(kernel="segtool.gone:kernel"),
        good._replace(kernel=f"{good.kernel}_renamed"),
        good._replace(kernel="segtool.structures.union_find:find", arguments=["int64"] * 2),
        good._replace(arguments=[*good.arguments, "int64"]),
        good._replace(arguments=good.arguments[:-1]),
    ]
    monkeypatch.setattr(listing, "listed_calls", lambda: [*stale, good])
    assert [call for call, *_ in listing.resolved_calls(good.uses)] == [good]


def test_an_entry_whose_types_no_longer_compile_is_tried_only_once(monkeypatch, tmp_path):
    good = listing.listed_calls()[0]
    stale = good._replace(arguments=["bool"] * len(good.arguments))
    monkeypatch.setattr(listing, "listed_calls", lambda: [stale])
    monkeypatch.setattr(kernel_cache, "cache_folder", lambda: tmp_path)
    assert not kernels.load_cached(good.uses)
    assert [kernels.compile_missing(good.uses, 1, lambda: None) for _ in range(2)] == [1, 0]
    assert kernels.load_cached(good.uses)


def test_after_compile_a_run_compiles_nothing_even_if_the_cache_is_read_only(photos, cold):
    assert "kernels compiled into" in compile_kernels(cold, "-p", "srm", "-j2")
    assert not list(Path("cache").glob("*reliable_edges*"))
    Path("cache").chmod(0o555)
    assert compile_kernels(cold, "-p", "srm") == "Nothing left to compile.\n"
    arguments = ("photos", "-o", "out", "-p", "srm", "--save", "labels")
    assert finish(start(*arguments, program=UNPRIVILEGED, env=cold)) == "3 segmented.\n"
    assert not Path("own").exists()
    assert "cannot write to" in compile_kernels(cold, status=1)


def test_a_signal_stops_the_compilers(photos, cold):
    process = start(*GRAPH_RUN, env=cold)
    wait_until(lambda: len(psutil.Process(process.pid).children()) >= 2)
    compilers = psutil.Process(process.pid).children()
    process.send_signal(signal.SIGTERM)
    finish(process, status=143)
    assert not any(compiler.is_running() for compiler in compilers)
