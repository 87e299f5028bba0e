"""Classes whose fields and methods work in Python and in compiled code alike.

Numba's jitclass does this too, but is not cached on disk. A Struct's compiled type is its class with the
types of the fields that it holds, so `self.loss.slope(...)` is a direct call to whichever loss is there,
and only the parts in use are ever compiled.
"""

import copy
import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, TypeVar, cast, get_origin, get_type_hints

import numpy as np
from numba import extending, types

from .binding import Method, StructType, kind_of, struct_type
from .passes import OPTIONS, Callee

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

Array = np.ndarray[Any, Any]
Entry = Any  # one item of a structured array, whose fields compiled code reads as attributes
Saved = Annotated[T, "saved"]  # a field that checkpoints hold; the others are settings or scratch space
Column = Annotated[Array, "saved", "column"]  # one float for each feature or parameter, at first 0

Borrowed = Annotated[T, "borrowed"]  # a part that another struct owns, and saves

SCALARS = {int: types.int64, bool: types.int64, float: types.float64}
WORDS = 3  # a field is a scalar, a struct's address, or an array's address and shape
APART = 8  # spare words on each side, so that two threads' structs share no cache line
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
        words = np.zeros(WORDS * len(cls.hints) + 2 * APART, np.int64)[APART:]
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

    def addresses(self, name: str, argument: "Struct") -> tuple[int, int, int]:
        """Of a method's code, this struct and the argument, for `invoke`. The method returns a bool."""
        compiled = getattr(type(self), name).compile(self, argument)
        assert types.unliteral(compiled.signature.return_type) == types.boolean
        code = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        return code, self._address, argument._address

    def rearrange(self, move: Callable[[Array], Array]) -> None:
        """Replace every column, here and in the parts, by what `move` makes of it."""
        for _, owner, name in self.walk("column"):
            setattr(owner, name, move(getattr(owner, name)))

    @functools.cached_property
    def _numba_type_(self) -> StructType:
        parts = (getattr(self, name) for name in self.hints if name not in self._scalars)
        return struct_type(cast(Any, type(self)), tuple(map(kind_of, parts)))


def _address(array: Array) -> int:
    assert array.flags.c_contiguous and array.ndim < WORDS
    return array.ctypes.data


def _scalar(view: str, place: int) -> property:
    return property(
        lambda self: self.__dict__[view][place],
        lambda self, value: self.__dict__[view].__setitem__(place, value),
    )
