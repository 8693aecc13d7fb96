"""How the methods of rbcc/ and stacking/ use weights, where contradicting rows do not show it."""

import numpy as np
import pytest
from scipy import sparse

from chainforest.core.weighting.thinning import tree_weights
from chainforest.methods import find_method
from rbcc import BDClassifier, RCCClassifier, learn_dag, selection
from rbcc.structure.residuals import RESIDUALS
from rbcc.structure.statistics import DiscreteStatistics, GaussianStatistics
from stacking import CascadeClassifier, StackedForestClassifier
from tests.estimators import quick

FORESTS = [
    ("forest", "multi-class", {}),
    ("forest", "multi-class", {"forest": "random-forest"}),
    ("cascade-mean", "multi-class", {"depth": 2, "folds": 2}),
    ("powerset-et", "multi-label", {}),
    ("relevance-rf", "multi-label", {}),
]


@pytest.fixture(autouse=True)
def one_climb(monkeypatch):
    monkeypatch.setattr("rbcc.structure.learners.RESTARTS", 1)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("name", "kind", "settings"), FORESTS)
@pytest.mark.parametrize("is_sparse", [False, True])
def test_pure_leaves_give_a_rare_class_its_share_of_the_weight(
    name, kind, settings, is_sparse, random
):
    X, y = random.normal(size=(600, 40 if is_sparse else 3)), np.arange(300) % 10 == 0
    X = sparse.csr_array(X * (random.random(X.shape) < 0.08)) if is_sparse else X
    model = quick(find_method(name, kind), {"n_estimators": 20, **settings})
    model.fit(X[:300], y[:, None] if kind == "multi-label" else y, sample_weight=1 + 9 * y)
    assert 0.35 < model.predict_proba(X[300:])[:, -1].mean() < 0.65  # 0.53, and 0.1 by number


@pytest.mark.parametrize("bootstrap", [False, True])
def test_over_many_trees_a_row_counts_by_its_weight(bootstrap, random):
    weights, rows = np.r_[50, 12, 3, np.ones(97)], np.arange(1, 100)
    drawn = np.mean([tree_weights(rows, 100, weights, bootstrap, random) for _ in range(2000)], 0)
    assert drawn[0] == 0
    np.testing.assert_allclose(drawn[1:3] / drawn[3:].mean(), [12, 3], rtol=0.1)


@pytest.mark.parametrize(
    "name", ["forest", "svm-trees", "knn-trees", "powerset-et", "powerset-svm", "chain-lr", "rbcc"]
)
def test_weights_of_wildly_different_sizes_break_nothing(name, random):
    method = find_method(name, "multi-label") or find_method(name, "multi-class")
    X, Y = random.normal(size=(60, 3)), random.random((60, 3)) < 0.5
    model = quick(method, {"n_estimators": 3, "epochs": 2, "n_networks": 1})
    model.fit(X, Y if method.kind == "multi-label" else Y[:, 0], sample_weight=[1e30] + [1] * 59)
    assert np.isfinite(model.predict_proba(X)).all()


def test_a_neighbour_votes_with_its_weight(random):
    X, y = random.normal(size=(20, 2)), np.arange(20) % 2
    model = StackedForestClassifier("knn", n_estimators=3, n_neighbors=20).fit(X, y, 1 + 3 * y)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], 0.8)


def test_a_cascades_layers_are_scored_by_weight(random):
    X, is_light = random.normal(size=(400, 1)), np.arange(400) % 2 == 0
    model = CascadeClassifier("mean", n_estimators=5, folds=2, max_layers=2)
    model.fit(X, (X[:, 0] > 0) ^ is_light, np.where(is_light, 0.01, 1))
    assert min(model.layer_scores_) > 0.9  # by number, half are wrong


def test_a_networks_settings_are_judged_by_weight(random, monkeypatch):
    heat, losses = selection._Contest.heat, []

    def recording(*arguments):
        losses.append(heat(*arguments))
        return losses[-1]

    monkeypatch.setattr(selection._Contest, "heat", recording)
    X, is_light = random.normal(size=(200, 1)), np.arange(200) % 2 == 0
    model = BDClassifier(hidden_size=4, n_networks=1, epochs=10, learning_rate=0.1)
    model.fit(X, (X > 0) ^ is_light[:, None], sample_weight=np.where(is_light, 0.01, 1))
    assert losses[0].min() < 0.25  # by number, no network gets below log(1 + log 2) = 0.53


def test_a_chains_order_and_novelty_are_by_weight():
    X, Y = np.eye(4), np.array([[1, 0], [1, 0], [1, 0], [0, 1]])
    model = RCCClassifier(epochs=1, hidden_size=2).fit(X, Y, sample_weight=[1, 1, 1, 7])
    assert (model.chain_.tolist(), model.novelty_) == ([1, 0], pytest.approx(0.7))
    with pytest.raises(TypeError, match="sample_weight="):
        model.fit(X, Y, np.ones(4))


@pytest.mark.parametrize("residual", RESIDUALS)
def test_the_dag_is_that_of_the_heavy_rows(residual, random):
    X, Y = np.zeros((600, 1)), random.random((600, 3)) < 0.3
    is_heavy = np.arange(600) % 3 == 0
    Y[is_heavy, 1], Y[~is_heavy, 2] = Y[is_heavy, 0], Y[~is_heavy, 0]
    edges = learn_dag(X, Y, residual=residual, sample_weight=np.where(is_heavy, 1000, 1))
    assert [set(edge) for edge in edges] == [{0, 1}]


@pytest.mark.parametrize("statistics", [DiscreteStatistics, GaussianStatistics])
def test_uneven_weights_do_not_make_independent_labels_look_dependent(statistics, random):
    found = statistics(random.random((2000, 30)) < 0.4, random.lognormal(size=2000))
    p_values = np.array([found.p_value(a, b, ()) for a in range(30) for b in range(a)])
    assert 0.02 < (p_values < 0.05).mean() < 0.08
