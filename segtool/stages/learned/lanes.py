"""Eight float32s as one value in a kernel, for SIMD arithmetic that reads like plain code.

Operators, `min`, `max`, `abs` and some of `math` work on each of the eight lanes. A plain number
stands for eight copies of itself. Numba does not vectorise these loops on its own: they are only
eight long, or have too many outputs.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

type Lanes = Any

LANES = 8
VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("lanes")
_SQUARE = types.UniTuple(_LANES, LANES)
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def broadcast(builder: Any, value: Any, vector: Any = VECTOR) -> Any:
    alone = builder.insert_element(vector(None), value, cgutils.int32_t(0))
    return _shuffle(builder, alone, alone, [0] * vector.count)


def _shuffle(builder: Any, first: Any, second: Any, picks: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(cgutils.int32_t, len(picks))(picks))


def _define(function: Callable[..., Any], arity: int, build: Callable[..., Any]) -> None:
    def result(*kinds: Any) -> Any:
        return _LANES if _LANES in kinds else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            value
            if kind == _LANES
            else broadcast(builder, context.cast(builder, value, kind, types.float32))
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        return build(builder, *vectors)

    if arity == 1:
        type_callable(function)(lambda _: lambda value: result(value))
        lower_builtin(function, _LanesType)(generate)
        return
    type_callable(function)(lambda _: lambda first, second: result(first, second))
    for kinds in (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType):
        lower_builtin(function, *kinds)(generate)


def _llvm(name: str) -> Callable[..., Any]:
    def build(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(VECTOR, [VECTOR])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
        return builder.call(function, [value])

    return build


def _first_if(order: str) -> Callable[..., Any]:
    return lambda builder, one, two: builder.select(builder.fcmp_ordered(order, one, two), one, two)


_define(operator.add, 2, ir.IRBuilder.fadd)
_define(operator.sub, 2, ir.IRBuilder.fsub)
_define(operator.mul, 2, ir.IRBuilder.fmul)
_define(operator.truediv, 2, ir.IRBuilder.fdiv)
_define(operator.neg, 1, ir.IRBuilder.fneg)
_define(min, 2, _first_if("<"))
_define(max, 2, _first_if(">"))
_define(abs, 1, _llvm("fabs"))
_define(math.sqrt, 1, _llvm("sqrt"))
_define(math.exp, 1, _llvm("exp"))
_define(math.floor, 1, _llvm("floor"))


def _start(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(data, VECTOR.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def read(_: Any, source: Any) -> tuple[Any, Any]:
    """The first eight floats of an array that is contiguous, or has one axis."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        if source.is_contig:
            return builder.load(_start(context, builder, source, arguments[0]), align=4)
        array, vector = context.make_array(source)(context, builder, arguments[0]), VECTOR(None)
        for lane in range(LANES):
            place = cgutils.get_item_pointer(
                context, builder, source, array, [cgutils.intp_t(lane)]
            )
            vector = builder.insert_element(vector, builder.load(place), cgutils.int32_t(lane))
        return vector

    return _LANES(source), generate


@intrinsic  # type: ignore[untyped-decorator]
def write(_: Any, target: Any, lanes: Any) -> tuple[Any, Any]:
    """Replace the first eight floats of a contiguous array."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(arguments[1], _start(context, builder, target, arguments[0]), align=4)

    return types.void(target, lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def pixels_at(_: Any, image: Any, rows: Any, columns: Any) -> tuple[Any, Any]:
    """Eight pixels of an H x W x 8 image, each as lanes. Rows and columns are rounded down."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        whole = ir.VectorType(cgutils.int32_t, LANES)
        shape = context.make_array(image)(context, builder, arguments[0]).shape
        width = broadcast(
            builder, builder.trunc(builder.extract_value(shape, 1), whole.element), whole
        )
        row, column = (builder.fptosi(place, whole) for place in arguments[1:])
        places = builder.add(builder.mul(row, width), column)
        start = _start(context, builder, image, arguments[0])
        each = (builder.extract_element(places, cgutils.int32_t(lane)) for lane in range(LANES))
        pixels = [builder.load(builder.gep(start, [place]), align=4) for place in each]
        return context.make_tuple(builder, _SQUARE, pixels)

    return _SQUARE(image, rows, columns), generate


@intrinsic  # type: ignore[untyped-decorator]
def between(_: Any, first: Any, second: Any, shares: Any) -> tuple[Any, Any]:
    """Of eight pixels: first + share * (second - first), each with its own share."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        mixed = []
        for lane in range(LANES):
            one, two = (builder.extract_value(pixels, lane) for pixels in arguments[:2])
            share = _shuffle(builder, arguments[2], arguments[2], [lane] * LANES)
            mixed.append(builder.fadd(one, builder.fmul(share, builder.fsub(two, one))))
        return context.make_tuple(builder, _SQUARE, mixed)

    return _SQUARE(first, second, shares), generate


@intrinsic  # type: ignore[untyped-decorator]
def transposed(_: Any, square: Any) -> tuple[Any, Any]:
    """The columns of eight pixels, or of the first eight rows of an array that is eight wide."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        if square == _SQUARE:
            rows = cgutils.unpack_tuple(builder, arguments[0])
        else:
            start = _start(context, builder, square, arguments[0])
            places = (builder.gep(start, [cgutils.int32_t(row)]) for row in range(LANES))
            rows = [builder.load(place, align=4) for place in places]
        for bit in 4, 2, 1:  # swap this bit of each row's number with that of each lane's
            rows = [
                _shuffle(
                    builder,
                    rows[row & ~bit],
                    rows[row | bit],
                    [LANES * bool(lane & bit) + (lane & ~bit | row & bit) for lane in range(LANES)],
                )
                for row in range(LANES)
            ]
        return context.make_tuple(builder, _SQUARE, rows)

    return _SQUARE(square), generate
