"""All that segtool takes from Numba's compiler beyond its documented interface.

pyproject.toml bounds Numba's version for the sake of this module. Before raising that bound, run
tests/structures/test_numba_internals.py. docs/development.md says what each part buys.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding as llvm
from numba.core import codegen, compiler, serialize

from segtool.structures import kernel_cache

type Dispatcher = Any  # what `numba.njit` returns
type Signature = tuple[Any, ...]  # Numba's type for each argument

# Kernels allocate nothing: their callers do. That lets Numba drop reference counting (`_nrt`),
# which otherwise costs more than the work in a helper that takes a named tuple of arrays.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def cached_dispatcher(function: Callable[..., Any], source_digest: str) -> Dispatcher:
    """For Python to call. `source_digest` must change with any code that the function uses."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _KernelCache(function, source_digest)
    return dispatcher


def inlined_dispatcher(function: Callable[..., Any]) -> Dispatcher:
    """For compiled code alone to call."""
    dispatcher = numba.njit(
        forceinline=True, no_cpython_wrapper=True, pipeline_class=_HelperCompiler, **_OPTIONS
    )(function)
    compile_for = dispatcher.compile
    dispatcher.compile = lambda arguments: compile_for(tuple(map(_plain_type, arguments)))
    return dispatcher


def is_cached(kernel: Dispatcher, signature: Signature) -> bool:
    """Whether `kernel.compile(signature)` would only load machine code."""
    return kernel_cache.read_entry(kernel._cache.entry(signature, kernel.targetctx)) is not None


def _plain_type(argument: Any) -> Any:
    """Numba would compile a helper again for each constant and each width of integer."""
    is_signed = isinstance(argument, numba.types.Integer) and argument.signed
    return numba.int64 if is_signed else argument


class _KernelCache:
    """Stands in for Numba's cache.

    That one misses edits to a helper in another file, lets two processes number their entries
    alike, stops at a damaged file, and cannot be read-only. Before it loads anything it also
    imports all that Numba can compile, which kernels that allocate nothing do not need.
    """

    cache_path = None  # for `Dispatcher.stats`

    def __init__(self, function: Callable[..., Any], source_digest: str) -> None:
        self._name = f"{function.__module__}.{function.__name__}"
        self._source_digest = source_digest

    def entry(self, signature: Signature, context: Any) -> str:
        """A file name that covers all on which the machine code depends."""
        processor = context.codegen().magic_tuple()
        tools = sys.implementation.cache_tag, numba.__version__, numba.config.BOUNDSCHECK
        key = repr((self._source_digest, list(map(str, signature)), processor, tools))
        return f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"

    def load_overload(self, signature: Signature, context: Any) -> Any:
        content = kernel_cache.read_entry(self.entry(signature, context))
        if content is None:
            return None
        state, bitcode = pickle.loads(content)
        loaded = compiler.CompileResult._rebuild(context, *state)
        loaded.library._get_module_for_linking = lambda: llvm.parse_bitcode(bitcode)
        return loaded

    def save_overload(self, signature: Signature, compiled: Any) -> None:
        # Parsing a kernel's LLVM code is half the cost of loading it, and serves only to inline it
        # into another. So it is set aside, and Numba gets a stub that names the entry point.
        (name, kind, (machine_code, bitcode)), *rest = compiled._reduce()
        entry_point = compiled.fndesc.llvm_cpython_wrapper_name
        stub = llvm.parse_assembly(f'define void @"{entry_point}"() {{ ret void }}').as_bitcode()
        state = (name, kind, (machine_code, stub)), *rest
        entry = self.entry(signature, compiled.target_context)
        kernel_cache.write_entry(entry, serialize.dumps((state, bitcode)))


class _HelperLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Stays LLVM code. It is vectorised and made machine code only as part of each kernel."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _HelperCompiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        state = self.state
        state.library = _HelperLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        state.targetctx = state.targetctx.subtarget(get_executable=_unused_entry_point)
        return super().define_pipelines()


def _unused_entry_point(*_: object) -> Callable[[], int]:
    """Numba tells compiled functions apart by their entry points, each a built-in of its own."""
    return object().__sizeof__
