"""Names for the arrays that pass between stages."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Bytes = NDArray[np.uint8]
type Floats = NDArray[np.float32]
type Indices = NDArray[np.int32]
type Totals = NDArray[np.int64]
type Labels = NDArray[np.int32]  # H x W; 1..N, and 0 for no data
type AnyLabels = NDArray[np.integer[Any]]  # as a file or another tool has them
type Mask = NDArray[np.bool_]  # of pixels, or of the rows of a table
type Map = Callable[..., Iterable[Any]]  # like `map`, perhaps on several threads
