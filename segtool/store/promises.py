"""The images that runs have set out to do and that have no record yet.

A run lists them before it starts, so that if it is killed, its folder is seen to be unfinished.
"""

# ruff: noqa: PTH113

import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path

import msgspec

from segtool.store import files
from segtool.store.records import encode, record_path

# Among the records, so that any copy has it. No image's NAME starts with a dot.
PROMISES = "records/.unfinished"


def read_promises(out: str | Path) -> dict[str, str]:
    """Each image's path from OUT, by NAME. Some may have got a record since they were listed."""
    try:
        return msgspec.convert(json.loads(Path(out, PROMISES).read_bytes()), dict[str, str])
    except FileNotFoundError, NotADirectoryError:
        return {}
    except ValueError, msgspec.ValidationError:
        # A run was under way, and nothing says how far it got. The next one drops this entry.
        return {"(unknown images)": "(unknown)"}


def update_promises(
    out: str, scratch: str, *, add: Mapping[str, str] | None = None, drop: Collection[str] = ()
) -> None:
    """Add and drop images by NAME. Those that have a record by now are dropped too."""
    with files.writing_to(out), files.folder_lock(out):
        before = read_promises(out)
        after = {
            name: path
            for name, path in before.items()
            if name not in drop and not os.path.isfile(f"{out}/{record_path(name)}")
        } | dict(add or {})
        if not after:
            Path(out, PROMISES).unlink(missing_ok=True)
        elif after != before:
            files.move(files.stage(encode(after), scratch), f"{out}/{PROMISES}")
