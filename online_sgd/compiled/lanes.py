"""Eight floats at once, for compiled code.

`array[span(i, n)]` reads or writes the n floats from flat index i (eight at most; the other lanes read
as 0), and arithmetic on the result is one SIMD instruction. Rows are too short for a compiler to
vectorise by itself, and explicit lanes also fix the order of every sum. Operators, `where`, `min`, `max`,
`math.sqrt` and `math.exp` take floats and lanes alike, so a formula is written once for both.
"""

import math
from typing import Any

import numpy as np
from numba import extending

from .passes import OPTIONS, Callee
from .struct import Array, function
from .vectors import LANES, exponent, floats, groups, lanes, rough_root, some, span, total, where

__all__ = [
    "LANES",
    "Lanes",
    "Span",
    "clip",
    "flush",
    "groups",
    "inverse_root",
    "lanes",
    "some",
    "span",
    "total",
    "used",
    "where",
    "zeros",
]

Lanes = Any  # eight floats, or one that stands for eight copies
Span = Any

SHIFT = 1.5 * 2**52 + 1023


def zeros(*shape: int) -> Array:
    """Floats on cache lines of their own. To straddle two, or share one between threads, is slow."""
    spare = np.zeros(math.prod(shape) + 2 * LANES)
    return spare[-spare.ctypes.data // 8 % LANES :][: math.prod(shape)].reshape(shape)


@function
def used(at: Span) -> Any:
    """Which lanes the span covers."""
    return at[1]


@function
def clip(value: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return min(max(value, low), high)


@function
def flush(value: Lanes) -> Lanes:
    """Round what has all but decayed to 0, before it turns denormal, and slow."""
    return where(abs(value) < 1e-280, 0.0, value)


@extending.overload(math.exp, jit_options={**OPTIONS, "pipeline_class": Callee, "forceinline": True})  # type: ignore[untyped-decorator]
def _exp(z: Any) -> Any:
    def exp(z: Lanes) -> Lanes:
        """2ⁿ exp(r), where r is small enough for a series. Adding SHIFT rounds n into the lowest bits."""
        z = clip(z, -708.0, 709.0)
        shifted = z * (1 / math.log(2)) + SHIFT
        r = z - (shifted - SHIFT) * math.log(2)
        r2 = r * r
        low = 1 + r + r2 * (1 / 2 + r * (1 / 6))
        middle = 1 / 24 + r * (1 / 120) + r2 * (1 / 720 + r * (1 / 5040))
        high = 1 / 40320 + r * (1 / 362880) + r2 * (1 / 3628800 + r * (1 / 39916800))
        return (low + r2 * r2 * (middle + r2 * r2 * high)) * exponent(shifted)

    return exp if z == floats else None


@function
def inverse_root(value: Lanes) -> Lanes:
    """1/√value to twelve digits, by refining a guess. A root and a division would take longer."""
    value = min(value, 1e300)
    root = rough_root(value)
    miss = 1 - value * root * root
    return root + root * miss * (1 / 2 + 3 / 8 * miss)
