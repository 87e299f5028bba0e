"""Calls that may hang with the broker. An executor would not do: Python waits for its threads at exit."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

T = TypeVar("T")

CLOSE_SECONDS = 1.0  # how long closing is waited for


def background(call: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, name="kafka", daemon=True).start()
    return future
