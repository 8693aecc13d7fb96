"""Powerset trees, where there are few label sets and where there are many."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.tree import ExtraTreeClassifier

from chainforest import method_costs as costs
from rbcc import PowersetTreesClassifier, powerset
from tests.generators import labelled_rows


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_with_few_sets_a_tree_is_scikit_learns(form):
    X, Y = labelled_rows()
    model = PowersetTreesClassifier(1, min_samples_leaf=4).fit(form(X), Y)
    seed = np.random.RandomState(0).randint(2**31 - 1)
    tree = ExtraTreeClassifier(min_samples_leaf=4, random_state=seed)
    tree.fit(X, np.unique(Y, axis=0, return_inverse=True)[1])
    np.testing.assert_allclose(model.set_probabilities(X), tree.predict_proba(X))


def test_with_many_sets_no_node_counts_them_and_the_labels_are_still_learned(monkeypatch):
    monkeypatch.setattr(powerset, "ExtraTreeClassifier", None)
    X, Y = labelled_rows(1800, n_labels=3)
    Y = np.hstack([Y, np.random.default_rng(0).random((1800, 200)) < 0.015])
    model = PowersetTreesClassifier(20).fit(X[:1500], Y[:1500])
    assert len(model.seen_sets_) > 1300
    assert model.score(X[:1500], Y[:1500]) == 1
    assert model.trees_.values.nnz <= 20 * 1500
    np.testing.assert_allclose(model.set_probabilities(X[1500:]).sum(axis=1), 1)
    assert ((model.predict_proba(X[1500:]) > 0.5) == Y[1500:])[:, :3].mean() > 0.93


def test_a_row_alone_gets_the_shares_that_it_gets_among_others():
    X, Y = labelled_rows()
    model = PowersetTreesClassifier(7, min_samples_leaf=9).fit(X, Y)
    alone = np.vstack([model.set_probabilities(row[None]) for row in X[:20]])
    np.testing.assert_array_equal(alone, model.set_probabilities(X[:20]))


def test_many_rows_get_fewer_trees_as_the_cost_model_expects():
    X, Y = np.zeros((powerset.MANY_ROWS, 1)), np.arange(powerset.MANY_ROWS)[:, None] % 2
    for rows, trees in [(powerset.MANY_ROWS, powerset.FEWER_TREES), (50, powerset.TREES)]:
        model = PowersetTreesClassifier().fit(X[:rows], Y[:rows])
        assert len(model.trees_.leaves(X[:1].astype(np.float32))) == trees
        size = costs.Size(rows, 1, 1, 1, 2, is_multi_label=True)
        given = costs.powerset_trees(size, {"n_estimators": trees})
        assert costs.powerset_trees(size, model.get_params()) == given
