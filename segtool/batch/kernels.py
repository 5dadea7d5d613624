"""Load the kernels that a batch needs, compiling them once however many runs start together."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from segtool.errors import SegtoolError
from segtool.store.destination import Destination

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

# The compiler can neither be interrupted nor unwound, so it has a thread that hears no signal.
# That thread stays: one that is ending holds a lock of OpenCV's even after `join` has returned,
# and a worker forked at that moment would wait on the lock for ever.
_LOADER = ThreadPoolExecutor(
    1, initializer=signal.pthread_sigmask, initargs=(signal.SIG_BLOCK, STOP_SIGNALS)
)


class _NotCachedError(Exception):
    """A kernel would have to be compiled."""


def load_kernels(destinations: Sequence[Destination], on_compile: Callable[[], None]) -> None:
    """`on_compile` is called first if, and only if, this process is going to compile."""
    _LOADER.submit(_load, destinations, on_compile).result()


def _load(destinations: Sequence[Destination], on_compile: Callable[[], None]) -> None:
    from segtool.structures.kernel_cache import COMPILE_LOCK, cache_root

    if _load_cached(destinations):
        return
    try:
        with COMPILE_LOCK.held():
            if not _load_cached(destinations):
                on_compile()
                _exercise(destinations)
    except OSError as error:
        raise SegtoolError(
            f"cannot keep the compiled code in {cache_root()}: {error.strerror or error}. "
            "Free some space, or set NUMBA_CACHE_DIR to another folder."
        ) from error


def _load_cached(destinations: Sequence[Destination]) -> bool:
    try:
        with _without_compiler():
            _exercise(destinations)
    except _NotCachedError:
        return False
    return True


@contextlib.contextmanager
def _without_compiler() -> Iterator[None]:
    """In this thread, a kernel that is not cached raises _NotCachedError.

    Numba would also import all that it can compile, SciPy's BLAS included, before it loads cached
    code. That is a third of a short run, and kernels that allocate nothing need none of it.
    """
    from numba.core import event
    from numba.core.registry import cpu_target

    loader, context = threading.current_thread(), cpu_target.target_context
    refresh = context.refresh

    class Refuse(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            if threading.current_thread() is loader:
                raise _NotCachedError

        def on_end(self, _: object) -> None:
            pass

    context.refresh = lambda: None if threading.current_thread() is loader else refresh()
    try:
        with event.install_listener("numba:compile", Refuse()):
            yield
    finally:
        context.refresh = refresh


def _exercise(destinations: Sequence[Destination]) -> None:
    """Run all that the workers will, writers too, on a tiny image."""
    import cv2
    import numpy as np
    from msgspec.structs import replace

    from segtool.images.image import ArrayImage
    from segtool.outputs.render import render
    from segtool.pipelines.api import segment_plane, warm_up
    from segtool.profiles.load import load_profile

    cv2.setNumThreads(1)  # OpenCV's threads would not survive the fork.
    for destination in destinations:
        profile = destination.profile
        warm_up(profile)
        if "linked" in destination.kinds:
            from segtool.pipelines import linking

            linking.warm_up()
        if writers := [kind for kind in destination.kinds if kind not in ("labels", "linked")]:
            profile = replace(profile, input=replace(profile.input, bands="all"))
            image = ArrayImage(np.zeros((1, 8, 8, 3), np.uint8), colour=True)
            result = segment_plane(image.plane(0), profile)
            for kind in writers:
                render(kind, image, [result], profile)
            if result.is_judged and callable(result.background):
                warm_up(load_profile("default"))  # which has judged it
