"""What every multi-label method in the table promises."""

import pickle
from contextlib import suppress
from unittest import SkipTest

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

from chainforest.blending import members
from chainforest.methods import METHODS
from rbcc import base, neural
from tests.estimators import AS_REPEATED_ROWS, each_class, peak_bytes, quick, shrunk
from tests.generators import labelled_rows

SMALL = {
    "epochs": 12,
    "n_networks": 1,
    "hidden_size": 16,
    "learning_rate": 0.03,
    "n_estimators": 15,
    "folds": 2,
}
# For tests of form, in which it does not matter what is learned.
TINY = {"epochs": 2, "dropout": 0.1, "n_estimators": 2, "max_steps": 3}

# These fit class numbers, or expect one column of probabilities for each class.
NOT_FOR_LABEL_MATRICES = {
    "check_classifiers_classes",
    "check_classifiers_one_label",
    "check_classifiers_one_label_sample_weights",
    "check_classifiers_train",
    "check_classifier_not_supporting_multiclass",
    "check_classifier_multioutput",
    "check_estimator_sparse_array",
    "check_estimator_sparse_matrix",
}
# This one forbids probabilities of exactly 0 or 1, which forests and constant labels give.
TOO_STRICT = {"check_classifiers_multilabel_output_format_predict_proba", "check_array_api_input"}


@pytest.fixture(params=[m for m in METHODS if m.kind == "multi-label"], ids=lambda m: m.name)
def model(request, monkeypatch):
    # Each of hundreds of fits would climb to its DAG 21 times. test_structure.py covers that.
    monkeypatch.setattr("rbcc.structure.learners.RESTARTS", 1)
    return quick(request.param, SMALL)


@each_class("multi-label")
def test_scikit_learns_checks(model, monkeypatch):
    # The checks make targets of 1s and 2s; read those as a label matrix.
    strict = base.check_labels
    monkeypatch.setattr(base, "check_labels", lambda y: strict(as_labels(y)))
    ran = 0
    for estimator, check in estimator_checks_generator(shrunk(model, TINY)):
        name = check.func.__name__
        if name not in NOT_FOR_LABEL_MATRICES | TOO_STRICT | AS_REPEATED_ROWS:
            with suppress(SkipTest):  # one check's skip must not end the others
                check(estimator)
                ran += 1
    assert ran > 35


def as_labels(y):
    values = y if y is None or sparse.issparse(y) else np.asarray(y)
    if isinstance(values, np.ndarray) and values.size and np.isin(values, [1, 2]).all():
        return values - 1
    return y


def assert_ranks_well(model, auc):
    """A coin scores 0.5, and so does the baseline that ignores the features."""
    if model.__sklearn_tags__().classifier_tags.poor_score:
        assert auc == 0.5
    else:
        assert auc > 0.85


def test_outputs_follow_the_callers_columns(model):
    X, Y = labelled_rows()
    predicted, probabilities = model.fit(X, Y).predict(X), model.predict_proba(X)
    assert predicted.shape == probabilities.shape == Y.shape
    np.testing.assert_allclose(model.predict_proba(X[::-1]), probabilities[::-1], atol=1e-5)
    assert ((probabilities >= 0) & (probabilities <= 1)).all()
    np.testing.assert_allclose(probabilities.mean(axis=0), Y.mean(axis=0), atol=0.12)
    if not model.__sklearn_tags__().classifier_tags.poor_score:
        assert (predicted == Y).mean(axis=0).min() > 0.8


def test_constant_labels_are_predicted_as_constants(model):
    X, Y = labelled_rows()
    Y[:, 0], Y[:, 2] = 0, 1
    model = shrunk(model, TINY)
    for labels in (Y, Y[:, [0, 0, 2]]):
        model.fit(X, labels)
        for output in (model.predict(X), model.predict_proba(X)):
            assert (output[:, [0, 2]] == [0, 1]).all()


def test_one_label_gives_one_column(model):
    X, Y = labelled_rows()
    shrunk(model, TINY).fit(X, Y[:, :1])
    assert model.predict(X).shape == model.predict_proba(X).shape == (len(X), 1)


def test_a_third_label_value_is_named(model):
    X, Y = labelled_rows()
    Y[7, 2] = 2
    with pytest.raises(ValueError, match="row 7, column 2 is 2"):
        model.fit(X, Y)


@pytest.mark.parametrize("n_labels", [1, 2])
def test_few_labels_are_not_taken_for_classes(model, n_labels):
    X, Y = labelled_rows(120, n_labels)
    tiny = shrunk(clone(model), TINY)
    assert cross_val_predict(tiny, X, Y, cv=2, method="predict_proba").shape == Y.shape
    scores = cross_val_score(model, X, Y, cv=2, scoring="roc_auc", error_score="raise")
    assert_ranks_well(model, scores.min())


def test_it_works_inside_scikit_learn(model):
    X, Y = labelled_rows()
    tiny = shrunk(clone(model), TINY)
    assert cross_val_predict(tiny, X, Y, cv=2, method="predict_proba").shape == Y.shape
    pipeline = make_pipeline(StandardScaler(), model)
    search = GridSearchCV(pipeline, {"standardscaler__with_mean": [True]}, cv=2, scoring="roc_auc")
    frame = pd.DataFrame(X).add_prefix("x")
    search.fit(frame, pd.DataFrame(Y).add_prefix("y"))
    assert_ranks_well(model, search.best_score_)
    restored = pickle.loads(pickle.dumps(search))
    np.testing.assert_array_equal(restored.predict_proba(frame), search.predict_proba(frame))


@pytest.mark.parametrize("padding", [0, 150])
def test_sparse_and_dense_inputs_agree(model, padding):
    X, Y = labelled_rows()
    X = np.hstack([X * (X > -1), np.eye(len(X), padding, dtype=np.float32)])
    dense = clone(shrunk(model, TINY)).fit(X, Y).predict_proba(X)
    as_sparse = model.fit(sparse.coo_matrix(X), sparse.csr_matrix(Y))
    np.testing.assert_allclose(as_sparse.predict_proba(sparse.csc_array(X)), dense, atol=1e-5)


def test_a_million_sparse_columns_are_never_made_dense(model, monkeypatch):
    monkeypatch.setattr(members, "MOST_CENTRES", 100)  # dense, even these would break the bound
    X = sparse.random_array((10_000, 1_000_000), density=5e-6, dtype=np.float32, rng=0).tocsr()
    Y = np.zeros((10_000, 2), int)
    Y[:20], Y[20:40, 0] = 1, 1
    model = shrunk(model, {**TINY, "epochs": 1, "hidden_size": 2, "n_estimators": 1, "C": 1e-4})
    assert peak_bytes(lambda: model.fit(X, Y).predict(X[:500])) < 300e6


def test_predictions_working_memory_does_not_grow_with_the_rows(model, monkeypatch):
    for module in (base, neural):
        monkeypatch.setattr(module, "CHUNK_ROWS", 200)
    few, many = (labelled_rows(n_rows)[0] for n_rows in (400, 4000))
    shrunk(model, TINY).fit(*labelled_rows()).predict(many)
    output = len(many) * (4 + 1) * 8 + 200_000  # and garbage that awaits collection
    assert (
        peak_bytes(lambda: model.predict(many))
        < 1.5 * peak_bytes(lambda: model.predict(few)) + output
    )
