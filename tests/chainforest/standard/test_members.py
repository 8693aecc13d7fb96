"""The methods that exist for the ensemble's sake: each must see what a linear model cannot."""

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from chainforest.standard import kernel_ridge
from chainforest.standard.discriminant import DiscriminantClassifier
from chainforest.standard.kernel_ridge import KernelRidgeClassifier
from chainforest.standard.mlp import MLPClassifier
from chainforest.standard.quantiles import Quantiles
from chainforest.standard.ridge import leave_one_out

MEMBERS = [KernelRidgeClassifier, MLPClassifier, DiscriminantClassifier]


@pytest.mark.parametrize("member", MEMBERS)
def test_it_learns_classes_that_differ_only_in_how_two_columns_go_together(member):
    X = np.random.default_rng(0).normal(size=(1200, 3))
    y = np.arange(1200) % 2
    X[:, 1] = (2 * y - 1) * X[:, 0] + 0.2 * X[:, 1]
    assert member().fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.88


@pytest.mark.parametrize("member", MEMBERS)
def test_it_stays_unsure_of_noise(member):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(1000, 20)), random.integers(2, size=1000)
    assert log_loss(y[500:], member().fit(X[:500], y[:500]).predict_proba(X[500:])) < 0.74


def test_leave_one_out_outputs_are_those_of_refits():
    X, y = make_moons(30, noise=0.3, random_state=0)
    found = leave_one_out(laplacian_kernel(X, gamma=1), y[:, None] - 0.5, 0.3, np.arange(len(y)))[1]
    peer = KernelRidge(alpha=0.3, kernel="laplacian", gamma=1)
    np.testing.assert_allclose(found[:, 0], cross_val_predict(peer, X, y - 0.5, cv=LeaveOneOut()))


def test_a_kernel_on_a_sample_of_centres_loses_little(monkeypatch):
    X, y = make_moons(1600, noise=0.3, random_state=0)
    exact = KernelRidgeClassifier().fit(X[:800], y[:800]).predict_proba(X[800:])
    for name, value in {
        "EXACT_ROWS": 100,
        "CENTRES": 100,
        "SAMPLE_ROWS": 100,
        "MOST_HELD_ROWS": 300,
    }.items():
        monkeypatch.setattr(kernel_ridge, name, value)
    sampled = KernelRidgeClassifier().fit(X[:800], y[:800])
    assert len(sampled.centres_) == 100
    assert log_loss(y[800:], sampled.predict_proba(X[800:])) < log_loss(y[800:], exact) + 0.02


def test_quantiles_ignore_skew_and_give_ties_their_mean_rank():
    X = np.column_stack([np.exp(np.linspace(0, 50, 65)), np.arange(65) > 32])
    ranks = Quantiles.learn(X).transform(X)
    np.testing.assert_allclose(ranks[:, 0], np.linspace(0, 1, 65), atol=1e-6)
    np.testing.assert_allclose(np.unique(ranks[:, 1]), [0.25, 0.76], atol=0.01)


def test_wide_data_is_cut_to_its_leading_directions():
    random = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = random.normal(size=(400, 300)) + 0.4 * y[:, None]
    model = DiscriminantClassifier().fit(X[:200], y[:200])
    assert model.bells_.means.shape == (2, 100)
    assert model.score(X[200:], y[200:]) > 0.95
