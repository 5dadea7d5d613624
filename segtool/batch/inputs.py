"""From the inputs of a request to a list of images, each with its NAME."""

# ruff: noqa: PTH109, PTH112, PTH116, PTH118, PTH120

import fnmatch
import hashlib
import os
import posixpath
import re
import stat
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from segtool.batch.band_files import band_group, group_with_ids
from segtool.batch.companions import Listings, scenes_of, with_files, with_masks, with_sidecars
from segtool.batch.paths import absolute, below, is_hidden, leads_back
from segtool.batch.request import Failure, Request
from segtool.batch.unread import is_zarr, unread_kind
from segtool.errors import UsageError
from segtool.images.formats import looks_like_image
from segtool.images.sidecars import is_sidecar_name
from segtool.store.layout import OUTPUT_FOLDERS, is_output, is_output_folder
from segtool.store.sources import ABSENT, Source, SourceState


def _name_below(root: str, path: str) -> str | None:
    """As `below`, also where the two reach one folder through different links."""
    name = below(root, path)
    if name is not None:
        return name
    if os.path.isdir(path):
        return below(os.path.realpath(root), os.path.realpath(path))
    folder, file = os.path.split(path)
    return below(os.path.realpath(root), os.path.join(os.path.realpath(folder), file))


def choose_root(request: Request, stored_roots: Iterable[str]) -> str:
    """The folder that NAMEs are counted from."""
    for path in request.inputs:
        try:
            os.stat(path)
        except OSError as error:
            raise UsageError(f"cannot read the input {path}: {error.strerror}.") from error
    paths = [absolute(path) for path in (*request.inputs, *(request.listed or ()))]
    if request.root is not None:
        return absolute(request.root)
    for root in stored_roots:
        if all(_name_below(root, path) is not None for path in paths):
            return root
    if request.listed is not None:
        return os.getcwd()
    if len({os.path.splitdrive(path)[0].casefold() for path in paths}) > 1:
        raise UsageError("the inputs are on different drives. Give each drive a run of its own.")
    return os.path.commonpath([p if os.path.isdir(p) else os.path.dirname(p) for p in paths])


def _glob_pattern(globs: Sequence[str]) -> re.Pattern[str] | None:
    """Matches a NAME, its last parts or one of its folders, in either case."""
    if not globs:
        return None
    cleaned = [glob.removeprefix("./").strip("/") for glob in globs]
    forms = [form.format(glob) for glob in cleaned for form in ("{}", "*/{}", "{}/*", "*/{}/*")]
    return re.compile("|".join(map(fnmatch.translate, forms)), re.IGNORECASE)


class Inputs:
    """The images that a request names, found and stat-ed when this is made."""

    def __init__(self, request: Request, root: str, output_folders: Iterable[str]) -> None:
        self.root = root
        self.sources: dict[str, Source] = {}
        self.unreadable: dict[str, Failure] = {}
        self.refused: dict[str, Failure] = {}  # named one by one, but no image that segtool reads
        self.passed_over: set[str] = set()
        self.unread: dict[str, str] = {}  # the format of passed-over images and videos
        self._request = request
        self._searched: set[str] = set()
        self._listings, self._ungrouped = Listings(), 0
        self._shard = request.shard
        self._include = _glob_pattern(request.include)
        self._exclude = _glob_pattern(request.exclude)
        self._outs = {os.path.realpath(out) for out in output_folders}
        self._places: dict[str, list[tuple[str, str]]] = {}
        self.scopes = {root} if request.listed is not None else set()
        for path in request.inputs:
            self._add_input(absolute(path), is_listed=False)
        for path in request.listed or ():
            self._add_input(absolute(path), is_listed=True)
        self._complete_sources()

    def covers(self, path: str) -> bool:
        """Whether the request is about the place where this source was."""
        name = below(self.root, path)
        inside = any(below(scope, path) is not None for scope in self.scopes)
        return inside and name is not None and self._is_wanted(name)

    def have_changed(self) -> bool:
        """Whether an image has come, gone or been written to since these were found."""
        now = Inputs(self._request, self.root, self._outs)
        return now.sources != self.sources or now.unreadable != self.unreadable

    def _complete_sources(self) -> None:
        """Part files into their scenes, and add masks and sidecars."""
        parts, mask = self._request.band_files, self._request.mask
        if self._ungrouped and not (self.sources or self.refused or self._shard):
            raise UsageError(f"no image's name holds any of {', '.join(parts)} (--band-files).")
        outs = sorted(self._outs, key=len)
        sources = [each for source in self.sources.values() for each in scenes_of(source, outs)]
        masked = sources if mask is None else list(with_masks(sources, mask))
        self.sources = {each.name: with_sidecars(each, self._listings) for each in masked}
        self.passed_over |= {each.name for each in sources} - self.sources.keys()

    def _add_input(self, given: str, is_listed: bool) -> None:
        name = _name_below(self.root, given)
        if name is None:
            raise UsageError(
                f"{given} is not below the root folder {self.root}. "
                "Give --root a folder that holds all the inputs."
            )
        path = self._path_of(name)
        is_folder = os.path.isdir(path)
        if not is_listed:
            self.scopes.add(path if is_folder else self.root)
        # `find` lists what hidden folders hold, but a hidden folder that is typed is meant.
        if is_listed and any(map(is_hidden, name.split("/"))):
            self.passed_over.add(name)
        elif is_folder:
            self._search(path, name, (), is_named=not is_listed)
        elif self._is_output(*os.path.split(path)):
            self.passed_over.add(name)
        else:
            self._add_file(path, name, is_named=not is_listed)

    def _search(
        self, folder: str, folder_name: str, ancestors: tuple[str, ...], is_named: bool = False
    ) -> None:
        real = os.path.realpath(folder)
        if leads_back(real, ancestors) or folder_name in self._searched:
            return
        self._searched.add(folder_name)
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            self._cannot_read(folder_name or folder, error)
            return
        if is_zarr({entry.name for entry in entries}):
            if self._is_in_shard(folder_name):
                self._pass_over(folder_name or folder, "Zarr", is_named)
            return
        for entry in entries:
            name = f"{folder_name}/{entry.name}" if folder_name else entry.name
            if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):
                if self._is_output(real, entry.name):
                    self.passed_over.add(folder_name or name)
                else:
                    self._add_file(entry.path, name)
            elif is_hidden(entry.name) or (self._exclude and self._exclude.match(name)):
                self.passed_over.add(name)
            else:
                self._search(entry.path, name, (*ancestors, real))

    def _add_file(self, path: str, name: str, is_named: bool = False) -> None:
        parts = self._request.band_files
        group = self._group_of(name) if parts else None
        if not self._is_in_shard(group[0] if group else name):
            return
        hidden = is_hidden(name.rpartition("/")[2])
        if hidden or not self._is_wanted(name):
            self.passed_over.add(name)
            return
        if not looks_like_image(path):
            # `scenes/*` names the files that belong to the images too.
            self._pass_over(name, unread_kind(path), is_named and not is_sidecar_name(name))
        elif group:
            self._add_group(group)
        elif parts:
            self.passed_over.add(name)
            self._ungrouped += 1
        else:
            self._add_source(path, name, is_named)

    def _group_of(self, name: str) -> list[str] | None:
        parts, folder = self._request.band_files, os.path.dirname(name)

        def with_ids(bare: str) -> list[str]:
            found = self._listings.with_ids(os.path.join(self.root, bare))
            return [posixpath.join(folder, each) for each in found]

        return group_with_ids(name, parts, with_ids) or band_group(name, parts, self._exists)

    def _path_of(self, name: str) -> str:
        return os.path.join(self.root, *name.split("/")) if name else self.root

    def _exists(self, name: str) -> bool:
        return self._listings.exists(os.path.join(self.root, name))

    def _add_group(self, names: list[str]) -> None:
        """Any one of an image's band files brings in the others."""
        name, (first, *others) = names[0], map(self._path_of, names)
        if name in self.sources or not self._is_wanted(name):
            return
        if self._exists(name):
            self._add_source(first, name, is_named=False)
        else:
            problem = f"its band file {first} is missing."
            self.sources[name] = Source(name, first, ABSENT, problem=problem)
        if source := self.sources.get(name):
            source = replace(source, band_files=tuple(self._request.band_files))
            self.sources[name] = with_files(source, "band", others)

    def _add_source(self, path: str, name: str, is_named: bool) -> None:
        try:
            status = os.stat(path)
        except OSError as error:
            self._cannot_read(name, error)
            return
        if stat.S_ISREG(status.st_mode):
            self.sources[name] = Source(name, path, SourceState.of(status))
        else:
            self._pass_over(name, None, is_named)

    def _pass_over(self, name: str, kind: str | None, is_named: bool) -> None:
        """For what segtool cannot read. `kind` is its format, if it is an image or a video."""
        if is_named:
            unknown = "it is not an image file that segtool reads, or cannot be opened."
            known = f"segtool does not read this {kind} format. Convert it to TIFF."
            self.refused[name] = Failure(name, known if kind else unknown)
            return
        self.passed_over.add(name)
        if kind and self._is_wanted(name):
            self.unread[name] = kind

    def _cannot_read(self, name: str, error: OSError) -> None:
        self.unreadable[name] = Failure(name, f"cannot be read: {error.strerror}")

    def _is_in_shard(self, name: str) -> bool:
        if self._shard is None:
            return True
        share, shares = self._shard
        # Not a CRC, which deals numbered names out unevenly.
        digest = hashlib.sha256(os.fsencode(name)).digest()
        return int.from_bytes(digest[:8]) % shares == share - 1

    def _is_wanted(self, name: str) -> bool:
        if self._exclude and self._exclude.match(name):
            return False
        return not self._include or bool(self._include.match(name))

    def _is_output(self, folder: str, file_name: str) -> bool:
        """Whether any run wrote this file."""
        return any(is_output(out, path + file_name) for out, path in self._places_of(folder))

    def _places_of(self, folder: str) -> list[tuple[str, str]]:
        """Each output folder that may have files in this one, and the path from there to here."""
        if folder not in self._places:
            real = os.path.realpath(folder)
            parent, name = os.path.split(real)
            above = self._places_of(parent) if name else []
            places = [(out, f"{at}{name}/") for out, at in above if at or name in OUTPUT_FOLDERS]
            is_out = real in self._outs or is_output_folder(real)
            self._places[folder] = [*places, (real, "")] if is_out else places
        return self._places[folder]
