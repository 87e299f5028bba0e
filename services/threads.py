"""A process's threads, which end together: on a signal, or as soon as one of them fails."""

import logging
import signal
import threading
import time
from collections.abc import Callable

from online_sgd.errors import Error

log = logging.getLogger(__name__)


class Threads:
    """Create it on the main thread. Its threads are daemons, so one that hangs cannot keep the process."""

    def __init__(self) -> None:
        self.failure: Error | None = None
        # A plain flag: a signal handler that sets an Event can deadlock with the wait that it interrupts.
        self._stopping = False
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self.stop)

    def stop(self, *_: object) -> None:
        self._stopping = True

    def stopping(self) -> bool:
        return self._stopping

    def start(self, name: str, work: Callable[[], object]) -> threading.Thread:
        def guarded() -> None:
            try:
                work()
            except Error as error:
                self._fail(error)
            except BaseException as error:
                log.exception("unexpected error")
                self._fail(Error(f"the {name} died: {error!r}"))

        thread = threading.Thread(target=guarded, name=name, daemon=True)
        thread.start()
        return thread

    def _fail(self, error: Error) -> None:
        self.failure = self.failure or error
        self.stop()

    def wait(self) -> None:
        while not self._stopping:
            time.sleep(0.05)
