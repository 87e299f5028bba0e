"""The few calls that compiled code makes into Python's and C's own libraries."""

import ctypes
from collections.abc import Callable
from typing import Any

from numba import types

from .struct import Array, function

MANY = 16  # rows; for fewer, handing the GIL over costs more than the work

_save_thread: Any = types.ExternalFunction("PyEval_SaveThread", types.intp())
_restore_thread: Any = types.ExternalFunction("PyEval_RestoreThread", types.void(types.intp))
_acquire: Any = types.ExternalFunction("PyThread_acquire_lock", types.int32(types.intp, types.int32))
_release: Any = types.ExternalFunction("PyThread_release_lock", types.void(types.intp))
_memchr: Any = types.ExternalFunction("memchr", types.intp(types.intp, types.int32, types.intp))
_strtod: Any = types.ExternalFunction("strtod", types.float64(types.intp, types.intp))
_gcvt: Any = types.ExternalFunction("gcvt", types.intp(types.float64, types.int32, types.intp))


@function
def release_gil(rows: int) -> int:
    """Let other threads run, if this many rows make it worth while. Pass the result to `take_gil`."""
    return int(_save_thread()) if rows >= MANY else 0


@function
def take_gil(thread: int) -> None:
    if thread:
        _restore_thread(thread)


def _python(name: str, *kinds: Any) -> Any:
    """A function of Python's C API that needs no GIL, by the types of its result and arguments."""
    return ctypes.CFUNCTYPE(*kinds)((name, ctypes.pythonapi))


_allocate_lock = _python("PyThread_allocate_lock", ctypes.c_void_p)
_take_lock = _python("PyThread_acquire_lock", ctypes.c_int, ctypes.c_void_p, ctypes.c_int)
_Body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_start_thread = _python("PyThread_start_new_thread", ctypes.c_long, _Body, ctypes.c_void_p)


def new_lock(held: bool) -> int:
    """The address of one of Python's own locks. It is never freed."""
    lock = int(_allocate_lock())
    if held:
        _take_lock(lock, False)
    return lock


def start_thread(body: Callable[[], object], ready: int) -> object:
    """A real thread, where gevent would make Python's a greenlet. Keep the result for as long as it runs.

    This returns once `body` releases the lock `ready`, since a thread must not start as Python exits.
    """
    entry = _Body(lambda _: body())
    _take_lock(ready, _start_thread(entry, None) != -1)
    return entry


@function
def acquire(lock: int, wait: bool) -> bool:
    return bool(_acquire(lock, wait))


@function
def release(lock: int) -> None:
    _release(lock)


@function
def line_end(text: Array, begin: int) -> int:
    """Just past the next line feed, or else the end of the text."""
    start = types.int64(text.ctypes.data)
    found = _memchr(start + begin, ord("\n"), len(text) - begin)
    return int(found - start + 1) if found else len(text)


@function
def parse_number(text: Array, begin: int, end: int, stop: Array) -> tuple[float, bool]:
    """The number in text[begin:end], and whether that is all there is. Overwrites text[end] and stop[0]."""
    while end > begin and text[end - 1] == 32:
        end -= 1
    text[end] = 0
    number = _strtod(text.ctypes.data + begin, stop.ctypes.data)
    return number, end > begin and stop[0] == types.int64(text.ctypes.data) + end


@function
def format_number(text: Array, begin: int, number: float) -> int:
    """Write a number's 15 leading digits, in at most 24 bytes, and return where they end."""
    _gcvt(number, 15, text.ctypes.data + begin)
    while text[begin]:
        begin += 1
    return begin
