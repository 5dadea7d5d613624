"""What belongs to an image beside its file: other bands, sidecars, a mask, and its scenes."""

# ruff: noqa: PTH112, PTH116, PTH118

import functools
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from segtool.batch.band_files import without_id
from segtool.batch.names import truth_candidates
from segtool.batch.paths import absolute, below
from segtool.errors import ImageError
from segtool.images.scenes import may_hold_scenes
from segtool.images.sidecars import sidecars
from segtool.store.records import read_record
from segtool.store.sources import Source, SourceFile, SourceState, scene_name


class Listings:
    """Tells whether files exist from one listing of each folder, which is quicker than asking."""

    def __init__(self) -> None:
        self._names = functools.cache(self._list)
        self._by_bare_name = functools.cache(self._index)

    @staticmethod
    def _list(folder: str) -> Collection[str] | None:
        try:
            return set(os.listdir(folder or "/"))  # noqa: PTH208
        except OSError:
            return None

    def exists(self, path: str) -> bool:
        folder, name = os.path.split(path)
        names = self._names(folder)
        return os.path.lexists(path) if names is None else name in names

    def with_ids(self, path: str) -> list[str]:
        """The names of the files beside `path` that, without their ids, have its name."""
        folder, name = os.path.split(path)
        return self._by_bare_name(folder).get(name, [])

    def _index(self, folder: str) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for name in self._names(folder) or ():
            index.setdefault(without_id(name), []).append(name)
        return index


def with_files(source: Source, role: str, paths: Iterable[str]) -> Source:
    """The source with more files. One that cannot be found becomes its problem."""
    for path in paths:
        try:
            file = SourceFile(role, path, SourceState.of(os.stat(path)))
        except OSError as error:
            cause = "is missing" if isinstance(error, FileNotFoundError) else "cannot be read"
            source = replace(source, problem=source.problem or f"its {role} file {path} {cause}.")
        else:
            source = replace(source, companions=(*source.companions, file))
    return source


def with_sidecars(source: Source, listings: Listings) -> Source:
    found = (path for file in source.files for path in sidecars(file.path, listings.exists))
    return with_files(source, "sidecar", found)


def scenes_of(source: Source, outs: Collection[str]) -> list[Source]:
    """A source for each scene of a file that has several; otherwise the source itself."""
    count = _count_scenes(source, outs) if may_hold_scenes(source.path) else 1
    if count == 1:
        return [source]
    return [
        replace(source, name=scene_name(source.name, scene), scene=scene, scenes=count)
        for scene in range(1, count + 1)
    ]


def _count_scenes(source: Source, outs: Collection[str]) -> int:
    """From a record if the file is untouched, so that a run with nothing to do loads no reader."""
    names = scene_name(source.name, 1), source.name
    records = (read_record(out, name) for out in list(outs)[:2] for name in names)
    known = [record for record in records if record and record.scenes and record.files]
    for record in known:
        if record.source_state == source.state:
            return record.scenes
    from segtool.images.readers import count_scenes

    try:
        return count_scenes(Path(source.path))
    except ImageError:  # Reading it will fail likewise, under the names that it had.
        return known[0].scenes if known else 1


def with_masks(sources: Sequence[Source], mask: str) -> Iterator[Source]:
    """Each source with its mask, from one file or a folder. Sources that are masks are dropped."""
    place, real = absolute(mask), os.path.realpath(mask)
    if not os.path.isdir(place):
        images = (source for source in sources if os.path.realpath(source.path) != real)
        yield from (with_files(source, "mask", [place]) for source in images)
        return
    outside = [each for each in sources if below(real, os.path.realpath(each.path)) is None]
    images_by_name = {source.name: source for source in outside or sources}
    own = {name: [file.path for file in each.files] for name, each in images_by_name.items()}
    for name, found in truth_candidates(images_by_name, Path(place), own).items():
        source = images_by_name[name]
        if len(found) == 1:
            yield with_files(source, "mask", [os.path.join(place, found[0])])
        else:
            rivals = f"its mask is ambiguous: {', '.join(map(str, found))}."
            yield replace(source, problem=rivals if found else f"it has no mask in {place}.")
