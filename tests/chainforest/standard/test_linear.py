"""`linear`: its scaling, its choice of a penalty, and its probabilities."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import normalize, scale

from chainforest.core.folds import validation_folds
from chainforest.standard.linear import LinearClassifier, MultiLabelLinearClassifier
from chainforest.standard.scaling import ColumnScaler
from chainforest.standard.search import descend
from tests.generators import classed_rows, labelled_rows

pytestmark = pytest.mark.filterwarnings("error")


def tagged_texts(n_rows, n_labels=3):
    """TF-IDF of 400 words. Each label has five, and mostly goes with them."""
    random = np.random.default_rng(0)
    words = random.random((n_rows, 400)) < 0.03
    words[:, -1] = True
    has_own = words[:, : 5 * n_labels].reshape(n_rows, n_labels, 5).any(axis=2)
    Y = random.random(has_own.shape) < np.where(has_own, 0.85, 0.02)
    return sparse.csr_array(normalize(words).astype(np.float32)), Y.astype(int)


def test_tf_idf_is_left_as_it_is():
    X, _ = tagged_texts(300)
    scaled = ColumnScaler().fit(X).transform(X)
    assert sparse.issparse(scaled)
    assert (scaled != X[:, np.unique(X.indices)]).nnz == 0


def test_embeddings_and_quantities_beside_text_each_weigh_as_much_as_it():
    X, random = tagged_texts(300)[0], np.random.default_rng(1)
    embeddings, prices = normalize(random.normal(size=(300, 384))), random.gamma(2, 500, (300, 2))
    X = sparse.hstack([X, embeddings, prices], format="csr", dtype=np.float32)
    squares = ColumnScaler().fit(X).transform(X).power(2).mean(axis=0)
    blocks = [squares[:-386].sum(), squares[-386:-2].sum(), squares[-2:].sum()]
    np.testing.assert_allclose(blocks, 1, rtol=1e-4)


def test_embeddings_do_not_drown_a_dates_parts():
    X, random = tagged_texts(300)[0], np.random.default_rng(1)
    embeddings = normalize(random.normal(size=(300, 384)))
    parts = scale(random.integers(0, [5, 12, 31, 7], (300, 4))) / 2  # as the sparse form has them
    X = sparse.hstack([X, embeddings, parts], format="csr", dtype=np.float32)
    squares = ColumnScaler().fit(X).transform(X).power(2).mean(axis=0)
    np.testing.assert_allclose([squares[-388:-4].sum(), squares[-4:].sum()], 1, rtol=1e-4)


def test_a_tables_units_do_not_matter():
    X, y = classed_rows()
    X[::3, 4], X[1::3, 4] = 0, 0
    other = X * np.float32([1e4, 1e-4, 1, 7, 1e6]) + np.float32([5e4, 0, -3, 0, 0])
    found = [LinearClassifier().fit(x, y).predict_proba(x) for x in (X, other)]
    np.testing.assert_allclose(*found, atol=1e-3)


def test_with_a_given_penalty_it_is_logistic_regression():
    X, y = classed_rows()
    plain = LogisticRegression().fit(scale(X.astype(float)), y)
    found = LinearClassifier(C=1).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(found, plain.predict_proba(scale(X.astype(float))), atol=1e-3)


@pytest.mark.parametrize("kind", [LinearClassifier, MultiLabelLinearClassifier])
def test_noise_gets_a_stronger_penalty_than_a_clean_signal(kind):
    X, Y = labelled_rows(200, 2)
    y = Y[:, 0] if kind is LinearClassifier else Y
    noise = np.random.default_rng(1).normal(size=(200, 40))
    assert kind().fit(noise, y).C_ < 0.1
    assert kind().fit(X, y).C_ > 1


def test_on_text_it_is_an_svm_whose_probabilities_hold_on_new_rows():
    X, Y = tagged_texts(4000)
    model = MultiLabelLinearClassifier().fit(X[:2000], Y[:2000])
    found, truth = model.predict_proba(X[2000:]).ravel(), Y[2000:].ravel()
    assert model.loss_ == "squared_hinge"
    assert log_loss(truth, found) < 0.55 * log_loss(truth, np.full(len(truth), truth.mean()))
    for band in (found < 0.1, found > 0.5):
        assert found[band].mean() == pytest.approx(truth[band].mean(), abs=0.04)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes_of_text(n_classes):
    X, Y = tagged_texts(1500, n_classes - 1)
    y = np.where(Y.any(axis=1), Y.argmax(axis=1) + 1, 0)
    model = LinearClassifier().fit(X[:1000], y[:1000])
    assert model.loss_ == "squared_hinge"
    assert model.score(X[1000:], y[1000:]) > np.mean(y[1000:] == 0) + 0.05


@pytest.mark.parametrize("loss", ["logistic", "squared_hinge"])
@pytest.mark.parametrize("y", [[0], [0, 0, 0], [0, 1], [0, 1, 2], [0, 0, 1], [0, 0, 1, 1, 2]])
def test_a_penalty_is_found_for_any_few_rows(y, loss):
    X, y = classed_rows(len(y))[0], np.array(y)
    found = LinearClassifier(loss=loss).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(found.sum(axis=1), 1, rtol=1e-6)
    assert found.shape == (len(y), y.max() + 1)
    Y = y[:, None] == np.arange(3)
    assert np.isfinite(MultiLabelLinearClassifier(loss=loss).fit(X, Y).predict_proba(X)).all()


def test_every_fold_trains_on_every_class_and_large_data_gets_one():
    y = np.repeat([0, 1, 2], [1, 2, 97])
    folds = validation_folds(y, 5, 1000, seed=0)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(1, 100))
    assert all(set(y[train]) == {0, 1, 2} for train, _ in folds)
    assert len(validation_folds(np.tile(y, 50), 5, 1000, seed=0)) == 1


@pytest.mark.parametrize(("best", "found"), [(1, 1), (16, 16), (1 / 4, 1 / 4), (1e9, 64)])
def test_the_search_walks_downhill_for_a_few_steps(best, found):
    assert descend(lambda C: 1 + abs(np.log(C / best)), 1, 4, 3) == found


@pytest.mark.parametrize("kind", [LinearClassifier, MultiLabelLinearClassifier])
def test_a_refit_that_fails_halfway_leaves_no_model(kind, monkeypatch):
    X, Y = labelled_rows(60, 2)
    y = Y[:, 0] if kind is LinearClassifier else Y
    model = kind().fit(X, y)
    monkeypatch.setattr(ColumnScaler, "transform", lambda self, X: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)
