"""The model as scikit-learn estimators. Needs the extra `[sklearn]`."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .compiled.struct import Array
from .model import Model
from .settings import Settings

INPUT = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": "allow-nan"}


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(self, epochs: int = 5, shuffle: bool = True, **settings: Any) -> None:
        self.epochs, self.shuffle = epochs, shuffle
        self.__dict__.update(settings)
        self._given = tuple(settings)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("epochs", "shuffle", *self._given)}

    def set_params(self, **params: Any) -> Self:
        new = {name: params[name] for name in params if name in Settings.model_fields.keys() - self._given}
        self.__dict__.update(new, _given=(*self._given, *new))
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _start(self, task: str) -> None:
        self.model_ = Model(task, **{name: getattr(self, name) for name in self._given})

    def _rows(self, X: Any) -> Any:
        """A frame's columns keep their names, which settings and weights then use."""
        if not hasattr(self, "feature_names_in_"):
            return X
        return dict(zip(self.feature_names_in_, X.T, strict=True)) if isinstance(X, np.ndarray) else X

    def _passes(self, X: Any, y: Array) -> Self:
        if self.epochs < 1:
            raise ValueError(f"epochs is {self.epochs}, and must be at least 1")
        random = np.random.default_rng(self.model_.settings.seed)
        for _ in range(self.epochs):
            order = random.permutation(len(y)) if self.shuffle else slice(None)
            self.model_.learn_many(self._rows(X[order]), y[order])
        return self

    def _questions(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._rows(validate_data(self, X, reset=False, **INPUT))


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Takes the settings of `Model` as keywords. `fit` starts afresh, and makes `epochs` passes."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _examples(self, X: Any, y: Any, first: bool) -> tuple[Any, Array]:
        X, y = validate_data(self, X, y, reset=first, multi_output=True, y_numeric=True, **INPUT)
        if first:
            self._start("regression")
        return X, y

    def fit(self, X: Any, y: Any) -> Self:
        return self._passes(*self._examples(X, y, True))

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One pass, in order."""
        X, y = self._examples(X, y, not hasattr(self, "model_"))
        self.model_.learn_many(self._rows(X), y, sample_weight)
        return self

    def predict(self, X: Any) -> Array:
        questions = self._questions(X)
        return self.model_.predict_many(questions)


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Binary for two classes, and multiclass for more. Otherwise like `Regressor`."""

    def _examples(self, X: Any, y: Any, first: bool, classes: Any = None) -> tuple[Any, Array]:
        X, y = validate_data(self, X, y, reset=first, **INPUT)
        check_classification_targets(y)
        if first:
            self.classes_ = np.unique(y if classes is None else classes)
            self._start("binary" if len(self.classes_) == 2 else "multiclass")
        if len(unknown := np.setdiff1d(y, self.classes_)):
            raise ValueError(f"y has {unknown.tolist()}, and the classes are {self.classes_.tolist()}")
        return X, np.searchsorted(self.classes_, y)

    def fit(self, X: Any, y: Any) -> Self:
        return self._passes(*self._examples(X, y, True))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass, in order. The first call needs all the `classes`."""
        first = not hasattr(self, "model_")
        if first and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit")
        X, y = self._examples(X, y, first, classes)
        self.model_.learn_many(self._rows(X), y, sample_weight)
        return self

    def predict_proba(self, X: Any) -> Array:
        """A class with no example yet has the probability 0."""
        questions = self._questions(X)
        known = self.model_.predict_proba_many(questions)
        probabilities = np.zeros((len(known), len(self.classes_)))
        probabilities[:, [0, 1] if len(self.classes_) == 2 else [*self.model_.classes.values()]] = known
        return probabilities

    def predict(self, X: Any) -> Array:
        questions = self._questions(X)
        return self.classes_[self.model_.predict_many(questions)]
