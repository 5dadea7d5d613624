"""Arithmetic on eight neighbouring floats at once, in a kernel.

Numba leaves so short a loop as it is, one float at a time. Each lane rounds as that loop would.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8
VECTOR = ir.VectorType(ir.FloatType(), LANES)
_TUPLE = types.UniTuple(types.float32, LANES)


def broadcast(builder: Any, value: Any, vector: Any = VECTOR) -> Any:
    zeros = ir.Constant(vector, None)
    first_lane = ir.Constant(ir.VectorType(cgutils.int32_t, vector.count), None)
    alone = builder.insert_element(zeros, value, cgutils.int32_t(0))
    return builder.shuffle_vector(alone, zeros, first_lane)


def _start(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(data, VECTOR.as_pointer())


def _as_vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """From a tuple, or from the start of a contiguous array."""
    if isinstance(kind, types.Array):
        return builder.load(_start(context, builder, kind, value), align=4)
    vector = ir.Constant(VECTOR, None)
    for lane, item in enumerate(cgutils.unpack_tuple(builder, value)):
        vector = builder.insert_element(vector, item, cgutils.int32_t(lane))
    return vector


@intrinsic  # type: ignore[untyped-decorator]
def between(_: Any, first: Any, second: Any, share: Any) -> tuple[Any, Any]:
    """first + share * (second - first), as a tuple."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        one, two = (
            _as_vector(context, builder, signature.args[at], arguments[at]) for at in (0, 1)
        )
        step = builder.fmul(broadcast(builder, arguments[2]), builder.fsub(two, one))
        result = builder.fadd(one, step)
        items = [builder.extract_element(result, cgutils.int32_t(lane)) for lane in range(LANES)]
        return context.make_tuple(builder, _TUPLE, items)

    return _TUPLE(first, second, types.float32), generate


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def write(_: Any, target: Any, values: Any, adds: Any) -> tuple[Any, Any]:
    """Put the values at the start of `target`, or add them to it. `adds` is a constant."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        place = _start(context, builder, target, arguments[0])
        result = _as_vector(context, builder, values, arguments[1])
        if adds.literal_value:
            result = builder.fadd(builder.load(place, align=4), result)
        builder.store(result, place, align=4)

    return types.void(target, values, adds), generate
