"""Overrules what a file says its layers are: planes, independent bands, or colours."""

from dataclasses import replace

from segtool.errors import ImageError
from segtool.images.decoding import interleaved
from segtool.images.image import ALL, Derived, Image, Window
from segtool.pipelines.ranges.nodata import valid_in_all


class BandsAsPlanes(Derived):
    def __init__(self, image: Image) -> None:
        stated = image.header
        axes = (*stated.plane_axes, ("I", stated.bands))
        header = replace(
            stated,
            bands=1,
            plane_axes=axes,
            colour=False,
            band_names=(),
            alpha=None,
            streamable=False,
        )
        super().__init__(header, image)

    def read(self, plane: int, rows: slice = ALL, columns: slice = ALL) -> Window:
        plane, band = divmod(plane, self.sources[0].header.bands)
        pixels, valid = self.sources[0].read(plane, rows, columns)
        return pixels[..., band : band + 1], valid


class PlanesAsBands(Derived):
    """The innermost axis of planes becomes the bands."""

    def __init__(self, image: Image) -> None:
        *outer, (_, bands) = image.header.plane_axes
        header = replace(image.header, bands=bands, plane_axes=tuple(outer), band_names=())
        super().__init__(header, image)

    def read(self, plane: int, rows: slice = ALL, columns: slice = ALL) -> Window:
        planes = range(plane * self.header.bands, (plane + 1) * self.header.bands)
        pixels, valid = zip(
            *(self.sources[0].read(at, rows, columns) for at in planes), strict=True
        )
        return interleaved(pixels), valid_in_all(*valid)


def with_layers_as(layers: str, image: Image) -> Image:
    """Apply `input.layers`."""
    if layers == "auto":
        return image
    unanswered = tuple(note for note in image.header.notes if "input.layers" not in note)
    image.header = replace(image.header, notes=unanswered)
    if layers == "planes":
        return BandsAsPlanes(image) if image.header.bands > 1 else image
    if image.header.bands == 1 and image.header.plane_axes:
        image = PlanesAsBands(image)
    bands = image.header.bands - (image.header.alpha is not None)
    if layers == "colours" and bands not in (1, 3):
        raise ImageError(f"input.layers=colours needs three layers, but it has {bands}.")
    image.header = replace(image.header, colour=layers == "colours" and bands == 3)
    return image
