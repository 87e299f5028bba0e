"""A model and its place in the log, as one safetensors file: plain arrays and JSON, under a checksum."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from . import snapshot, trimming
from .compiled.struct import Array
from .errors import CheckpointError, DivergedError
from .model import Model

FORMAT = 2
DAMAGE = (
    safetensors.SafetensorError,
    ArithmeticError,
    LookupError,
    MemoryError,
    RecursionError,
    TypeError,
    ValueError,
)


def _checksum(arrays: dict[str, Array]) -> Array:
    checksum = hashlib.sha256()
    for path, array in sorted(arrays.items()):
        checksum.update(f"{path}{array.dtype}{array.shape}".encode())
        checksum.update(array.reshape(-1).data)
    return np.frombuffer(checksum.digest(), np.uint8)


def pieces(model: Model, progress: dict[str, Any]) -> list[bytes | memoryview]:
    """The file, as views of the model's own arrays. `progress` is any JSON, and comes back from `loads`."""
    if model.learner.diverged:
        raise DivergedError("a model that has diverged is not saved")
    header, arrays = snapshot.take(model)
    arrays, cuts = trimming.trim(arrays)
    header = {"format": FORMAT, **header, "cuts": cuts, "progress": progress}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    arrays["checksum"] = _checksum(arrays)
    # safetensors' own writers would copy a join's gigabytes under the GIL, or leave them behind in a crash.
    index, views, end = {}, [], 0
    for path, array in sorted(arrays.items(), key=lambda item: -item[1].itemsize):
        dtype = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        index[path] = {"dtype": dtype, "shape": array.shape, "data_offsets": [end, end := end + array.nbytes]}
        views.append(array.reshape(-1).view(np.uint8).data)
    text = json.dumps(index).encode()
    text += b" " * (-len(text) % 8)
    return [len(text).to_bytes(8, "little") + text, *views]


def dumps(model: Model, progress: dict[str, Any]) -> bytes:
    return b"".join(pieces(model, progress))


def loads(data: bytes) -> tuple[Model, dict[str, Any]]:
    return _load(lambda: safetensors.numpy.load(data))


def read(path: str | Path) -> tuple[Model, dict[str, Any]]:
    """`loads` of a file, without holding it twice."""
    Path(path).open("rb").close()  # for Python's own errors, which name their cause
    return _load(lambda: safetensors.numpy.load_file(path, backend="pread"))


def _load(parse: Callable[[], dict[str, Array]]) -> tuple[Model, dict[str, Any]]:
    try:
        arrays = parse()
        if arrays.pop("checksum").tobytes() != _checksum(arrays).tobytes():
            raise ValueError("its checksum is wrong")
        header = json.loads(arrays.pop("header").tobytes())
        if header["format"] == 1:  # whose arrays are all whole
            header["cuts"] = {}
        elif header["format"] != FORMAT:
            raise CheckpointError(
                f"the checkpoint has format {header['format']}: it needs a later online-sgd"
            )
        trimming.pad(arrays, msgspec.convert(header["cuts"], dict[str, int]))
        model = snapshot.restore(header, arrays, header["settings"])
        return model, msgspec.convert(header["progress"], dict)
    except DAMAGE as error:
        raise CheckpointError(f"not a whole checkpoint: {error}") from None


def write(path: str | Path, *data: bytes | memoryview) -> None:
    """After a crash at any point, the path holds either what it held before, or all of the data."""
    path = Path(path)
    temporary = path.with_name(f".{path.name}.tmp")
    try:
        with temporary.open("wb") as file:
            file.writelines(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
