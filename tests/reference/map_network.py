"""The map network in double precision, one tap at a time."""

import numpy as np

from segtool.stages.learned.map_input import LAYERS


def raw_maps(weights, values):
    outputs = []
    for layer, filters in zip(LAYERS, weights, strict=False):
        if layer.skip is not None:
            values = values.repeat(2, axis=0).repeat(2, axis=1) + outputs[layer.skip]
        height, width, _ = values.shape
        framed = np.pad(np.float64(values), ((1, 1), (1, 1), (0, 0)))
        taps = filters[:-1].reshape(layer.size, layer.size, layer.inputs, layer.units)
        sums = sum(
            framed[down : down + height : layer.stride, across : across + width : layer.stride]
            @ taps[down, across]
            for down, across in np.ndindex(layer.size, layer.size)
        )
        values = np.maximum(sums + filters[-1], 0)
        outputs.append(values)
    return values @ weights[-1][:-1] + weights[-1][-1]
