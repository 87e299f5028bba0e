"""Figures that have no peer. Each function measures once, and returns its values in the order of its row."""

import hashlib
import os
import random
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import psutil
import uvloop

from tests.fixtures.service import online_sgd

from . import load, ours
from .harness import WARM_UP, backlog, catch_up, timed

LONGEST_SECONDS = 600  # of any load
PAGE_MODEL_SECONDS = 5  # how often the live page asks for /model


@contextmanager
def beside(work, results):
    """Run `work(stopped)` in a thread for as long as the block lasts, and keep what it returns."""
    stopped = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(work, stopped)
        try:
            yield
        finally:
            stopped.set()
    results.append(future.result())


def latency(lab, workload, **settings):
    def ask(stopped):
        return uvloop.run(load.steady(service.port, workload, 2000, LONGEST_SECONDS, stopped.is_set))

    latencies = []
    with backlog(lab, workload, checkpoint_seconds=1, **settings) as (service, rate):
        learned = rate(lambda: beside(ask, latencies))
    return [*np.percentile(latencies, [50, 99]) * 1000, learned]


def freshness(lab, workload, **settings):
    topic, producer = lab.broker().create_topic(), lab.broker().producer(linger_ms=0)
    request, pauses, delays = {"x": workload.record()}, random.Random(0), []
    with lab.service(workload, kafka=lab.broker().address, topic=topic, **settings) as service:
        for count, message in enumerate(workload.messages(), 1):
            time.sleep(pauses.uniform(0, 0.05))
            start = time.perf_counter()
            producer.produce(topic, message)
            while service.predict(request)["examples"] < count:
                if time.perf_counter() - start > 60:
                    raise TimeoutError(service.log)
                time.sleep(0.001)
            delays.append(time.perf_counter() - start)
    producer.flush()
    # The first record also waits for both clients to connect.
    return np.percentile(delays[1:], [50, 99]) * 1000


def startup(lab, workload, **settings):
    def ready():
        with lab.service(workload, env={"NUMBA_CACHE_DIR": cache}, **settings) as service:
            return service.startup

    with tempfile.TemporaryDirectory(dir=lab.folder) as cache:
        return ready(), ready(), timed(online_sgd, "--help", check=True)


def memory(lab, workload, **settings):
    with lab.service(workload, **lab.kafka(workload), **settings) as service:
        process = psutil.Process(service.process.pid)
        samples = [(done, process.memory_info().rss) for _, done in catch_up(service, workload.count, 0.05)]
    early = max(size for done, size in samples if done <= max(workload.count / 10, samples[0][0]))
    peak = max(size for _, size in samples)
    return peak / 1e6, peak / early


def page(lab, workload, **settings):
    def watch(stopped):
        for second in range(LONGEST_SECONDS):
            for path in ["/metrics", "/metrics"] + ["/model"] * (second % PAGE_MODEL_SECONDS == 0):
                service.http.get(path).raise_for_status()
            if stopped.wait(1):
                return

    with backlog(lab, workload, **settings) as (service, rate):
        alone, watched, alone_again = rate(), rate(lambda: beside(watch, [])), rate()
    return [100 * (1 - 2 * watched / (alone + alone_again))]


def features(lab, workload, **settings):
    from online_sgd import Model

    ours.learn_file(first := replace(workload, count=WARM_UP), first.file("jsonl"), **settings)  # the imports
    few, many = (replace(workload, shape=f"{size}-categories") for size in ("thousand", "million"))
    quick, slow = (ours.learn_file(stream, stream.file("jsonl"), **settings) for stream in (few, many))
    model, path = Model(task="binary", **settings), lab.folder / "model.safetensors"
    model.learn_many(*zip(*many.block(), strict=True))
    saving, loading, data = timed(model.save, path), timed(Model.load, path), path.read_bytes()
    return slow / quick, saving, loading, timed(_bare_round_trip, data, path), len(data) / 1e6


def _bare_round_trip(data, path):
    hashlib.sha256(data)
    with path.open("wb") as file:
        file.write(data)
        os.fsync(file.fileno())
    hashlib.sha256(path.read_bytes())
