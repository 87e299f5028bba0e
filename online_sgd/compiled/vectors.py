"""Lanes as a Numba type, and the LLVM instructions behind each operation on them."""

import math
import operator
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typeconv import Conversion

LANES = 8
WORD, INDEX = ir.IntType(64), ir.IntType(32)
FLOATS, WORDS, BITS = (ir.VectorType(kind, LANES) for kind in (ir.DoubleType(), WORD, ir.IntType(1)))


class Vector(types.Type):  # type: ignore[misc]
    def can_convert_from(self, typing: Any, other: Any) -> Any:
        return Conversion.safe if self == floats and isinstance(other, types.Number) else None


@extending.register_model(Vector)
class VectorModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, BITS if kind.name == "mask" else FLOATS)


floats, mask = Vector("lanes"), Vector("mask")
place = types.Tuple((types.int64, mask))


def _spread(builder: Any, value: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, INDEX(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(INDEX, LANES)(None))


@extending.lower_cast(types.Number, Vector)  # type: ignore[untyped-decorator]
def _widen(context: Any, builder: Any, given: Any, wanted: Any, number: Any) -> Any:
    return _spread(builder, context.cast(builder, number, given, types.float64))


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _define(name: Any, result: Any, arity: int, build: Callable[..., Any]) -> Any:
    """Give `name` a meaning where some argument is lanes. Numbers among them are spread over the lanes."""

    def resolve(*args: Any) -> Any:
        return result if any(isinstance(arg, Vector) for arg in args) else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kinds = [kind if isinstance(kind, Vector) else floats for kind in signature.args]
        return build(builder, *map(partial(context.cast, builder), args, signature.args, kinds))

    typers = lambda a: resolve(a), lambda a, b: resolve(a, b)
    extending.type_callable(name)(lambda _: typers[arity - 1])
    for kinds in product((Vector, types.Number), repeat=arity):
        if Vector in kinds:
            extending.lower_builtin(name, *kinds)(lower)
    return name


def _new(result: Any, arity: int, build: Callable[..., Any]) -> Any:
    return _define(lambda *args: NotImplemented, result, arity, build)


def _guess_root(builder: Any, value: Any) -> Any:
    """1/√value, to four digits or better."""
    if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]:
        return _call(builder, "llvm.x86.avx512.rsqrt14.pd.512", FLOATS, value, value, ir.IntType(LANES)(-1))
    return builder.fdiv(FLOATS(1.0), _call(builder, "llvm.sqrt.v8f64", FLOATS, value))


def _total(builder: Any, vector: Any) -> Any:
    for half in (4, 2, 1):
        turn = ir.VectorType(INDEX, LANES)([(lane + half) % LANES for lane in range(LANES)])
        vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, turn))
    return builder.extract_element(vector, INDEX(0))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _form in (_name, f"i{_name}"):  # a product and its sum may be one instruction
        _build = partial(getattr(ir.IRBuilder, _instruction), flags=["contract"])
        _define(getattr(operator, _form), floats, 2, _build)
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), mask, 2, lambda b, x, y, sign=_sign: b.fcmp_ordered(sign, x, y))
_define(operator.and_, mask, 2, ir.IRBuilder.and_)
_define(operator.neg, floats, 1, ir.IRBuilder.fneg)
_define(abs, floats, 1, lambda b, x: _call(b, "llvm.fabs.v8f64", FLOATS, x))
_define(math.sqrt, floats, 1, lambda b, x: _call(b, "llvm.sqrt.v8f64", FLOATS, x))
_define(min, floats, 2, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
_define(max, floats, 2, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
total = _new(types.float64, 1, _total)
some = _new(types.boolean, 1, lambda b, bits: _call(b, "llvm.vector.reduce.or.v8i1", ir.IntType(1), bits))
# 2ⁿ, where the lowest bits of the argument hold n + 1023.
exponent = _new(floats, 1, lambda b, x: b.bitcast(b.shl(b.bitcast(x, WORDS), WORDS(52)), FLOATS))
rough_root = _new(floats, 1, _guess_root)


@extending.intrinsic  # type: ignore[untyped-decorator]
def lanes(typing: Any, value: Any) -> Any:
    return floats(floats), lambda context, builder, signature, args: args[0]


@extending.intrinsic  # type: ignore[untyped-decorator]
def where(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    kind = floats if condition == mask else types.float64
    return kind(condition, kind, kind), lambda context, builder, signature, args: builder.select(*args)


@extending.intrinsic  # type: ignore[untyped-decorator]
def groups(typing: Any, array: Any) -> Any:
    """The array as one whose items are eight floats each."""
    kind = types.Array(floats, 1, "C", aligned=False)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flat = context.make_array(array)(context, builder, args[0])
        view = context.make_array(kind)(context, builder)
        data, size = builder.bitcast(flat.data, FLOATS.as_pointer()), WORD(8 * LANES)
        shape = [builder.udiv(flat.nitems, WORD(LANES))]
        context.populate_array(view, data=data, shape=shape, strides=[size], itemsize=size, meminfo=None)
        return view._getvalue()

    return kind(array), build


@extending.intrinsic  # type: ignore[untyped-decorator]
def span(typing: Any, start: Any, count: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        ranks = WORDS(list(range(LANES)))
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
