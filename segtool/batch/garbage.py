"""Spares the garbage collector work that would find nothing."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def kept_for_good() -> Iterator[None]:
    """For work that makes many objects and no garbage, such as imports.

    Frozen, they cost the collector nothing here, in the workers or at exit.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
