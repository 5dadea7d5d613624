"""Applies `input.axes` and `input.planes`: what a stack's axes are, and which planes are taken."""

import math
from dataclasses import replace

from segtool.errors import ImageError
from segtool.images.image import ALL, Derived, Header, Image, Window
from segtool.profiles.planes import plane_slice
from segtool.profiles.schema import InputSettings

MOST_PLANES = 100_000
UNNAMED_AXES = frozenset("IQ")
_MOST_COUNTED_FRAMES = 10**8


class ChosenPlanes(Derived):
    """Some places along the time axis or, in a stack without one, along the outermost."""

    def __init__(self, image: Image, setting: str | int) -> None:
        header = image.header
        axes = header.plane_axes or (("I", 1),)
        at = next((at for at, (name, _) in enumerate(axes) if name == "T"), 0)
        name, self._size = axes[at]
        self._inner = math.prod(size for _, size in axes[at + 1 :])
        self._chosen = chosen = range(self._size)[plane_slice(setting)]
        if not chosen:
            raise ImageError(f"input.planes={setting} chooses none of its {self._size} planes.")
        if header.plane_axes:
            header = replace(
                header,
                plane_axes=(*axes[:at], (name, len(chosen)), *axes[at + 1 :]),
                chosen=(name, chosen.start, chosen.step),
            )
        if name == "T" and header.frame_interval:
            header = replace(header, frame_interval=header.frame_interval * chosen.step)
        if name == "Z" and header.z_spacing:
            header = replace(header, z_spacing=header.z_spacing * chosen.step)
        super().__init__(header, image)

    def read(self, plane: int, rows: slice = ALL, columns: slice = ALL) -> Window:
        rest, inner = divmod(plane, self._inner)
        outer, place = divmod(rest, len(self._chosen))
        plane = (outer * self._size + self._chosen[place]) * self._inner + inner
        return self.sources[0].read(plane, rows, columns)


def with_planes_as(settings: InputSettings, image: Image, *, is_counted: bool) -> Image:
    """Apply `input.axes` and `input.planes`. Raises ImageError for too many planes, or none.

    A clip's stated length may be wrong, so a choice beyond it fails only once it `is_counted`.
    """
    if settings.axes != "auto" and image.header.plane_axes:
        image.header = _with_axes_named(image.header, settings.axes.upper())
    if settings.planes != "all":
        try:
            image = ChosenPlanes(image, settings.planes)
        except ImageError:
            if is_counted or not image.header.is_video:
                raise
            image = ChosenPlanes(image, 0)
    if image.header.planes > MOST_PLANES:
        raise ImageError(
            f"it has over {MOST_PLANES:,} planes or frames, which is the limit. "
            f"Take them in parts, as with --set input.planes=0:{MOST_PLANES}."
        )
    return image


def frames_needed(setting: str | int) -> int:
    """How far a clip must be counted to know the chosen frames, or that they are too many."""
    chosen = plane_slice(setting)
    if (chosen.start or 0) < 0 or (chosen.stop or 0) < 0:
        return _MOST_COUNTED_FRAMES
    return max(range(_MOST_COUNTED_FRAMES)[chosen][: MOST_PLANES + 1].stop, 1)


def _with_axes_named(header: Header, names: str) -> Header:
    """The names are those of all axes if they are as many, or else of the ones that have none."""
    axes = list(header.plane_axes)
    places = list(range(len(axes)))
    if len(axes) != len(names):
        places = [at for at in places if axes[at][0] in UNNAMED_AXES]
        # If the file has all that are named already, its other axes part separate series.
        names = "".join(name for name in names if name not in dict(axes)) or "R" * len(places)
    if places and len(places) != len(names):
        sizes = " x ".join(str(size) for _, size in axes)
        raise ImageError(f"input.axes does not name one axis for each of its {sizes} planes.")
    for at, name in zip(places, names, strict=False):
        axes[at] = name, axes[at][1]
    return replace(header, plane_axes=tuple(axes), notes=())
