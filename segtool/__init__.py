"""Split images into their natural regions."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from segtool.pipelines.api import segment

__version__ = "0.2.0"
__all__ = ["__version__", "segment"]


def __getattr__(name: str) -> Any:
    # NumPy, OpenCV and Numba take longer to import than an idle run takes to finish.
    if name == "segment":
        from segtool.pipelines.api import segment

        return segment
    raise AttributeError(f"module 'segtool' has no attribute {name!r}")
