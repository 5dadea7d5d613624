"""What `--truth` names: a folder with a file for each image, or one file."""

from pathlib import Path

from segtool.batch.names import Sources, list_files, match_listed, match_truth, truth_candidates
from segtool.errors import ImageError, UsageError
from segtool.images.annotations.files import ANNOTATION_SUFFIXES


def find_truth(sources: Sources, place: Path, *, partial: bool = False) -> dict[str, Path]:
    """The truth file of each image name. Raises UsageError.

    Images that are the truth of others are left out and, if it is `partial`, those with none.
    """
    file = _lone_annotations(sources, place) if place.is_dir() else place
    if file is None:
        found = match_truth(sources, place, sources, every=not partial)
    else:
        found = dict.fromkeys(_images_of(file, sources, partial), file)
    if sources and not found:
        raise UsageError(f"{place} holds the truth of none of the images, such as {min(sources)}.")
    return found


def _lone_annotations(sources: Sources, folder: Path) -> Path | None:
    """Tools give their exports names such as RoiSet.zip and instances_default.json."""
    if any(truth_candidates(sources, folder, sources, with_annotations=True).values()):
        return None
    listed = list_files(folder, with_annotations=True)
    files = [folder / file for file in listed if file.suffix.lower() in ANNOTATION_SUFFIXES]
    return files[0] if len(files) == 1 else None


def _images_of(file: Path, sources: Sources, partial: bool) -> list[str]:
    from segtool.images.annotations.read import coco_names, may_be_on_map

    try:
        listed, is_shared = coco_names(file), may_be_on_map(file)
    except ImageError as error:
        raise UsageError(f"cannot use the truth {file}: {error}") from error
    if listed is not None:
        return list(match_listed(sources, listed, file, every=not partial))
    own = file.resolve()
    names = [name for name in sources if all(Path(at).resolve() != own for at in sources[name])]
    if len(names) == 1:
        return names
    # A file that is named after one image belongs to it alone, even if it lies on a map.
    if match_listed(names, [file.name], file, every=False):
        return list(match_listed(names, [file.name], file, every=not partial))
    if not is_shared:
        raise UsageError(
            f"{file} can be the truth of one image, and there are {len(names)}. "
            "Name it like its image, or give that image alone."
        )
    return names
