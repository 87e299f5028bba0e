"""What limits a job: the CPU time of each of its stages, run in turn on one thread."""

import os
import pickle
import time
from collections import Counter
from contextlib import closing
from typing import NamedTuple

from .harness import PARTITIONS, check_count


class Stages(NamedTuple):
    """Nanoseconds for one example."""

    read: float  # the file or the client; for CSV and Parquet, pyarrow's parsing
    decode: float
    model: float
    shared: bool = False  # whether the model has members to share between cores

    @property
    def limit(self):
        """Examples a second. One member takes them in order, so on one core; the rest may use any."""
        total = self.read + self.decode + self.model
        return 1e9 / max(0 if self.shared else self.model, total / os.cpu_count())


class Clock:
    """What is not timed as a stage is charged to the `rest`, and so is the work of other threads."""

    def __init__(self, rest):
        self.rest, self.spent, self.start = rest, Counter(), time.process_time()

    def __call__(self, stage, function, *arguments):
        start = time.thread_time()
        result = function(*arguments)
        self.spent[stage] += time.thread_time() - start
        return result

    def stages(self, workload, model):
        self.spent[self.rest] = time.process_time() - self.start - self.spent.total()
        times = (1e9 * self.spent[stage] / workload.count for stage in ("read", "decode", "model"))
        return Stages(*times, shared=len(model.learner.members) > 1)


def _model(workload, **settings):
    """One that keeps to the thread that calls it."""
    import numba

    from online_sgd import Model

    numba.config.NUMBA_NUM_THREADS = 1
    return Model(workload.task, **settings)


def _batches(path, model, clock, labelled):
    from online_sgd.features.decoder import Decoder
    from online_sgd.services.files.reader import Reader
    from online_sgd.services.files.roles import Roles
    from online_sgd.services.files.settings import FileSettings

    decoder = Decoder(model.settings, labelled)
    decode = decoder.lines if path.suffix == ".jsonl" else decoder.table
    with Reader(path, FileSettings(), Roles.of(dict(model.settings), labelled)) as reader:
        for read in reader.format.pieces(0):
            yield clock("decode", decode, read().content)


def _learn_file(workload, path, **settings):
    clock, model = Clock("read"), _model(workload, target="_label", **settings)
    for batch in _batches(path, model, clock, True):
        clock("model", model.learn, batch)
    check_count(clock("model", model.summary)["examples"], workload)
    return model, clock.stages(workload, model)


def learn_file(workload, path, **settings):
    return _learn_file(workload, path, **settings)[1]


def predict_file(workload, path, **settings):
    from online_sgd.replies import lines

    model, clock = _learn_file(workload, path, **settings)[0], Clock("read")
    for batch in _batches(path, model, clock, False):
        clock("model", lambda batch: lines(model.predict(batch)), batch)
    return clock.stages(workload, model)


def _arrays(workload, path, learning, **settings):
    from online_sgd import frames
    from online_sgd.features.decoder import Decoder

    model, (X, y) = _model(workload, **settings), pickle.loads(path.read_bytes())
    if not learning:
        model.learn_many(X, y)
    clock = Clock("decode")
    for _, batch in frames.batches(Decoder(model.settings, learning), X, y=y if learning else None):
        clock("model", model.learn if learning else model.learner.serve, batch)
    return clock.stages(workload, model)


def learn_many(workload, path, **settings):
    return _arrays(workload, path, True, **settings)


def predict_many(workload, path, **settings):
    return _arrays(workload, path, False, **settings)


def learn_topic(workload, kafka, topic, kafka_client, **settings):
    """The broker's own time is left out, though it shares the cores."""
    from online_sgd.features.decoder import Decoder
    from online_sgd.services.sources.kafka.client import choose
    from online_sgd.services.sources.kafka.settings import KafkaSettings

    options = KafkaSettings(kafka=kafka, topic=topic, kafka_client=kafka_client)
    starts = {(topic, number): 0 for number in range(PARTITIONS)}
    model = _model(workload, **settings)
    clock, decoder = Clock("read"), Decoder(model.settings)
    with closing(choose(options).Reader(options, starts)) as reader:
        while model.examples < workload.count:
            clock("model", model.learn, clock("decode", decoder.messages, reader.fetch(1000, 1).values))
        return clock.stages(workload, model)
