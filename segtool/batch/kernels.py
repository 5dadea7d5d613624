"""Get the kernels of a batch ready: compiled on all cores, and once for runs that start at once."""

import contextlib
import gc
import hashlib
from collections.abc import Callable, Collection, Iterator, Sequence

from segtool import __version__
from segtool.batch.kernel_list import KernelCall, resolved_calls
from segtool.batch.processes import map_in_workers, signals_deferred
from segtool.batch.resources import memory_budget
from segtool.errors import SegtoolError
from segtool.outputs.kinds import KINDS_WITHOUT_BACKGROUND
from segtool.profiles.models import is_deep
from segtool.profiles.schema import LearnedProfile, Profile
from segtool.store.destination import Destination
from segtool.store.files import locked
from segtool.structures.kernel_cache import read_entry, write_entry, writing_to_cache
from segtool.structures.numba_internals import is_cached

_COMPILER_BYTES = 300 * 10**6
# Each process pays to set up its compiler, and the largest kernel is a sixth of all the work.
_MOST_COMPILERS = 8


def pipeline_name(kind: type[Profile]) -> str:
    return str(kind.__struct_config__.tag)


def uses_of(destinations: Sequence[Destination]) -> set[str]:
    """The names under which the kernel list has what these destinations need."""
    kinds = {kind for destination in destinations for kind in destination.kinds}
    pipelines = {type(destination.profile) for destination in destinations}
    if not kinds.issubset(KINDS_WITHOUT_BACKGROUND):
        pipelines.add(LearnedProfile)  # which judges the background for the others
    deep = {"deep" for destination in destinations if is_deep(destination.profile)}
    return kinds | deep | set(map(pipeline_name, pipelines))


def compile_missing(uses: Collection[str], cores: int, on_compile: Callable[[], None]) -> int:
    """Fill the cache, and return how many kernels that took. `on_compile` is called before any."""
    if not _missing(uses):
        return 0
    with _compiling_alone():
        if missing := _missing(uses):  # Whoever had the lock may have compiled them.
            on_compile()
            # Start the slowest first. The size of a kernel's arguments is a fair guide to that.
            missing.sort(key=lambda call: len(str(call.arguments)), reverse=True)
            workers = min(cores, _MOST_COMPILERS, int(memory_budget() / _COMPILER_BYTES))
            # The compiler cannot be interrupted, but a worker can be killed.
            list(map_in_workers(_compile, missing, workers=workers, even_one=True))
    return len(missing)


def load_cached(uses: Collection[str]) -> bool:
    """Load kernels here, for forked workers to share. False if some are not compiled yet."""
    is_complete = True
    calls = resolved_calls(uses)
    with signals_deferred():  # LLVM calls back into Python, where an interrupt would be lost.
        for call, kernel, signature in calls:
            if is_cached(kernel, signature):
                kernel.compile(signature)
            elif not _has_failed(call):
                is_complete = False
    return is_complete


def compile_here(destinations: Sequence[Destination]) -> None:
    """Fill the cache from a process that may have no children, such as a Dask worker."""
    uses = uses_of(destinations)
    if _missing(uses):
        with _compiling_alone():
            for call in _missing(uses):
                _compile_if_current(call)


def _missing(uses: Collection[str]) -> list[KernelCall]:
    return [
        call
        for call, kernel, signature in resolved_calls(uses)
        if not (is_cached(kernel, signature) or _has_failed(call))
    ]


@contextlib.contextmanager
def _compiling_alone() -> Iterator[None]:
    with writing_to_cache() as folder, locked(str(folder / "compile.lock")):
        yield


def _compile(call: KernelCall) -> None:
    gc.disable()  # The worker ends with the compiling, and collecting would take a twentieth of it.
    _compile_if_current(call)


def _compile_if_current(call: KernelCall) -> None:
    """The listed types may be out of date. A true fault shows when the kernel is called."""
    kernel, signature = call.resolve()
    try:
        kernel.compile(signature)
    except SegtoolError, MemoryError:
        raise
    except Exception as error:  # Numba rejects types with errors of many kinds.
        write_entry(_failure_entry(call), repr(error).encode())  # so that no run tries again


def _has_failed(call: KernelCall) -> bool:
    return read_entry(_failure_entry(call)) is not None


def _failure_entry(call: KernelCall) -> str:
    key = repr((__version__, call.kernel, call.arguments))
    return f"failed-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
