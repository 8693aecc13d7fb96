"""Plain arrays predict what scikit-learn's own objects do."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from chainforest.portable import trees
from chainforest.portable.logistic import Logistic, logistic_regression
from chainforest.portable.prior import Prior
from chainforest.portable.svm import Duels, quick_rbf_kernel, rbf_kernel, support_vectors
from chainforest.portable.trees import Trees
from rbcc import RelevanceForestClassifier
from tests.generators import classed_rows, labelled_rows

either_form = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])


@either_form
@pytest.mark.parametrize("at_once", [32, 2**15])
def test_rows_reach_scikit_learns_leaves(form, at_once, monkeypatch):
    monkeypatch.setattr(trees, "WALKS_AT_ONCE", at_once)
    X, y = classed_rows(200, n_classes=5)
    X[X < 0] = 0
    growers = [kind(random_state=0) for kind in (DecisionTreeClassifier, ExtraTreeClassifier)]
    growers.insert(1, DecisionTreeClassifier(min_samples_leaf=200))  # a root alone
    fitted = [grower.fit(form(X), y).tree_ for grower in growers]
    joined = Trees.join([Trees.of(tree, np.arange(tree.node_count)) for tree in fitted])
    joined.check()
    # Each row at each root's threshold, and at the nearest numbers on both sides of it.
    edges = np.concatenate([tree.threshold for tree in fitted]).astype(np.float32)
    edges = np.concatenate([np.nextafter(edges, edges + step) for step in (-1, 0, 1)])
    new = np.vstack([X, np.random.default_rng(0).choice(edges, (2000, 5))])
    reached = joined.leaves(form(new[:, :2]), new[:, 2:])
    np.testing.assert_array_equal(joined.values[reached], [g.apply(form(new)) for g in growers])
    with pytest.raises(ValueError, match="read 5 columns, but got 2"):
        joined.leaves(new[:, :2])


def test_the_relevance_forest_is_scikit_learns():
    (X, Y), (new, _) = labelled_rows(), labelled_rows(seed=1)
    ours = RelevanceForestClassifier(10, min_samples_leaf=3)
    theirs = [RandomForestClassifier(**ours.get_params()).fit(X, y) for y in Y.T]
    expected = np.column_stack([forest.predict_proba(new)[:, 1] for forest in theirs])
    np.testing.assert_array_equal(ours.fit(X, Y).predict_proba(new), expected.astype(np.float32))


@either_form
@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_duels_are_scikit_learns(form, n_classes):
    (X, y), new = classed_rows(n_classes=n_classes), form(classed_rows(seed=1)[0])
    svc = SVC(gamma=0.3).fit(form(X), y)
    duels, kernel = Duels.of(svc), rbf_kernel(new, support_vectors(svc), 0.3)
    np.testing.assert_allclose(quick_rbf_kernel(new, support_vectors(svc), 0.3), kernel, atol=1e-12)
    scores = svc.decision_function(new)
    margins = svc.set_params(decision_function_shape="ovo").decision_function(new)
    if n_classes == 2:
        scores, margins = np.outer(scores, [-1, 1]), -margins[:, None]
    np.testing.assert_allclose(duels.class_scores(kernel), scores, rtol=0, atol=1e-12)
    np.testing.assert_allclose(duels.margins(kernel), margins, rtol=0, atol=1e-12)


@pytest.mark.filterwarnings("error")
@either_form
@pytest.mark.parametrize("n_classes", [2, 4])
def test_logistic_regression_is_scikit_learns(form, n_classes):
    X, y = classed_rows(n_classes=n_classes)
    regression = logistic_regression().fit(form(X), y)
    found = Logistic.of(regression).predict_proba(form(X))
    np.testing.assert_array_equal(found, regression.predict_proba(form(X)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("C", [0.03, 7.0])
def test_c_is_the_inverse_penalty_on_every_scikit_learn(C):
    X, y = classed_rows(n_classes=2)
    fit = logistic_regression(C, tol=1e-10).fit(X.astype(float), y)
    # At the optimum, the gradient of the loss cancels that of the penalty.
    residuals = y - fit.predict_proba(X)[:, 1]
    np.testing.assert_allclose(fit.coef_[0], C * residuals @ X, atol=1e-3)


def test_the_prior_is_scikit_learns_dummy():
    X, y = classed_rows(91)
    dummy = DummyClassifier().fit(X, 2 - y)
    prior = Prior(dummy.classes_, dummy.class_prior_)
    np.testing.assert_array_equal(prior.predict(X), dummy.predict(X))
    np.testing.assert_array_equal(prior.predict_proba(X), dummy.predict_proba(X))
