"""From a profile's name or path, and overrides, to a validated Profile, and back to text."""

import functools
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, cast

import msgspec
import yaml

from segtool.errors import ProfileError
from segtool.profiles.document import SettingsLayer, parse_value
from segtool.profiles.fields import (
    PIPELINES,
    checked_value,
    home_profile,
    misplaced_key_error,
    setting_types,
)
from segtool.profiles.layers import (
    FORMAT_VERSION,
    builtin_names,
    file_layers,
    find_profile,
    flatten,
    is_builtin,
    override_layer,
    resolve_path,
)
from segtool.profiles.models import FIELD_MODELS, builtin_models, model_contents
from segtool.profiles.planes import plane_slice
from segtool.profiles.schema import LearnedProfile, Profile

__all__ = [
    "builtin_names",
    "digested_settings",
    "flat_settings",
    "load_profile",
    "parse_override",
    "parse_value",
    "profile_digest",
    "profile_layers",
    "profile_settings",
    "profile_yaml",
    "settings_digest",
    "stored_profile",
    "with_values",
]

_CUTS = ("regions", "region_size")


def load_profile(
    name_or_path: str | Path = "default", overrides: Mapping[str, object] | None = None
) -> Profile:
    """Resolve a profile: what it extends, then the profile, then the overrides.

    Args:
        name_or_path: A built-in name, a YAML file, or a folder that holds a profile.yaml.
        overrides: Values by dotted key, such as `{"merge.detail": 0.7}`, or in nested sections.

    Raises:
        ProfileError: A setting is wrong. The message names its file and line.
    """
    pipeline, layers = profile_layers(name_or_path, overrides)
    entries: SettingsLayer = {}
    for layer in layers:
        entries |= _with_one_cut(_checked_layer(layer, pipeline))
    _check_combinations(entries)
    values = {key: entry.value for key, entry in entries.items()}
    settings = with_values({"pipeline": pipeline}, values)
    return msgspec.convert(settings, PIPELINES[pipeline])


def profile_layers(
    name_or_path: str | Path, overrides: Mapping[str, object] | None = None
) -> tuple[str, list[SettingsLayer]]:
    """The pipeline, and every source of its settings from the weakest: its defaults come first."""
    layers = [*file_layers(find_profile(name_or_path)), override_layer(overrides or {})]
    named = [layer["pipeline"] for layer in layers if "pipeline" in layer]
    if not named:
        named = [file_layers(find_profile("default"))[-1]["pipeline"]]
    any_pipeline: Any = Literal[tuple(PIPELINES)]
    pipeline = str(checked_value("pipeline", named[-1], any_pipeline))
    return pipeline, [*file_layers(find_profile(home_profile(pipeline))), *layers]


def _checked_layer(layer: SettingsLayer, pipeline: str) -> SettingsLayer:
    types = setting_types(pipeline)
    checked = {}
    for key, entry in layer.items():
        if key in types:
            value = checked_value(key, entry, types[key])
            if key == "merge.model" and value not in builtin_models():
                value = str(resolve_path(str(value), entry.folder).absolute())
            checked[key] = entry._replace(value=value)
        elif entry.value is None and any(name.startswith(f"{key}.") for name in types):
            continue  # A section with all its lines commented out.
        elif key != "pipeline" and not is_builtin(entry):
            raise misplaced_key_error(key, entry, pipeline)
    return checked


def _with_one_cut(layer: SettingsLayer) -> SettingsLayer:
    """Asking for a count of regions drops an inherited mean size, and the other way round."""
    given = [key for key in _CUTS if key in layer and layer[key].value is not None]
    if not given:
        return layer
    entry = layer[given[-1]]
    if len(given) > 1:
        raise ProfileError(
            f"{entry.place}: 'regions' and 'region_size' are both set. Give one, or make one null."
        )
    return dict.fromkeys(_CUTS, entry._replace(value=None)) | layer


def _check_combinations(entries: SettingsLayer) -> None:
    limits = entries["input.range"]
    if isinstance(limits.value, tuple) and limits.value[0] >= limits.value[1]:
        raise ProfileError(
            f"{limits.place}: 'input.range' must be [low, high] with low below high, "
            f"not {list(limits.value)}."
        )
    planes = entries["input.planes"]
    try:
        plane_slice(cast(str | int, planes.value))
    except ValueError as error:
        raise ProfileError(
            f"{planes.place}: 'input.planes' must be all, one index or START:STOP:STEP with a step "
            f"from 1 up, such as 0:100:5, not {planes.value!r}."
        ) from error
    weights = [entries[key] for key in ("merge.alpha", "merge.lambda") if key in entries]
    if weights and not any(weight.value for weight in weights):
        raise ProfileError(
            f"{min(weights, key=is_builtin).place}: 'merge.alpha' and 'merge.lambda' are both 0, "
            "so every merge would cost the same. Raise one of them."
        )


def parse_override(text: str) -> tuple[str, object]:
    """Split `KEY=VALUE`."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise ProfileError(f"'{text}' is not a setting. Write KEY=VALUE, such as min_size=50.")
    return key.strip(), parse_value(value)


def profile_settings(profile: Profile) -> dict[str, Any]:
    """Nested plain values, which come back from JSON unchanged."""
    settings: dict[str, Any] = json.loads(json.dumps(msgspec.to_builtins(profile)))
    return settings


def profile_yaml(profile: Profile) -> str:
    """A self-contained file that loads as this profile."""
    settings = {"format_version": FORMAT_VERSION, **profile_settings(profile)}
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)


def profile_digest(profile: Profile) -> str:
    """A digest of all that can change outputs."""
    return settings_digest(digested_settings(profile))


def digested_settings(profile: Profile) -> dict[str, Any]:
    """The settings that can change outputs. A model counts by its content, not its path."""
    settings = profile_settings(profile)
    del settings["input"]["max_megapixels"]
    if isinstance(profile, LearnedProfile):
        names = filter(None, (profile.merge.model, FIELD_MODELS.get(profile.merge.model)))
        content = b"".join(part for name in names for part in model_contents(name))
        settings["merge"]["model"] = hashlib.sha256(content).hexdigest()
    return settings


def settings_digest(settings: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]


def with_values(settings: Mapping[str, Any], values: Mapping[str, object]) -> dict[str, Any]:
    """A copy of nested settings with some values, given by dotted key, put in."""
    nested: dict[str, Any] = {}
    for key, value in (flat_settings(settings) | dict(values)).items():
        section, _, name = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = value
    return nested


def flat_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Nested settings by dotted key."""
    return dict(flatten(settings))


def stored_profile(settings: Mapping[str, Any]) -> Profile:
    """The profile whose `profile_settings` were stored. Settings added since get their defaults."""
    return _stored_profile(json.dumps(settings))


@functools.lru_cache(maxsize=64)
def _stored_profile(text: str) -> Profile:
    settings = json.loads(text)
    return load_profile(home_profile(str(settings.get("pipeline"))), settings)
