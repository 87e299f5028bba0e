"""Arrays, sparse matrices, data frames and lists as batches. Each row means what it would to `learn_one`."""

import math
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa

from . import matrices
from .features.batch import Batch
from .features.decoder import Decoder

ROWS, CELLS = 8192, 1 << 17  # the most in a batch, though it has at least LEAST rows
LEAST = 256


def batches(decoder: Decoder, X: Any, **others: Any) -> Generator[tuple[int, Batch], None, None]:
    """Each batch with the number of its first row. `others` are the columns "y" and "weight", or None.

    Close it before the decoder is used again.
    """
    others = {name: _column(values) for name, values in others.items() if values is not None}
    features = _features(X)
    count = features.shape[0] if hasattr(features, "shape") else len(features)
    for name, values in others.items():
        if len(values) != count:
            raise ValueError(f"X has {count} rows, but {name} has {len(values)}")
    cells = features.nnz if hasattr(features, "nnz") else math.prod(getattr(features, "shape", [count]))
    rows = min(ROWS, max(LEAST, CELLS * count // max(cells, 1)))

    def decode(first: int) -> Batch:
        part = slice(first, first + rows)
        return _decode(decoder, features[part], {name: values[part] for name, values in others.items()})

    batch = decode(0)
    # The caller's work on one batch releases the GIL, so the next is decoded meanwhile.
    with ThreadPoolExecutor(1, "decode") as pool:
        for first in range(rows, count, rows):
            ahead = pool.submit(decode, first)
            yield first - rows, batch
            batch = ahead.result()
    yield max(count - 1, 0) // rows * rows, batch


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


def _decode(decoder: Decoder, X: Any, others: dict[str, Any]) -> Batch:
    simple = all(values.ndim == 1 and values.dtype.kind in "biufU" for values in others.values())
    if isinstance(X, pa.Table):
        if simple and X.num_columns:
            x = X.to_struct_array().combine_chunks()
            return decoder.table(pa.record_batch({"x": x, **others}))
        X = X.to_pylist()
    elif hasattr(X, "indptr"):
        X = matrices.sparse_rows(X)
    elif isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        if (
            simple
            and X.ndim == 2
            and "weight" not in others
            and (batch := matrices.dense(decoder, X, others.get("y")))
        ):
            return batch
        X = (X.astype(float) if X.dtype.kind == "f" else X).tolist()
    records = [{"x": x} for x in X]
    for name, values in others.items():
        for record, value in zip(records, values.tolist() if simple else values, strict=True):
            record[name] = value
    return decoder.objects(records)
