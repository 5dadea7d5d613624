"""Pair images with the files of another folder (truth, masks or sources) by name."""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from segtool.batch.paths import is_hidden, leads_back
from segtool.errors import UsageError
from segtool.images.annotations.files import ANNOTATION_SUFFIXES, looks_like_annotations
from segtool.images.formats import SUFFIXES, looks_like_image

_SHOWN = 20
_TRUTH_SUFFIX = re.compile(r"(?<=.)[_-](masks?|labels?|seg|gt|rois?|roiset)$", re.IGNORECASE)

type Folders = tuple[str, ...]
type Sources = Mapping[str, Iterable[str]]  # the paths of each image's own files
type Ranks = dict[PurePosixPath, tuple[int, ...]]


def match_truth(
    names: Iterable[str], folder: Path, sources: Sources | None = None, *, every: bool = True
) -> dict[str, Path]:
    """The truth of each image name (a relative path).

    A UsageError names those without, unless not `every` image needs one.
    """
    found = truth_candidates(names, folder, sources, with_annotations=True)
    found = {name: files for name, files in found.items() if files or every}
    return {name: folder / file for name, file in _one_each(found, folder, "truth").items()}


def match_listed(
    names: Iterable[str], listed: Iterable[str], place: Path, *, every: bool = True
) -> dict[str, str]:
    """As `match_truth`, among the file names that the file at `place` lists."""
    files = {PurePosixPath(file): file for file in listed}
    index = _Index(files)
    found = {name: _best(_ranks(name, index)) for name in names}
    found = {name: best for name, best in found.items() if best or every}
    return {name: files[file] for name, file in _one_each(found, place, "truth").items()}


def truth_candidates(
    names: Iterable[str],
    folder: Path,
    sources: Sources | None = None,
    *,
    with_annotations: bool = False,
) -> dict[str, list[PurePosixPath]]:
    """The files below the folder that fit each image name best, as its truth or its mask.

    `w_mask.png` and the like stand for `w.png`, and win over it: where both lie together, the
    plain name is the picture. An image's own `sources` are never its truth, and an image that
    is the truth of another needs none, so it is absent from the result.
    """
    files = list_files(folder, with_mat=True, with_annotations=with_annotations)
    unsuffixed = defaultdict(list)
    for file in files:
        if (stem := _TRUTH_SUFFIX.sub("", file.stem)) != file.stem:
            unsuffixed[file.with_name(stem + file.suffix)].append(file)
    own = {name: _identities((sources or {}).get(name, ())) for name in names}

    def is_source(name: str, file: PurePosixPath) -> bool:
        return bool(own[name] and own[name] & _identities([folder / file]))

    index, suffixed_index = _Index(files), _Index(unsuffixed)
    ranks = {
        name: {
            file: rank for file, rank in _ranks(name, index).items() if not is_source(name, file)
        }
        for name in own
    }
    taken = {file for ranked in ranks.values() for file in _best(ranked)}
    for name, ranked in ranks.items():
        for plain, rank in _ranks(name, suffixed_index, is_suffixed=True).items():
            free = (file for file in unsuffixed[plain] if file not in taken)
            ranked |= {file: rank for file in free if not is_source(name, file)}
    best = {name: _best(ranked) for name, ranked in ranks.items()}
    truths = _identities(folder / file for found in best.values() for file in found)
    return {name: found for name, found in best.items() if found or not own[name] & truths}


def match_files(names: Iterable[str], folder: Path, role: str) -> dict[str, Path]:
    """Pair by the name without extension. Folders, then the extension, decide between rivals."""
    index = _Index(list_files(folder))
    found = {name: _best(_ranks(name, index)) for name in names}
    return {name: folder / file for name, file in _one_each(found, folder, role).items()}


def _one_each(
    found: dict[str, list[PurePosixPath]], folder: Path, role: str
) -> dict[str, PurePosixPath]:
    matched: dict[str, PurePosixPath] = {}
    problems = []
    for name, best in found.items():
        if len(best) == 1:
            matched[name] = best[0]
        elif best:
            problems.append(f"{name}: ambiguous {role}: {', '.join(map(str, best))}")
        else:
            problems.append(f"{name}: no {role}")
    problems += _shared_files(matched, role)
    if problems:
        raise UsageError(
            f"each image needs one {role} file of its own name in {folder}:{itemise(problems)}"
        )
    return matched


def _identities(paths: Iterable[str | Path]) -> set[tuple[int, int]]:
    """The device and inode of each file, which are the same under all its names and links."""
    found = set()
    for path in paths:
        with contextlib.suppress(OSError):
            status = Path(path).stat()
            found.add((status.st_dev, status.st_ino))
    return found


def list_files(
    folder: Path, *, with_mat: bool = False, with_annotations: bool = False
) -> list[PurePosixPath]:
    """The images below a folder, as relative paths. Hidden files and folders are left out."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder.")
    files = [
        PurePosixPath(path.relative_to(folder))
        for path in _walk(folder, ())
        if (with_mat and path.suffix.lower() == ".mat")
        or looks_like_image(path)
        or (with_annotations and looks_like_annotations(path))
    ]
    return sorted(files)


def _walk(folder: Path, ancestors: tuple[str, ...]) -> Iterator[Path]:
    """Follows links. Broken ones are listed too, so that they fail instead of being left out."""
    real = os.path.realpath(folder)
    if leads_back(real, ancestors):
        return
    try:
        for path in folder.iterdir():
            if is_hidden(path.name):
                continue
            if path.is_dir():
                yield from _walk(path, (*ancestors, real))
            elif path.is_file() or not path.exists():
                yield path
    except OSError as error:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}.") from error


def itemise(problems: list[str]) -> str:
    """One indented line each, and a count of those that would flood the terminal."""
    more = [f"... and {len(problems) - _SHOWN} more"] if len(problems) > _SHOWN else []
    return "".join(f"\n  {line}" for line in problems[:_SHOWN] + more)


def _stems(path: PurePosixPath) -> set[str]:
    """`a.jpg.png` stands for `a.jpg` and for `a`; `a.1.png` only for `a.1`."""
    inner = PurePosixPath(path.stem)
    doubled = inner.suffix.lower() in SUFFIXES
    return {path.stem.casefold(), (inner.stem if doubled else path.stem).casefold()}


class _Index:
    """Files by stem and folders, since a data set may have an `image.png` in each of thousands."""

    def __init__(self, files: Iterable[PurePosixPath]) -> None:
        self._whole: dict[tuple[str, Folders], list[PurePosixPath]] = defaultdict(list)
        self._ending: dict[tuple[str, Folders], list[PurePosixPath]] = defaultdict(list)
        for file in files:
            for stem in _stems(file):
                self._whole[stem, file.parent.parts].append(file)
                for ending in _endings(file.parent.parts):
                    self._ending[stem, ending].append(file)

    def candidates(self, name: PurePosixPath) -> Iterator[PurePosixPath]:
        """Those with the name's stem whose folders agree with its own as far as both go."""
        for stem in _stems(name):
            yield from self._ending.get((stem, name.parent.parts), ())
            for ending in _endings(name.parent.parts):
                yield from self._whole.get((stem, ending), ())


def _endings(folders: Folders) -> list[Folders]:
    return [folders[start:] for start in range(len(folders) + 1)]


def _ranks(name: str, index: _Index, is_suffixed: bool = False) -> Ranks:
    path = PurePosixPath(name)
    return {file: _rank(path, file, is_suffixed) for file in index.candidates(path)}


def _best(ranks: Ranks) -> list[PurePosixPath]:
    best = max(ranks.values(), default=None)
    return sorted(file for file, rank in ranks.items() if rank == best)


def _rank(name: PurePosixPath, file: PurePosixPath, is_suffixed: bool) -> tuple[int, ...]:
    shared_folders = min(len(name.parts), len(file.parts)) - 1
    whole_name = file.stem == name.name or name.stem == file.name
    same_case = file.stem == name.stem
    is_drawn = file.suffix.lower() in ANNOTATION_SUFFIXES  # LabelMe saves beside the picture
    in_place = file.parent == name.parent
    return shared_folders, in_place, is_suffixed, is_drawn, whole_name, same_case


def _shared_files(matched: dict[str, PurePosixPath], role: str) -> Iterator[str]:
    claims = defaultdict(list)
    for name, file in matched.items():
        claims[file].append(name)
    for file, names in claims.items():
        if len(names) > 1:
            yield f"{', '.join(names)}: ambiguous {role}: all of them match {file}"
