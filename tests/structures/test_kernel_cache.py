"""The compile cache, tried with a kernel that compiles in a moment."""

import fcntl
import os
import subprocess
import sys

import pytest

from tests.batch.support import ENVIRONMENT, finish

PROGRAM = """
from segtool.structures.compiled import kernel

@kernel
def double(number):
    return 2 * number

print("ready", flush=True)
assert double(21) == 42
print("loaded" if double.stats.cache_hits else "compiled")
"""


@pytest.fixture
def launch(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    return lambda: subprocess.Popen(
        [sys.executable, tmp_path / "program.py"],
        env={**ENVIRONMENT, "NUMBA_CACHE_DIR": str(tmp_path / "cache")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def last_word(process):
    return process.communicate(timeout=300)[0].split()[-1]


def test_a_damaged_cache_file_is_compiled_again(launch, tmp_path):
    finish(launch())
    for pattern, length in [("*.nbi", 0), ("*.nbc", 100)]:
        (path,) = tmp_path.rglob(pattern)
        os.truncate(path, length)
        assert last_word(launch()) == "compiled"
    assert last_word(launch()) == "loaded"


def test_compiling_waits_for_the_lock_and_loading_does_not(launch, tmp_path):
    folder = tmp_path / "cache" / f"segtool-{os.getuid()}"
    folder.mkdir(parents=True)
    with (folder / "compile.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        both = [launch(), launch()]
        assert [process.stdout.readline() for process in both] == ["ready\n"] * 2
        with pytest.raises(subprocess.TimeoutExpired):
            both[0].wait(2)
        fcntl.flock(lock, fcntl.LOCK_UN)
        assert sorted(map(last_word, both)) == ["compiled", "loaded"]
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert last_word(launch()) == "loaded"
