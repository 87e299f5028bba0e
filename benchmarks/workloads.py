"""Seeded streams, and each of them in the formats that the contestants read."""

import csv
import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

# A longer stream repeats its first block, so that ten million examples take seconds to write.
BLOCK = 100_000
FIELDS = 10  # of each record, in the shapes that count distinct features


def numbers(random, count, width=20, digits=4):
    values = random.normal(size=(count, width))
    names = [f"f{index:02}" for index in range(width)]
    rows = (values.round(digits) if digits else values).tolist()
    return [dict(zip(names, row, strict=True)) for row in rows]


def sparse(random, count):
    """Like a click log: 26 categories of 10 to 100,000 values, a few of which are common."""
    records = numbers(random, count, 13)
    for column, size in enumerate(np.geomspace(10, 100_000, 26).astype(int)):
        name = f"c{column:02}"
        for x, value in zip(records, (random.zipf(1.2, count) % size).tolist(), strict=True):
            x[name] = f"v{value:05x}"
    return records


def varying_keys(random, count):
    """One key that is always there, then 10 to 19 of 99 others, in any order."""
    names = [f"f{index:02}" for index in range(100)]
    records = []
    for x in numbers(random, count):
        keys = [0, *random.permutation(99)[: random.integers(10, 20)] + 1]
        records.append(dict(zip(map(names.__getitem__, keys), x.values(), strict=False)))
    return records


def distinct(random, count, total, feature):
    """Goes through `total` features in a random order, and so has met them all after one block."""
    order = cycle(random.permutation(total).tolist())
    return [x | dict(feature(next(order), i) for i in range(FIELDS)) for x in numbers(random, count, 1)]


def _name(number, _):
    return f"n{number:06}", 1.5


def _category(number, place):
    return f"c{place}", f"v{number:06}"


class Shape(NamedTuple):
    records: Callable
    size: float = 1  # the cost of one record beside a dense one; longer records come in smaller numbers
    classes: int = 2


SHAPES = {
    "dense": Shape(numbers),
    "sparse": Shape(sparse, size=2),
    "3-features": Shape(partial(numbers, width=3), size=0.25),
    "1000-features": Shape(partial(numbers, width=1000), size=50),
    "17-digits": Shape(partial(numbers, digits=None), size=2),
    "varying-keys": Shape(varying_keys),
    "million-names": Shape(partial(distinct, total=10**6, feature=_name)),
    "50-classes": Shape(numbers, size=4, classes=50),
    "thousand-categories": Shape(partial(distinct, total=1000, feature=_category)),
    "million-categories": Shape(partial(distinct, total=10**6, feature=_category)),
}


@cache
def _block(shape, count):
    make, _, classes = SHAPES[shape]
    random = np.random.default_rng(0)
    records = make(random, count)
    scores = np.array([x["f00"] + x.get("f01", 0) / 2 for x in records]) + random.normal(0, 0.5, count)
    labels = np.searchsorted(np.quantile(scores, np.arange(1, classes) / classes), scores)
    return list(zip(records, labels.tolist(), strict=True))


def vw_line(x, label):
    features = [f"{name}={value}" if type(value) is str else f"{name}:{value}" for name, value in x.items()]
    return f"{label} | {' '.join(features)}"


@dataclass(frozen=True)
class Workload:
    shape: str
    count: int
    folder: Path

    @property
    def classes(self):
        return SHAPES[self.shape].classes

    @property
    def task(self):
        return "binary" if self.classes == 2 else "multiclass"

    def vw_label(self, y):
        """VW wants -1 and 1, or classes from 1. Files carry these labels for both sides."""
        return 2 * y - 1 if self.classes == 2 else y + 1

    def block(self):
        """The distinct (x, y) pairs."""
        return _block(self.shape, min(self.count, int(BLOCK / max(1, SHAPES[self.shape].size))))

    def record(self):
        return _block(self.shape, 1)[0][0]

    def repeated(self, items):
        return islice(cycle(items), self.count)

    def messages(self):
        return self.repeated([orjson.dumps({"x": x, "y": y}) for x, y in self.block()])

    def file(self, suffix):
        """Files are flat, with the label in `_label`, which is the one layout that VW's JSON shares."""
        path = self.folder / f"{self.shape}-{self.count}.{suffix}"
        if not path.exists():
            self._write(path, suffix)
        return path

    def _write(self, path, suffix):
        import pyarrow.csv
        import pyarrow.parquet

        if suffix == "arrays":
            path.write_bytes(pickle.dumps(self._arrays()))
            return
        if suffix == "parquet":
            options = pyarrow.csv.ConvertOptions(strings_can_be_null=True)
            pyarrow.parquet.write_table(pyarrow.csv.read_csv(self.file("csv"), convert_options=options), path)
            return
        header = b""
        if suffix == "vw":
            lines = [f"{vw_line(x, self.vw_label(y))}\n".encode() for x, y in self.block()]
        elif suffix == "jsonl":
            lines = [orjson.dumps({"_label": self.vw_label(y)} | x) + b"\n" for x, y in self.block()]
        else:
            header, *lines = self._csv().splitlines(keepends=True)
        with path.open("wb") as file:
            file.write(header)
            file.writelines(self.repeated(lines))

    def _csv(self):
        text = io.StringIO()
        names = dict.fromkeys(name for x, _ in self.block() for name in x)
        writer = csv.DictWriter(text, ["_label", *names], lineterminator="\n")
        writer.writeheader()
        writer.writerows({"_label": self.vw_label(y)} | x for x, y in self.block())
        return text.getvalue().encode()

    def _arrays(self):
        """X and y. X is a CSR matrix where records lack some feature, with categories one-hot."""
        from sklearn.feature_extraction import DictVectorizer

        records, labels = zip(*self.block(), strict=True)
        matrix = DictVectorizer().fit_transform(records)
        matrix = matrix.toarray() if matrix.nnz == np.prod(matrix.shape) else matrix
        rows = np.arange(self.count) % len(records)
        return matrix[rows], np.array(labels)[rows]
