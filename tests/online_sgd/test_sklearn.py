import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from online_sgd.sklearn import Classifier, Regressor
from tests.fixtures.streams import adam, digest


@pytest.mark.parametrize("estimator", [Regressor(), Classifier()], ids=repr)
def test_scikit_learns_checks(estimator):
    check_estimator(estimator, on_skip=None)


def test_a_grid_search_varies_any_setting():
    grid = GridSearchCV(Classifier(optimizer="adam"), {"step": [1e-9, 0.3]}, scoring="neg_log_loss", cv=3)
    X, y = load_iris(return_X_y=True)
    assert grid.fit(X, y).best_estimator_.model_.settings.step == 0.3
    assert grid.best_estimator_.score(X, y) > 0.9
    with pytest.raises(ValueError, match="stepp"):
        Classifier().set_params(stepp=1)


def test_partial_fit_is_the_models_own_learning():
    X, y = load_iris(return_X_y=True, as_frame=True)
    classifier, model = Classifier(optimizer="adam"), adam("multiclass")
    classifier.partial_fit(X[:70], y[:70], classes=[0, 1, 2])
    assert not classifier.predict_proba(X)[:, 2].any()
    classifier.partial_fit(X[70:], y[70:])
    model.learn_many(X, y)
    assert digest(classifier.model_) == digest(model)
