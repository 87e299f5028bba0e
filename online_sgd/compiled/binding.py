"""How compiled code sees a Struct: its type, its fields as words in memory, and its methods."""

import functools
import hashlib
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, imputils
from numba.core.typing import templates

from .cache import compile_for
from .passes import OPTIONS, Callee, set_apart

WORD = ir.IntType(64)


class Method:
    def __init__(self, body: Callable[..., Any], forceinline: bool) -> None:
        self.body = body
        callee = types.Dispatcher(
            dispatcher := numba.njit(
                **OPTIONS, no_cpython_wrapper=True, pipeline_class=Callee, forceinline=forceinline
            )(body)
        )
        self.dispatcher = dispatcher  # the type above holds it only weakly

        @extending.lower_builtin(self, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
        def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            target = context.get_function(callee, signature)
            context.add_linking_libs(target.libs)
            return target(builder, args)

    def bound(self, owner: "StructType") -> Any:
        def generic(template: Any, args: Any, keywords: Any) -> Any:
            arguments = (owner, *map(types.unliteral, args))
            return (
                types.Dispatcher(self.dispatcher).get_call_type(template.context, arguments, {}).as_method()
            )

        template = type("Call", (templates.AbstractTemplate,), {"key": self, "generic": generic})
        return types.BoundFunction(template, owner)

    def compile(self, *args: Any) -> Any:
        # Compiled code reads any buffer alike, so a view need not be compiled for apart from bytes.
        alike = (b"" if isinstance(arg, memoryview) else arg for arg in args)
        return compile_for(self.body, tuple(map(numba.typeof, alike)))

    def __get__(self, struct: Any, owner: type) -> Any:
        def first_call(*args: Any) -> Any:
            assert struct is not None
            entry = self.compile(struct, *args).entry_point
            call = vars(struct)[self.body.__name__] = functools.partial(entry, struct._address)
            return call(*args)

        return self if struct is None else first_call


class StructType(types.Type):  # type: ignore[misc]
    def __init__(self, cls: Any, fields: dict[str, Any]) -> None:
        self.cls, self.fields = cls, fields
        layout = f"{cls.__module__}{fields}".encode()
        super().__init__(f"{cls.__name__}_{hashlib.sha256(layout).hexdigest()[:16]}")


def kind_of(value: Any) -> Any:
    """What decides a value's compiled type. Numba's own `typeof` would take most of a small job's time."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim
    return value._numba_type_


def _type(kind: Any) -> Any:
    return types.Array(numba.from_dtype(kind[0]), kind[1], "C") if isinstance(kind, tuple) else kind


@functools.cache
def struct_type(cls: Any, kinds: tuple[Any, ...]) -> StructType:
    parts = map(_type, kinds)
    return StructType(cls, {name: cls._scalars.get(name) or next(parts) for name in cls.hints})


extending.register_model(StructType)(extending.models.OpaqueModel)


@templates.infer_getattr
class Attributes(templates.AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        found = getattr(struct.cls, name, None)
        return found.bound(struct) if isinstance(found, Method) else struct.fields.get(name)


def _pointer(builder: Any, address: Any, word: int, kind: Any) -> Any:
    return builder.bitcast(
        builder.gep(builder.bitcast(address, WORD.as_pointer()), [WORD(word)]), kind.as_pointer()
    )


def _get(context: Any, builder: Any, struct: StructType, address: Any, name: str) -> Any:
    kind, place = struct.fields[name], struct.cls._places[name]
    if name in struct.cls._scalars:
        return set_apart(builder.load(_pointer(builder, address, place, context.get_value_type(kind))), name)

    def fixed(word: int, stored: Any) -> Any:
        # Only Python replaces arrays and parts, so a loop need not read their addresses twice.
        value = builder.load(_pointer(builder, address, place + word, stored))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(kind, StructType):
        return fixed(0, cgutils.voidptr_t)
    item = context.get_data_type(kind.dtype)
    size = WORD(context.get_abi_sizeof(item))
    shape = [fixed(1 + axis, WORD) for axis in range(kind.ndim)]
    strides = [builder.mul(shape[1], size), size] if kind.ndim == 2 else [size]
    array = context.make_array(kind)(context, builder)
    data = fixed(0, item.as_pointer())
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
    return array._getvalue()


def _set(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    (struct, given), (address, value) = signature.args, args
    value = context.cast(builder, value, given, struct.fields[name])
    set_apart(builder.store(value, _pointer(builder, address, struct.cls._places[name], value.type)), name)


def _unbox(struct: StructType, value: Any, c: Any) -> Any:
    # A method's own struct arrives as its address, since holding the object would make a cycle.
    address = cgutils.alloca_once_value(c.builder, value)
    is_struct = c.builder.icmp_unsigned("!=", c.pyapi.get_type(value), c.pyapi.get_c_object("PyLong_Type"))
    with c.builder.if_then(is_struct):
        slot = _pointer(c.builder, value, object.__basicsize__ // 8, value.type)
        c.builder.store(c.builder.load(slot), address)
    return extending.NativeValue(c.pyapi.long_as_voidptr(c.builder.load(address)))


@extending.intrinsic  # type: ignore[untyped-decorator]
def invoke(typing: Any, code: Any, struct: Any, argument: Any) -> Any:
    """Call a method by the `addresses` of structs whose types the caller does not know."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Numba's own convention: where to put the result and an exception, then the arguments.
        kind = context.call_conv.get_function_type(types.boolean, (types.voidptr, types.voidptr))
        result, exception = (cgutils.alloca_once(builder, pointer.pointee) for pointer in kind.args[:2])
        values = result, exception, *(builder.inttoptr(struct, cgutils.voidptr_t) for struct in args[1:])
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), values)
        return context.get_returned_value(builder, types.boolean, builder.load(result))

    return types.boolean(types.int64, types.int64, types.int64), build


imputils.lower_getattr_generic(StructType)(_get)
imputils.lower_setattr_generic(StructType)(_set)
extending.unbox(StructType)(_unbox)
