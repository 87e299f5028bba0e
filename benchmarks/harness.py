"""What a contestant is: a context manager, given a workload, whose value makes one timed run per call."""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

WARM_UP = 5000  # examples: enough to set off whatever is imported late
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
        raise RuntimeError(f"{done:,} of the {workload.count:,} examples of {workload.shape} went through")


@contextmanager
def apart(lab, workload, job, reads=None, **keywords):
    """A call of `job(workload)` in a process of its own, and the seconds that the process took to start.

    `reads` is a file suffix, or "kafka". Start-up is the launch, the imports and a first, tiny run.
    """

    def prepared(workload):
        if reads == "kafka":
            return partial(job, workload, **lab.kafka(workload), **keywords)
        if reads:
            return partial(job, workload, workload.file(reads), **keywords)
        return partial(job, workload, **keywords)

    first, whole = prepared(replace(workload, count=WARM_UP)), prepared(workload)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        startup = timed(lambda: process.submit(first).result())
        yield lambda: process.submit(whole).result(), startup


def isolated(job, reads=None, **keywords):
    """A contestant that runs `apart`, where the job returns the seconds that its work took."""

    @contextmanager
    def contestant(lab, workload):
        with apart(lab, workload, job, reads, **keywords) as (seconds, startup):
            yield lambda: Run(workload.count / seconds(), startup)

    return contestant


def publishing(job, **keywords):
    """The same, for a job that writes a file of JSON Lines to a topic."""

    def contestant(lab, workload):
        topic = {"kafka": lab.broker().address, "topic": lab.broker().create_topic(partitions=PARTITIONS)}
        return isolated(job, "jsonl", **topic, **keywords)(lab, workload)

    return contestant


def catch_up(service, count, pause=60.0):
    """Yield (time, examples learned) until there are `count`. Scrapes cost, so they are few until the end."""
    samples, deadline = {}, time.perf_counter() + 60 + count / 1000
    while time.perf_counter() < deadline:
        done = service.metric("online_sgd_examples_total")
        samples[done] = now = time.perf_counter()
        yield now, done
        if done >= count:
            return
        first = min(samples)
        elapsed = now - samples[first]
        left = (count - done) * elapsed / (done - first) if done > first else 0
        # Early estimates are poor, and sleeping past the end would count as learning.
        time.sleep(max(min(left / 3, elapsed, pause), 0.005))
    raise TimeoutError(f"{done:,.0f} of {count:,} examples were learned\n{service.log}")


@contextmanager
def backlog(lab, workload, **settings):
    """A warm service, and `rate(meanwhile)`, which hands it the whole workload at once and times it."""
    broker = lab.broker()
    topic = broker.create_topic(partitions=PARTITIONS)
    gate = broker.producer(transactional_id=topic, transaction_timeout_ms=900_000)
    gate.init_transactions()

    def rate(meanwhile=nullcontext):
        # The service reads only committed records, so an open transaction holds back all that follows it.
        gate.begin_transaction()
        for partition in range(PARTITIONS):
            gate.produce(topic, b"", partition=partition)
        gate.flush()
        broker.produce(topic, workload.messages())
        before = int(service.metric("online_sgd_examples_total"))
        with meanwhile():
            start = time.perf_counter()
            gate.abort_transaction()
            for now, done in catch_up(service, before + workload.count):
                if done == before:
                    start = now
        check_count(done - before, workload)
        return workload.count / (now - start)

    broker.produce(topic, replace(workload, count=WARM_UP).messages())
    with lab.service(workload, kafka=broker.address, topic=topic, **settings) as service:
        service.startup += timed(service.wait_for_examples, WARM_UP)
        yield service, rate
