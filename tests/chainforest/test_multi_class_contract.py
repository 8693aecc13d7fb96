"""What every multi-class method in the table promises."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.utils.estimator_checks import estimator_checks_generator

from chainforest.blending import members
from chainforest.methods import METHODS
from stacking import base
from tests.estimators import AS_REPEATED_ROWS, each_class, peak_bytes, quick, shrunk
from tests.generators import classed_rows

SMALL = {
    "n_estimators": 6,
    "folds": 2,
    "max_layers": 2,
    "epochs": 15,
    "learning_rate": 0.01,
    "n_neighbors": 5,
}
# For tests of form, in which it does not matter what is learned.
TINY = {"n_estimators": 2, "epochs": 1, "max_steps": 3}
CHECKS_OF_ACCURACY = {"check_classifiers_train", "check_classifiers_classes"}

# The second wants row order to change nothing in the seventh digit, which float32 BLAS cannot give.
NOT_APPLICABLE = {"check_array_api_input", "check_methods_sample_order_invariance"}


@pytest.fixture(params=[m for m in METHODS if m.kind == "multi-class"], ids=lambda m: m.name)
def model(request):
    return quick(request.param, SMALL)


@each_class("multi-class")
def test_scikit_learns_checks(model, monkeypatch):
    # Each of many fits would screen its features for 180 rounds. test_generated.py covers that.
    for rounds in ("FIRST_ROUNDS", "ROUNDS"):
        monkeypatch.setattr(f"chainforest.generated.screening.{rounds}", 5)
    ran = 0
    for estimator, check in estimator_checks_generator(model):
        if check.func.__name__ not in NOT_APPLICABLE | AS_REPEATED_ROWS:
            needs_accuracy = check.func.__name__ in CHECKS_OF_ACCURACY
            check(estimator if needs_accuracy else shrunk(clone(estimator), TINY))
            ran += 1
    assert ran > 35 or isinstance(model, DummyClassifier)


def test_string_classes_and_missing_values(model):
    X, y = classed_rows()
    X[::7, 0], X[:, 4] = np.nan, np.nan
    frame, classes = pd.DataFrame(X).add_prefix("x"), pd.Series(np.array(["c", "a", "b"])[y])
    model.fit(frame, classes)
    backwards = model.predict_proba(frame[::-1])
    np.testing.assert_allclose(backwards[::-1], model.predict_proba(frame), atol=1e-5)
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.score(frame, classes) > (0.3 if isinstance(model, DummyClassifier) else 0.8)


def test_roc_auc_works_on_two_classes(model):
    auc = cross_val_score(model, *classed_rows(n_classes=2), cv=2, scoring="roc_auc").min()
    assert auc == 0.5 if isinstance(model, DummyClassifier) else auc >= 0.85


@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
def test_a_class_with_one_row_keeps_the_columns_aligned(model):
    X, y = classed_rows()
    y = np.where(np.arange(len(y)) == 0, 1, 2 * y)
    probabilities = cross_val_predict(model, X, y, cv=KFold(5), method="predict_proba")
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-6)
    assert (probabilities[:18, 1] == 0).all()
    if not isinstance(model, DummyClassifier):
        assert (np.unique(y)[probabilities.argmax(axis=1)] == y).mean() > 0.7


@pytest.mark.parametrize("padding", [0, 90])
def test_sparse_and_dense_inputs_agree(model, padding):
    X, y = classed_rows()
    X = np.hstack([X * (X > 0), np.eye(len(X), padding, dtype=np.float32)])
    X[3, 1] = np.nan
    dense = clone(shrunk(model, {"epochs": 2})).fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(
        model.fit(sparse.coo_matrix(X), y).predict_proba(sparse.csc_array(X)), dense
    )


def test_a_million_sparse_columns_are_never_made_dense(model, monkeypatch):
    monkeypatch.setattr(members, "MOST_CENTRES", 100)  # dense, even these would break the bound
    # An SVM's kernel grows with the square of the rows, so it gets as many values in fewer.
    is_svm = getattr(model, "meta", "") == "svm"
    rows = 2500 if is_svm else 10_000
    X = sparse.random_array((rows, 1_000_000), density=0.05 / rows, dtype=np.float32, rng=0).tocsr()
    y = (np.arange(rows) < 30).astype(int)
    model = shrunk(model, {"n_estimators": 2, "max_depth": 2, "epochs": 1, "C": 1e-4})
    svm_kernel = 8 * rows**2 * is_svm
    assert peak_bytes(lambda: model.fit(X, y).predict(X[:500])) < 300e6 + svm_kernel


def test_predictions_working_memory_does_not_grow_with_the_rows(model, monkeypatch):
    monkeypatch.setattr(base, "MOST_ROWS_AT_ONCE", 200)
    shrunk(model, {"epochs": 1}).fit(*classed_rows())
    few, many = (classed_rows(n_rows)[0] for n_rows in (400, 8000))
    output = 3 * 8 * len(many)
    assert (
        peak_bytes(lambda: model.predict(many))
        < 1.5 * peak_bytes(lambda: model.predict(few)) + output
    )
