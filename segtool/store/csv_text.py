"""CSV in which users' text stays text when a spreadsheet opens it."""

import csv
import io
from collections.abc import Iterable

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def as_text(cell: object) -> object:
    """Put an apostrophe before a string that a spreadsheet would run. Numbers stay numbers."""
    if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS):
        return "'" + cell
    return cell


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    """The rows, header included, as UTF-8. None is an empty cell; undecodable bytes are escaped."""
    text = io.StringIO()
    csv.writer(text).writerows(map(as_text, row) for row in rows)
    return text.getvalue().encode(errors="backslashreplace")
