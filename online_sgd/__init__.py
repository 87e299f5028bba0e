"""Learn from a stream of examples, one at a time."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .model import Model

__all__ = ["Model"]


def __getattr__(name: str) -> object:
    # Model brings in Numba, which `online-sgd --help` should not wait for.
    if name == "Model":
        from .model import Model

        return Model
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
