"""Where paths lie in relation to one another, and which are hidden."""

# ruff: noqa: PTH100

import os
from collections.abc import Iterable
from pathlib import Path

_SYSTEM_FOLDERS = frozenset(
    {"__MACOSX", "@eaDir", "#recycle", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
)


def absolute(path: str | Path) -> str:
    """Links keep their names, unless a `..` makes it matter where they lead."""
    return os.path.realpath(path) if ".." in Path(path).parts else os.path.abspath(path)


def below(folder: str, path: str) -> str | None:
    """The part of `path` below `folder` ('' for the folder itself), or None if it is outside."""
    folder, path = folder.replace(os.sep, "/"), path.replace(os.sep, "/")
    if path == folder:
        return ""
    prefix = folder.rstrip("/") + "/"
    return path[len(prefix) :] if path.startswith(prefix) else None


def leads_back(folder: str, ancestors: Iterable[str]) -> bool:
    """Whether a link has led to a folder that is being searched, or above it. Give real paths."""
    return any(below(folder, ancestor) is not None for ancestor in ancestors)


def is_hidden(file_name: str) -> bool:
    """Dot files, and the folders that operating systems and file servers leave about."""
    return file_name.startswith(".") or file_name in _SYSTEM_FOLDERS
