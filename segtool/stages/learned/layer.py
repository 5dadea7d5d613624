"""One layer of a network, with its sums held in vector registers.

Numba's own loops keep the sums in memory, at a third of the speed. BLAS is as fast, but its
rounding depends on a row's place in the matrix and on the number of threads, so labels would too.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from segtool.stages.learned.lanes import broadcast
from segtool.structures.arrays import Floats

# Six rows of sixteen units fill the registers of AVX2, and share each load of the weights.
BLOCK_ROWS, BLOCK_UNITS = 6, 16
_CACHE_LINE = 64  # bytes


def aligned(shape: tuple[int, ...]) -> Floats:
    """An empty array in which each block of units lies in one line of the cache."""
    size = math.prod(shape)
    room = np.empty(size + _CACHE_LINE // 4, np.float32)
    return room[-room.ctypes.data % _CACHE_LINE // 4 :][:size].reshape(shape)


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def rectified_layer(
    _: Any, inputs: Any, layout: Any, weights: Any, floor: Any, outputs: Any, rows: Any, lanes: Any
) -> tuple[Any, Any]:
    """outputs = max(inputs @ weights[:-1] + weights[-1], floor), in a kernel.

    All are contiguous float32. `rows` and `lanes` are constants: the rows that are computed from
    the start of `outputs`, and a divisor of the columns of `weights`. `layout` is (row step,
    spans, span step): a row of inputs lies in so many equal spans, as a convolution's window does.
    """
    steps = types.UniTuple(types.intp, 3)
    signature = types.void(inputs, steps, weights, types.float32, outputs, rows, lanes)
    row_count, lane_count = rows.literal_value, lanes.literal_value
    vector = ir.VectorType(ir.FloatType(), lane_count)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        source, matrix, target = (
            context.make_array(signature.args[at])(context, builder, arguments[at])
            for at in (0, 2, 4)
        )
        number, add, times = cgutils.intp_t, builder.add, builder.mul
        row_step, spans, span_step = cgutils.unpack_tuple(builder, arguments[1])
        count, units = cgutils.unpack_tuple(builder, matrix.shape)
        count = builder.sub(count, number(1))
        span_length = builder.udiv(count, spans)
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{lane_count}f32"
        )

        def place(array: Any, row: Any, first: Any) -> Any:
            index = add(times(row, units), first)
            return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())

        lowest = broadcast(builder, arguments[3], vector)
        with cgutils.for_range_slice(builder, number(0), units, number(lane_count)) as (first, _):
            biases = builder.load(place(matrix, count, first), align=4)
            sums = [cgutils.alloca_once_value(builder, biases) for _ in range(row_count)]
            with (
                cgutils.for_range(builder, spans) as span,
                cgutils.for_range(builder, span_length) as within,
            ):
                weight_row = add(times(span.index, span_length), within.index)
                factors = builder.load(place(matrix, weight_row, first), align=4)
                column = add(times(span.index, span_step), within.index)
                for row, total in enumerate(sums):
                    value = builder.gep(source.data, [add(times(row_step, number(row)), column)])
                    terms = [
                        broadcast(builder, builder.load(value), vector),
                        factors,
                        builder.load(total),
                    ]
                    builder.store(builder.call(multiply_add, terms), total)
            for row, total in enumerate(sums):
                value = builder.load(total)
                rectified = builder.select(builder.fcmp_ordered(">", value, lowest), value, lowest)
                builder.store(rectified, place(target, number(row), first), align=4)

    return signature, generate
