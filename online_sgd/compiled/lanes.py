"""Eight floats at once, for compiled code.

`array[span(i, n)]` reads or writes the n floats from flat index i (eight at most; the other lanes read
as 0), and arithmetic on the result is one SIMD instruction. Rows are too short for a compiler to
vectorise by itself, and explicit lanes also fix the order of every sum.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from .struct import Array, function

Lanes = Any  # eight floats, or one that stands for eight copies
Span = Any

LANES = 8
WORD, INDEX = ir.IntType(64), ir.IntType(32)
FLOATS, BITS = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(1), LANES)


class Vector(types.Type):  # type: ignore[misc]
    pass


@extending.register_model(Vector)
class VectorModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, BITS if kind.name == "mask" else FLOATS)


floats, mask = Vector("lanes"), Vector("mask")
place = types.Tuple((types.int64, mask))


def zeros(*shape: int) -> Array:
    """Floats that start on a cache line. Lanes that straddle two lines take twice as long."""
    floats = np.zeros(math.prod(shape) + LANES)
    return floats[-floats.ctypes.data // 8 % LANES :][: math.prod(shape)].reshape(shape)


def _spread(builder: Any, value: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, INDEX(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(INDEX, LANES)(None))


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _define(name: Any, result: Any, arity: int, build: Callable[..., Any], applies: Any = None) -> Any:
    """Give `name` a meaning on lanes. Numbers among its arguments are spread over all the lanes."""

    def typer(context: Any) -> Any:
        def resolve(*args: Any) -> Any:
            return result if applies is None or applies(*args) else None

        return [lambda a: resolve(a), lambda a, b: resolve(a, b), lambda a, b, c: resolve(a, b, c)][arity - 1]

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def widen(kind: Any, value: Any) -> Any:
            number = isinstance(kind, types.Number)
            return _spread(builder, context.cast(builder, value, kind, types.float64)) if number else value

        return build(builder, *map(widen, signature.args, args))

    extending.type_callable(name)(typer)
    if applies is None:
        extending.lower_builtin(name, *[types.Any] * arity)(lower)
    else:
        for kinds in [[Vector] * arity, [Vector, types.Number], [types.Number, Vector]][: 2 * arity - 1]:
            extending.lower_builtin(name, *kinds)(lower)
    return name


def _new(result: Any, arity: int, build: Callable[..., Any]) -> Any:
    return _define(lambda *args: NotImplemented, result, arity, build)


def _operator(name: Any, result: Any, arity: int, build: Callable[..., Any]) -> None:
    _define(name, result, arity, build, lambda *args: any(isinstance(arg, Vector) for arg in args))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _form in (_name, f"i{_name}"):
        _operator(getattr(operator, _form), floats, 2, getattr(ir.IRBuilder, _instruction))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _operator(getattr(operator, _name), mask, 2, lambda b, x, y, sign=_sign: b.fcmp_ordered(sign, x, y))
_operator(operator.and_, mask, 2, ir.IRBuilder.and_)
_operator(operator.neg, floats, 1, ir.IRBuilder.fneg)
_operator(abs, floats, 1, lambda b, x: _call(b, "llvm.fabs.v8f64", FLOATS, x))


def _total(builder: Any, vector: Any) -> Any:
    for half in (4, 2, 1):
        turn = ir.VectorType(INDEX, LANES)([(lane + half) % LANES for lane in range(LANES)])
        vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, turn))
    return builder.extract_element(vector, INDEX(0))


lanes = _new(floats, 1, lambda b, x: x)
sqrt = _new(floats, 1, lambda b, x: _call(b, "llvm.sqrt.v8f64", FLOATS, x))
where = _new(floats, 3, ir.IRBuilder.select)
minimum = _new(floats, 2, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
maximum = _new(floats, 2, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
total = _new(types.float64, 1, _total)
some = _new(types.boolean, 1, lambda b, bits: _call(b, "llvm.vector.reduce.or.v8i1", ir.IntType(1), bits))


@function
def used(at: Span) -> Any:
    """Which lanes the span covers."""
    return at[1]


@function
def clip(value: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return minimum(maximum(value, low), high)


@function
def flush(value: Lanes) -> Lanes:
    """Round what has all but decayed to 0, before it turns denormal, and slow."""
    return where(abs(value) < 1e-280, 0.0, value)


@extending.intrinsic  # type: ignore[untyped-decorator]
def span(typing: Any, start: Any, count: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        ranks = ir.VectorType(WORD, LANES)(list(range(LANES)))
        covered = builder.icmp_signed("<", ranks, _spread(builder, args[1]))
        return context.make_tuple(builder, place, [args[0], covered])

    return place(types.int64, types.int64), build


def _locate(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> tuple[Any, Any, Any]:
    start, covered = cgutils.unpack_tuple(builder, at)
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:  # under NUMBA_BOUNDSCHECK=1
        count = builder.zext(builder.ctpop(builder.bitcast(covered, ir.IntType(LANES))), WORD)
        with builder.if_then(builder.icmp_signed(">", count, WORD(0))):
            for index in (start, builder.add(start, builder.sub(count, WORD(1)))):
                cgutils.do_boundscheck(context, builder, index, array.nitems)
    first = builder.gep(array.data, [start])
    return builder.bitcast(first, FLOATS.as_pointer()), INDEX(8), covered


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    at = _locate(context, builder, signature.args[0], *args)
    return _call(builder, "llvm.masked.load.v8f64.p0", FLOATS, *at, FLOATS(None))


def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    at = _locate(context, builder, signature.args[0], *args[:2])
    _call(builder, "llvm.masked.store.v8f64.p0", ir.VoidType(), args[2], *at)
    return context.get_dummy_value()


extending.type_callable(operator.getitem)(lambda _: lambda array, at: floats if at == place else None)
extending.type_callable(operator.setitem)(
    lambda _: lambda array, at, value: types.none if (at, value) == (place, floats) else None
)
extending.lower_builtin(operator.getitem, types.Array, place)(_load)
extending.lower_builtin(operator.setitem, types.Array, place, Vector)(_store)
