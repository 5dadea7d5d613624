"""Every relative link, anchor and picture of the manual leads somewhere."""

import re

import pytest
from markdown_it import MarkdownIt

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """Of its headings, as GitHub makes them."""
    found = tokens(page)
    titles = (
        found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open"
    )
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def targets(page):
    """The file and the anchor of each relative link and picture."""
    for token in tokens(page):
        for child in token.children or ():
            address = child.attrGet("href") or child.attrGet("src")
            if address and "://" not in address:
                path, _, anchor = address.partition("#")
                yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in targets(page)
        if not path.is_file() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {path for path, _ in targets(PAGES[0])} == set()


def test_every_picture_is_shown():
    shown = {path for page in PAGES for path, _ in targets(page)}
    assert set((ROOT / "docs/images").iterdir()) - shown == set()


def test_the_pages_that_code_names_exist():
    sources = [path for folder in ("segtool", "scripts") for path in (ROOT / folder).rglob("*.py")]
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    named = set(re.findall(r"docs/[\w-]+\.md", text))
    assert named
    assert {name for name in named if not (ROOT / name).is_file()} == set()
