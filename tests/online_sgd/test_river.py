import pandas as pd
import pytest
from river import checks, compose, datasets, evaluate, metrics, preprocessing

from online_sgd.river import Classifier, Regressor


@pytest.mark.parametrize(
    "estimator", [Regressor, Classifier, lambda **settings: Classifier("multiclass", **settings)]
)
def test_rivers_checks(estimator):
    checks.check_estimator(estimator(optimizer="adam"))


def test_rivers_evaluation_of_a_pipeline_agrees_with_the_models_own():
    classifier = Classifier()
    pipeline = preprocessing.StandardScaler() | compose.Discard("is_popular") | classifier
    assert evaluate.progressive_val_score(datasets.Phishing(), pipeline, metrics.Accuracy()).get() > 0.85
    regressor = Regressor()
    score = evaluate.progressive_val_score(datasets.TrumpApproval(), regressor, metrics.MAE())
    assert score.get() == pytest.approx(regressor.model.summary()["metrics"]["mae"])


def test_a_frames_index_is_kept():
    X, classifier = pd.DataFrame({"c": ["a", "b"] * 50}, index=range(100, 200)), Classifier(optimizer="adam")
    classifier.learn_many(X, X["c"] == "a")
    assert classifier.predict_many(X).to_dict() == (X["c"] == "a").to_dict()
