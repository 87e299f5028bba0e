"""Work ahead of a consumer, in order and in bounded memory."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")

WORKERS = 2
AHEAD = 6
PATIENCE_SECONDS = 0.2


def prefetch(jobs: Iterable[Callable[[], T]]) -> Generator[T | None, None, None]:
    """Yield each job's result, and None now and then while no job comes, as from a silent pipe."""
    ready: queue.Queue[Future[T] | Exception | None] = queue.Queue(AHEAD)
    pool = ThreadPoolExecutor(WORKERS, "decode")

    def submit() -> None:
        try:
            for job in jobs:
                ready.put(pool.submit(job))  # raises once the consumer has left
        except Exception as error:
            ready.put(error)
        else:
            ready.put(None)

    reader = threading.Thread(target=submit, name="read", daemon=True)
    reader.start()
    try:
        while True:
            try:
                item = ready.get(timeout=PATIENCE_SECONDS)
            except queue.Empty:
                yield None
                continue
            if item is None:
                return
            if isinstance(item, Exception):
                raise item
            yield item.result()
    finally:
        pool.shutdown(cancel_futures=True)
        with suppress(queue.Empty):
            while True:
                ready.get_nowait()
        reader.join(PATIENCE_SECONDS * 5)
