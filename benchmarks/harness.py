"""What a contestant is: a context manager, given a workload, whose value makes one timed run per call."""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

WARM_UP = 200  # examples
PARTITIONS = 3


class Run(NamedTuple):
    rate: float  # per second
    startup: float  # seconds


class Lab(ExitStack):
    """What the rows of one run share: a folder, and a broker once any row needs it."""

    def __init__(self, seconds):
        # Not at the top, where every contestant's process would count pytest in its start-up.
        from tests.fixtures.broker import Broker

        super().__init__()
        self.seconds = seconds  # of each HTTP load
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="online-sgd-benchmarks-")))
        self.broker = cache(lambda: self.enter_context(Broker()))
        self.topic = cache(self._fill_topic)

    def _fill_topic(self, workload):
        topic = self.broker().create_topic(partitions=PARTITIONS)
        self.broker().produce(topic, workload.messages())
        return topic

    def kafka(self, workload):
        return {"kafka": self.broker().address, "topic": self.topic(workload)}

    @contextmanager
    def service(self, workload, env=None, **settings):
        """A new `online-sgd run`, once it is ready. `.startup` is how long that took."""
        from tests.fixtures.service import Service

        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            arguments = ["run", *flags(task=workload.task, state=Path(folder, "state"), **settings)]
            service = Service(arguments, Path(folder, "log"), env)
            try:
                service.startup = timed(service.start)
                yield service
            finally:
                service.kill()
                service.http.close()


def flags(**settings):
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


def timed(function, *arguments, **keywords):
    start = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - start


def check_count(done, workload):
    if done != workload.count:
        raise RuntimeError(f"{done:,} of the {workload.count:,} examples of {workload.shape} were learned")


def isolated(job, reads=None, **keywords):
    """A contestant with a process of its own, where `job(workload)` returns the seconds that its work took.

    `reads` is a file suffix, or "kafka". Start-up is the launch, the imports and a first, tiny run.
    """

    @contextmanager
    def contestant(lab, workload):
        def prepared(workload):
            if reads == "kafka":
                return partial(job, workload, **lab.kafka(workload), **keywords)
            if reads:
                return partial(job, workload, workload.file(reads), **keywords)
            return partial(job, workload, **keywords)

        first, whole = prepared(replace(workload, count=WARM_UP)), prepared(workload)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            startup = timed(lambda: process.submit(first).result())
            yield lambda: Run(workload.count / process.submit(whole).result(), startup)

    return contestant


def catch_up(service, count, pause=60.0):
    """Yield (time, examples learned) until there are `count`. Scrapes cost, so they are few until the end."""
    first, deadline = None, time.perf_counter() + 60 + count / 1000
    while (now := time.perf_counter()) < deadline:
        done = service.metric("online_sgd_examples_total")
        yield time.perf_counter(), done
        if done >= count:
            return
        first = first or (done and (now, done))
        left = (count - done) * (now - first[0]) / (done - first[1]) if first and done > first[1] else 0
        time.sleep(min(max(left / 2, 0.005), pause))
    raise TimeoutError(f"{done:,.0f} of {count:,} examples were learned\n{service.log}")


def catch_up_rate(service, count):
    """From the last scrape that saw nothing learned (or else the first) to the one that saw everything."""
    samples = list(catch_up(service, count))
    start, before = max(sample for sample in samples if sample[1] == samples[0][1])
    if before >= count:
        raise RuntimeError(f"all {count:,} examples were learned before the first scrape; raise --scale")
    return (count - before) / (samples[-1][0] - start)
