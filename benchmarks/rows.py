"""Everything that is measured, and its target."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from . import figures, ours, peers, stages
from .harness import apart, isolated, publishing

SETUPS = {"Adam + EMA": {"optimizer": "adam"}, "default": {}, "SGD + EMA": {"optimizer": "sgd"}}
SMALL, LARGE = 1000, 10_000_000
UNTUNED = ("3-features", "1000-features", "17-digits", "varying-keys", "million-names", "50-classes")


class Race(NamedTuple):
    title: str
    examples: int  # of the dense workload; other shapes get about as many bytes
    ours: Callable  # from settings to a contestant
    peer_name: str
    peer: Callable
    targets: dict[str, float | None]  # the least ratio to the peer, by setup
    shapes: tuple[str, ...] = ("dense", "sparse")
    stages: Callable | None = None  # times our stages, `apart`, where a target is missed


class Figures(NamedTuple):
    examples: int
    measure: Callable
    limits: dict[str, float | None]  # the most that each value may be, by its name
    setups: tuple[str, ...] = ("default",)


def _stages(job, reads, **keywords):
    return partial(apart, job=job, reads=reads, **keywords)


def _file_race(title, suffix, peer_name, peer_suffix, adam, default):
    mine, peer = partial(isolated, ours.learn_file, suffix), isolated(peers.vw_file, peer_suffix)
    targets = {"Adam + EMA": adam, "default": default}
    return Race(title, 1_000_000, mine, peer_name, peer, targets, stages=_stages(stages.learn_file, suffix))


SPEED = {
    "kafka-fast": Race(
        "Kafka, confluent-kafka",
        1_000_000,
        partial(ours.kafka, kafka_client="confluent-kafka"),
        "confluent-kafka + orjson + VW",
        isolated(peers.vw_kafka, "kafka"),
        {"Adam + EMA": 6, "default": 3},
        stages=_stages(stages.learn_topic, "kafka", kafka_client="confluent-kafka"),
    ),
    "kafka-python": Race(
        "Kafka, kafka-python",
        80_000,
        partial(ours.kafka, kafka_client="kafka-python"),
        "kafka-python + json + River",
        isolated(peers.river_kafka, "kafka"),
        {"Adam + EMA": 4, "default": 3},
        stages=_stages(stages.learn_topic, "kafka", kafka_client="kafka-python"),
    ),
    "jsonl": _file_race("JSON Lines file", "jsonl", "VW --json", "jsonl", 2, 1),
    "csv": _file_race("CSV file", "csv", "VW text", "vw", 2, None),
    "parquet": _file_race("Parquet file", "parquet", "VW text", "vw", 2, None),
    "learn-many": Race(
        "learn_many",
        1_000_000,
        partial(isolated, ours.learn_many, "arrays"),
        "SGDClassifier.partial_fit",
        isolated(peers.scikit_learn, "arrays"),
        {"SGD + EMA": 2, "Adam + EMA": None, "default": None},
        stages=_stages(stages.learn_many, "arrays"),
    ),
    "one-by-one": Race(
        "predict_one + learn_one",
        80_000,
        partial(isolated, ours.one_by_one),
        "River",
        isolated(peers.river_one_by_one),
        {"Adam + EMA": 4, "default": 2},
    ),
    "predict": Race(
        "POST /predict",
        2000,
        ours.predict,
        "FastAPI + uvicorn + River",
        peers.fastapi,
        {"Adam + EMA": 3, "default": 3},
    ),
}

OTHERS = {
    "shapes": SPEED["jsonl"]._replace(shapes=UNTUNED, examples=500_000),
    "predict-file": Race(
        "predict FILE",
        500_000,
        partial(isolated, ours.predict_file, "jsonl"),
        "VW --json --testonly",
        isolated(peers.vw_predict, "jsonl"),
        {"Adam + EMA": 2, "default": 1},
        stages=_stages(stages.predict_file, "jsonl"),
    ),
    "predict-many": Race(
        "predict_proba_many",
        1_000_000,
        partial(isolated, ours.predict_many, "arrays"),
        "SGDClassifier.predict_proba",
        isolated(peers.scikit_learn, "arrays", predicting=True),
        {"SGD + EMA": 2},
        stages=_stages(stages.predict_many, "arrays"),
    ),
    "feed": Race(
        "feed",
        1_000_000,
        lambda: publishing(ours.feed),
        "a loop on confluent-kafka",
        publishing(peers.producer),
        {"default": 2},
        ("dense",),
    ),
    "network": Race(
        "JSON Lines file, 32 hidden units",
        250_000,
        partial(isolated, ours.learn_file, "jsonl", hidden=32),
        "VW --json --nn 32",
        isolated(peers.vw_file, "jsonl", arguments=["--nn=32"]),
        {"Adam + EMA": 2, "default": 1},
        stages=_stages(stages.learn_file, "jsonl", hidden=(32,)),
    ),
    "checkpoint": Race(
        "Save and load",
        100_000,
        partial(isolated, ours.save_and_load, "jsonl"),
        "VW",
        isolated(peers.vw_save_and_load, "jsonl"),
        {"Adam + EMA": 2, "default": None},
        ("million-categories",),
    ),
    **{
        f"{name}-1k": SPEED[name]._replace(examples=SMALL, shapes=("dense",), stages=None)
        for name in ("jsonl", "csv", "parquet", "learn-many", "one-by-one")
    },
    **{
        f"{name}-10m": SPEED[name]._replace(
            examples=LARGE,
            shapes=("dense",),
            targets={setup: target for setup, target in SPEED[name].targets.items() if target},
        )
        for name in ("kafka-fast", "jsonl", "csv", "parquet", "learn-many")
    },
    "latency": Figures(
        2_000_000,
        figures.latency,
        {
            "/predict at 2,000/s while catching up, median (ms)": None,
            "/predict at 2,000/s while catching up, p99 (ms)": 10,
            "Examples learned per second meanwhile": None,
        },
    ),
    "freshness": Figures(
        400,
        figures.freshness,
        {"Produced to predicted, median (ms)": None, "Produced to predicted, p99 (ms)": 50},
    ),
    "startup": Figures(
        0, figures.startup, {"Ready, no compile cache (s)": 20, "Ready, warm cache (s)": 2, "--help (s)": 0.3}
    ),
    "memory": Figures(
        10_000_000,
        figures.memory,
        {"Peak resident memory (MB)": 400, "Peak of the run over peak of its first tenth": 1.1},
    ),
    "page": Figures(2_000_000, figures.page, {"Throughput lost to a page and a scrape each second (%)": 3}),
    "features": Figures(
        1_000_000,
        figures.features,
        {
            "Time with a million features over a thousand": 2,
            "Saving a million features (s)": None,
            "Loading them (s)": None,
            "Only hashing, writing, reading and hashing as many bytes (s)": None,
            "Their checkpoint (MB)": None,
        },
        ("Adam + EMA", "default"),
    ),
}
