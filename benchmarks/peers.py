"""The peers, each set up in the fastest way found that does the same job: score an example, then learn it."""

import json
import multiprocessing
import pickle
import time
from contextlib import closing, contextmanager

import orjson

from . import load
from .harness import PARTITIONS, Run, check_count, timed


def _vw(workload, *arguments):
    from vowpalwabbit import Workspace

    classes = [] if workload.classes == 2 else [f"--oaa={workload.classes}"]
    return Workspace(arg_list=["--quiet", "--loss_function=logistic", *classes, *arguments])


def _has_categories(workload):
    return any(type(value) is str for value in workload.record().values())


def _vw_pass(workload, path, *arguments):
    """VW's own driver, which parses in one thread and learns in another. Python is not in the loop."""
    parser = ["--json", "--chain_hash"] if path.suffix == ".jsonl" else []
    vw = _vw(workload, *parser, "--data", str(path), *arguments)
    check_count(vw.get_weighted_examples(), workload)
    return vw


def vw_file(workload, path, arguments=()):
    start = time.perf_counter()
    vw = _vw_pass(workload, path, *arguments)
    seconds = time.perf_counter() - start
    vw.finish()
    return seconds


def vw_predict(workload, path):
    model, predictions = (str(path.with_suffix(suffix)) for suffix in (".model", ".predictions"))
    _vw_pass(workload, path, "--link=logistic").save(model)
    return vw_file(workload, path, ["--testonly", "--initial_regressor", model, "--predictions", predictions])


def vw_save_and_load(workload, path):
    """Four slots for each of a million features, since VW hashes them."""
    vw, model = _vw_pass(workload, path, "--bit_precision=22"), str(path.with_suffix(".model"))
    return timed(vw.save, model) + timed(_vw, workload, "--initial_regressor", model)


def producer(workload, path, kafka, topic):
    from confluent_kafka import Producer

    start, failures = time.perf_counter(), []
    config = {"bootstrap.servers": kafka, "enable.idempotence": True, "queue.buffering.max.messages": 0}
    config |= {"delivery.report.only.error": True, "on_delivery": lambda error, _: failures.append(error)}
    writer = Producer(config)
    with path.open("rb") as lines:
        for line in lines:
            writer.produce(topic, line[:-1])
    check_count(workload.count - writer.flush() - len(failures), workload)
    return time.perf_counter() - start


def vw_kafka(workload, kafka, topic):
    from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

    vw, categories, start = _vw(workload), _has_categories(workload), None
    labels = [str(workload.vw_label(y)) for y in range(workload.classes)]
    config = {"bootstrap.servers": kafka, "group.id": "peer", "enable.auto.commit": False}
    with closing(Consumer(config | {"fetch.queue.backoff.ms": 10})) as consumer:
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in range(PARTITIONS)])
        # consume waits for a full batch, so the last one asks only for what is left.
        while left := workload.count - int(vw.get_weighted_examples()):
            messages = consumer.consume(min(left, 1000), timeout=60)
            if not messages:
                break
            start = start or time.perf_counter()
            for message in messages:
                record = orjson.loads(message.value())
                x = record["x"]
                if categories:
                    x = [name + value if type(value) is str else (name, value) for name, value in x.items()]
                # Handing VW the features is faster than formatting a line for it to parse.
                example = vw.example({"x": x})
                example.set_label_string(labels[record["y"]])
                vw.learn(example)
                vw.finish_example(example)
        check_count(vw.get_weighted_examples(), workload)
        return time.perf_counter() - start


class River:
    """A scaler and a linear model, called directly: a Pipeline or OneHotEncoder would slow them."""

    def __init__(self, workload):
        from river import linear_model, optim, preprocessing

        kind = linear_model.LogisticRegression if workload.classes == 2 else linear_model.SoftmaxRegression
        self.categories = _has_categories(workload)
        # River's Adam visits every weight at every step, which with categories is a hundred times slower.
        self.model = kind(optimizer=optim.AdaGrad() if self.categories else optim.Adam())
        self.scaler = preprocessing.StandardScaler()

    def encode(self, x, learn):
        numbers = (
            {name: value for name, value in x.items() if type(value) is not str} if self.categories else x
        )
        if learn:
            self.scaler.learn_one(numbers)
        features = self.scaler.transform_one(numbers)
        if self.categories:
            features |= {name + value: 1.0 for name, value in x.items() if type(value) is str}
        return features

    def score_and_learn(self, x, y):
        features = self.encode(x, learn=True)
        self.model.predict_proba_one(features)
        self.model.learn_one(features, y)


def river_one_by_one(workload):
    river, examples = River(workload), workload.repeated(workload.block())
    start = time.perf_counter()
    for x, y in examples:
        river.score_and_learn(x, y)
    return time.perf_counter() - start


def river_kafka(workload, kafka, topic):
    from kafka import KafkaConsumer, TopicPartition

    river, done, start = River(workload), 0, None
    config = {"enable_auto_commit": False, "auto_offset_reset": "earliest", "max_poll_records": 5000}
    with closing(KafkaConsumer(bootstrap_servers=kafka, **config)) as consumer:
        consumer.assign([TopicPartition(topic, number) for number in range(PARTITIONS)])
        while done < workload.count and (partitions := consumer.poll(timeout_ms=60_000)):
            start = start or time.perf_counter()
            for messages in partitions.values():
                for message in messages:
                    record = json.loads(message.value)
                    river.score_and_learn(record["x"], record["y"])
                done += len(messages)
        check_count(done, workload)
        return time.perf_counter() - start


def scikit_learn(workload, path, predicting=False):
    from sklearn import config_context
    from sklearn.linear_model import SGDClassifier

    model = SGDClassifier("log_loss", penalty=None, average=True, shuffle=False)
    X, y = pickle.loads(path.read_bytes())
    with config_context(assume_finite=True):
        seconds = timed(model.partial_fit, X, y, classes=range(workload.classes))
        return timed(model.predict_proba, X) if predicting else seconds


def _serve_river(workload, port):
    import uvicorn
    from fastapi import FastAPI, Request, Response

    river, app = River(workload), FastAPI()
    for x, y in workload.repeated(workload.block()):
        river.score_and_learn(x, y)

    # async spares a thread hop, and orjson spares pydantic on the way in and out.
    @app.post("/predict")
    async def predict(request: Request):
        x = orjson.loads(await request.body())["x"]
        probabilities = river.model.predict_proba_one(river.encode(x, learn=False))
        reply = {"prediction": max(probabilities, key=probabilities.get), "probabilities": probabilities}
        return Response(orjson.dumps(reply, option=orjson.OPT_NON_STR_KEYS), media_type="application/json")

    uvicorn.run(app, port=port, loop="uvloop", http="httptools", log_level="error", proxy_headers=False)


@contextmanager
def fastapi(lab, workload):
    from tests.fixtures.service import free_port, wait_until

    port = free_port()
    server = multiprocessing.get_context("spawn").Process(target=_serve_river, args=(workload, port))
    server.start()
    try:
        startup = timed(wait_until, lambda: load.listens(port))
        yield lambda: Run(load.saturate(f"http://127.0.0.1:{port}", workload, lab.seconds), startup)
    finally:
        server.kill()
        server.join()
