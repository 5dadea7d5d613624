"""CSV in which users' text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable

# Spreadsheets may split at semicolons or tabs too, and then quotes no longer hold a cell together.
_FORMULA_START = re.compile(r"""^(?= *[\t\r\n])|(?:^|(?<=[;\t\r\n]))(?=[ "]*[=+@-])""")


def as_text(cell: object) -> object:
    """Put an apostrophe before any part of a string that a spreadsheet would run."""
    return _FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell


def as_stored(text: str) -> str:
    """What a reader of `csv_bytes` gets for this cell."""
    return str(as_text(text)).encode(errors="backslashreplace").decode()


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    """The rows, header included, as UTF-8. None is an empty cell; undecodable bytes are escaped."""
    text = io.StringIO()
    csv.writer(text).writerows(map(as_text, row) for row in rows)
    return text.getvalue().encode(errors="backslashreplace")
