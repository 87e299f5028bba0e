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

OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_compiling = threading.Lock()


@functools.cache
def _folder() -> Path:
    # Numba misses edits to a callee in another file, so the folder is named after all the sources.
    sources = sorted(Path(__file__).parent.parent.glob("[!_]*.py"))
    for package in ("compiled", "features", "methods", "solvers"):
        sources += sorted(Path(__file__).parent.parent.glob(f"{package}/*.py"))
    kernels = (text for path in sources if b"compiled" in (text := path.read_bytes()))
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("online-sgd")
    return Path(root) / hashlib.sha256(b"".join(kernels)).hexdigest()[:16]


@functools.cache
def entry_point(function: Callable[..., Any], signature: tuple[Any, ...]) -> Callable[..., Any]:
    """The function, compiled for these argument types. It does not check them when called."""
    # A folder for each signature: processes that share one index file can swap each other's entries.
    folder = _folder() / hashlib.sha256(f"{function.__qualname__}{signature}".encode()).hexdigest()[:16]
    dispatcher = numba.njit(**OPTIONS)(function)
    with _compiling:
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        with suppress(OSError):  # nowhere to write: compile at every start
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                dispatcher.enable_caching()
        numba.config.CACHE_DIR = usual
    try:
        entry: Callable[..., Any] = dispatcher.compile(signature)
    except numba.NumbaError:
        raise
    except Exception:  # a damaged cache can fail in any way that unpickling can
        shutil.rmtree(folder, ignore_errors=True)
        entry = numba.njit(**OPTIONS)(function).compile(signature)
    return entry
