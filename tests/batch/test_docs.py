"""The manual covers every option, and its examples run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from segtool.cli import COMMANDS, main
from tests.batch.support import ENVIRONMENT, SABOTAGED, finish, start, statuses, write_image
from tests.conftest import ROOT


def example(language):
    page = (ROOT / "docs/automation.md").read_text()
    return re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1]


def shell(command, status=0, environment=ENVIRONMENT):
    result = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_in_the_manual(name):
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    options = main.get_command(click.Context(main), name).params
    flags = {flag for option in options for flag in option.opts if flag.startswith("--")}
    assert flags - set(re.findall(r"--[a-z-]+", manual)) == set()


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_every_help_shows_an_example(command):
    text = CliRunner().invoke(main, [*command, "--help"], prog_name="segtool").stdout
    assert re.search(rf"Examples?:.*segtool {''.join(command)}", text, re.DOTALL)


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_imports_nothing_heavy(command):
    imports = shell(f"python -X importtime -m segtool {command} --help")
    assert not re.findall(r"\| +(numpy|numba|cv2|joblib|scipy)$", imports, re.MULTILINE)


def test_the_crontab_line_is_silent_and_works(photos):
    for photo in photos[:2]:
        os.utime(photo, (1e9, 1e9))
    command = example("crontab").split(maxsplit=5)[5]
    command = command.replace("/opt/segtool/bin", str(Path(sys.executable).parent))
    assert shell(command.replace("/data", str(Path.cwd()))) == ""
    assert statuses() == {"a.png": "done", "b.png": "done"}


def test_the_find_pipe_works(photos):
    write_image("photos/trip/d e.jpg")
    shell(example("sh"))
    assert statuses() == {"trip/d e.jpg": "done"}


def test_make_settles_and_comes_back_to_a_failure(photos):
    Path("Makefile").write_text(example("make"))
    write_image("scans/d.png")
    shell("make -j4")
    shell("make -q")
    assert (len(statuses()), len(statuses("out-scans"))) == (3, 1)
    Path("Makefile").touch()
    shell("make -q", status=1)
    shell("make -j4")
    shell("make -q")
    for folder, target in [
        ("photos", "out/records/e.png.json"),
        ("scans", "out-scans/summary.csv"),
    ]:
        Path(folder, "e.png").touch()
        shell(f"make {target}", status=2)
        shell(f"make -q {target}", status=1)


def test_make_comes_back_for_a_file_that_arrived_during_the_run():
    Path("photos").mkdir()
    Path("Makefile").write_text(example("make"))
    write_image("scans/herald.png")
    finish(start("scans", "-o", "out-scans", "--touch", program=SABOTAGED))
    shell("make -q", status=1)
    shell("make")
    shell("make -q")
    assert statuses("out-scans") == {"herald.png": "done", "late.png": "done"}
