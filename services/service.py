"""The service: a log, one learner and the HTTP server, from start-up to a clean exit."""

import gc
import logging
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from online_sgd.errors import Error
from online_sgd.features.decoder import Decoder

from . import page
from .api.access import why_not_learn
from .api.intake import Intake
from .api.routes import create_app
from .api.server import GRACE_SECONDS, Server
from .consumer import Consumer
from .metrics import ConsumerMetrics, ModelMetrics, PublisherMetrics
from .publisher import Publisher
from .saver import Saver
from .served import Served
from .settings import RunOptions
from .sources.choice import open_log
from .state import State
from .store import Store
from .threads import Threads

log = logging.getLogger(__name__)

# Together, within the 30 that Kubernetes allows.
SAVE_SECONDS = 15
PUBLISH_SECONDS = 10
CLOSE_SECONDS = 2


class Service:
    def __init__(self, options: RunOptions, state: State) -> None:
        """Everything that can refuse to start does so here. The caller holds the state's lock."""
        self.threads = Threads()
        self._exits = ExitStack()
        self._publisher = Publisher(Store(options.publish), state, options) if options.publish else None
        if self._publisher:
            self._publisher.catch_up()
        model, _ = state.resume(options.given | {"delay": 0})  # one that `learn` left behind ends here
        source, self.sink, dead_letters = open_log(options, state, Decoder(model.settings), self._exits)
        self.served = Served(model)
        saver = Saver(state, source, dead_letters, ThreadPoolExecutor(1, "saver"), options.checkpoint_seconds)
        self.consumer = Consumer(self.served, source, saver, dead_letters)

        own_log = not (options.kafka or options.file)
        refusal = why_not_learn(options, own_log if options.allow_learn is None else options.allow_learn)
        if refusal and (own_log or options.allow_learn):
            log.warning("%s", refusal)
        intake = refusal or Intake(model.settings, self.sink)
        collectors = [ModelMetrics(options.name, self.served), ConsumerMetrics(options.name, self.consumer)]
        if self._publisher:
            collectors.append(PublisherMetrics(options.name, self._publisher))
        app = create_app(self.served, options, self._status, collectors, intake)
        app.include_router(page.router)
        self.server = Server(app, self.served, options)
        if self._publisher:
            self._publisher.claim()

    def run(self, when_ready: Callable[[], object] = lambda: None) -> None:
        """Until a signal or a failure. Raise Error unless everything learned was saved."""
        # At the default of 5 ms, a busy learner leaves the server a few hundred requests a second.
        sys.setswitchinterval(0.0002)
        http = self.threads.start("HTTP server", self.server.run)
        learner = self.threads.start("learner", lambda: self._learn(when_ready))
        publisher = self.threads.start("publisher", self._publisher.run if self._publisher else lambda: None)
        self.threads.wait()

        self.server.stop()
        learner.join(SAVE_SECONDS if self.served.is_warm else 0)
        if self._publisher:
            self._publisher.finish()
        closer = self.threads.start("closing of the log", self._exits.close)
        closer.join(CLOSE_SECONDS)
        publisher.join(PUBLISH_SECONDS)
        http.join(GRACE_SECONDS + 0.5)
        failure = self.threads.failure or self._unsaved()
        if not failure:
            log.info("stopped at %d examples, all saved", self.served.model.examples)
        if any(thread.is_alive() for thread in (learner, closer, http, publisher)):
            # Compiling, or stuck in a client. Either could hang or crash the interpreter's own shutdown.
            if failure:
                log.error("%s", failure)
            os._exit(1 if failure else 0)
        if failure:
            raise failure

    def _learn(self, when_ready: Callable[[], object]) -> None:
        log.info("listening on %s; preparing the model, which takes longest the first time", self.server.url)
        self.served.warm()
        # Imports leave many objects behind, and a collection would stall predictions to look at them all.
        gc.disable()
        log.info("ready")
        when_ready()
        gc.freeze()
        gc.enable()
        self.consumer.run(self.threads.stopping)

    def _status(self) -> dict[str, Any]:
        status = self.consumer.status()
        if self._publisher and (problem := self._publisher.problem):
            status["problems"].append(problem)
        return status

    def _unsaved(self) -> Error | None:
        state = self.consumer.state
        if self.consumer.positions != state.positions:
            return Error(
                f"stopped without a last checkpoint; the next start replays from {state.examples} examples"
            )
        if self._publisher and self._publisher.behind:
            return Error("stopped with the last checkpoint on the disk, but not published")
        return None
