"""The report's pictures. Each is named after all that it shows, so it is drawn only once."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import cv2
import numpy as np

from segtool import __version__
from segtool.errors import ImageError
from segtool.images.read import read_for_profile
from segtool.outputs import encode
from segtool.outputs.display import Picture, reduced_labels
from segtool.outputs.mean import mean_colours
from segtool.outputs.overlay import draw_boundaries, fitted_size
from segtool.outputs.runs import Array
from segtool.profiles.load import load_profile
from segtool.store import files
from segtool.store.layout import REPORT_PICTURE
from segtool.store.records import Record
from segtool.store.stored import open_labels, open_source

_THUMBNAIL_ROOM = (336, 480)
_CARD_HEIGHT = 200  # about the height at which the page shows a thumbnail
_NO_SOURCE = (
    "The source is gone or has changed, so only saved outputs can be shown. For every view, make "
    "the report where the sources are; it keeps them when it is moved."
)

PictureLoader = Callable[[Path, Record], Array | None]


class Views(NamedTuple):
    addresses: dict[str, str]  # by view, relative to the page
    message: str = ""  # what the viewer should know of them


class Previews(NamedTuple):
    """The pictures in `report/pictures`. `scratch` is a folder on the same disk."""

    report: Path
    scratch: str

    def of_image(self, runs: Sequence[Path], records: Sequence[Record | None]) -> list[Views]:
        """The views of one image in each of several runs, which share its decoding."""
        sources: dict[str, Array | None] = {}

        def load_once(out: Path, record: Record) -> Array | None:
            if (key := _source_key(record)) not in sources:
                sources[key] = None
                with suppress(ImageError):
                    sources[key] = _source_picture(out, record)
            return sources[key]

        views = []
        for out, record in zip(runs, records, strict=True):
            if record is None or record.status in ("failed", "pending") or not record.files:
                views.append(Views({}))
                continue
            try:
                views.append(self._views(out, record, load_once))
            except ImageError as error:
                views.append(Views({}, f"Cannot be shown: {error}"))
        return views

    def remove_all_but(self, addresses: set[str]) -> None:
        for path in self.report.glob("pictures/*"):
            if REPORT_PICTURE.fullmatch(path.name) and f"pictures/{path.name}" not in addresses:
                path.unlink(missing_ok=True)

    def _views(self, out: Path, record: Record, load: PictureLoader) -> Views:
        source = _source_key(record)
        label_file = f"{out}/{record.file('labels')}"
        result = f"{source} {files.checksum_if_readable(label_file)}"
        own = {
            "picture": _name(source, "picture.jpg"),
            "boundaries": _name(result, "boundaries.jpg"),
            "mean": _name(result, "mean.png"),
            "thumbnail": _name(result, "thumbnail.jpg"),
        }
        overlay = _saved_picture(out, record, "overlay")
        reused = {"boundaries": self._address(overlay)} if overlay and record.planes == 1 else {}
        lacking = {
            view: name
            for view, name in own.items()
            if view not in reused and not (self.report / name).exists()
        }
        if lacking:
            picture = load(out, record)
            if picture is None:
                return self._views_without_source(out, record, result)
            self._draw(picture, _shown_labels(out, record), lacking)
        stack = f"Plane {record.planes // 2} of 0 to {record.planes - 1} is shown."
        return Views(own | reused, stack if record.planes > 1 else "")

    def _views_without_source(self, out: Path, record: Record, result: str) -> Views:
        overlay, mean = (_saved_picture(out, record, kind) for kind in ("overlay", "mean"))
        views = {"thumbnail": _name(f"{result} {bool(overlay)}", "thumbnail.jpg")}
        if overlay is None:
            views["boundaries"] = _name(f"{result} blank", "boundaries.jpg")
        if not all((self.report / name).exists() for name in views.values()):
            if overlay is None:
                labels = _shown_labels(out, record)
                self._draw(np.full((*labels.shape, 3), 96, np.uint8), labels, views)
            else:
                picture = read_for_profile(overlay, load_profile()).pixels[0]
                self._save(views["thumbnail"], _thumbnail(picture, cv2.INTER_AREA))
        for view, path in (("boundaries", overlay), ("mean", mean)):
            if path:
                views[view] = self._address(path)
        return Views(views, _NO_SOURCE)

    def _draw(self, picture: Array, labels: Array, names: dict[str, str]) -> None:
        painters: dict[str, Callable[[], Array]] = {
            "picture": lambda: picture,
            "boundaries": lambda: draw_boundaries(picture, labels),
            "mean": lambda: mean_colours(picture, labels),
            "thumbnail": lambda: draw_boundaries(
                _thumbnail(picture, cv2.INTER_AREA),
                _thumbnail(labels, cv2.INTER_NEAREST_EXACT),
                shown_shrunk=len(labels) > _CARD_HEIGHT,
            ),
        }
        for view, name in names.items():
            self._save(name, painters[view]())

    def _save(self, name: str, picture: Array) -> None:
        content = encode.png(picture) if name.endswith(".png") else encode.jpeg(picture)
        files.move(files.stage(content, self.scratch), str(self.report / name))

    def _address(self, path: Path) -> str:
        return quote(os.fsencode(os.path.relpath(path, self.report)))


def _source_picture(out: Path, record: Record) -> Array | None:
    """The middle plane at the overlay's size."""
    with open_source(out, record) as image:
        if image is None:
            return None
        picture = Picture(image, record.planes // 2, record.profile())
        return picture.reduced(fitted_size(record.height, record.width))


def _shown_labels(out: Path, record: Record) -> Array:
    with open_labels(out, record) as planes:
        return reduced_labels(planes[record.planes // 2], fitted_size(record.height, record.width))


def _thumbnail(shown: Array, interpolation: int) -> Array:
    size = fitted_size(shown.shape[0], shown.shape[1], _THUMBNAIL_ROOM)
    return cv2.resize(shown, size[::-1], interpolation=interpolation)


def _source_key(record: Record) -> str:
    bands = f"{record.profile().input}"  # these settings decide what is shown
    others = "".join(f"{file.checksum} " for file in record.companions)
    return f"{others}{record.source_checksum} {record.source_state.size} {bands} {record.name!a}"


def _name(content: str, view: str) -> str:
    return f"pictures/{hashlib.sha256(f'{__version__} {content}'.encode()).hexdigest()[:24]}-{view}"


def _saved_picture(out: Path, record: Record, kind: str) -> Path | None:
    """An output of the run, if it is there and a browser can show it."""
    path = out / (record.file(kind) or "")
    return path if path.suffix in (".jpg", ".png") and path.is_file() else None
