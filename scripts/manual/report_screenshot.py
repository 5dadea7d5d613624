"""Photograph the report of the sample images in a browser."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from scripts.manual.guides import ROOT

_OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
PROGRAMS = {"chromium": "chromium", "firefox": "firefox-esr"}


@contextlib.contextmanager
def launch(name: str = "chromium") -> Iterator[Browser]:
    """The browser on PATH, headless and kept from calling home."""
    path = shutil.which(PROGRAMS[name])
    with sync_playwright() as playwright:
        if name == "chromium":
            browser = playwright.chromium.launch(executable_path=path, args=_OFFLINE)
        else:  # This channel drives an ordinary Firefox, through WebDriver BiDi.
            browser = playwright.firefox.launch(executable_path=path, channel="moz-firefox")
        yield browser
        browser.close()


def draw_report() -> None:
    with tempfile.TemporaryDirectory() as folder, launch() as browser:
        out = Path(folder, "samples")
        for arguments in (["run", str(ROOT / "sample_images"), "-o"], ["report"]):
            subprocess.run([sys.executable, "-m", "segtool", *arguments, str(out)], check=True)
        page = browser.new_page(viewport={"width": 1200, "height": 400})
        page.goto((out / "report/index.html").as_uri())
        page.set_viewport_size(
            {"width": 1200, "height": page.evaluate("document.body.offsetHeight")}
        )
        page.wait_for_load_state("networkidle")
        page.screenshot(path=ROOT / "docs/images/report.jpg", quality=88)
