"""A picture of each object."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from segtool.errors import ImageError, SegtoolError
from segtool.outputs.cutout import cut_out
from segtool.outputs.display import Picture
from segtool.outputs.encode import png
from segtool.reports.export import Export, measure_selected
from segtool.store.records import Record
from segtool.store.stored import open_labels, open_source


def crop_files(export: Export, folder: Path) -> Iterator[tuple[str, bytes]]:
    """Each file's path below the folder, and its content."""
    for record, crops in export.each(partial(_crops, export)):
        for name, content in crops.items():
            yield f"{record.name}-{name}.png", content
    if export.failed and (lost := export.failed & _cropped_images(folder)):
        raise SegtoolError(
            f"{folder} has crops of images that are now left out, such as {min(lost)}, "
            "so it stays as it is. Put those images right, or choose a new folder."
        )


def _cropped_images(folder: Path) -> set[str]:
    """Every NAME that a file in the folder may be a crop of, with or without a plane's number."""
    paths = (path.relative_to(folder).as_posix() for path in folder.rglob("*.png"))
    return {path.rsplit("-", numbers)[0] for path in paths for numbers in (1, 2)}


def _crops(export: Export, record: Record) -> dict[str, bytes]:
    crops = {}
    with open_labels(export.out, record) as planes, open_source(export.out, record) as image:
        if image is None:
            raise ImageError("its source is gone or unreadable, and crops are cut from it.")
        for plane in planes:
            picture = Picture(image, plane.plane, record.profile())
            for region in measure_selected(plane, export.selection.of_objects()):
                window = slice(region.top, region.bottom), slice(region.left, region.right)
                crop = cut_out(picture.rows(*window), plane.label_rows(*window) == region.label)
                crops[f"{plane.plane}-" * (record.planes > 1) + str(region.label)] = png(crop)
    return crops
