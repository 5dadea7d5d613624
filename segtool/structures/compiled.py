"""How kernels are compiled."""

import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numba

from segtool.structures.kernel_cache import keep_on_disk

# Kernels allocate nothing: their callers do. That lets Numba drop reference counting, which
# otherwise costs more than the work in a helper that takes a named tuple of arrays.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk. It must not allocate."""
    compiled = numba.njit(**_OPTIONS)(function)
    keep_on_disk(compiled, _source_digest(Path(inspect.getfile(function)).parent))
    return cast(Function, compiled)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call. It is inlined into them."""
    compiled = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    compile_for = compiled.compile
    compiled.compile = lambda arguments: compile_for(tuple(map(_plain_type, arguments)))
    return cast(Function, compiled)


def _plain_type(argument: Any) -> Any:
    """Numba would compile a helper again for each constant and each width of integer."""
    is_signed = isinstance(argument, numba.types.Integer) and argument.signed
    return numba.int64 if is_signed else argument


@functools.cache
def _source_digest(package: Path) -> str:
    """Numba misses edits to a helper in another file, so the folder's name covers them all."""
    structures = Path(__file__).parent
    folders = {package, structures}
    if package.is_relative_to(stages := structures.with_name("stages")):
        folders |= {stages, stages / "merging"}  # the stages whose helpers others call
    sources = sorted(path for folder in folders for path in folder.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


if TYPE_CHECKING:

    def unsigned(index: Any) -> int:
        """Mark an index as not negative, which spares a hot loop Python's wrap-around test."""

    def single(value: Any) -> float:
        """Round to float32. A bare Python number would widen a whole expression to float64."""

else:
    unsigned = numba.uint64
    single = numba.float32
