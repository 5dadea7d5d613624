"""Checks single settings against the schema, and words what is wrong with them."""

import difflib
import functools
import math
import os
import typing
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import inspect

from segtool.errors import ProfileError
from segtool.profiles.document import Entry, parse_value, split_list
from segtool.profiles.schema import Profile, Section

PIPELINES: dict[str, type[Profile]] = {
    kind.__struct_config__.tag: kind for kind in typing.get_args(Profile)
}


@functools.cache
def setting_types(pipeline: str) -> dict[str, Any]:
    """The type of each of a pipeline's settings, by dotted key, in the schema's order."""
    return dict(_walk(PIPELINES[pipeline], ""))


def _walk(section: type[Section], prefix: str) -> Iterator[tuple[str, Any]]:
    for field in msgspec.structs.fields(section):
        if isinstance(field.type, type) and issubclass(field.type, Section):
            yield from _walk(field.type, f"{prefix}{field.encode_name}.")
        else:
            yield prefix + field.encode_name, field.type


def checked_value(key: str, entry: Entry, annotation: Any) -> object:
    """The entry's value as the schema's type."""
    choices = _choices(annotation)
    try:
        return msgspec.convert(_as_meant(entry.value, choices), annotation)
    except (msgspec.ValidationError, OverflowError, UnicodeError) as error:
        wanted = " or ".join(_describe(choice) for choice in choices)
        given = "nothing" if entry.value is None else repr(entry.value)
        hint = ""
        if isinstance(entry.value, str) and "," in entry.value:
            hint = " Write numbers with a decimal point and no thousands separator."
        raise ProfileError(
            f"{entry.place}: '{key}' must be {wanted}, not {given}.{hint}"
        ) from error


def _choices(annotation: Any) -> tuple[inspect.Type, ...]:
    info = inspect.type_info(annotation)
    return info.types if isinstance(info, inspect.UnionType) else (info,)


def _as_meant(value: object, choices: tuple[inspect.Type, ...]) -> object:
    """Undo differences of spelling: "0.5" in quotes, `Auto`, `4,3,2` or `2` for a list."""
    if any(isinstance(choice, inspect.StrType) for choice in choices):
        return os.fspath(value) if isinstance(value, os.PathLike) else value
    takes_list = any(
        isinstance(choice, inspect.VarTupleType | inspect.TupleType) for choice in choices
    )
    if any(map(_is_list_with_names, choices)):
        return _as_names_and_numbers(value)
    value = _plain(value)
    if takes_list and isinstance(value, str) and len(items := split_list(value)) > 1:
        return _plain(items)
    return [value] if takes_list and isinstance(value, int | float) else value


def _is_list_with_names(kind: inspect.Type) -> bool:
    return isinstance(kind, inspect.VarTupleType) and isinstance(kind.item_type, inspect.UnionType)


def _as_names_and_numbers(value: Any) -> object:
    """As for any list, but names keep their case and their spaces."""
    if (plain := _plain(value)) in ("all", None):
        return plain
    if isinstance(value, str):
        is_numbers = all(isinstance(item, int | float) for item in split_list(value.strip("[] ")))
        value = split_list(value.strip("[] ")) if is_numbers else value.strip("[] ").split(",")
    items = (
        value if isinstance(value, list | tuple) else plain if isinstance(plain, list) else [plain]
    )
    return [
        item.strip() if isinstance(item, str) and _is_name(item) else _plain(item) for item in items
    ]


def _is_name(text: str) -> bool:
    return isinstance(_plain(text), str)


def _plain(value: Any) -> object:
    if hasattr(value, "tolist"):  # NumPy numbers and arrays.
        value = value.tolist()
    if isinstance(value, str):
        value = parse_value(value.lower())
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # No setting takes this word, so it is refused like any other.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _describe(kind: inspect.Type) -> str:
    match kind:
        case inspect.LiteralType():
            return " or ".join(map(str, kind.values))
        case inspect.IntType():
            return "a whole number" + _bounds(kind)
        case inspect.FloatType():
            return "a number" + _bounds(kind)
        case inspect.VarTupleType():
            return f"a list, each item {_describe(kind.item_type)}"
        case inspect.TupleType():
            return f"a list of {len(kind.item_types)} finite numbers"
        case inspect.UnionType():
            return " or ".join(map(_describe, kind.types))
        case inspect.NoneType():
            return "null"
    return "text"


def _bounds(kind: inspect.IntType | inspect.FloatType) -> str:
    limits = (("from", kind.ge), ("above", kind.gt), ("up to", kind.le), ("below", kind.lt))
    return "".join(f" {word} {limit:.10g}" for word, limit in limits if limit is not None)


def suggestion(word: str, valid: Iterable[str]) -> str:
    """' Did you mean ...?', or nothing if no valid word is near."""
    valid = list(valid)
    same_ending = [key for key in valid if key.rpartition(".")[2] == word.rpartition(".")[2]]
    nearest = same_ending or difflib.get_close_matches(word.lower(), valid, n=1)
    return f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""


def misplaced_key_error(key: str, entry: Entry, pipeline: str) -> ProfileError:
    """Say why a key is not among this pipeline's settings."""
    valid = list(setting_types(pipeline))
    listing = f" See its settings with 'segtool profiles {home_profile(pipeline)}'."
    if members := [name for name in valid if name.startswith(f"{key}.")]:
        return ProfileError(f"{entry.place}: '{key}' is a section. Set {' or '.join(members)}.")
    if users := [home_profile(name) for name in PIPELINES if key in setting_types(name)]:
        return ProfileError(
            f"{entry.place}: the '{pipeline}' pipeline would ignore '{key}', a setting of the "
            f"profiles {', '.join(users)}.{suggestion(key, valid)}{listing}"
        )
    cure = suggestion(key, [*valid, "extends", "pipeline"])
    return ProfileError(
        f"{entry.place}: unknown setting '{key}'."
        + (cure or f" The pipeline is '{pipeline}'.{listing}")
    )


def home_profile(pipeline: str) -> str:
    """The built-in profile that holds a pipeline's defaults."""
    return "default" if pipeline == "learned" else pipeline
