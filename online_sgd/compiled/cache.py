"""Machine code for the calls from Python, kept on disk between runs."""

import functools
import hashlib
import os
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs

from .passes import OPTIONS, Entry

# Each calls only earlier ones.
LAYERS = ("limits", "compiled", "features", "pipeline", "metrics", "methods", "solvers", "join")

_compiling = threading.Lock()


def root() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("online-sgd"))


@functools.cache
def _folder(package: str) -> Path:
    """Numba misses edits to a callee in another file, so the folder is named after all that could be one."""
    library = Path(__file__).parent.parent
    layers = LAYERS[: LAYERS.index(package) + 1] if package in LAYERS else LAYERS
    paths = (
        path
        for layer in layers
        for path in sorted([*library.glob(f"{layer}.py"), *library.glob(f"{layer}/*.py")])
    )
    sources = b"".join(path.read_bytes() for path in paths) + b"checked" * bool(numba.config.BOUNDSCHECK)
    return root() / hashlib.sha256(sources).hexdigest()[:16]


@functools.cache
def compile_for(function: Callable[..., Any], signature: tuple[Any, ...]) -> Any:
    """Numba's result of compiling for these argument types. Its `entry_point` does not check them."""
    # A folder for each signature: processes that share one index file can swap each other's entries.
    package = function.__module__.removeprefix("online_sgd.").partition(".")[0]
    folder = (
        _folder(package) / hashlib.sha256(f"{function.__qualname__}{signature}".encode()).hexdigest()[:16]
    )
    dispatcher = numba.njit(**OPTIONS, pipeline_class=Entry)(function)
    with _compiling:
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        with suppress(OSError):  # nowhere to write: compile at every start
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                dispatcher.enable_caching()
        numba.config.CACHE_DIR = usual
    try:
        dispatcher.compile(signature)
    except numba.NumbaError:
        raise
    except Exception:  # a damaged cache can fail in any way that unpickling can
        shutil.rmtree(folder, ignore_errors=True)
        dispatcher = numba.njit(**OPTIONS, pipeline_class=Entry)(function)
        dispatcher.compile(signature)
    return dispatcher.overloads[signature]
