"""The compile cache, tried with a kernel that compiles in a moment."""

import os
import subprocess
import sys

import pytest

from segtool.errors import SegtoolError
from segtool.structures import kernel_cache
from tests.batch.support import ENVIRONMENT, WITHOUT_PRIVILEGE

PROGRAM = """
from segtool.structures.compiled import kernel
from factors import factor

@kernel
def multiply(number):
    return factor() * number

print(multiply(21), "loaded" if multiply.stats.cache_hits else "compiled")
"""
FACTORS = """
from segtool.structures.compiled import helper

@helper
def factor():
    return {}
"""


@pytest.fixture
def launch(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "factors.py").write_text(FACTORS.format(2))
    folders = {"NUMBA_CACHE_DIR": str(tmp_path / "own"), "SEGTOOL_CACHE_DIR": ""}
    return lambda **settings: subprocess.check_output(
        [*WITHOUT_PRIVILEGE, sys.executable, tmp_path / "program.py"],
        env={**ENVIRONMENT, **folders, **settings},
        text=True,
    ).strip()


@pytest.fixture
def own_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("SEGTOOL_CACHE_DIR", raising=False)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    kernel_cache.cache_folder.cache_clear()
    yield tmp_path / f"segtool-{os.getuid()}"
    kernel_cache.cache_folder.cache_clear()


def test_an_entry_that_is_cut_or_altered_anywhere_is_absent(own_folder):
    kernel_cache.write_entry("entry", b"machine code")
    assert kernel_cache.read_entry("entry") == b"machine code"
    whole = (own_folder / "entry").read_bytes()
    for at, byte in enumerate(whole):
        for damaged in (whole[:at], whole[:at] + bytes([byte ^ 1]) + whole[at + 1 :]):
            (own_folder / "entry").write_bytes(damaged)
            assert kernel_cache.read_entry("entry") is None


def test_a_full_disk_gives_one_message(own_folder):
    own_folder.mkdir()
    (own_folder / "entry").symlink_to("/dev/full")
    with pytest.raises(SegtoolError, match=r"cannot keep the compiled code in .* No space"):
        kernel_cache.write_entry("entry", b"machine code")


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a folder away")
def test_a_folder_that_another_user_made_is_not_trusted(own_folder, tmp_path):
    own_folder.mkdir()
    os.chown(own_folder, 1234, 1234)
    assert kernel_cache.cache_folder() == tmp_path / "home" / own_folder.name


def test_an_edit_to_a_helper_in_another_file_is_compiled(launch, tmp_path):
    assert [launch(), launch()] == ["42 compiled", "42 loaded"]
    (tmp_path / "factors.py").write_text(FACTORS.format(10))
    assert launch() == "210 compiled"


def test_a_read_only_cache_is_used_and_what_it_lacks_goes_elsewhere(launch, tmp_path):
    image = tmp_path / "image"
    assert launch(SEGTOOL_CACHE_DIR=str(image)) == "42 compiled"
    image.chmod(0o555)
    assert launch(SEGTOOL_CACHE_DIR=str(image)) == "42 loaded"
    assert not (tmp_path / "own").exists()
    other_processor = {"SEGTOOL_CACHE_DIR": str(image), "NUMBA_CPU_NAME": "generic"}
    assert [launch(**other_processor), launch(**other_processor)] == ["42 compiled", "42 loaded"]
