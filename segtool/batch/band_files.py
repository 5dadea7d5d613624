"""Finds the files that are the bands of one image, by the parts in which their names differ."""

import re
from collections.abc import Callable, Sequence

# ImageXpress puts an id of its own after the part in each file's name.
_FILE_ID = re.compile(r"[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}(?=\.\w+$)")


def without_id(name: str) -> str:
    return _FILE_ID.sub("", name)


def group_with_ids(
    name: str, parts: Sequence[str], with_ids: Callable[[str], Sequence[str]]
) -> list[str] | None:
    """As `band_group`, for a name in which an id follows the part. None for any other.

    `with_ids` takes a name without its id, and gives the files that have it with one. If there are
    several, none is taken.
    """
    if match := _FILE_ID.search(name):
        start, end = name[: match.start()], name[match.end() :]
        if part := max(filter(start.endswith, parts), key=len, default=""):
            bare = [start.removesuffix(part) + other + end for other in parts]
            return [found[0] if len(found := with_ids(each)) == 1 else each for each in bare]
    return None


def band_group(name: str, parts: Sequence[str], exists: Callable[[str], bool]) -> list[str] | None:
    """The NAME of each band file of the image that `name` belongs to, in the order of `parts`.

    None if `name` holds none of the parts. If it can be taken apart in several ways, the one that
    finds most files wins, then the longest part, then the last.
    """
    options = []
    for part in parts:
        # The part `ch1` is not in `ch10`.
        before, after = (r"(?<!\d)" * part[0].isdigit(), r"(?!\d)" * part[-1].isdigit())
        pattern = re.compile(before + re.escape(part) + after)
        found = list(pattern.finditer(name))
        # Each occurrence alone, and all together, as in `DAPI/a_DAPI.tif`.
        splits = [(match.start(), [name[: match.start()], name[match.end() :]]) for match in found]
        for position, pieces in splits + [(-1, pattern.split(name))] * (len(found) > 1):
            beside = [other.join(pieces) for other in parts]
            apart = [_in_own_folder(other, part, pieces) for other in parts]
            group = max(beside, apart, key=lambda names: sum(map(exists, names)))
            options.append((sum(map(exists, group)), len(part), position, group))
    return max(options)[-1] if options else None


def _in_own_folder(other: str, part: str, pieces: Sequence[str]) -> str:
    """A folder may end in the last word of a part, as in Sentinel's `R20m/T_B11_20m.jp2`."""
    old, new = (each.rpartition("_")[2] + "/" for each in (part, other))
    return other.join([new.join(pieces[0].rsplit(old, 1)), *pieces[1:]])
