"""Matrices of numbers as batches, with no Python object for each number."""

from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from . import limits
from .compiled.struct import Array
from .features.batch import RECORD, Batch
from .features.decoder import Decoder

ENTRY = np.dtype([("uint32", "u1"), ("column", ">u4"), ("float64", "u1"), ("value", ">f8")])  # in MessagePack


def dense(decoder: Decoder, X: Array, y: Array | None) -> Batch | None:
    """Decode one record for each distinct label, and give it each row's numbers, if they are plain."""
    regression, count = decoder.settings.task == "regression", len(X)
    if not _is_plain(X, "iuf") or (regression and y is not None and not _is_plain(y, "biuf")):
        return None
    labels, codes = [0], np.zeros(count, np.int32)
    if y is not None and not regression:
        coded = pa.array(y).dictionary_encode()
        labels, codes = coded.dictionary.to_pylist(), coded.indices.to_numpy()
    probe = [0.5 + place for place in range(X.shape[1])]
    batch = decoder.objects([{"x": probe, "y": label} for label in labels])
    if len(batch) < len(labels) or batch.values[: batch.records["size"][0]].tolist() != [1, *probe]:
        return None
    values = np.empty((count, 1 + X.shape[1]))
    values[:, 0], values[:, 1:] = 1, X
    records = batch.records.view(np.uint8).reshape(len(labels), -1).take(codes, 0).reshape(-1).view(RECORD)
    records["message"], records["value"] = np.arange(count), np.arange(0, values.size, values.shape[1])
    if regression and y is not None:
        records["label"], batch.labels = np.arange(count), y.astype(float)
    batch.records, batch.values, batch.count = records, values.reshape(-1), count
    return batch


def _is_plain(numbers: Array, kinds: str) -> bool:
    if not numbers.size or numbers.dtype.kind not in kinds:
        return False
    return float(numbers.min()) >= -limits.MAGNITUDE and float(numbers.max()) <= limits.MAGNITUDE


def sparse_rows(X: Any) -> list[Any]:
    """Each row of a CSR matrix, as a dict of its stored entries or as what packs like one."""
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    bounds = list(pairwise(X.indptr.tolist()))
    if X.dtype.kind != "f" or X.shape[1] > 2**32:
        columns, values = X.indices.tolist(), X.data.tolist()
        return [dict(zip(columns[a:b], values[a:b], strict=True)) for a, b in bounds]
    entries, size = np.empty(X.nnz, ENTRY), ENTRY.itemsize
    entries["uint32"], entries["column"], entries["float64"], entries["value"] = 0xCE, X.indices, 0xCB, X.data
    packed = entries.tobytes()
    return [msgspec.Raw(b"\xdf" + (b - a).to_bytes(4) + packed[size * a : size * b]) for a, b in bounds]
