"""A replica. This process follows the checkpoints, serves them, and passes them to any further workers."""

import logging
import multiprocessing
import time
from multiprocessing.connection import Connection

from online_sgd.errors import Error

from ..api.server import GRACE_SECONDS, listen
from ..replica.follower import Follower, Loaded
from ..replica.ledger import new_ledger
from ..replica.worker import Worker, assist
from ..settings import ServeOptions
from ..threads import Threads

log = logging.getLogger(__name__)


def main(options: ServeOptions) -> None:
    follower = Follower(options.state, options.checkpoint)
    threads = Threads()
    first: list[Loaded] = []

    def await_first() -> None:
        while not (loaded := follower.look()):
            time.sleep(options.poll_seconds)
        first.append(loaded)

    # On a thread, so that a signal is heard while a store hangs.
    waiting = threads.start("follower", await_first)
    while waiting.is_alive() and not threads.stopping():
        waiting.join(0.05)
    if first:
        _serve(options, follower, first, threads)
    if threads.failure:
        raise threads.failure


def _serve(options: ServeOptions, follower: Follower, first: list[Loaded], threads: Threads) -> None:
    listener, ledger = listen(options), new_ledger(options.workers)
    log.info("preparing the model, which takes longest the first time")
    # Compiled here first, the others find the code in the cache.
    worker = Worker(options, listener, ledger, 0, first[0].model, follower.standing)
    context, pipes, others = multiprocessing.get_context("spawn"), list[Connection](), []
    for index in range(1, options.workers):
        ours, theirs = context.Pipe()
        others.append(context.Process(target=assist, args=(options, listener, ledger, index, theirs)))
        others[-1].start()
        theirs.close()
        pipes.append(ours)

    def pass_on(loaded: Loaded | None) -> None:
        try:
            for pipe in pipes:
                pipe.send((loaded and loaded.data, follower.standing))
            for pipe in pipes:
                pipe.recv()
        except (EOFError, OSError):
            if not threads.stopping():
                raise Error("a worker has died") from None

    def follow() -> None:
        while not threads.stopping():
            time.sleep(options.poll_seconds)
            loaded = follower.look()
            pass_on(loaded)
            worker.update(loaded and loaded.model, follower.standing)

    try:
        pass_on(first.pop())
        log.info("serving checkpoint %d on %s", follower.standing.checkpoint, worker.server.url)
        threads.start("follower", follow)
        worker.serve(threads)
    finally:
        for process in others:
            process.terminate()
        for process in others:
            process.join(GRACE_SECONDS + 1)
            process.kill()
