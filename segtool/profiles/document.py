"""Reads one YAML file into dotted keys, remembering where each was written."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

from segtool.errors import ProfileError

_INTEGER = re.compile(r"[-+]?\d{1,30}(_\d{3})*")
_REAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_NULLS = ("", "~", "null", "none")
# Far more than any profile has. Aliases can make a short file stand for a vast one.
_MOST_BYTES = 100_000
_MOST_EXPANDED = 200_000


class Entry(NamedTuple):
    """One setting as it was given."""

    value: object
    place: str  # For messages: "night.yaml, line 3".
    folder: Path  # What a relative path in the value starts from.
    comment: str = ""


type SettingsLayer = dict[str, Entry]


def parse_value(text: str) -> object:
    """A number, None, a list in brackets, or else the text. `1e-3` is a number and `010` is ten."""
    text = text.strip()
    if text.startswith("[") and text.endswith("]"):
        return split_list(text[1:-1])
    return _parse_scalar(text)


def split_list(text: str) -> list[object]:
    return [_parse_scalar(item) for item in text.replace(",", " ").split()]


def _parse_scalar(text: str) -> object:
    if text.lower() in _NULLS:
        return None
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _REAL.fullmatch(text) else text


def add_entry(layer: SettingsLayer, key: str, entry: Entry) -> None:
    if key in layer:
        raise ProfileError(f"{entry.place}: '{key}' is given twice. Keep one of them.")
    layer[key] = entry


def read_layer(path: Path) -> SettingsLayer:
    """The settings of one file. YAML is only parsed, never constructed, so no code can run."""
    root = _compose(path)
    if not isinstance(root, yaml.MappingNode):
        raise ProfileError(
            f"{path}: no settings found. A profile has lines such as 'min_size: 50', "
            "with a space after the colon."
        )
    layer: SettingsLayer = {}
    for key, line, node in _leaves(root, path):
        place = f"{path}, line {line}"
        add_entry(layer, key, Entry(_value(node, key, place), place, path.parent, _comment(node)))
    return layer


def _compose(path: Path) -> yaml.Node | None:
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        is_short = len(content) <= _MOST_BYTES
        root: yaml.Node | None = yaml.compose(content, Loader=yaml.BaseLoader) if is_short else None
    except OSError as error:
        raise ProfileError(f"{path}: cannot read the profile: {error.strerror}.") from error
    except yaml.MarkedYAMLError as error:
        raise ProfileError(_syntax_message(path, error)) from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        cause = str(error).splitlines()[0]
        raise ProfileError(f"{path}: not a YAML text ({cause}). Save it as UTF-8.") from error
    if not is_short:
        raise ProfileError(f"{path}: too long for a profile, which has up to {_MOST_BYTES} bytes.")
    if root and _expands_too_far(root):
        raise ProfileError(f"{path}: its aliases (*name) repeat too much. Write the values out.")
    return root


def _expands_too_far(root: yaml.Node) -> bool:
    """Counts nodes and their characters, as often as aliases repeat them."""
    size, unvisited = 0, [root]
    while unvisited and size <= _MOST_EXPANDED:
        node = unvisited.pop()
        size += 1 + len(node.value)
        if isinstance(node, yaml.MappingNode):
            unvisited += [part for pair in node.value for part in pair]
        elif isinstance(node, yaml.SequenceNode):
            unvisited += node.value
    return size > _MOST_EXPANDED


def _syntax_message(path: Path, error: yaml.MarkedYAMLError) -> str:
    line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
    start = f" from line {error.context_mark.line + 1}" if error.context_mark else ""
    context = f" ({error.context}{start})" if error.context else ""
    cure = "Write 'key: value', and indent the keys of a section alike."
    if "'\\t'" in str(error.problem):
        cure = "Use spaces, not tabs."
    elif error.problem_mark and "\N{NO-BREAK SPACE}" in (error.problem_mark.buffer or ""):
        cure = "The file has no-break spaces, as text from a web page does. Retype them as spaces."
    return f"{path}{line}: invalid YAML: {error.problem}{context}. {cure}"


def _leaves(
    mapping: yaml.MappingNode, path: Path, section: str = ""
) -> Iterator[tuple[str, int, yaml.Node]]:
    seen = set()
    for name, node in mapping.value:
        line = name.start_mark.line + 1
        if not isinstance(name, yaml.ScalarNode):
            raise ProfileError(f"{path}, line {line}: expected the name of a setting.")
        key = section + name.value.strip()
        if key in seen:
            raise ProfileError(f"{path}, line {line}: '{key}' is given twice. Keep one of them.")
        seen.add(key)
        if isinstance(node, yaml.MappingNode) and not section:
            yield from _leaves(node, path, f"{key}.")
        else:
            yield key, line, node


def _value(node: yaml.Node, key: str, place: str) -> object:
    if node.tag.startswith("!") or "python" in node.tag:
        raise ProfileError(f"{place}: '{key}' has a YAML tag. A profile holds plain values only.")
    if isinstance(node, yaml.ScalarNode):
        return node.value if node.style else _parse_scalar(node.value.strip())
    if all(isinstance(item, yaml.ScalarNode) for item in node.value):
        return [_value(item, key, place) for item in node.value]
    raise ProfileError(f"{place}: '{key}' is nested too deeply. Check the indentation below it.")


def _comment(node: yaml.Node) -> str:
    rest_of_line = (node.end_mark.buffer or "")[node.end_mark.pointer :].partition("\n")[0]
    return str(rest_of_line.partition("#")[2].strip(" \r\0"))
