"""Every built-in method learns from the rows' weights."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import laplacian_kernel

from chainforest.blending import members
from chainforest.core.calibrator import FREE, Calibrator
from chainforest.core.context import Context, with_weights
from chainforest.core.fit_arguments import fit_with_context
from chainforest.core.folds import epoch
from chainforest.data.columns.encoding.reductions import Selection
from chainforest.generated.shares import SMOOTHING, Targets
from chainforest.methods import METHODS, find_method
from chainforest.standard import kernel_ridge
from chainforest.standard.ridge import leave_one_out, ridges
from tests.estimators import quick, shrunk

SMALL = {
    "n_estimators": 10,
    "folds": 2,
    "max_layers": 2,
    "epochs": 12,
    "n_networks": 1,
    "hidden_size": 16,
    "learning_rate": 0.03,
}
TINY = {"n_estimators": 2, "epochs": 1, "max_steps": 4}
SITES = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.float32)
EACH_CLASS = list({method.estimator: method for method in METHODS}.values())


def named(method):
    return f"{method.name}-{method.kind}"


@pytest.fixture(autouse=True)
def one_climb(monkeypatch):
    monkeypatch.setattr("rbcc.structure.learners.RESTARTS", 1)


def contradicting_rows(kind):
    """At each site, three rows in five say one thing. The others say the opposite, and weigh 20."""
    X, is_heavy = np.tile(SITES, (40, 1)), np.arange(160) // 4 % 5 < 2
    Y = np.where(is_heavy[:, None], X, 1 - X).astype(int)
    return X, Y if kind == "multi-label" else Y[:, 0], np.where(is_heavy, 20.0, 1.0)


def assert_the_heavy_rows_win(model, kind):
    X, y, weights = contradicting_rows(kind)
    fit_with_context(model, X, y, with_weights(None, weights))
    truth = y[:4].reshape(4, -1)
    given = model.predict_proba(SITES)[:, -truth.shape[1] :]
    np.testing.assert_array_equal(model.predict(SITES), y[:4])
    assert np.abs(given - truth).max() < 0.3  # 0.07 by weight, and 0.6 by number


@pytest.mark.parametrize("method", [m for m in METHODS if m.name != "majority"], ids=named)
def test_the_heavier_of_contradicting_rows_win(method):
    assert_the_heavy_rows_win(quick(method, SMALL), method.kind)


@pytest.mark.parametrize("method", [m for m in METHODS if m.name == "majority"], ids=named)
def test_the_majority_is_by_weight(method):
    X, y, weights = (part[::4] for part in contradicting_rows(method.kind))
    model = quick(method, {}).fit(X, y, sample_weight=weights)
    assert not model.predict(SITES).any()
    assert model.predict_proba(SITES)[0, 1] == pytest.approx(3 / 43)


@pytest.mark.parametrize(
    ("name", "kind", "settings"),
    [
        ("linear", "multi-class", {"C": None}),
        ("linear", "multi-label", {"C": None}),
        ("linear", "multi-class", {"C": None, "loss": "squared_hinge"}),
        ("linear", "multi-label", {"C": None, "loss": "squared_hinge"}),
        ("svm", "multi-class", {"C": None, "gamma_factor": None}),
        ("kernel-ridge", "multi-class", {"gamma": None, "alpha": None}),
        ("discriminant", "multi-class", {"pooling": None}),
        ("catboost", "multi-class", {"folds": 1}),
    ],
)
def test_they_win_in_the_search_for_settings_too(name, kind, settings):
    assert_the_heavy_rows_win(quick(find_method(name, kind), SMALL).set_params(**settings), kind)


@pytest.mark.parametrize("name", ["kernel-ridge", "blend"])
def test_they_win_where_the_kernel_is_centred_on_a_sample(name, monkeypatch):
    monkeypatch.setattr(kernel_ridge, "EXACT_ROWS", 40)
    monkeypatch.setattr(kernel_ridge, "CENTRES", 40)
    monkeypatch.setattr(members, "MOST_CENTRES", 40)
    assert_the_heavy_rows_win(quick(find_method(name, "multi-class"), SMALL), "multi-class")


@pytest.mark.parametrize("name", ["lightgbm", "lightgbm-features", "tabm", "mlp", "kernel-ridge"])
@pytest.mark.parametrize("part", ["units", "times"])
def test_they_win_beside_groups_and_time_order(name, part):
    X, y, weights = contradicting_rows("multi-class")
    model = quick(find_method(name, "multi-class"), SMALL)
    model.fit(X, y, sample_weight=weights, context=Context(**{part: np.arange(160) // 20}))
    np.testing.assert_array_equal(model.predict(SITES), y[:4])


@pytest.mark.parametrize("method", EACH_CLASS, ids=named)
def test_equal_weights_and_rows_of_weight_0_change_nothing(method):
    X, y, _ = (part[:40] for part in contradicting_rows(method.kind))
    X = X + np.random.default_rng(0).normal(size=X.shape)
    model = shrunk(quick(method, SMALL), TINY)
    plain = clone(model).fit(X[8:], y[8:]).predict_proba(X)
    X_wrong = np.vstack([X[:8] * 1e6, X[8:]])
    model.fit(X_wrong, y, sample_weight=4.0 * (np.arange(40) >= 8))
    np.testing.assert_array_equal(model.predict_proba(X), plain)


@pytest.mark.parametrize("method", EACH_CLASS, ids=named)
def test_one_row_may_outweigh_all_others(method):
    X, y, _ = (part[:60] for part in contradicting_rows(method.kind))
    model = shrunk(quick(method, SMALL), TINY | {"folds": 2})
    model.fit(X, y, sample_weight=np.append(1e30, np.ones(59)))
    assert np.isfinite(model.predict_proba(X)).all()


def test_a_pass_has_each_row_as_often_as_its_weight_says():
    random = np.random.default_rng(0)
    context = with_weights(None, random.lognormal(size=50))
    train, weights = np.arange(10, 50), context.weights[10:]
    counts = np.bincount(epoch(train, random, context), minlength=50)
    assert counts.sum() == counts[10:].sum() == 40
    assert np.abs(counts[10:] - weights / weights.mean()).max() < 1


@pytest.mark.parametrize("multi_class", [False, True])
def test_calibration_takes_a_weight_as_that_many_rows(multi_class):
    random = np.random.default_rng(0)
    scores, counts = random.normal(size=(30, 3)), random.integers(1, 5, 30)
    truth = np.eye(3)[(scores + random.normal(size=(30, 3))).argmax(axis=1)]
    fit, rows = Calibrator((1,), 0.1, (FREE,)).fit, np.arange(30).repeat(counts)
    found = fit([([scores], truth, 0, counts)], multi_class)
    expected = fit([([scores[rows]], truth[rows], 0, None)], multi_class)
    np.testing.assert_allclose(np.append(*found), np.append(*expected), rtol=1e-5)


def test_weighted_leave_one_out_outputs_are_those_of_refits():
    random = np.random.default_rng(0)
    X, y, weights = random.normal(size=(12, 2)), random.normal(size=12), random.lognormal(size=12)
    found = leave_one_out(laplacian_kernel(X), y[:, None], ridges(0.3, weights), np.arange(12))[1]
    refit = KernelRidge(0.3, kernel="laplacian").fit(X[1:], y[1:], weights[1:])
    np.testing.assert_allclose(found[0], refit.predict(X[:1]))


def test_class_shares_are_by_weight_and_shrink_by_the_effective_rows():
    X, y, weights = np.float32([[0], [0], [1], [1]]), [1, 0, 0, 0], np.array([6, 2, 1, 1])
    lookup, _ = Targets.of(y, with_weights(None, weights)).shares(X, np.ones((1, 1), bool))
    rows = np.array([8**2 / (6**2 + 2**2), 2])
    expected = 0.6 + (np.array([0.75, 0]) - 0.6) * rows / (rows + SMOOTHING)
    np.testing.assert_allclose(lookup.transform(X[1:3])[:, 0, 0], expected, rtol=1e-6)


def test_the_ngrams_that_tell_of_the_heavy_rows_are_kept():
    tfidf = sparse.csr_array(np.eye(3, dtype=np.float32)[[0, 0, 1, 2, 2, 2]])
    Y, weights = np.array([[1], [1], [1], [0], [0], [0]]), np.array([0.1, 0.1, 2.8, 1, 1, 1])
    assert Selection.learn(tfidf, Y, 1).columns == [0]
    assert Selection.learn(tfidf, Y, 1, weights).columns == [1]
