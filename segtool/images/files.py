"""Which files make up one image. Light to import."""

from typing import NamedTuple


class ImageFiles(NamedTuple):
    """Sidecars are not listed: the readers find them."""

    path: str
    scene: int = 0  # counted from 0
    bands: tuple[tuple[str, str], ...] = ()  # the name and path of each band file, `path` first
    mask: str | None = None
