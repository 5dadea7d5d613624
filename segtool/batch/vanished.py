"""Tells a disk that is not mounted from images that were deleted."""

# ruff: noqa: PTH112, PTH114, PTH120

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from segtool.batch.inputs import Inputs
from segtool.batch.paths import below
from segtool.errors import UsageError


def refuse_vanished_folders(
    inputs: Inputs, gone: Collection[str], remaining: Iterable[str], *, prune: bool
) -> None:
    """Raise UsageError if a folder has lost every image that the output folder knows in it.

    `gone` and `remaining` are the paths of recorded sources. A sub-folder that is itself gone, or
    that has lost its only image, counts as deleted. New images in the place of all the old ones
    may be those of another disk.
    """
    if not gone:
        return
    surviving = _folders_holding(remaining)
    holding_images = _folders_holding(source.path for source in inputs.sources.values())
    losses = Counter(folder for path in gone for folder in _parents(path))
    for folder, count in sorted(losses.items()):
        if folder in surviving or all(below(scope, folder) is None for scope in inputs.scopes):
            continue
        if folder in inputs.scopes:
            is_suspect = count > 1 or prune or folder not in holding_images
        elif os.path.isdir(folder):
            is_suspect = count > 1
        else:
            is_suspect = os.path.islink(folder)
        if is_suspect:
            raise UsageError(
                f"every image that was segmented in {folder} is gone ({count} in all). Is a disk "
                "not mounted? Nothing was changed. If they are really gone, add --allow-missing."
            )


def _folders_holding(paths: Iterable[str]) -> set[str]:
    nearest = {os.path.dirname(path) for path in paths}
    return nearest.union(*map(_parents, nearest))


def _parents(path: str) -> Iterator[str]:
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)
