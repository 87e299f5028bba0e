"""One process of a replica: an HTTP server whose model is swapped between two requests."""

import gc
import socket
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from online_sgd import Model, checkpoint

from .. import logs
from ..api.routes import create_app
from ..api.server import GRACE_SECONDS, Server
from ..settings import ServeOptions
from ..threads import Threads
from .follower import Standing
from .ledger import Ledger, LedgerServed, ReplicaMetrics

NO_LEARNING = "POST /learn is off; this is a replica, so send examples to its learner"


class Worker:
    def __init__(
        self,
        options: ServeOptions,
        listener: socket.socket,
        ledger: Ledger,
        index: int,
        model: Model,
        standing: Standing,
    ) -> None:
        self._standing = standing
        self._served = LedgerServed(model, ledger, index)
        self._served.warm()
        metrics = ReplicaMetrics(options.name, self._served, ledger, lambda: self._standing)
        app = create_app(self._served, options, self._status, [metrics], NO_LEARNING)
        self.server = Server(app, self._served, options, listener)

    def update(self, model: Model | None, standing: Standing) -> None:
        if model:
            model.warm()
            # What requests have looked like belongs to this process, and outlasts any one model.
            model.fields.asked = self._served.model.fields.asked
        with self._served.advancing:
            if model:
                self._served.replace(model)
            self._standing = standing
        self._served.post_mismatch()

    def serve(self, threads: Threads) -> None:
        """Until the threads are told to stop."""
        # At the default of 5 ms, loading a model would hold requests up.
        sys.setswitchinterval(0.0002)
        gc.freeze()
        http = threads.start("HTTP server", self.server.run)
        threads.wait()
        self.server.stop()
        http.join(GRACE_SECONDS + 0.5)

    def _status(self) -> dict[str, Any]:
        standing = self._standing
        with self._served.lock:
            warnings = self._served.model.warnings()
        return {
            "positions": standing.positions,
            "checkpoint": standing.checkpoint,
            "checkpoint_time": standing.checkpoint_time,
            "problems": [standing.problem] if standing.problem else [],
            "warnings": warnings,
        }


def assist(
    options: ServeOptions, listener: socket.socket, ledger: Ledger, index: int, pipe: Connection
) -> None:
    """A further process. The first sends it each update, waits for it to answer, and is outlived by none."""
    log = logs.configure(options.log_format)
    threads = Threads()

    def receive() -> tuple[Any, Standing]:
        data, standing = pipe.recv()
        return data and checkpoint.loads(data)[0], standing

    def obey() -> None:
        with suppress(EOFError, ConnectionError):
            while True:
                pipe.send(None)
                worker.update(*receive())
        threads.stop()

    with suppress(EOFError):
        worker = Worker(options, listener, ledger, index, *receive())
        threads.start("swapper", obey)
        worker.serve(threads)
    if threads.failure:
        log.error("%s", threads.failure)
        sys.exit(1)
