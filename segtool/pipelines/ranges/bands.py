"""Which bands of an image are segmented. Light to import."""

from collections.abc import Sequence

from segtool.errors import ImageError
from segtool.profiles.schema import InputSettings

MOST_BANDS = 512


def check_band_count(settings: InputSettings, available: int) -> None:
    """Raise ImageError if the settings would have too many bands segmented together."""
    if (count := available if settings.bands == "all" else len(settings.bands)) > MOST_BANDS:
        raise ImageError(
            f"it has {count} bands, and at most {MOST_BANDS} can be segmented together. "
            "Choose some with input.bands."
        )


def select_bands(
    settings: InputSettings, available: int, names: Sequence[str] = ()
) -> tuple[int, ...]:
    """The indices, from 0, of the bands that `input.bands` numbers or names."""
    if settings.bands == "all":
        return tuple(range(available))
    return tuple(_band_index(band, available, names) for band in settings.bands)


def _band_index(band: int | str, available: int, names: Sequence[str]) -> int:
    if isinstance(band, int) and band <= available:
        return band - 1
    # A name may be a number too, such as a wavelength.
    matches = [at for at, name in enumerate(names) if name.casefold() == str(band).casefold()]
    if len(matches) == 1:
        return matches[0]
    known = f": {', '.join(names)}" if names else "" if isinstance(band, int) else ", without names"
    cure = " Give its number." if matches else ""
    raise ImageError(
        f"input.bands asks for band {band}, but the image has {available}{known}.{cure}"
    )
