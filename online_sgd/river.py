"""The model as River estimators, for its pipelines and its evaluation."""

from typing import Any

from river import base
from river.utils import dataframe

from .errors import SettingsError
from .model import Model


class _Estimator:
    def __init__(self, task: str, settings: dict[str, Any]) -> None:
        self.settings, self.model = settings, Model(task, **settings)

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        self.model.learn_one(x, y, w)

    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        self.model.learn_many(X, y, w)

    def predict_one(self, x: Any, **_: Any) -> Any:
        return self.model.predict_one(x)

    def predict_many(self, X: Any) -> Any:
        return dataframe.to_native_series(self._predict_many(X), name=None, like=dataframe.into_frame(X))

    def _predict_many(self, X: Any) -> Any:
        return self.model.predict_many(X)


class Regressor(_Estimator, base.Regressor):
    """Takes the settings of `Model` as keywords, and keeps the model as `model`."""

    def __init__(self, **settings: Any) -> None:
        super().__init__("regression", settings)


class Classifier(_Estimator, base.Classifier):
    """Binary, with the classes False and True, unless `task="multiclass"`. Otherwise like `Regressor`."""

    def __init__(self, task: str = "binary", **settings: Any) -> None:
        if task == "regression":
            raise SettingsError("a Classifier's task is binary or multiclass: use Regressor")
        super().__init__(task, settings)
        self.task = task

    @property
    def _multiclass(self) -> bool:
        return self.task == "multiclass"

    @property
    def _classes(self) -> list[Any]:
        return list(self.model.classes.values()) if self._multiclass else [False, True]

    def predict_one(self, x: Any, **_: Any) -> Any:
        prediction = self.model.predict_one(x)
        return prediction if self._multiclass else bool(prediction)

    def predict_proba_one(self, x: Any, **_: Any) -> dict[Any, float]:
        return dict(zip(self._classes, self.model.predict_proba_one(x).values(), strict=True))

    def _predict_many(self, X: Any) -> Any:
        predictions = self.model.predict_many(X)
        return predictions if self._multiclass else predictions.astype(bool)

    def predict_proba_many(self, X: Any) -> Any:
        probabilities = self.model.predict_proba_many(X)
        return dataframe.to_native_frame(probabilities, like=dataframe.into_frame(X), columns=self._classes)
