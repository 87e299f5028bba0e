"""What two readers on Ray gain, and what a record then costs the learner: `python -m benchmarks.scale`."""

import argparse
import os
import statistics
import time
from collections import defaultdict
from typing import NamedTuple

import psutil

from tests.fixtures.ray_cluster import RayCluster

from .harness import Lab
from .workloads import Workload

PARTITIONS = 4  # so that two readers get the same work
SCRAPE_SECONDS = 0.5  # scrapes count against the learner
TARGET_NS = 200
ADAM = "Adam + EMA"
MODELS = {ADAM: {"optimizer": "adam", "average": "ema"}, "default": {}}


class Row(NamedTuple):
    model: str
    client: str
    readers: int


class Figures(NamedTuple):
    rate: float
    # CPU time for each record, in nanoseconds, with all the threads of each process:
    learner: float
    raylet: float  # Ray's process beside the learner, which receives the parcels
    readers: float


PLAIN, SPREAD = Row(ADAM, "kafka-python", 0), Row(ADAM, "kafka-python", 2)
FAST, DEFAULT = Row(ADAM, "confluent-kafka", 2), Row("default", "confluent-kafka", 2)


def measure(lab, workload, topic, cluster, row, seconds):
    """A stretch in the middle of a backlog, while every reader has work."""
    settings = {"kafka": lab.broker().address, "topic": topic, "kafka_client": row.client} | MODELS[row.model]
    if row.readers:
        settings |= {"env": cluster.env, "ray": cluster.address, "readers": row.readers}
    with lab.service(workload, **settings) as service:

        def under_way():
            lag = service.model()["lag"]
            behind = [sum(lag.get(str(p), workload.count) for p in range(r, PARTITIONS, 2)) for r in (0, 1)]
            time.sleep(0.1)
            return (max if row.readers else min)(behind) < workload.count / 2 - 50_000

        service.wait_until(under_way)
        groups = [[psutil.Process(service.process.pid)], [], []]
        if row.readers:
            groups[1:] = [cluster.head], cluster.readers(cluster.other)

        def sample():
            examples = service.metric("online_sgd_examples_total")
            cpu = [sum(sum(process.cpu_times()[:2]) for process in group) for group in groups]
            return time.perf_counter(), examples, *cpu

        first = last = sample()
        while last[0] < first[0] + seconds and last[1] < 0.75 * workload.count:
            time.sleep(SCRAPE_SECONDS)
            last = sample()
    if last[1] >= workload.count or last is first:
        raise RuntimeError("the backlog ran out; raise --examples")
    elapsed, examples, *cpu = (after - before for before, after in zip(first, last, strict=True))
    return Figures(examples / elapsed, *(1e9 * spent / examples for spent in cpu))


def table(header, lines):
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *lines))


def report(rounds):
    medians = {row: Figures(*map(statistics.median, zip(*runs, strict=True))) for row, runs in rounds.items()}
    measured = [
        [row.model, row.client, str(row.readers), *(f"{figure:,.0f}" if figure else "" for figure in figures)]
        for row, figures in medians.items()
    ]
    projected = []
    for row, costs in medians.items():
        if row.readers:
            ceiling = 1e9 / max(costs.learner, costs.raylet)
            rates = [min(count * 1e9 / costs.readers, ceiling) for count in (16, 64)]
            projected.append([row.model, row.client, *(f"{rate / 1e6:.2f}M" for rate in (*rates, ceiling))])
    gains = [ours.rate / plain.rate for ours, plain in zip(rounds[SPREAD], rounds[PLAIN], strict=True)]
    return "\n\n".join(
        [
            table(["Model", "Client", "Readers", "Records/s", "L, ns", "T, ns", "R, ns"], measured),
            "CPU time for each record: L of the learner, T of Ray's process on its node, R of the readers.",
            f"Two kafka-python readers: {statistics.median(gains):.2f} times the plain run "
            f"({min(gains):.2f} to {max(gains):.2f}; target: over 1).",
            f"L with {ADAM}: {medians[FAST].learner:,.0f} ns with confluent-kafka readers, and "
            f"{medians[SPREAD].learner:,.0f} ns with kafka-python (target: at most {TARGET_NS}).",
            "A projection, in records/s:",
            table(["Model", "Client", "16 readers", "64 readers", "Ceiling"], projected),
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=5_000_000, help="dense records in the backlog")
    parser.add_argument("--seconds", type=float, default=5, help="the longest that a run is timed for")
    parser.add_argument("--repeats", type=int, default=3, help="rounds of the two kafka-python rows")
    arguments = parser.parse_args()
    began, rounds = time.perf_counter(), defaultdict(list)
    # The learner's node has no CPU to offer, so every parcel crosses from the other.
    with Lab(0) as lab, RayCluster(head_cpus=0, other_cpus=2) as cluster:
        workload = Workload("dense", arguments.examples, lab.folder)
        topic = lab.broker().create_topic(partitions=PARTITIONS)
        lab.broker().produce(topic, workload.messages())
        pairs = [[PLAIN, SPREAD][:: -1 if turn % 2 else 1] for turn in range(arguments.repeats)]
        for row in [*(row for pair in pairs for row in pair), FAST, DEFAULT]:
            rounds[row].append(measure(lab, workload, topic, cluster, row, arguments.seconds))
    seconds = time.perf_counter() - began
    print(f"{report(rounds)}\n\n{os.cpu_count()} cores; the benchmark took {seconds:.0f} s.")


if __name__ == "__main__":
    main()
