"""The calls that segtool makes to its kernels, so that they can be compiled ahead and at once.

Numba learns a kernel's argument types only when it is called, which may need the results of the
kernel before. `python -m scripts.list_kernels` writes the types down. The list serves speed alone:
a call that it lacks is compiled when it is made, and an entry that is out of date is passed over.
"""

import contextlib
import functools
import importlib
import inspect
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from numba import types
from numba.extending import is_jitted

from segtool.structures.numba_internals import Dispatcher, Signature

LIST_FILE = Path(__file__).with_suffix(".jsonl")

# A number is "int32", an array "uint8 3 C" or "uint8 3 C readonly", a tuple a list of its items,
# and a named tuple {"module:Class": its items}.
type TypeDescription = str | list[TypeDescription] | dict[str, list[TypeDescription]]


class KernelCall(NamedTuple):
    kernel: str  # "module:function"
    uses: list[str]  # the pipelines, output kinds and commands that make the call
    arguments: list[TypeDescription]

    def resolve(self) -> tuple[Dispatcher, Signature]:
        """Imports the kernel. Raises ImportError, AttributeError or TypeError if it has changed."""
        kernel = _imported(self.kernel)
        if not is_kernel(kernel):
            raise TypeError(f"{self.kernel} is not a kernel")
        inspect.signature(kernel.py_func).bind(*self.arguments)
        return kernel, tuple(map(_numba_type, self.arguments))


@functools.cache
def listed_calls() -> list[KernelCall]:
    return [KernelCall(*json.loads(line)) for line in LIST_FILE.read_text().splitlines()]


def resolved_calls(uses: Collection[str]) -> list[tuple[KernelCall, Dispatcher, Signature]]:
    """The listed calls for any of these uses that still fit their kernels."""
    found = []
    for call in listed_calls():
        if any(use in uses for use in call.uses):
            with contextlib.suppress(ImportError, AttributeError, TypeError):
                found.append((call, *call.resolve()))
    return found


def is_kernel(function: Any) -> bool:
    """Whether it is compiled for Python to call, unlike a helper."""
    return is_jitted(function) and not function.targetoptions.get("forceinline")


def describe_type(kind: Any) -> TypeDescription:
    """One of Numba's types, as the list holds it."""
    match kind:
        case types.Array():
            return f"{kind.dtype} {kind.ndim} {kind.layout}{'' if kind.mutable else ' readonly'}"
        case types.BaseNamedTuple():
            name = f"{kind.instance_class.__module__}:{kind.instance_class.__name__}"
            return {name: list(map(describe_type, kind))}
        case types.BaseTuple():
            return list(map(describe_type, kind))
    return str(kind)


def _numba_type(description: TypeDescription) -> Any:
    if isinstance(description, list):
        return types.BaseTuple.from_types(list(map(_numba_type, description)))
    if isinstance(description, dict):
        ((name, items),) = description.items()
        fields = _imported(name)(*map(_numba_type, items))
        return types.BaseTuple.from_types(list(fields), type(fields))
    name, *shape = description.split()
    scalar = types.boolean if name == "bool" else getattr(types, name)
    return types.Array(scalar, int(shape[0]), shape[1], "readonly" in shape) if shape else scalar


def _imported(name: str) -> Any:
    module, _, attribute = name.partition(":")
    return getattr(importlib.import_module(module), attribute)
