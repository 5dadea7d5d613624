"""From `--vary KEY=A,B,C` to one profile and one folder name for each combination."""

import hashlib
import itertools
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple
from urllib.parse import quote

from segtool.errors import UsageError
from segtool.profiles.layers import resolve_path
from segtool.profiles.load import load_profile, parse_value, profile_settings
from segtool.profiles.schema import Profile

# The sections of a profile in the order of the stages that read them. The rest come last.
_STAGES = ("pipeline", "input", "scale", "tiling", "watershed", "edges", "graph", "srm", "merge")
_MODEL = "merge.model"
_CUTS = ("regions", "region_size")
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[]*\])")
_LONGEST_FOLDER = 120
_MOST_SETTINGS = 10_000


class Setting(NamedTuple):
    folder: str
    values: dict[str, object]
    profile: Profile


def parse_grid(variations: Sequence[str]) -> dict[str, list[object]]:
    """The values of each key. A value that is a list goes in brackets: `input.bands=[1],[3,2]`."""
    grid = {}
    for text in variations:
        key, _, values = (part.strip() for part in text.partition("="))
        items = [item for item in _COMMA_OUTSIDE_BRACKETS.split(values) if item.strip()]
        if not key or not items:
            raise UsageError(f"--vary '{text}' is not KEY=A,B,C, such as min_size=20,50,100.")
        if key in grid:
            raise UsageError(f"--vary has '{key}' twice. List all of its values in one --vary.")
        grid[key] = [parse_value(item) for item in items]
    return grid


def expand_grid(
    profile: str, overrides: Mapping[str, object], grid: Mapping[str, list[object]]
) -> list[Setting]:
    """Every combination, validated, with the last key changing fastest."""
    if both := sorted(overrides.keys() & grid.keys()):
        raise UsageError(f"'{both[0]}' is both set and varied. Keep one of the two options.")
    if (count := math.prod(map(len, grid.values()))) > _MOST_SETTINGS:
        raise UsageError(
            f"--vary gives {count:,} settings, above the limit of {_MOST_SETTINGS:,}. "
            "Vary fewer values at a time."
        )
    settings: dict[str, Setting] = {}
    for combination in itertools.product(*grid.values()):
        values = dict(zip(grid, combination, strict=True))
        loaded = load_profile(profile, {**overrides, **values})
        # The profile's own values name the folder, so that 1 and 1.0 are one setting.
        values = {key: _resolved(loaded, key) for key in values}
        if _MODEL in values:
            values[_MODEL] = _model_name(str(values[_MODEL]), grid[_MODEL])
        folder = _folder_name(values)
        if folder in settings:
            raise UsageError(f"--vary gives {folder} twice. Remove the repeated value.")
        settings[folder] = Setting(folder, values, loaded)
    return list(settings.values())


def sharing_order(settings: Sequence[Setting]) -> list[Setting]:
    """The order in which neighbours share the most stages."""
    keys = sorted(settings[0].values, key=_stage)
    return sorted(settings, key=lambda setting: [repr(setting.values[key]) for key in keys])


def _stage(key: str) -> int:
    section = key.partition(".")[0]
    return _STAGES.index(section) if section in _STAGES else len(_STAGES) + (key in _CUTS)


def _resolved(profile: Profile, key: str) -> object:
    value = profile_settings(profile)
    for part in key.split("."):
        if part not in value:
            raise UsageError(f"'{key}' is not a setting that can be varied.")
        value = value[part]
    return value


def _model_name(path: str, rivals: Sequence[object]) -> str:
    """The file and its folder, or as much more of the path as tells it from the other models.

    Tables and reports get shared, so they do not say where on this machine a model lies.
    """
    parts = PurePath(path).parts
    others = {resolve_path(str(rival), Path()).absolute().parts for rival in rivals} - {parts}
    length = 2
    while any(other[-length:] == parts[-length:] for other in others):
        length += 1
    return str(PurePath(*parts[-length:]))


def _folder_name(values: Mapping[str, object]) -> str:
    name = ",".join(f"{key}={quote(_spell(values[key]), safe='+')}" for key in sorted(values))
    if len(name) <= _LONGEST_FOLDER:
        return name
    return f"{name[: _LONGEST_FOLDER - 9]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _spell(value: object) -> bytes:
    if isinstance(value, list):
        return b"_".join(map(_spell, value))
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return b"null" if value is None else text.encode(errors="surrogateescape")
