"""Classes whose fields and methods work in Python and in compiled code alike.

Numba's jitclass does this too, but is not cached on disk. A Struct's compiled type is its class with the
types of the fields that it holds, so `self.loss.slope(...)` is a direct call to whichever loss is there,
and only the parts in use are ever compiled.
"""

import copy
import functools
import hashlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, TypeVar, cast, get_origin, get_type_hints

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, imputils
from numba.core.typing import templates

from .cache import compile_for
from .passes import OPTIONS, Callee, set_apart

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

Array = np.ndarray[Any, Any]
Entry = Any  # one item of a structured array, whose fields compiled code reads as attributes
Saved = Annotated[T, "saved"]  # a field that checkpoints hold; the others are settings or scratch space
Column = Annotated[Array, "saved", "column"]  # one float for each feature or parameter, at first 0

Borrowed = Annotated[T, "borrowed"]  # a part that another struct owns, and saves

SCALARS = {int: types.int64, bool: types.int64, float: types.float64}
WORDS = 3  # a field is a scalar, a struct's address, or an array's address and shape
WORD = ir.IntType(64)
EMPTY = np.zeros(0)


def function(body: F) -> F:
    """Let compiled code call a plain function, merged into its callers."""
    return cast(F, extending.register_jitable(**OPTIONS, pipeline_class=Callee, forceinline=True)(body))


def procedure(body: F) -> F:
    """The same for a function that is long, or off the usual path."""
    return cast(F, extending.register_jitable(**OPTIONS, pipeline_class=Callee)(body))


def method(body: F) -> F:
    """Compile a method. From Python, the first call on an object fixes the types of its arguments."""
    return cast(F, Method(body, forceinline=False))


def inline(body: F) -> F:
    """Compile a method that is merged into its callers, for the innermost loops."""
    return cast(F, Method(body, forceinline=True))


class Struct:
    """Annotate the fields on the class, and set them all before calling a compiled method."""

    __slots__ = ("__dict__", "__weakref__", "_address")  # a slot, as compiled code finds that fastest
    if TYPE_CHECKING:
        _address: int
    hints: ClassVar[dict[str, Any]] = {}
    _places: ClassVar[dict[str, int]] = {}
    _scalars: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls, include_extras=True)
        cls.hints = {name: hint for name, hint in hints.items() if get_origin(hint) is not ClassVar}
        cls._places = {name: WORDS * place for place, name in enumerate(cls.hints)}
        cls._scalars = {name: SCALARS[hint] for name, hint in get_type_hints(cls).items() if hint in SCALARS}
        for name, kind in cls._scalars.items():
            setattr(cls, name, _scalar("_floats" if kind == types.float64 else "_words", cls._places[name]))

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        words = np.zeros(WORDS * len(cls.hints) + 1, np.int64)
        vars(self).update(_words=words.data, _floats=words.view(np.float64).data)
        self._address = _address(words)
        vars(self).update(dict.fromkeys(cls.marked("column"), EMPTY))
        return self

    def __init__(self, **fields: Any) -> None:
        for name, value in fields.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)
        if name in self._places and name in (own := vars(self)):
            words = (_address(value), *value.shape) if isinstance(value, np.ndarray) else (value._address,)
            for place, word in enumerate(words, self._places[name]):
                own["_words"][place] = word

    def __reduce__(self) -> tuple[Any, ...]:
        return Struct.__new__, (type(self),), {name: getattr(self, name) for name in self.hints}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        for name, value in fields.items():  # an unpickler may map its arrays read-only
            setattr(
                self, name, np.require(value, requirements="W") if isinstance(value, np.ndarray) else value
            )

    def copy(self) -> Self:
        return copy.deepcopy(self)

    @classmethod
    @functools.cache
    def marked(cls, mark: str) -> list[str]:
        return [name for name, hint in cls.hints.items() if mark in getattr(hint, "__metadata__", ())]

    def walk(self, mark: str, prefix: str = "") -> Iterator[tuple[str, "Struct", str]]:
        """The dotted path, owner and name of each "saved" or "column" field, here and in the parts."""
        for name in self.hints:
            if isinstance(part := getattr(self, name, None), Struct) and name not in self.marked("borrowed"):
                yield from part.walk(mark, f"{prefix}{name}.")
            elif name in self.marked(mark):
                yield prefix + name, self, name

    def addresses(self, name: str, argument: "Struct") -> tuple[int, int]:
        """Of a method's machine code and of this struct, for `invoke`. The method returns a bool."""
        compiled = getattr(type(self), name).compile(self, argument)
        assert types.unliteral(compiled.signature.return_type) == types.boolean
        return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name), self._address

    def rearrange(self, move: Callable[[Array], Array]) -> None:
        """Replace every column, here and in the parts, by what `move` makes of it."""
        for _, owner, name in self.walk("column"):
            setattr(owner, name, move(getattr(owner, name)))

    @functools.cached_property
    def _numba_type_(self) -> "StructType":
        parts = (getattr(self, name) for name in self.hints if name not in self._scalars)
        return _struct_type(cast(Any, type(self)), tuple(map(_kind, parts)))


def _kind(value: Any) -> Any:
    """What decides a value's compiled type. Numba's own `typeof` would take most of a small job's time."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim
    return value._numba_type_ if isinstance(value, Struct) else numba.typeof(value)


def _type(kind: Any) -> Any:
    return types.Array(numba.from_dtype(kind[0]), kind[1], "C") if isinstance(kind, tuple) else kind


@functools.cache
def _struct_type(cls: Any, kinds: tuple[Any, ...]) -> "StructType":
    parts = map(_type, kinds)
    return StructType(cls, {name: cls._scalars.get(name) or next(parts) for name in cls.hints})


def _address(array: Array) -> int:
    assert array.flags.c_contiguous and array.ndim < WORDS
    return array.ctypes.data


def _scalar(view: str, place: int) -> property:
    return property(
        lambda self: self.__dict__[view][place],
        lambda self, value: self.__dict__[view].__setitem__(place, value),
    )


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

    def __get__(self, struct: Struct | None, owner: type) -> Any:
        def first_call(*args: Any) -> Any:
            assert struct is not None
            entry = self.compile(struct, *args).entry_point
            call = vars(struct)[self.body.__name__] = functools.partial(entry, struct._address)
            return call(*args)

        return self if struct is None else first_call


class StructType(types.Type):  # type: ignore[misc]
    def __init__(self, cls: type[Struct], fields: dict[str, Any]) -> None:
        self.cls, self.fields = cls, fields
        layout = f"{cls.__module__}{fields}".encode()
        super().__init__(f"{cls.__name__}_{hashlib.sha256(layout).hexdigest()[:16]}")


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
    if kind in SCALARS.values():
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
    """Call a method by the `addresses` of a struct whose type the caller does not know."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Numba's own convention: where to put the result and an exception, then the arguments.
        kind = context.call_conv.get_function_type(types.boolean, (types.voidptr, argument))
        result, exception = (cgutils.alloca_once(builder, pointer.pointee) for pointer in kind.args[:2])
        values = result, exception, builder.inttoptr(args[1], cgutils.voidptr_t), args[2]
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), values)
        return context.get_returned_value(builder, types.boolean, builder.load(result))

    return types.boolean(types.int64, types.int64, argument), build


imputils.lower_getattr_generic(StructType)(_get)
imputils.lower_setattr_generic(StructType)(_set)
extending.unbox(StructType)(_unbox)
