"""Run the commands of the manual's guides, and put what they print on the page."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
# A shell block that is followed by its output. Other blocks stand for the reader's own files.
_EXAMPLE = re.compile(r"```sh\n([^`]*)```\n\n```text\n([^`]*)```")


def copy_inputs(folder):
    """Make `folder` stand for the top of the repository."""
    for inputs in ("sample_images", "docs/examples", "docs/teaching"):
        shutil.copytree(ROOT / inputs, Path(folder, inputs))


def printed_by(commands, folder):
    """Results and messages together, as a terminal shows them."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", commands],
        cwd=folder,
        env=os.environ | {"PATH": path, "PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    if done.returncode:
        raise RuntimeError(f"{commands}failed:\n{done.stdout}")
    return done.stdout


def with_fresh_output(text, folder):
    """The Markdown `text`, after running each of its examples in `folder`."""
    return _EXAMPLE.sub(
        lambda found: f"```sh\n{found[1]}```\n\n```text\n{printed_by(found[1], folder)}```", text
    )
