"""The model, as Python programs and the service use it."""

import copy
import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from . import replies, summary
from .compiled.struct import Array
from .drift import Drift
from .errors import BadRecordError
from .features import messages
from .features.batch import Batch, Reject
from .features.decoder import Decoder
from .join.stage import Join
from .learner import Learner
from .replies import Reply
from .settings import Settings
from .summary import Vitals

if TYPE_CHECKING:
    from .solvers.fitting import Solution


def _batches(decoder: Decoder, X: Any, **others: Any) -> AbstractContextManager[Iterator[tuple[int, Batch]]]:
    from . import frames  # late, since it imports pyarrow

    return closing(frames.batches(decoder, X, **others))


def _raise_first(rejects: list[Reject], first: int) -> None:
    if rejects:
        raise BadRecordError(f"row {first + rejects[0].index}: {rejects[0].detail}")


class Model:
    """Learns one example at a time. Takes the fields of `Settings` as keywords. Not thread-safe."""

    def __init__(self, task: str, **settings: Any) -> None:
        self.settings = Settings.read({"task": task, **settings})
        self.learner, self.drift = Learner(self.settings), Drift()
        self.fields = self.learner.fields
        waits = self.settings.join_seconds or self.settings.delay
        self.join = Join(self.settings, self.learner) if waits else None
        self.skipped = 0
        self._classes: dict[str, Any] = {}

    @property
    def examples(self) -> int:
        return self.learner.encoder.vocabulary.examples

    @property
    def classes(self) -> dict[str, Any]:
        """The name and value of each class of a multiclass model, in the order of its probabilities."""
        if len(self._classes) != self.learner.encoder.classes.count:
            self._classes = summary.classes(self.learner)
        return self._classes

    # One example at a time.

    def learn_one(self, x: Any, y: Any, weight: float = 1.0) -> None:
        """x is a dict or a list. A bad example raises BadRecordError, and changes nothing."""
        batch = self._examples.one({"x": x, "y": y} if weight == 1 else {"x": x, "y": y, "weight": weight})
        if rejects := self.learn(batch) if self.settings.delay else self.learner.learn(batch, 0, batch.count):
            raise BadRecordError(rejects[0].detail)

    def predict_one(self, x: Any) -> Any:
        """A number (or a list, for several outputs), 1 or 0, or a class (None before the first)."""
        return replies.prediction(self, self.learner.serve_one(self._questions.one({"x": x})))

    def predict_proba_one(self, x: Any) -> dict[Any, float]:
        served = self.learner.serve_one(self._questions.one({"x": x}))
        if self._task("predict_proba_one") == "binary":
            return {0: 1 - served[0], 1: served[0]}
        return dict(zip(self.classes.values(), served, strict=False))

    # Arrays and data frames.

    def learn_many(self, X: Any, y: Any, weights: Any = None) -> None:
        """`learn_one` for each row of an array, a sparse matrix, a data frame or a list, up to a bad one."""
        with _batches(self._examples, X, y=y, weight=weights) as batches:
            for first, batch in batches:
                bad = batch.rejects[:1]
                stop = int(np.searchsorted(batch.messages, bad[0].index)) if bad else batch.count
                learn = self.learn if self.settings.delay else partial(self.learner.learn, patience=1)
                _raise_first(learn(batch, 0, stop) or bad, first)

    def flush(self) -> None:
        """Learn the last rows, which `delay` still holds back."""
        for batch in self.join.flush(self.learner) if self.join else ():
            self.learn(batch)

    def fit(self, X: Any, y: Any, weights: Any = None, **options: Any) -> "Solution":
        """Forget all that was learned, and solve for these rows. Takes the fields of `SolverSettings`."""
        from .solvers.fitting import Fitting
        from .solvers.settings import SolverSettings

        fitting = Fitting(Model(**self.settings.own()), SolverSettings(**options))
        with _batches(self._examples, X, y=y, weight=weights) as batches:
            for first, batch in batches:
                _raise_first(batch.rejects or fitting.add(batch), first)
        solution = fitting.solve()
        vars(self).update(vars(fitting.model))
        if not solution.converged:
            warnings.warn(str(solution), RuntimeWarning, stacklevel=2)
        return solution

    def predict_many(self, X: Any) -> Array:
        served = self._serve_many(X)
        if self.settings.task == "regression":
            return served if served.shape[1] > 1 else served[:, 0]
        if self.settings.task == "binary":
            return np.where(served[:, 0] > self.settings.threshold, 1, 0)
        classes = [*self.classes.values()] or [None]
        values = np.array(classes, None if len(set(map(type, classes))) == 1 else object)
        return np.asarray(values[served.argmax(1)])

    def predict_proba_many(self, X: Any) -> Array:
        """A column for 0 and one for 1, or one for each of `classes`."""
        served = self._serve_many(X)
        binary = self._task("predict_proba_many") == "binary"
        return np.hstack([1 - served, served]) if binary else served[:, : len(self.classes)]

    def _serve_many(self, X: Any) -> Array:
        parts = [np.empty((0, self.learner.outputs))]
        with _batches(self._questions, X) as batches:
            for first, batch in batches:
                _raise_first(batch.rejects, first)
                parts.append(self.learner.serve(batch))
        return np.concatenate(parts)

    # Decoded batches, for the service.

    def learn(self, batch: Batch, start: int = 0, stop: int | None = None) -> list[Reject]:
        """Score and learn batch[start:stop], and return what the model refused. Can raise DivergedError."""
        stop = batch.count if stop is None else min(stop, batch.count)
        if not self.join:
            return self.learner.learn(batch, start, stop)
        if batch.joined:
            rejects = self.learner.learn(batch, start, stop)
        else:
            due = self.join.batches(self.learner, batch, start, stop)
            rejects = [reject for joined in due for reject in self.learner.learn(joined, 0, joined.count)]
        blamed = self.join.blame(rejects)
        self.skipped += len(rejects) - len(blamed)
        return blamed

    def due(self, batch: Batch) -> Iterable[Batch]:
        """The same work as short batches to `learn`, one by one. Other threads may predict between them."""
        return self.join.batches(self.learner, batch, 0, batch.count) if self.join else [batch]

    def predict(self, batch: Batch) -> list[Reply]:
        """The HTTP reply for each record."""
        return replies.build(self, self.learner.serve(batch).tolist())

    def answer(self, body: bytes) -> bytes:
        """The JSON reply to a JSON record, or to a list of them."""
        batch = self._requests.one(body, messages.pack_json)
        if batch.count == 1 and self._requests.single:
            return replies.encode(replies.build(self, [self.learner.serve_one(batch)])[0])
        return replies.encode(self.predict(batch))

    def _task(self, caller: str) -> str:
        if self.settings.task == "regression":
            raise TypeError(f"{caller} is for the binary and multiclass tasks")
        return self.settings.task

    @cached_property
    def _requests(self) -> Decoder:
        return Decoder(self.settings, labelled=False)

    @cached_property
    def _examples(self) -> Decoder:
        return Decoder(self.settings.for_python())

    @cached_property
    def _questions(self) -> Decoder:
        return Decoder(self.settings.for_python(), labelled=False)

    # What it has learned.

    def summary(self) -> dict[str, Any]:
        """What GET /model shows. It hashes the whole state."""
        return summary.describe(self)

    def vitals(self) -> Vitals:
        """What monitoring shows. It is cheap."""
        return summary.vitals(self)

    def warnings(self) -> list[str]:
        """What looks wrong with the data now. Each line stays the same while its cause lasts."""
        self.drift.watch(self.learner.metrics)
        drifts = [f"drift: the loss had risen by example {example}" for example in self.drift.found[-1:]]
        joins = self.join.warnings() if self.join else ()
        return [*self.fields.warnings(self.settings.categorical), *drifts, *joins]

    # Its life.

    def warm(self) -> None:
        """Compile, or load from the cache, all that learning and predicting will call."""
        twin = Model(**self.settings.own())
        for record in (b'{"x": {"a": 1}, "y": 1}', b"0"):
            batch = twin._examples.lines(record)
            twin.learner.learn(batch, 0, batch.count)
        twin.learner.recruit(self.learner.teams, 1)
        twin.learner.learn(Batch(), 0, 0)
        twin.learner.encoder.vocabulary.names.extend(np.zeros(0, np.uint8), 0, 0)
        if twin.join:
            twin.learn(Decoder(self.settings).objects([0]))
            twin.join.schedule.fill(0, Batch())
        twin.summary()

    def copy(self) -> Self:
        return self.glance().detach()

    def glance(self) -> Self:
        """A copy to read, which shares what waits for labels. It is quick however much does."""
        shared = (self.join, self.learner.mixture.ledger) if self.join else ()
        return copy.deepcopy(self, {id(part): part for part in shared})

    def detach(self) -> Self:
        """Make a whole copy of a glance, before the original learns more. It may predict meanwhile."""
        self.join, self.learner.mixture.ledger = copy.deepcopy((self.join, self.learner.mixture.ledger))
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not isinstance(value, Decoder)}

    def reconfigure(self, **given: Any) -> None:
        """Apply the settings that fit what is learned, or raise SettingsError and name the others."""
        from . import snapshot

        self.__dict__ = vars(snapshot.refit(self, given))

    def save(self, path: str | Path) -> None:
        from . import checkpoint

        checkpoint.write(path, *checkpoint.pieces(self, {}))

    @staticmethod
    def load(path: str | Path) -> "Model":
        from . import checkpoint

        return checkpoint.read(path)[0]
