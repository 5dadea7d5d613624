"""A stack or clip from file to finished outputs, in memory that does not grow with its planes."""

import contextlib
import dataclasses
import functools
import math
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO, overload

import numpy as np

from segtool.errors import ImageError
from segtool.images.image import Header, Image
from segtool.images.limits import memory_if_held
from segtool.images.stacks import UNNAMED_AXES
from segtool.outputs.kinds import KINDS_WITHOUT_BACKGROUND
from segtool.pipelines.runner import StageRunner
from segtool.store import files
from segtool.store.destination import Destination

if TYPE_CHECKING:
    from segtool.pipelines.segmentation import Segmentation
    from segtool.pipelines.stacks.linking import Geometry
    from segtool.pipelines.stacks.stream import SegmentedStack

_BYTES_IN_FLIGHT = 2 * 10**9  # for the planes that are segmented together, unless one needs more


def plane_memory(header: Header) -> int:
    """Roughly the bytes that it takes to segment one plane."""
    return memory_if_held(dataclasses.replace(header, plane_axes=()))


def planes_at_once(header: Header, threads: int) -> int:
    return max(min(threads, header.planes, _BYTES_IN_FLIGHT // plane_memory(header)), 1)


def is_worth_sharing(header: Header) -> bool:
    """Whether the stages of all planes may be kept for a sweep's other settings."""
    return memory_if_held(header) < _BYTES_IN_FLIGHT


def check_linkable(header: Header, kinds: Collection[str]) -> None:
    """Raise ImageError if `linked` is wanted of planes that could be either time or depth."""
    names = {name for name, _ in header.plane_axes}
    if "linked" in kinds and header.planes > 1 and names & UNNAMED_AXES and not names >= {"T", "Z"}:
        raise ImageError(
            f"it does not say whether its {header.planes} planes are time or depth, which `linked` "
            "must know. Add --set input.axes=t or input.axes=z (or tz, for both)."
        )


@contextlib.contextmanager
def segmented_stack(
    image: Image, destination: Destination, runner: StageRunner
) -> Iterator[StackResults]:
    """The results last as long as the `with`."""
    from segtool.pipelines.stacks.stream import StackRequest, segment_stack

    header, kinds = image.header, destination.kinds
    request = StackRequest(
        destination.profile,
        judge=any(kind not in KINDS_WITHOUT_BACKGROUND for kind in kinds),
        geometry=_geometry(header) if "linked" in kinds else None,
        planes_at_once=planes_at_once(header, runner.threads),
    )
    with files.writing_to(destination.out), contextlib.ExitStack() as open_files:

        def new_file() -> BinaryIO:
            return open_files.enter_context(tempfile.TemporaryFile(dir=destination.scratch or None))

        planes = [image.plane(index) for index in range(header.planes)]
        yield StackResults(segment_stack(planes, request, runner, new_file), header)


def _geometry(header: Header) -> Geometry:
    """Any axis but time and depth, such as stage positions, parts separate series."""
    from segtool.pipelines.stacks.linking import Geometry

    names = [name for name, _ in header.plane_axes]
    sizes = [dict(header.plane_axes).get(name, 1) for name in "TZ"]
    order = sorted(range(len(names)), key=lambda at: "TZ".find(names[at]))
    planes = np.arange(header.planes).reshape([size for _, size in header.plane_axes])
    size, z_step = header.pixel_size, 1.0
    if size and header.z_spacing:
        z_step = header.z_spacing / math.sqrt(size.width * size.height)
    return Geometry(
        planes.transpose(order).reshape(-1, *sizes), *(header.height, header.width), z_step
    )


@dataclasses.dataclass(frozen=True)
class StackResults(Sequence["Segmentation"]):
    """Each plane's result, read from disk when it is asked for. `on_read` hears which."""

    stack: SegmentedStack
    header: Header
    on_read: Callable[[int], None] | None = None

    def __len__(self) -> int:
        return self.header.planes

    @overload
    def __getitem__(self, index: int) -> Segmentation: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Segmentation]: ...
    def __getitem__(self, index: Any) -> Any:
        from segtool.pipelines.stacks.stream import PlaneInStack

        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        index, linked = range(len(self))[index], self.stack.linked
        if self.on_read is not None:
            self.on_read(index)
        return PlaneInStack(
            **vars(self.stack.results[index]),
            position=self.header.source_position(index),
            read_linked=functools.partial(linked.plane, index) if linked else None,
            linked_count=linked.count if linked else 0,
        )
