"""Markdown for the results, and their places on the page: `<!--name-->` to `<!--/-->`."""

import re
from collections.abc import Mapping
from pathlib import Path

type Findings = dict[str, str]  # Markdown, by the name of its place
type Row = Mapping[str, float | str]

_HEADINGS = {
    "pri": "PRI",
    "vi": "VI",
    "ms": "ms",
    "boundary_precision": "Boundary precision",
    "boundary_f": "Boundary F",
    "uniformity": "GU",
    "contrast": "GC",
    "distance_error": "ND",
    "pixel_error": "D-PE",
}


def fill_in(page: Path, findings: Findings) -> None:
    text = page.read_text(encoding="utf-8")
    for name, markdown in findings.items():
        place = re.search(f"<!--{name}-->(.*?)<!--/-->", text, re.DOTALL)
        if place is None:
            raise LookupError(f"{page} has no place marked <!--{name}-->")
        text = text[: place.start(1)] + markdown + text[place.end(1) :]
    page.write_text(text, encoding="utf-8")


def verdict(holds: bool | None, evidence: str) -> str:
    """The last two cells of a row of the claims table. None: the interval allows either answer."""
    return f"{evidence} | **{'Undecided' if holds is None else 'Yes' if holds else 'No'}**"


def table(corner: str, rows: Mapping[str, Row], photographs: int | None = None) -> str:
    columns = list(next(iter(rows.values())))
    cells = [_formatted([row[column] for row in rows.values()]) for column in columns]
    lines = [
        [corner, *(_HEADINGS.get(name, name[0].upper() + name[1:]) for name in columns)],
        ["---", *["--:"] * len(columns)],
        *map(list, zip(rows, *cells, strict=True)),
    ]
    caption = f"On {photographs} validation photographs:\n\n" if photographs else ""
    return f"\n\n{caption}" + "".join(f"| {' | '.join(line)} |\n" for line in lines) + "\n"


def _formatted(values: list) -> list[str]:
    """A column, with one number of decimals throughout."""
    if isinstance(values[0], str):
        return values
    largest = max(values)
    is_whole = largest >= 1000 or all(isinstance(value, int) for value in values)
    decimals = 0 if is_whole else 1 if largest >= 10 else 3
    return [f"{value:,.{decimals}f}" for value in values]
