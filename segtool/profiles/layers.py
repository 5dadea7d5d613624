"""Finds profiles, and lays out a profile, those it extends and the overrides by precedence."""

import functools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from segtool.errors import ProfileError
from segtool.profiles.document import Entry, SettingsLayer, add_entry, read_layer
from segtool.profiles.fields import suggestion

FORMAT_VERSION = 1

PACKAGE = Path(__file__).resolve().parent.parent
# Inside the package in a wheel, beside it in a checkout.
CONFIGS = PACKAGE / "configs" if (PACKAGE / "configs").is_dir() else PACKAGE.parent / "configs"


def builtin_names() -> list[str]:
    """The built-in profiles, `default` first."""
    names = (path.stem for path in CONFIGS.glob("*.yaml"))
    return sorted(names, key=lambda name: (name != "default", name))


def is_builtin(entry: Entry) -> bool:
    return entry.folder.is_relative_to(CONFIGS)


def find_profile(name_or_path: str | Path, folder: Path = Path(), place: str = "") -> Path:
    """A built-in name wins over a file of that name. A folder stands for its profile.yaml."""
    if name_or_path in builtin_names():
        return CONFIGS / f"{name_or_path}.yaml"
    path = resolve_path(name_or_path, folder)
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for an unreadable parent)
        path /= "profile.yaml"
    if os.path.lexists(path):
        return path
    raise ProfileError(
        f"{place}no profile '{name_or_path}': there is no file {path}, and the built-in profiles "
        f"are {', '.join(builtin_names())}.{suggestion(Path(name_or_path).stem, builtin_names())}"
    )


def resolve_path(path: str | Path, folder: Path) -> Path:
    return folder / os.path.expanduser(path)  # noqa: PTH111 (Path.expanduser raises with no home)


def file_layers(path: Path, extended_by: tuple[str, ...] = ()) -> list[SettingsLayer]:
    """The settings of a file and of all that it extends, the base first."""
    layer = dict(_read_builtin(path) if path.is_relative_to(CONFIGS) else read_layer(path))
    _pop_format_version(layer)
    base = layer.pop("extends", None)
    if base is None:
        return [layer]
    if not isinstance(base.value, str):
        raise ProfileError(f"{base.place}: 'extends' must be one profile name or path.")
    base_path = find_profile(base.value, base.folder, f"{base.place}: ")
    extended_by = (*extended_by, os.path.realpath(path))
    if os.path.realpath(base_path) in extended_by:
        raise ProfileError(f"{base.place}: 'extends' goes round in a circle, back to {base_path}.")
    return [*file_layers(base_path, extended_by), layer]


_read_builtin = functools.cache(read_layer)


def override_layer(overrides: Mapping[str, object]) -> SettingsLayer:
    """Overrides may have dotted keys or nested sections."""
    layer: SettingsLayer = {}
    for key, value in flatten(overrides):
        add_entry(layer, key, Entry(value, "override", Path()))
    if "extends" in layer:
        raise ProfileError("override: 'extends' belongs in a file. Choose the profile with -p.")
    _pop_format_version(layer)
    return layer


def flatten(settings: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _pop_format_version(layer: SettingsLayer) -> None:
    version = layer.pop("format_version", None)
    if version is not None and version.value not in (FORMAT_VERSION, str(FORMAT_VERSION)):
        raise ProfileError(
            f"{version.place}: format_version is {version.value}, but this segtool reads "
            f"{FORMAT_VERSION}. Upgrade segtool."
        )
