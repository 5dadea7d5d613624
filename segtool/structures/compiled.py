"""How kernels are compiled."""

import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numba

from segtool.structures.numba_internals import cached_dispatcher, inlined_dispatcher


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk. It must not allocate."""
    digest = _source_digest(Path(inspect.getfile(function)).parent)
    return cast(Function, cached_dispatcher(function, digest))


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call. It is inlined into them."""
    return cast(Function, inlined_dispatcher(function))


@functools.cache
def _source_digest(package: Path) -> str:
    """Covers every file from which a kernel of this package may take a helper or a constant."""
    structures = Path(__file__).parent
    stages, outputs = structures.with_name("stages"), structures.with_name("outputs")
    folders = {package, structures}
    if package.is_relative_to(stages):
        folders |= {stages, stages / "merging"}  # the stages whose helpers others call
    if package == stages / "deep":
        folders.add(stages / "learned")
    if package.is_relative_to(outputs):
        folders.add(outputs)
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
