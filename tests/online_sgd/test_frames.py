from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from online_sgd import frames
from online_sgd.errors import BadRecordError
from tests.fixtures.streams import adam, digest

COUNT = 4200
rng = np.random.default_rng(0)
DENSE = rng.normal(size=(COUNT, 12)) * (rng.random((COUNT, 12)) < 0.5)
HOLED = np.where(DENSE == 0, np.nan, DENSE).astype(np.float32)
ROWS = [
    {
        "a": a or None,
        "n": k,
        "shop": (None, "x", "y")[k % 3],
        "on": a > 0,
        "at": datetime(2024, 1, 1 + k % 28, k % 24),
    }
    for k, a in enumerate(DENSE[:, 0].tolist())
]
TAGGED = [{**row, "tags": ["p", "q"][: row["n"] % 3]} for row in ROWS]
MIXED = [{**row, "shop": row["shop"] or 7} for row in ROWS]
STORED = [{k: value for k, value in enumerate(row) if value} for row in DENSE.tolist()]
CASES = {
    "numpy": (DENSE, DENSE.tolist()),
    "numpy with NaN": (np.asfortranarray(HOLED), HOLED.tolist()),
    "csr": (sparse.csr_matrix(DENSE), STORED),
    "csr of integers": (
        sparse.csr_array(DENSE.astype(int)),
        [{k: int(v) for k, v in row.items() if int(v)} for row in STORED],
    ),
    "coo": (sparse.coo_array(DENSE), STORED),
    "pandas": (pd.DataFrame(ROWS, index=range(COUNT, 0, -1)).astype({"shop": "category"}), ROWS),
    "pandas with lists": (pd.DataFrame(TAGGED).astype({"at": "M8[ns]", "a": "Float64"}), TAGGED),
    "pandas with mixed kinds": (pd.DataFrame(MIXED), MIXED),
    "polars": (pl.DataFrame(ROWS).cast({"shop": pl.Categorical}), ROWS),
    "polars with lists": (pl.DataFrame(TAGGED), TAGGED),
    "dicts": (ROWS, ROWS),
}
LABELS = {
    "regression": DENSE[:, 0],
    "binary": pd.Series(DENSE[:, 0] > 0),
    "multiclass": pl.Series(["u", "v", "w"] * 1400),
}


@pytest.fixture(autouse=True)
def several_batches(monkeypatch):
    monkeypatch.setattr(frames, "ROWS", 1400)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("task", LABELS)
@pytest.mark.parametrize("case", CASES)
def test_many_rows_give_what_one_at_a_time_gives(case, task, weighted):
    (X, rows), y, weights = CASES[case], LABELS[task], np.arange(COUNT) % 3 if weighted else np.ones(COUNT)
    many, one = adam(task), adam(task)
    many.learn_many(X, y, weights if weighted else None)
    for example in zip(rows, y, weights, strict=True):
        one.learn_one(*example)
    assert digest(many) == digest(one)
    assert many.predict_many(X).tolist() == [one.predict_one(x) for x in rows]
    if task != "regression":
        assert many.predict_proba_many(X)[-1].tolist() == list(one.predict_proba_one(rows[-1]).values())


def test_a_row_of_a_frame_keeps_its_names():
    model, frame = adam(), pd.DataFrame(ROWS[:50])
    model.learn_many(frame, DENSE[:50, 0])
    assert model.predict_one(frame.iloc[3]) == model.predict_one(ROWS[3])


def test_learning_stops_at_a_bad_row_and_names_it():
    model, y = adam(), DENSE[:, 0].copy()
    y[4100] = np.nan
    with pytest.raises(BadRecordError, match="row 4100"):
        model.learn_many(DENSE, y)
    assert model.examples == 4100
    with pytest.raises(ValueError, match="4200 rows, but y has 3"):
        model.learn_many(DENSE, y[:3])
