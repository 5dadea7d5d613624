"""The files in `report/pictures`. Each is named after all that it shows, so it is drawn once.

A result has a thumbnail, and scripts that hand the viewer its regions and its truth: a page that
is opened from disk may run a script, but may not read any other file.
"""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from segtool import __version__
from segtool.errors import ImageError
from segtool.evaluation.scored import TruthFile
from segtool.images.image import Image
from segtool.images.labels import label_header
from segtool.images.read import read_for_profile
from segtool.outputs.display import Picture, reduced_labels
from segtool.outputs.overlay import fitted_size, stretch_contrast
from segtool.profiles.load import load_profile
from segtool.reports import drawings
from segtool.reports.export import measure_selected
from segtool.reports.selection import Selection
from segtool.store import files
from segtool.store.layout import REPORT_PICTURE
from segtool.store.records import Record
from segtool.store.stored import StoredPlane, open_labels, open_source
from segtool.structures.arrays import Array

_SCRIPT_FORMAT = 1  # Raise it when the page can no longer draw the scripts of earlier reports.
_BLANK_GREY = 96
_NO_SOURCE = (
    "The source is gone or has changed, so only saved outputs can be shown. For every view, make "
    "the report where the sources are; it keeps them when it is moved."
)
_NO_TRUTH = "The truth is gone or has changed since it was scored, so it cannot be shown."


class ImageInRun(NamedTuple):
    """One image in one run."""

    out: Path
    record: Record | None
    truth: TruthFile | None


class Preview(NamedTuple):
    files: dict[str, str]  # `thumbnail`, `regions`, `truth`, `regions 3`...: names in pictures/
    summary: dict[str, Any]
    message: str = ""  # what the viewer should know of them
    recounted: Record | None = None  # of a label file that someone has edited


class Previews(NamedTuple):
    """`scratch` is a folder on the same disk as `out`."""

    out: Path
    scratch: str

    @property
    def folder(self) -> str:
        return f"{self.out}/report/pictures"

    def of_image(self, in_runs: Sequence[ImageInRun]) -> list[Preview]:
        """The previews of one image in each of several runs, which share its decoding."""
        with contextlib.ExitStack() as stack:
            sources = _SourcePictures(stack)
            return [self._of_result(in_run, sources) for in_run in in_runs]

    def remove_all_but(self, names: set[str]) -> None:
        with contextlib.suppress(FileNotFoundError):
            for name in set(os.listdir(self.folder)) - names:  # noqa: PTH208
                if REPORT_PICTURE.fullmatch(name):
                    Path(self.folder, name).unlink(missing_ok=True)

    def _of_result(self, in_run: ImageInRun, sources: _SourcePictures) -> Preview:
        out, record, truth = in_run
        if record is None or record.status in ("failed", "pending") or not record.files:
            return Preview({}, {})
        try:
            with contextlib.ExitStack() as stack:
                result = _Result(out, record, stack)
                parts = [self._regions(result, sources)]
                parts += [self._other_planes(result, sources)] if record.planes > 1 else []
                parts += [self._truth(result, truth)] if truth else []
        except ImageError as error:
            return Preview({}, {}, f"Cannot be shown: {error}")
        return Preview(
            {role: name for part in parts for role, name in part.files.items()},
            {key: value for part in parts for key, value in part.summary.items()},
            " ".join(part.message for part in parts).strip(),
            None if result.record is record else result.record,
        )

    def _regions(self, result: _Result, sources: _SourcePictures) -> Preview:
        names = _names(result.key, thumbnail="jpg", regions="js")
        if (summary := self._kept(names, "regions")) is not None:
            return Preview(names, summary)
        if (source := sources.open(result)) is None:
            return self._regions_without_source(result)
        drawing = drawings.draw_regions(result.record, result.planes, result.shown, source.image)
        drawing.detail["pictures"] = {"source": source.address}
        thumbnail = drawings.draw_thumbnail(result.record, source.picture, result.shown)
        self._save(names["thumbnail"], thumbnail)
        self._save_script(names["regions"], drawing)
        return Preview(names, drawing.summary)

    def _regions_without_source(self, result: _Result) -> Preview:
        record = result.record
        saved = [file for file in record.files if file.kind in ("overlay", "mean")]
        names = _names(f"{result.key} {[f.checksum for f in saved]}", thumbnail="jpg", regions="js")
        if (summary := self._kept(names, "regions")) is not None:
            return Preview(names, summary, _NO_SOURCE)
        pictures = {"blank": _blank(result.shown)}
        for file in saved if record.planes == 1 else ():
            with contextlib.suppress(ImageError):
                pictures[file.kind] = _saved_picture(result.out / file.path, result.shown.shape)
        drawing = drawings.draw_regions(record, result.planes, result.shown, None)
        drawing.detail["pictures"] = {
            kind: drawings.picture_address(picture) for kind, picture in pictures.items()
        }
        best = pictures.get("overlay", pictures.get("mean", pictures["blank"]))
        thumbnail = drawings.draw_thumbnail(
            record, best, result.shown, outline="overlay" not in pictures
        )
        self._save(names["thumbnail"], thumbnail)
        self._save_script(names["regions"], drawing)
        return Preview(names, drawing.summary, _NO_SOURCE)

    def _other_planes(self, result: _Result, sources: _SourcePictures) -> Preview:
        """A script for each further plane of a stack that the viewer steps to."""
        record = result.record
        names = _plane_names(result.key, "regions", record)
        if self._has(names.values()):
            return Preview(_by_role("regions", names), {})
        source = sources.open(result)
        if source is None:
            names = _plane_names(f"{result.key} no source", "regions", record)
        for plane, name in names.items():
            labels = result.planes[plane]
            shown, image = reduced_labels(labels, result.size), source.image if source else None
            detail = drawings.plane_detail(record, labels, plane, shown, image)
            picture = _picture(image, plane, record, shown) if image else _blank(shown)
            detail["pictures"] = {"source" if image else "blank": drawings.picture_address(picture)}
            self._save_script(name, drawings.Drawing({}, detail))
        return Preview(_by_role("regions", names), {})

    def _truth(self, result: _Result, truth: TruthFile) -> Preview:
        key = f"{result.key} {truth.checksum} {truth.partial}"
        others = _plane_names(key, "truth", result.record)
        names = _names(key, truth="js") | _by_role("truth", others)
        if (summary := self._kept(names, "truth")) is not None:
            return Preview(names, summary)
        if (path := truth.find(self.out)) is None:
            return Preview({}, {}, _NO_TRUTH)
        header = label_header(result.out / str(result.record.file("labels")))
        drawing = drawings.draw_truth(result.record, result.planes, path, header, truth.partial)
        for plane, detail in drawing.other_planes.items():
            self._save_script(others[plane], drawings.Drawing({}, detail))
        self._save_script(names["truth"], drawing)
        return Preview(names, drawing.summary)

    def _has(self, names: Iterable[str]) -> bool:
        return all(os.access(f"{self.folder}/{name}", os.R_OK) for name in names)

    def _kept(self, names: dict[str, str], script: str) -> dict[str, Any] | None:
        """The summary that a script starts with, if an earlier report made all these files."""
        if not self._has(names.values()):
            return None
        with open(f"{self.folder}/{names[script]}", "rb") as file:  # noqa: PTH123
            try:
                return msgspec.json.decode(file.readline().removeprefix(b"//"), type=dict[str, Any])
            except msgspec.DecodeError:
                return None

    def _save_script(self, name: str, drawing: drawings.Drawing) -> None:
        # The standard library's JSON is ASCII, so no browser can take it for another encoding.
        detail = json.dumps(drawing.detail, separators=(",", ":"))
        self._save(name, f"//{json.dumps(drawing.summary)}\nreceive({detail});\n".encode())

    def _save(self, name: str, content: bytes) -> None:
        files.move(files.stage(content, self.scratch), f"{self.folder}/{name}")


class _Result:
    """One image's labels in one run, which are read only if something has to be drawn."""

    def __init__(self, out: Path, record: Record, stack: contextlib.ExitStack) -> None:
        labels = files.checksum_if_readable(f"{out}/{record.file('labels')}")
        if not any(file.kind == "labels" and file.checksum == labels for file in record.files):
            record = _recounted(out, record)
        self.out, self.record, self._stack = out, record, stack
        self.size = fitted_size(record.height, record.width)
        checksums = [record.source_checksum, *(file.checksum for file in record.companions)]
        # The input settings decide which bands are shown.
        self.source_key = f"{record.name!a} {checksums} {record.settings.get('input')!a}"
        linked = [file.checksum for file in record.files if file.kind == "linked"]
        meaning = (record.background, record.classes, record.class_names, *linked)
        self.key = f"{self.source_key} {labels} {meaning!a} {drawings.is_about_objects(record)}"

    @cached_property
    def planes(self) -> list[StoredPlane]:
        return self._stack.enter_context(open_labels(self.out, self.record))

    @cached_property
    def shown(self) -> Array:
        """The shown plane's labels, at the size of the page's picture."""
        return reduced_labels(self.planes[drawings.shown_plane(self.record)], self.size)


def _recounted(out: Path, record: Record) -> Record:
    """With the counts and the background of an edited label file, as `export` finds them."""
    regions, objects, background = [], [], []
    with open_labels(out, record) as planes:
        for plane, judged in zip_longest(planes, record.background):
            labels = {region.label for region in measure_selected(plane, Selection())}
            ground = None if judged is None else [at for at in labels if plane.is_background[at]]
            regions.append(len(labels))
            objects.append(None if ground is None else len(labels) - len(ground))
            background.append(None if ground is None else tuple(sorted(ground)))
    counts = {"regions": tuple(regions), "objects": tuple(objects)}
    return replace(record, **counts, background=tuple(background), classes=())


class _SourcePicture(NamedTuple):
    image: Image
    picture: Array
    address: str


class _SourcePictures:
    """An image as each of the runs read it. Mostly that is one way for all."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack, self._key = stack, ""
        self._source: _SourcePicture | None = None

    def open(self, result: _Result) -> _SourcePicture | None:
        if result.source_key != self._key:
            self._stack.close()
            self._key, self._source, shown = result.source_key, None, result.shown
            with contextlib.suppress(ImageError):
                self._source = self._read(result.out, result.record, shown)
        return self._source

    def _read(self, out: Path, record: Record, shown: Array) -> _SourcePicture | None:
        image = self._stack.enter_context(open_source(out, record))
        if image is None:
            return None
        picture = _picture(image, drawings.shown_plane(record), record, shown)
        return _SourcePicture(image, picture, drawings.picture_address(picture))


def _picture(image: Image, plane: int, record: Record, shown: Array) -> Array:
    return stretch_contrast(Picture(image, plane, record.profile()).reduced(shown.shape), shown)


def _blank(shown: Array) -> Array:
    return np.full((*shown.shape, 3), _BLANK_GREY, np.uint8)


def _plane_names(content: str, role: str, record: Record) -> dict[int, str]:
    """A script's name for each plane that the viewer steps to from the shown one."""
    planes = (at for at in drawings.stepped_planes(record) if at != drawings.shown_plane(record))
    return {plane: _names(f"{content} {plane}", **{role: "js"})[role] for plane in planes}


def _by_role(role: str, names: dict[int, str]) -> dict[str, str]:
    return {f"{role} {plane}": name for plane, name in names.items()}


def _saved_picture(path: Path, size: tuple[int, ...]) -> Array:
    profile = load_profile()
    return Picture(read_for_profile(path, profile), 0, profile).reduced((size[0], size[1]))


def _names(content: str, **suffixes: str) -> dict[str, str]:
    digest = hashlib.sha256(f"{__version__} {_SCRIPT_FORMAT} {content}".encode()).hexdigest()[:24]
    return {role: f"{digest}-{role}.{suffix}" for role, suffix in suffixes.items()}
