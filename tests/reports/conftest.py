import shutil
from pathlib import Path

import pytest

from scripts.manual.report_screenshot import PROGRAMS, launch
from tests.outputs.conftest import segtool, sources  # noqa: F401


@pytest.fixture(scope="module", params=list(PROGRAMS))
def tab(request):
    """One page for all of a browser's tests, and a list of what went wrong in it."""
    if not shutil.which(PROGRAMS[request.param]):
        pytest.skip(f"no {PROGRAMS[request.param]} on PATH")
    with launch(request.param) as browser:
        page, problems = browser.new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
        yield page, problems


@pytest.fixture
def visit(tab):
    """Open a report from disk. The test fails on a script error, or any request that is no file."""
    page, problems = tab
    problems.clear()

    def open_report(folder, width=1280, height=900):
        page.goto("about:blank")
        page.set_viewport_size({"width": width, "height": height})
        page.goto(Path(folder, "index.html").absolute().as_uri())
        return page

    yield open_report
    assert problems == []
