"""Whether the band that a file calls alpha is transparency or data."""

from dataclasses import replace

import numpy as np

from segtool.images.image import ALL, Alpha, Derived, Image, Window
from segtool.pipelines.ranges.nodata import valid_in_all
from segtool.structures.arrays import Array

_LEAST_OPAQUE_SHARE = 0.25
_MOST_ROUGH_SHARE = 0.1
_MOST_PIXELS_SEEN_WHOLE = 1 << 24
_SAMPLED_WINDOWS, _SAMPLED_SIDE = 8, 128


def judge_alpha(image: Image, alpha: Alpha) -> tuple[bool, tuple[str, ...]]:
    """Whether the band is to be read as data, and a note for the user if that is in doubt."""
    sample, tagged = _sample(image), f"band {alpha.band + 1} is tagged as alpha"
    if not _looks_transparent(sample, alpha):
        return True, (
            f"{tagged}, but looks like data and was read as a band. "
            "If it is transparency, set input.alpha=mask.",
        )
    if _hides_nothing(sample, alpha):
        return False, ()
    return False, (f"{tagged} and was read as transparency. If it is data, set input.alpha=band.",)


def _hides_nothing(sample: Array, alpha: Alpha) -> bool:
    """Whether the band has one value, or is 0 just where the picture is blank, as in a collar."""
    band = sample[:, alpha.band]
    hidden = sample[band == 0]
    is_blank = len(hidden) > 0 and np.array_equal(hidden[1:], hidden[:-1], equal_nan=True)
    return is_blank or bool((band == band[0]).all())


def _looks_transparent(sample: Array, alpha: Alpha) -> bool:
    """Whether much of the band that is not 0 has one high value, and the rest is smooth.

    A saturated measurement has such a value too, but is noisy below it.
    """
    band = sample[:, alpha.band]
    values = band[band > 0]
    if not len(values):  # An empty channel, unless there is nothing else to see.
        return bool((sample == sample[0]).all())
    opaque = values.max()
    is_high = opaque in (1, 255) if values.dtype.kind == "f" else opaque >= 127
    if not is_high or (values == opaque).mean() < _LEAST_OPAQUE_SHARE:
        return False
    return _count_rough(band, float(opaque)) <= _MOST_ROUGH_SHARE * len(values)


def _count_rough(band: Array, opaque: float) -> int:
    """Count the partly opaque values that are peaks or dips between two others.

    A soft edge has none, since it only rises or falls.
    """
    is_partial = (band > 0) & (band < opaque)
    inner = np.flatnonzero(is_partial[:-2] & is_partial[1:-1] & is_partial[2:])
    before, value, after = (band[inner + step].astype(np.float64) for step in range(3))
    return int(np.count_nonzero((value - before) * (value - after) > (opaque / 255) ** 2))


def _sample(image: Image) -> Array:
    """Pixels x bands, from all over the first plane."""
    height, width, bands = image.shape
    if height * width <= _MOST_PIXELS_SEEN_WHOLE:
        stride = 1 + height * width // 2**20
        return image.read(0)[0][::stride].reshape(-1, bands)
    down, across = (
        [slice(at, at + _SAMPLED_SIDE) for at in range(step // 2, length, step)]
        for length in (height, width)
        for step in [max(length // _SAMPLED_WINDOWS, 1)]
    )
    windows = (image.read(0, rows, columns)[0] for rows in down for columns in across)
    return np.concatenate([window.reshape(-1, bands) for window in windows])


class WithoutAlpha(Derived):
    """The other bands at full strength, with no data where alpha is 0."""

    def __init__(self, image: Image, alpha: Alpha) -> None:
        stated = image.header
        names = stated.band_names[: alpha.band] + stated.band_names[alpha.band + 1 :]
        super().__init__(
            replace(stated, bands=stated.bands - 1, band_names=names, alpha=None), image
        )
        self._alpha = alpha

    def read(self, plane: int, rows: slice = ALL, columns: slice = ALL) -> Window:
        pixels, valid = self.sources[0].read(plane, rows, columns)
        opacity = pixels[..., self._alpha.band]
        pixels = np.delete(pixels, self._alpha.band, axis=2)
        if self._alpha.kind == "premultiplied":
            _divide(pixels, opacity)
        return pixels, valid_in_all(valid, opacity != 0)


def _divide(pixels: Array, opacity: Array) -> None:
    opaque = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    partial = (opacity > 0) & (opacity < opaque)
    colours = pixels[partial] / opacity[partial, None] * opaque
    pixels[partial] = colours if opaque == 1 else np.rint(colours).clip(max=opaque)
