"""`svm`: its machine, its choice of settings, and its probabilities."""

import numpy as np
import pytest
from sklearn.datasets import make_circles
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from chainforest.standard import svm
from chainforest.standard.svm import SVMClassifier, coupled
from tests.generators import classed_rows

pytestmark = pytest.mark.filterwarnings("error")


def test_it_is_scikit_learns_machine_on_standardised_columns(monkeypatch):
    monkeypatch.setattr(svm, "SAMPLE_ROWS", 30)  # the search's sample does not limit the fit
    X, y = classed_rows()
    model = SVMClassifier(3, gamma_factor=1).fit(X * np.float32([1e4, 1, 1e-3, 1, 1]), y)
    plain = SVC(C=3).fit(scale(X.astype(float)), y)
    np.testing.assert_allclose(model.vectors_, plain.support_vectors_, atol=1e-4)
    np.testing.assert_allclose(model.duels_.intercepts, plain.intercept_, atol=5e-3)


def test_duels_that_agree_give_their_own_probabilities():
    shares, (first, second) = np.array([[0.5, 0.3, 0.15, 0.05]]), np.triu_indices(4, k=1)
    margins = np.log(shares[:, first] / shares[:, second]) / 2
    np.testing.assert_allclose(np.exp(coupled(margins, np.array([2, 0]), np.ones(4))), shares)


def test_probabilities_hold_on_new_rows_of_uneven_classes():
    X, y = make_circles((1600, 400), noise=0.25, factor=0.4, random_state=0)
    found, y = SVMClassifier().fit(X[:500], y[:500]).predict_proba(X[500:])[:, 1], y[500:]
    assert np.mean((found > 0.5) == y) > 0.86
    for band in (found < 0.1, (found > 0.1) & (found < 0.5), found > 0.5):
        assert found[band].mean() == pytest.approx(y[band].mean(), abs=0.08)


def test_a_fine_pattern_gets_a_narrow_kernel():
    X = np.random.default_rng(0).random((600, 2))
    y = (4 * X).astype(int).sum(axis=1) % 2
    model = SVMClassifier().fit(X[:400], y[:400])
    assert model.gamma_factor_ > 1
    assert model.score(X[400:], y[400:]) > 0.8


@pytest.mark.parametrize("y", [[0], [0, 0], [0, 1], [0, 1, 2], [0, 0, 1], [0, 0, 1, 1, 2]])
def test_settings_are_found_for_any_few_rows(y):
    X = classed_rows(len(y))[0]
    for features in (X, X * 0):
        found = SVMClassifier().fit(features, y).predict_proba(X)
        assert found.shape == (len(y), max(y) + 1)
        np.testing.assert_allclose(found.sum(axis=1), 1, rtol=1e-6)
