"""Arrays without the zeros that end them. Spare slots, and the scalers of categories, are most of a model."""

import numpy as np

from .compiled.lanes import zeros
from .compiled.struct import Array

STEP = 1 << 16  # bytes
GROWTH = 16  # the most zeros for a stored byte, so that a small file cannot ask for much memory


def trimmed(array: Array) -> Array:
    data = array.view(np.uint8)  # since -0.0 must stay
    end = len(data)
    while end >= STEP and not np.count_nonzero(data[end - STEP : end]):
        end -= STEP
    return array[: end // array.itemsize]


def _is_modest(arrays: dict[str, Array], cuts: dict[str, int]) -> bool:
    cut = sum(arrays[path].itemsize * count for path, count in cuts.items())
    return cut <= GROWTH * sum(array.nbytes for array in arrays.values())


def trim(arrays: dict[str, Array]) -> tuple[dict[str, Array], dict[str, int]]:
    """Views of the arrays, and how many zeros were cut from those that lost some."""
    short = {path: trimmed(array) if array.ndim == 1 else array for path, array in arrays.items()}
    cuts = {path: count for path, array in arrays.items() if (count := array.size - short[path].size)}
    return (short, cuts) if _is_modest(short, cuts) else (arrays, {})


def pad(arrays: dict[str, Array], cuts: dict[str, int]) -> None:
    """Undo `trim`, in place. The zeros take no memory until they are used."""
    if min(cuts.values(), default=1) < 1 or not _is_modest(arrays, cuts):
        raise ValueError("the zeros that it leaves out are out of range")
    for path, count in cuts.items():
        short, length = arrays[path], len(arrays[path]) + count
        arrays[path] = zeros(length * short.itemsize // 8 + 1).view(short.dtype)[:length]
        arrays[path][: len(short)] = short
