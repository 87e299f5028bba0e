"""What the join costs: throughput beside the plain path, memory, and predictions during a checkpoint."""

import argparse
import multiprocessing
import re
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import orjson
import psutil

from online_sgd import Model
from online_sgd.features.decoder import Decoder
from online_sgd.features.halves import STAMP
from online_sgd.services.served import Served
from online_sgd.services.state import State, load

from .harness import Lab
from .workloads import SHAPES, Workload

PER_SECOND, WINDOW, CLICKS = 1000, 20, 0.02
START = 1_700_000_000
MESSAGES = 500  # in a batch
DISTINCT = 100_000
JOINS = {
    "plain": {},
    "default label": {"join_seconds": WINDOW, "default_label": 0},
    "every label": {"join_seconds": WINDOW},
}


def events(shape, count, mode):
    """Each message with its time and whether it is a label. Labels come up to a window late."""
    random = np.random.default_rng(0)
    xs = [orjson.dumps(x) for x in SHAPES[shape].records(random, min(count, DISTINCT))]
    labels, delays = (random.random(count) < CLICKS).tolist(), random.uniform(0, WINDOW, count).tolist()
    found = []
    for number, label, delay in zip(range(count), labels, delays, strict=True):
        at, x = START + number / PER_SECOND, xs[number % len(xs)]
        if mode == "plain":
            found.append((at, False, b'{"x":%b,"y":%d}' % (x, label)))
            continue
        found.append((at, False, b'{"id":%d,"x":%b}' % (number, x)))
        if label or mode == "every label":
            found.append((at + delay, True, b'{"id":%d,"y":%d}' % (number, label)))
    return sorted(found)


def library_rate(stream, count, **settings):
    """Examples a second of CPU time, from JSON messages to learned."""
    model = Model("binary", **settings)
    decoder = Decoder(model.settings)
    parts = [stream[start : start + MESSAGES] for start in range(0, len(stream), MESSAGES)]
    batches = [([m for *_, m in part], np.array([(at, 0) for at, *_ in part], STAMP)) for part in parts]
    began = time.process_time()
    for messages, stamps in batches:
        model.learn(decoder.messages(messages, stamps))
    seconds = time.process_time() - began
    # An example that is still pending has not been paid for, so it does not count.
    assert model.examples >= count - WINDOW * PER_SECOND - 1
    return model.examples / seconds


def kafka_rate(lab, count, topics, **settings):
    """Examples a second of `online-sgd run` on a backlog, from the first that it learns."""
    workload = Workload("dense", count, lab.folder)
    with lab.service(workload, kafka=lab.broker().address, **topics, **settings) as service:
        marks = []
        while not marks or marks[-1][1] < count - WINDOW * PER_SECOND - 1:
            time.sleep(0.05)
            if learned := service.metric("online_sgd_examples_total"):
                marks.append((time.perf_counter(), learned))
    return (marks[-1][1] - marks[0][1]) / (marks[-1][0] - marks[0][0])


def publish(broker, stream):
    names = [broker.create_topic(partitions=3, config={"retention.ms": "-1"}) for _ in range(2)]
    producer = broker.producer(queue_buffering_max_messages=0)
    for number, (at, label, message) in enumerate(stream):
        producer.produce(names[label], message, partition=number % 3, timestamp=int(1000 * at))
    producer.flush()
    return {"topic": names[0]} | ({"label_topic": names[1]} if any(label for _, label, _ in stream) else {})


def compare(name, rate, modes, repeats):
    rounds = [{mode: rate(mode) for mode in modes} for _ in range(repeats)]
    for mode in modes[1:]:
        plain, joined = (statistics.median(rates[key] for rates in rounds) for key in ("plain", mode))
        ratio = statistics.median(rates[mode] / rates["plain"] for rates in rounds)
        print(f"| {name}, {mode} | {plain:,.0f} | {joined:,.0f} | {ratio:.2f} |", flush=True)


def throughput(options):
    print("| Examples a second | Plain | Joined | Ratio |\n| --- | --- | --- | --- |")
    for shape in ("dense", "sparse"):
        count = int(options.examples / SHAPES[shape].size)
        streams = {mode: events(shape, count, mode) for mode in JOINS}
        for optimizer in ("adam", "auto"):

            def rate(mode, streams=streams, count=count, optimizer=optimizer):
                return library_rate(streams[mode], count, optimizer=optimizer, **JOINS[mode])

            for mode in JOINS:  # compile
                library_rate(streams[mode][:2000], 0, optimizer=optimizer, **JOINS[mode])
            compare(f"Library, {shape}, {optimizer}", rate, list(JOINS), options.repeats)


def kafka(options):
    count, modes = 3 * options.examples, ["plain", "default label"]
    with Lab(0) as lab:
        topics = {mode: publish(lab.broker(), events("dense", count, mode)) for mode in modes}

        def rate(mode):
            return kafka_rate(lab, count, topics[mode], optimizer="adam", **JOINS[mode])

        compare("Kafka, dense, adam", rate, modes, options.repeats)


def worst_wait(served, work):
    """The work's seconds, and the longest that a client asking each millisecond was kept waiting."""
    worker, worst = threading.Thread(target=work), 0.0
    began = last = time.perf_counter()
    worker.start()
    while worker.is_alive():
        time.sleep(0.001)
        served.answer(b'{"x": {"f00": 1}}')
        worst, last = max(worst, time.perf_counter() - last - 0.001), time.perf_counter()
    return last - began, 1000 * worst


def hold(count, folder):
    sys.setswitchinterval(0.0002)  # as in the service
    served = Served(Model("binary", optimizer="adam", join_seconds=1e6, default_label=0))
    served.warm()
    decoder, messages = Decoder(served.model.settings), Path(folder, "features").read_bytes().splitlines()
    for first in range(0, count, MESSAGES):
        batch = decoder.messages(messages[first % DISTINCT : first % DISTINCT + min(MESSAGES, count - first)])
        batch.records["id"] = np.arange(first, first + len(batch))
        served.learn(batch)
    del messages
    join, resident = served.model.summary()["join"], psutil.Process().memory_info().rss
    assert join["pending"] == count, join
    with State(Path(folder, "state")) as state:
        seconds, worst = worst_wait(served, lambda: state.save(served.copy(), {}))
    # Unlike getrusage, this leaves out the process that started ours.
    peak = 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    _, usual = worst_wait(served, lambda: time.sleep(seconds))
    print(f"\n{count:,} pending sparse examples take {join['bytes'] / count:.0f} bytes each.")
    print(f"The process holds {resident / 1e9:.2f} GB, and {peak / 1e9:.2f} GB at its peak.")
    print(f"A checkpoint takes {seconds:.1f} s.")
    print(f"A prediction waits up to {worst:.1f} ms during it, and {usual:.1f} ms in as long with none.")


def resume(folder):
    began = time.perf_counter()
    pending = load(Path(folder, "state")).model.summary()["join"]["pending"]
    print(f"Loading and checking {pending:,} takes {time.perf_counter() - began:.1f} s.")


def compile_all():
    """Here, so that the process that is measured does not hold a compiler's leavings."""
    model = Model("binary", optimizer="adam", join_seconds=1, default_label=0)
    model.warm()
    model.learn(Decoder(model.settings).objects([{"id": 1, "x": {"a": 1}}]))


def memory(options):
    with tempfile.TemporaryDirectory(prefix="online-sgd-join-") as folder:
        features = [message for _, label, message in events("sparse", DISTINCT, "default label") if not label]
        Path(folder, "features").write_bytes(b"\n".join(features))
        compile_all()
        for job in ((hold, options.pending, folder), (resume, folder)):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                fresh.submit(*job).result()


def main():
    parts = {part.__name__: part for part in (throughput, kafka, memory)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.join", description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument(
        "--examples", type=int, default=300_000, help="of a dense run; Kafka gets 3 times more"
    )
    parser.add_argument("--pending", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for name, part in parts.items():
        if options.only in (None, name):
            part(options)


if __name__ == "__main__":
    main()
