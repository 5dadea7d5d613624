"""Three axes that stand for any number of bands: lightness, and two of chroma."""

import numpy as np

from segtool.structures.arrays import Bytes, Floats

_OPPONENT_AXES = ((0.30, 0.55, 0.15), (0.6, -0.6, 0.0), (0.2, 0.25, -0.45))


def colour_axes(bands: int, samples: Bytes | None) -> Floats:
    """The projection from bands to lightness and chroma, as 3 x (bands + 1).

    A row has each band's weight, and then an offset. Grey and R, G, B need no `samples`, which are
    pixels x bands. For other bands, lightness is their mean and chroma lies along the two principal
    components of what is left.
    """
    axes = np.zeros((3, bands + 1), np.float32)
    axes[0, :bands] = 1 / bands
    if samples is None and bands == 3:
        axes[:, :bands] = _OPPONENT_AXES
    elif samples is not None and len(samples):
        values = samples.astype(np.float64)
        residue = values - values.mean(axis=1, keepdims=True)
        centre = residue.mean(axis=0)
        residue -= centre
        _, components = np.linalg.eigh(np.einsum("ni,nj->ij", residue, residue))
        for axis, component in zip(axes[1:], components.T[:0:-1], strict=False):
            component = component - component.mean()
            component *= np.sign(component[np.argmax(np.abs(component).round(6))])
            axis[:bands] = component.round(4) * np.sqrt(2 / bands)
            axis[bands] = -np.round(centre @ axis[:bands])
    return axes
