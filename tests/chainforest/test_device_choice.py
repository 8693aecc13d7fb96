"""No card is needed: torch's answers are given here."""

import numpy as np
import pytest
import torch

from chainforest.devices import allowing_gpu, choose_device
from rbcc import RBCCClassifier
from stacking import StackedForestClassifier
from tests.cards import mock_card

X = np.random.default_rng(0).normal(size=(40, 3))
NETWORKS = [
    (RBCCClassifier(epochs=1), (X[:, :2] > 0).astype(int)),
    (StackedForestClassifier("mlp", epochs=1), (X[:, 0] > 0).astype(int)),
]


def test_a_card_is_chosen_only_where_it_works_and_is_allowed(monkeypatch):
    card = mock_card(monkeypatch)
    assert [choose_device(name) for name in ("auto", "cpu", "cuda:0")] == ["cuda", "cpu", "cuda:0"]
    with allowing_gpu(False):
        assert choose_device() == "cpu"
    assert choose_device() == "cuda"
    card.has_kernels = False
    assert choose_device() == choose_device("cuda") == "cpu"
    with pytest.raises(ValueError, match="no such CUDA device that it can use"):
        choose_device("cuda", strict=True)


@pytest.mark.parametrize(("network", "y"), NETWORKS)
def test_networks_fit_and_predict_beside_a_card_without_kernels(monkeypatch, network, y):
    card = mock_card(monkeypatch)
    card.has_kernels = False
    assert torch.cuda.is_available()
    expected = network.fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(network.set_params(device="cuda").predict_proba(X), expected)
