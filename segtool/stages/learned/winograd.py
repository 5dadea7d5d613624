"""A 3 x 3 convolution in a quarter of the products: F(4 x 4, 3 x 3) of Lavin and Gray (2016).

Each 6 x 6 patch and each filter is transformed so that products take the place of the convolution.
The 36 products are plain layers, whose results are transformed into 4 x 4 outputs.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from segtool.stages.learned.lanes import LANES, VECTOR, broadcast
from segtool.stages.learned.layer import BLOCK_ROWS, BLOCK_UNITS, aligned, rectified_layer
from segtool.structures.arrays import Floats
from segtool.structures.compiled import kernel, unsigned

SIDE, PATCH = 4, 6  # of a patch's outputs, and of its inputs
_GROUP = 3 * BLOCK_ROWS  # patches that share each reading of the weights

_OF_INPUTS = (
    (4, 0, -5, 0, 1, 0),
    (0, -4, -4, 1, 1, 0),
    (0, 4, -4, -1, 1, 0),
    (0, -2, -1, 2, 1, 0),
    (0, 2, -1, -2, 1, 0),
    (0, 4, 0, -5, 0, 1),
)
_OF_FILTERS = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)
_OF_PRODUCTS = ((1, 1, 1, 1, 1, 0), (0, 1, -1, 2, -2, 0), (0, 1, 1, 4, 4, 0), (0, 1, -1, 8, -8, 1))
_IN_EVERY_OUTPUT = PATCH + 1  # the product that each output takes once, so it carries the biases


def transform_filters(filters: Floats) -> Floats:
    """Turn a 3 x 3 layer's weights into those of the 36 layers that `convolve_patches` takes."""
    inputs, units = len(filters) // 9, filters.shape[1]
    transformed = aligned((PATCH**2, inputs + 1, units))
    both_ways = np.kron(_OF_FILTERS, _OF_FILTERS).astype(np.float32)
    taps = filters[:-1].reshape(9, inputs, units)
    np.einsum("pt,tiu->piu", both_ways, taps, out=transformed[:, :-1])  # BLAS rounds unsteadily
    transformed[:, -1] = 0
    transformed[_IN_EVERY_OUTPUT, -1] = filters[-1]
    return transformed


def convolve_patches(
    inputs: Floats, transformed: Floats, height: int, width: int, outputs: Floats
) -> None:
    """Convolve and rectify. Both have a frame of one pixel, and room for whole patches."""
    rows = _GROUP + 1  # an odd stride suits the cache
    patches, products = (aligned((PATCH**2, rows, layer.shape[2])) for layer in (inputs, outputs))
    down, across = -(-height // SIDE), -(-width // SIDE)
    _convolve(inputs, transformed, down, across, patches, products, outputs)


@kernel
def _convolve(
    inputs: Floats,
    transformed: Floats,
    down: int,
    across: int,
    patches: Floats,
    products: Floats,
    outputs: Floats,
) -> None:
    bands, units = inputs.shape[2], outputs.shape[2]
    input_steps, output_steps = (inputs[0].size, bands), (outputs[0].size, units)
    patch_steps = (PATCH * patches[0].size, patches[0].size)
    product_steps = (PATCH * products[0].size, products[0].size)
    for first in range(0, down * across, _GROUP):
        count = min(_GROUP, down * across - first)
        for patch in range(count + -count % BLOCK_ROWS):  # the last one fills its block
            row, column = divmod(first + min(patch, count - 1), across)
            corner = inputs[unsigned(SIDE * row), unsigned(SIDE * column)]
            _to_patch(corner, input_steps, -np.inf, patches[0, patch], patch_steps)
        for place in range(PATCH**2):
            for patch in range(0, count, BLOCK_ROWS):
                given, block = patches[place, patch], products[place, patch]
                weights = transformed[place]
                rectified_layer(
                    given, (bands, 1, 0), weights, -np.inf, block, BLOCK_ROWS, BLOCK_UNITS
                )
        for patch in range(count):
            row, column = divmod(first + patch, across)
            corner = outputs[unsigned(SIDE * row + 1), unsigned(SIDE * column + 1)]
            _to_outputs(products[0, patch], product_steps, 0, corner, output_steps)


def _two_sided(matrix: Sequence[Sequence[int]]) -> Any:
    """A function for kernels: target = max(matrix @ source @ matrix.T, floor), for each unit.

    Source and target are given as the units of their first pixel, and the steps down and across.
    """

    def product(builder: Any, vectors: Sequence[Any]) -> list[Any]:
        results = []
        for factors in matrix:
            terms = sorted(zip(factors, vectors, strict=True), key=lambda term: term[0] != 1)
            total = terms[0][1]  # every row has a factor of 1
            for factor, vector in terms[1:]:
                if factor:
                    term = builder.fmul(VECTOR([factor] * LANES), vector, flags=["contract"])
                    total = builder.fadd(total, term, flags=["contract"])
            results.append(total)
        return results

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, target = (
            context.make_array(signature.args[at])(context, builder, arguments[at]) for at in (0, 3)
        )
        number, lowest = cgutils.intp_t, broadcast(builder, arguments[2])
        with cgutils.for_range_slice(builder, number(0), source.nitems, number(LANES)) as (unit, _):

            def place(array: Any, steps: Any, *pixel: int) -> Any:
                index = unit
                for step, count in zip(cgutils.unpack_tuple(builder, steps), pixel, strict=True):
                    index = builder.add(index, builder.mul(step, number(count)))
                return builder.bitcast(builder.gep(array.data, [index]), VECTOR.as_pointer())

            def read(row: int) -> list[Any]:
                places = (place(source, arguments[1], row, column) for column in range(PATCH))
                return [builder.load(each, align=4) for each in places]

            rows = [product(builder, read(row)) for row in range(PATCH)]
            for column, vectors in enumerate(zip(*rows, strict=True)):
                for row, value in enumerate(product(builder, vectors)):
                    kept = builder.select(builder.fcmp_ordered("<", value, lowest), lowest, value)
                    builder.store(kept, place(target, arguments[4], row, column), align=4)

    def typed(_: Any, source: Any, steps: Any, floor: Any, target: Any, strides: Any) -> Any:
        return types.void(source, steps, types.float32, target, strides), generate

    return intrinsic(typed)


_to_patch, _to_outputs = _two_sided(_OF_INPUTS), _two_sided(_OF_PRODUCTS)
