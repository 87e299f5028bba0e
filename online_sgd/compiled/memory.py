"""Numbers at any place in an array of bytes, and such arrays by their address."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from .struct import Array, function


def _pointer(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.bitcast(builder.gep(array.data, [args[1]]), context.get_data_type(kind).as_pointer())


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_pointer(context, builder, signature, args, signature.return_type), align=1)


def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    builder.store(args[2], _pointer(context, builder, signature, args, signature.args[2]), align=1)
    return context.get_dummy_value()


@extending.intrinsic  # type: ignore[untyped-decorator]
def peek(typing: Any, data: Any, at: Any, dtype: Any) -> Any:
    """The number of this NumPy type that starts at data[at]."""
    return dtype.instance_type(data, types.int64, dtype), _load


@extending.intrinsic  # type: ignore[untyped-decorator]
def poke(typing: Any, data: Any, at: Any, number: Any) -> Any:
    """Write as many bytes as the number's type has."""
    return types.void(data, types.int64, types.unliteral(number)), _store


@extending.intrinsic  # type: ignore[untyped-decorator]
def word_at(typing: Any, data: Any, at: Any) -> Any:
    """Eight bytes as one little-endian integer."""
    return types.int64(data, types.int64), _load


@function
def copy_words(source: Array | bytes, begin: int, size: int, sink: Array, at: int) -> None:
    """Both sides need eight bytes to spare. Most texts fit in the first word, and so take no loop."""
    poke(sink, at, word_at(source, begin))
    done = 8
    while done < size:
        poke(sink, at + done, word_at(source, begin + done))
        done += 8


@extending.intrinsic  # type: ignore[untyped-decorator]
def swap_bytes(typing: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.bswap(args[0])


@extending.intrinsic  # type: ignore[untyped-decorator]
def count_up(typing: Any, address: Any) -> Any:
    """Add 1 to the int64 at this address, and return what it was. No two threads get the same."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        count = builder.inttoptr(args[0], args[0].type.as_pointer())
        return builder.atomic_rmw("add", count, args[0].type(1), "acq_rel")

    return types.int64(types.int64), build


@extending.intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start loading the cache line of a flat index, which need not be in range."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        item = _pointer(context, builder, signature, args, types.uint8)
        builder.call(call, [item, *map(cgutils.int32_t, (0, 3, 1))])
        return context.get_dummy_value()

    return types.none(array, types.int64), build


@extending.intrinsic  # type: ignore[untyped-decorator]
def bytes_at(typing: Any, address: Any, size: Any) -> Any:
    """An array that Python keeps alive. Compiled code can hold no list of them."""
    kind = types.Array(types.uint8, 1, "C")

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array, one = context.make_array(kind)(context, builder), ir.IntType(64)(1)
        data = builder.inttoptr(args[0], ir.IntType(8).as_pointer())
        context.populate_array(array, data=data, shape=[args[1]], strides=[one], itemsize=one, meminfo=None)
        return array._getvalue()

    return kind(types.int64, types.int64), build
