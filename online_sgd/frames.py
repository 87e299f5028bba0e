"""Arrays, sparse matrices, data frames and lists as batches. Each row means what it would to `learn_one`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from . import limits
from .features.batch import RECORD, Batch
from .features.decoder import Decoder

ROWS = 8192


def batches(decoder: Decoder, X: Any, **others: Any) -> Iterator[tuple[int, Batch]]:
    """Each batch with the number of its first row. `others` are the columns "y" and "weight", or None."""
    others = {name: _column(values) for name, values in others.items() if values is not None}
    features = _features(X)
    count = features.shape[0] if hasattr(features, "shape") else len(features)
    for name, values in others.items():
        if len(values) != count:
            raise ValueError(f"X has {count} rows, but {name} has {len(values)}")
    for first in range(0, count, ROWS):
        part = slice(first, first + ROWS)
        yield first, _decode(decoder, features[part], {name: values[part] for name, values in others.items()})


def _column(values: Any) -> Any:
    return np.array(values, object) if isinstance(values, list | tuple) else np.asarray(values)


def _features(X: Any) -> Any:
    if hasattr(X, "tocsr"):
        return X.tocsr()
    if hasattr(X, "iloc"):  # pandas, whose index is no feature
        if X.ndim < 2:
            raise ValueError("X is a Series, and needs a row for each example: pass a DataFrame")
        try:
            return pa.table({str(name): pa.array(column, from_pandas=True) for name, column in X.items()})
        except (pa.ArrowException, OverflowError, TypeError):  # a column of mixed kinds
            return X.to_dict("records")
    if isinstance(X, dict):  # of columns
        return pa.table(X)
    if hasattr(X, "__arrow_c_stream__"):
        return pa.table(X)
    if isinstance(X, np.ndarray):
        if X.ndim < 2:
            raise ValueError(f"X has the shape {X.shape}, and needs a row for each example")
        return np.asarray(X)  # a row of np.matrix would still have two axes
    return X


def _matrix(decoder: Decoder, X: Any, others: dict[str, Any]) -> Batch | None:
    """Decode one record for each distinct label, and give it each row's numbers, if they are plain."""
    settings, count = decoder.settings, len(X)
    if X.ndim != 2 or X.dtype.kind not in "iuf" or not X.size or "weight" in others:
        return None
    y, codes = others.get("y", np.zeros(count)), np.zeros(count, np.int32)
    labels = [y[0]]
    if "y" in others and settings.task != "regression":
        coded = pa.array(y).dictionary_encode()
        labels, codes = coded.dictionary.to_pylist(), coded.indices.to_numpy()
    values = np.ones((count, 1 + X.shape[1]))
    values[:, 1:] = X
    numbers = (values, y) if settings.task == "regression" else (values,)
    if not all(
        a.dtype.kind != "U" and -limits.MAGNITUDE <= a.min() <= a.max() <= limits.MAGNITUDE for a in numbers
    ):
        return None
    probe = [0.5 + place for place in range(X.shape[1])]
    batch = decoder.objects([{"x": probe, "y": label} for label in labels])
    if len(batch) < len(labels) or batch.values[: batch.records["size"][0]].tolist() != [1, *probe]:
        return None
    records = batch.records.view(np.uint8).reshape(len(labels), -1).take(codes, 0).reshape(-1).view(RECORD)
    records["message"], records["value"] = np.arange(count), np.arange(0, values.size, values.shape[1])
    if settings.task == "regression":
        records["label"], batch.labels = np.arange(count), y.astype(float)
    batch.records, batch.values, batch.count = records, values.reshape(-1), count
    return batch


def _decode(decoder: Decoder, X: Any, others: dict[str, Any]) -> Batch:
    simple = all(values.ndim == 1 and values.dtype.kind in "biufU" for values in others.values())
    if isinstance(X, np.ndarray) and simple and (batch := _matrix(decoder, X, others)):
        return batch
    if isinstance(X, pa.Table):
        if simple and X.num_columns:
            x = X.to_struct_array().combine_chunks()
            return decoder.table(pa.record_batch({"x": x, **others}))
        X = X.to_pylist()
    elif hasattr(X, "indptr"):  # a row is a dict of its stored entries
        X = X.tocoo().tocsr()  # sums any duplicates
        names, values = X.indices.tolist(), X.data.tolist()
        X = [
            dict(zip(names[a:b], values[a:b], strict=True))
            for a, b in zip(X.indptr, X.indptr[1:], strict=False)
        ]
    return decoder.objects(
        [dict(zip(("x", *others), row, strict=True)) for row in zip(X, *others.values(), strict=True)]
    )
