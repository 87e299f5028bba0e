import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn import linear_model, svm
from sklearn.metrics import log_loss

from online_sgd import Model
from tests.online_sgd.methods.streams import FEATURES, served, stream, with_ones

SMOOTH, PROXIMAL = ["gradient", "newton", "proximal", "svrg", "saga"], ["proximal", "svrg", "saga"]
COUNT = 400


@pytest.fixture(params=["dense", "sparse"])
def data(request):
    X, y = stream(COUNT, 1.0 if request.param == "dense" else 0.3)
    X *= np.linspace(0.5, 2, FEATURES)
    return X if request.param == "dense" else sparse.csr_array(X), y


def fit(task, X, y, solver, weights=None, options=(), **settings):
    model = Model(task, optimizer="sgd", scale="none", **settings)
    solution = model.fit(X, y, weights, solver=solver, **dict(options))
    assert solution.converged
    return model, solution


def squared(X, y, w, l1=0.0, l2=0.0):
    return np.mean((X @ w[1:] + w[0] - y) ** 2) / 2 + l1 * np.abs(w[1:]).sum() + l2 * w[1:] @ w[1:] / 2


def coefficients(estimator):
    return np.append(estimator.intercept_, estimator.coef_)


@pytest.mark.parametrize("solver", SMOOTH)
def test_ridge(solver, data):
    X, y = data
    model, solution = fit("regression", X, y, solver, l2=0.1)
    best = squared(X, y, coefficients(linear_model.Ridge(0.1 * COUNT, tol=1e-12).fit(X, y)), l2=0.1)
    assert squared(X, y, served(model), l2=0.1) == pytest.approx(best, abs=1e-9)
    assert solution.objective == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("l2", [0, 0.05])
@pytest.mark.parametrize("solver", PROXIMAL)
def test_lasso_and_elastic_net(solver, data, l2):
    X, y = data
    ours = served(fit("regression", X, y, solver, l1=0.15, l2=l2)[0])
    theirs = coefficients(
        linear_model.ElasticNet(0.15 + l2, l1_ratio=0.15 / (0.15 + l2), tol=1e-12).fit(X, y)
    )
    assert squared(X, y, ours, 0.15, l2) == pytest.approx(squared(X, y, theirs, 0.15, l2), abs=1e-9)
    assert list(ours == 0) == list(theirs == 0)
    assert (ours == 0).any()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("solver", SMOOTH)
def test_weighted_logistic_regression(solver, data, classes):
    X, y = data
    y, weights = np.digitize(y, [0, 2][: classes - 1]), np.random.default_rng(0).uniform(0.2, 3, COUNT)
    model, solution = fit("binary" if classes == 2 else "multiclass", X, y, solver, weights, l2=0.02)
    peer = linear_model.LogisticRegression(C=1 / (0.02 * COUNT), tol=1e-12, max_iter=9999).fit(X, y, weights)
    expected = peer.predict_proba(X)
    best = log_loss(y, expected, sample_weight=weights) * weights.mean() + 0.01 * (peer.coef_**2).sum()
    assert solution.objective == pytest.approx(best, abs=1e-9)
    order = list(model.classes.values()) or [0, 1]
    np.testing.assert_allclose(model.predict_proba_many(X), expected[:, order], atol=1e-4)
    assert solver != "newton" or solution.epochs < 10


@pytest.mark.parametrize("solver", PROXIMAL)
def test_a_box(solver):
    X, y = stream(COUNT, 0.5)
    expected = optimize.lsq_linear(
        with_ones(X), y, ([-np.inf] + [0.1] * FEATURES, [np.inf] + [0.7] * FEATURES)
    )
    model, _ = fit("regression", sparse.csr_array(X), y, solver, lower=0.1, upper=0.7)
    np.testing.assert_allclose(served(model), expected.x, atol=1e-4)


def test_a_ball_is_the_ridge_of_that_norm():
    X, y = stream(COUNT)
    expected = coefficients(linear_model.Ridge(200).fit(X, y))
    model, solution = fit("regression", X, y, None, radius=np.linalg.norm(expected[1:]))
    assert solution.solver == "proximal"
    np.testing.assert_allclose(served(model), expected, atol=1e-5)


@pytest.mark.parametrize("solver", SMOOTH)
def test_several_outputs(solver):
    X, y = stream(COUNT)
    Y = np.column_stack([np.roll(y, k) + k * X[:, k] for k in range(10)])
    model, _ = fit("regression", X, Y.tolist(), solver, l2=0.1)
    np.testing.assert_allclose(model.predict_many(X), linear_model.Ridge(40).fit(X, Y).predict(X), atol=1e-3)


def test_sgd_nears_the_optimum_and_sooner_by_importance():
    X, y = stream(COUNT)
    X[:4] *= 30
    best = squared(X, y, coefficients(linear_model.Ridge(0.1 * COUNT).fit(X, y)), l2=0.1)
    gaps = {}
    for sampling in ("uniform", "importance"):
        with pytest.warns(RuntimeWarning, match="sgd had not converged after 200 epochs"):
            model = Model("regression", optimizer="sgd", scale="none", l2=0.1)
            gaps[sampling] = model.fit(X, y, solver="sgd", sampling=sampling, epochs=200).objective - best
    assert 0 < gaps["importance"] < min(gaps["uniform"] / 3, 0.01 * best)


@pytest.mark.filterwarnings("ignore:sgd had not converged")
def test_sgd_nears_the_support_vector_machine():
    X, y = stream(COUNT)
    signs = np.where(y > 0, 1, -1)
    w = coefficients(svm.SVC(C=1 / (0.05 * COUNT), kernel="linear", tol=1e-8).fit(X, signs))
    best = np.maximum(0, 1 - signs * (with_ones(X) @ w)).mean() + 0.025 * w[1:] @ w[1:]
    solution = Model("binary", optimizer="sgd", scale="none", loss="hinge", l2=0.05).fit(X, signs)
    assert (solution.solver, solution.objective) == ("sgd", pytest.approx(best, abs=2e-4))


@pytest.mark.parametrize("solver", ["proximal", "saga"])
def test_wide_sparse_data_stays_sparse(solver):
    # Dense, it would take 16 GB.
    X = sparse.random_array((20_000, 100_000), density=5e-5, rng=0, format="csr")
    y = X @ np.random.default_rng(0).normal(size=X.shape[1])
    best = squared(X, y, coefficients(linear_model.Ridge(100, tol=1e-12).fit(X, y)), l2=0.005)
    assert fit("regression", X, y, solver, l2=0.005)[1].objective == pytest.approx(best, abs=1e-9)


def test_a_feature_in_huge_units_is_no_reason_to_claim_convergence():
    X, y = stream(COUNT)
    X[:, 0] += 1.7e9
    with pytest.warns(RuntimeWarning, match="had not converged"):
        assert (
            not Model("regression", optimizer="sgd", scale="none")
            .fit(X, y, solver="gradient", epochs=50)
            .converged
        )
    model = Model("regression", optimizer="sgd")
    assert model.fit(X, y, solver="gradient").converged
    np.testing.assert_allclose(served(model)[1:], linear_model.LinearRegression().fit(X, y).coef_, atol=1e-4)
