"""The service on a built-in stream whose rules change abruptly."""

import json
import logging
import random
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from itertools import count
from pathlib import Path

from online_sgd.errors import Error, SettingsError

from .. import shop
from ..settings import DemoOptions, RunOptions
from ..sources import Sink
from ..threads import Threads

log = logging.getLogger(__name__)

TICK_SECONDS = 0.05
REPORT_SECONDS = 2


def main(options: DemoOptions) -> None:
    if options.given.get("task", "binary") != "binary" or options.given.get("target"):
        raise SettingsError("the demo's stream is binary, with x and y: leave out --task and --target")
    if options.kafka and not options.topic:
        options = options.model_copy(update={"topic": "demo"})
    if options.produce_only:
        _produce_only(options)
    else:
        with tempfile.TemporaryDirectory(prefix="online-sgd-demo-") as scratch:
            _serve(options, options.state or Path(scratch))


def _produce_only(options: DemoOptions) -> None:
    from ..sources.kafka.sink import KafkaSink

    threads = Threads()
    with closing(KafkaSink(options)) as sink:
        threads.start("producer", lambda: _produce(sink, options, threads.stopping))
        threads.wait()
    if threads.failure:
        raise threads.failure


def _serve(options: DemoOptions, folder: Path) -> None:
    # The producer alone needs neither Numba nor FastAPI.
    from ..service import Service
    from ..state import State

    shared = {name: value for name, value in options if name in RunOptions.model_fields}
    # With no long history to replay, the embedded log stays short however long the demo runs.
    own = {"state": folder, "given": options.given | {"task": "binary"}, "keep_hourly": 0, "keep_daily": 0}
    run = RunOptions.model_validate(shared | own)

    def report() -> None:
        while not service.threads.stopping():
            time.sleep(REPORT_SECONDS)
            with service.served.lock:
                vitals = service.served.model.vitals()
            if vitals.examples and "accuracy" in vitals.recent:
                loss, accuracy = vitals.recent["loss"], vitals.recent["accuracy"]
                bar = "#" * min(round(loss * 30), 40)
                log.info("%7d examples  accuracy %.2f  loss %.3f %s", vitals.examples, accuracy, loss, bar)

    def begin() -> None:
        url = service.server.url
        token = ' -H "Authorization: Bearer $ONLINE_SGD_TOKEN"' if options.token else ""
        print(
            "\nLearning which visits to a shop end in a purchase.\n"
            f"Watch it at {url}/ and try:\n\n"
            f"curl -s {url}/predict{token} -d '{json.dumps({'x': shop.EXAMPLE})}'\n"
            f"curl -s {url}/model{token}\n",
            flush=True,
        )
        service.threads.start("producer", lambda: _produce(service.sink, options, service.threads.stopping))
        service.threads.start("reporter", report)

    with State(folder, run) as state:
        service = Service(run, state)
        service.run(begin)


def _produce(sink: Sink, options: DemoOptions, stopping: Callable[[], bool]) -> None:
    rng = random.Random(0)
    season = None
    due = time.monotonic()
    for tick in count():
        if stopping():
            return
        current = shop.SEASONS[int(tick * TICK_SECONDS / options.drift_seconds) % len(shop.SEASONS)]
        if current != season:
            log.info(
                "drift: it is suddenly %s, and shoppers want other things"
                if season
                else "the stream begins in %s",
                current,
            )
            season = current
        size = int((tick + 1) * TICK_SECONDS * options.rate) - int(tick * TICK_SECONDS * options.rate)
        try:
            if size:
                sink.append([json.dumps(shop.visit(current, rng)).encode() for _ in range(size)])
        except Error as error:
            log.warning("%s; trying again", error)
            time.sleep(1)
        due = max(due + TICK_SECONDS, time.monotonic())
        time.sleep(max(due - time.monotonic(), 0))
