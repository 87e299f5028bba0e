"""Figures that have no peer. Each function measures once, and returns its values in the order of its row."""

import random
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import psutil
import uvloop

from tests.fixtures.service import online_sgd

from . import load, ours
from .harness import WARM_UP, catch_up, catch_up_rate, timed

PAGE_MODEL_SECONDS = 5  # how often the live page asks for /model


def latency(lab, workload, **settings):
    with (
        lab.service(workload, **lab.kafka(workload), checkpoint_seconds=1, **settings) as service,
        ThreadPoolExecutor(1) as thread,
    ):
        service.wait_for_examples(1)
        learning = thread.submit(catch_up_rate, service, workload.count)
        latencies = uvloop.run(load.steady(service.port, workload, 2000, 5 * lab.seconds, learning.done))
        return [*np.percentile(latencies, [50, 99]) * 1000, learning.result()]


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
    def watch(service, stopped):
        for second in range(3600):
            paths = ["/metrics", "/metrics"] + ["/model"] * (second % PAGE_MODEL_SECONDS == 0)
            for path in paths:
                service.http.get(path).raise_for_status()
            if stopped.wait(1):
                return

    def rate(watched):
        stopped = threading.Event()
        with (
            lab.service(workload, **lab.kafka(workload), **settings) as service,
            ThreadPoolExecutor() as pool,
        ):
            watchers = [pool.submit(watch, service, stopped)] if watched else []
            try:
                return catch_up_rate(service, workload.count)
            finally:
                stopped.set()
                for watcher in watchers:
                    watcher.result()

    return [100 * (1 - rate(watched=True) / rate(watched=False))]


def features(_, workload, **settings):
    def seconds(shape):
        stream = replace(workload, shape=shape)
        return ours.learn_file(stream, stream.file("jsonl"), **settings)

    first = replace(workload, count=WARM_UP)
    ours.learn_file(first, first.file("jsonl"), **settings)
    return [seconds("million-categories") / seconds("thousand-categories")]
