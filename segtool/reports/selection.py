"""Which regions an export keeps, and what it says of each image. Light to import."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from segtool.errors import UsageError


class Selection(NamedTuple):
    """The filters, which are the same for every format. Areas are in pixels."""

    no_background: bool = False
    no_border: bool = False
    min_area: int = 0
    max_area: int | None = None

    def keeps(self, area: float, touches_border: bool, is_background: bool) -> bool:
        if (self.no_background and is_background) or (self.no_border and touches_border):
            return False
        return self.min_area <= area <= (self.max_area or math.inf)

    def of_objects(self) -> Selection:
        return self._replace(no_background=True)


class Metadata:
    """Facts that are read from images' names, by the named groups of regular expressions."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self._patterns = [_compiled(pattern) for pattern in patterns]
        self.columns = [name for pattern in self._patterns for name in pattern.groupindex]
        self.refuse_clash([])

    def of(self, name: str) -> dict[str, str | None]:
        """The first match of each pattern. A group that has none is None."""
        values: dict[str, str | None] = dict.fromkeys(self.columns)
        for match in filter(None, (pattern.search(name) for pattern in self._patterns)):
            values |= match.groupdict()
        return values

    def matches(self, name: str) -> bool:
        return all(pattern.search(name) for pattern in self._patterns)

    def refuse_clash(self, others: Iterable[str]) -> None:
        """Raise UsageError if a table with these other columns would have a name twice."""
        columns = [*others, *self.columns]
        if twice := [name for name in self.columns if columns.count(name) > 1]:
            raise UsageError(
                f"--metadata names a group '{twice[0]}', and another column has that name. "
                "Rename the group."
            )


def _compiled(pattern: str) -> re.Pattern[str]:
    example = r"'(?P<well>[A-H]\d+)'"
    try:
        compiled = re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise UsageError(
            f"--metadata '{pattern}' is not a regular expression such as {example}: {error}."
        ) from error
    if not compiled.groupindex:
        raise UsageError(f"--metadata '{pattern}' has no named group, as {example} has.")
    return compiled
