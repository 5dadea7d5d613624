"""Keep one image's freed memory for the next, which would otherwise fault it all in again."""

import functools

import numpy as np

_BLOCK_BYTES = 31 << 20  # just under the most that glibc adapts to


@functools.cache
def reuse_freed_memory() -> None:
    """Free one large block, which is never touched and so costs nothing.

    glibc returns free memory to the system once it holds twice the largest block that was freed:
    see M_MMAP_THRESHOLD in mallopt(3). A small image's many arrays add up to more than twice their
    largest, and getting those pages back takes up to a fifth of its time.
    """
    np.empty(_BLOCK_BYTES, np.uint8)
