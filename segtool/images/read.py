"""Opens an image as the settings have it read. Every function here raises ImageError."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from msgspec.structs import replace as replace_settings

from segtool.errors import ImageError
from segtool.images.alpha import WithoutAlpha, judge_alpha
from segtool.images.combine import BandStack, Masked, NotZero, WithNoData
from segtool.images.files import ImageFiles
from segtool.images.image import ArrayImage, Header, Image
from segtool.images.layers import with_layers_as
from segtool.images.limits import check_size, is_worth_streaming
from segtool.images.readers import format_to_read, open_file
from segtool.images.regridding import on_grid_of
from segtool.images.stacks import frames_needed, with_planes_as
from segtool.profiles.schema import InputSettings, Profile

type Origin = str | Path | ImageFiles


def reading_settings(settings: InputSettings) -> InputSettings:
    """The settings without what does not affect decoding, so that they can be a cache's key."""
    numbers = [band for band in settings.bands if isinstance(band, int)]
    # Of the bands, only the last can matter: it may be one that is tagged as alpha.
    last = max(numbers, default=0)
    return replace_settings(settings, bands=(last,) if last > 1 else "all", range="auto")


def read_header(origin: Origin, settings: InputSettings) -> Header:
    """The header, without decoding a pixel. A doubtful alpha band counts as transparency."""
    with _assemble(origin, settings, may_decode=False) as image:
        return image.header


def open_image(origin: Origin, settings: InputSettings) -> Image:
    """An image whose planes are decoded as they are asked for. Close it, or use it in a `with`.

    Args:
        origin: A path, or the files that make up one image: its bands and its mask.
        settings: A profile's `input`. Unless the image is streamable, one plane must be within its
            `max_megapixels`.
    """
    return _assemble(origin, settings, may_decode=True)


def read_image(origin: Origin, settings: InputSettings) -> ArrayImage:
    """Every plane in memory. One that is too large is refused from its header."""
    return _loaded(open_image(origin, settings), settings)


def read_for_profile(origin: Origin, profile: Profile) -> ArrayImage:
    return read_image(origin, profile.input)


def hold_or_stream(origin: Origin, settings: InputSettings) -> Image:
    """An image to go through more than once: in memory, unless it is a stack or is streamed."""
    image = open_image(origin, settings)
    if image.header.is_stack or is_worth_streaming(image.header, settings.max_megapixels):
        return image
    return _loaded(image, settings)


def _loaded(image: Image, settings: InputSettings) -> ArrayImage:
    with image:
        check_size(image.header, settings.max_megapixels)
        return image.load()


def _assemble(origin: Origin, settings: InputSettings, may_decode: bool) -> Image:
    files = origin if isinstance(origin, ImageFiles) else ImageFiles(str(origin))
    with contextlib.ExitStack() as on_failure:

        def opened(path: str, scene: int, own: InputSettings, as_labels: bool = False) -> Image:
            with _naming(path, unless=files.path):
                image = on_failure.enter_context(open_file(Path(path), scene, as_labels=as_labels))
                if may_decode and not (image.header.streamable and image.header.megapixels):
                    check_size(replace(image.header, plane_axes=()), settings.max_megapixels)
                if may_decode and image.header.is_video:
                    image.count_frames(frames_needed(settings.planes))
                if own.layers == "planes":
                    image = with_layers_as(own.layers, image)
                return WithNoData(_without_alpha(image, own, may_decode), own.nodata)

        plain = replace_settings(settings, bands="all", nodata=None, alpha="auto", layers="auto")
        if files.bands:
            each = replace_settings(plain, alpha=settings.alpha)
            bands = [(name, path, opened(path, files.scene, each)) for name, path in files.bands]
            image = _stacked(bands, settings.nodata)
        else:
            image = opened(files.path, files.scene, settings)
        image = with_layers_as(settings.layers, image)
        if files.mask is not None:
            with _naming(files.mask, unless=files.path):
                # Paint programs and optimisers order a palette at will: white may have index 0.
                is_painted = format_to_read(Path(files.mask)) in ("png", "gif", "bmp")
            mask = NotZero(opened(files.mask, 0, plain, as_labels=not is_painted))
            image = Masked(image, on_grid_of(image.header, mask, f"its mask {files.mask}"))
        image = with_planes_as(settings, image, is_counted=may_decode)
        on_failure.pop_all()
    return image


def _stacked(bands: list[tuple[str, str, Image]], nodata: float | None) -> Image:
    """From each band's name, path and image. `nodata` counts as it would in one file of them."""
    grid, aligned = bands[0][2].header, []
    for _, path, band in bands:
        placed = on_grid_of(grid, band, path)
        if placed is not band:  # No data must not seep into the interpolated values.
            placed = on_grid_of(grid, WithNoData(band, nodata), path)
        aligned.append(placed)
    return WithNoData(BandStack([name for name, _, _ in bands], aligned), nodata)


@contextlib.contextmanager
def _naming(path: str, unless: str) -> Iterator[None]:
    try:
        yield
    except ImageError as error:
        if path == unless:
            raise
        raise ImageError(f"{path}: {error}") from error


def _without_alpha(image: Image, settings: InputSettings, may_decode: bool) -> Image:
    """Alpha is a mask, unless a setting or its own values show it to be data."""
    stated = image.header
    if (alpha := stated.alpha) is None:
        return image
    numbers = [band for band in settings.bands if isinstance(band, int)]
    is_data = settings.alpha == "band" or max(numbers, default=0) >= stated.bands
    if not is_data and settings.alpha == "auto" and alpha.kind == "doubtful" and may_decode:
        is_data, notes = judge_alpha(image, alpha)
        image.header = replace(stated, notes=stated.notes + notes)
    if not is_data:
        return WithoutAlpha(image, alpha)
    image.header = replace(image.header, alpha=None, colour=False)
    return image
