"""A source: the files that one image is read from, and whether they have changed."""

import os

from msgspec import Struct


class SourceState(Struct, frozen=True, gc=False):
    """What `stat` said of a source just before it was read."""

    size: int
    mtime_ns: int
    ctime_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "SourceState":
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def looks_like(self, other: "SourceState") -> bool:
        """Equal but for the change time, which `chmod` and backups move too."""
        return (self.size, self.mtime_ns) == (other.size, other.mtime_ns)


class Source(Struct, frozen=True, gc=False):
    name: str
    path: str
    state: SourceState
