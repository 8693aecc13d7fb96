"""The fast networks against plain row-by-row torch modules."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from rbcc.graph import LabelDag
from rbcc.networks import bayesian
from rbcc.networks.chains import ChainNetwork, OrderFreeNetwork
from rbcc.networks.features import Features
from rbcc.networks.feedforward import FeedForwardNetwork, matched_units
from tests.generators import dags

FEATURES, HIDDEN = 3, 5
CPU = torch.device("cpu")
cells = st.sampled_from(["gru", "lstm"])


def started(network):
    network.initialise(torch.Generator().manual_seed(0), None)
    return network.double()


def batch(n_labels, seed=0):
    random = np.random.default_rng(seed)
    return torch.tensor(random.normal(size=(7, FEATURES))), random.integers(2, size=(7, n_labels))


def oracle_outputs(network, steps):
    """Every step's outputs from torch's own recurrent module, holding the network's weights."""
    module = {"gru": torch.nn.GRU, "lstm": torch.nn.LSTM}[network.cell](len(steps[0]), HIDDEN)
    weights = {
        "weight_ih_l0": torch.cat([network.feature_weight, network.label_weight]).T.contiguous(),
        "bias_ih_l0": network.feature_bias,
        "weight_hh_l0": network.state_weight.T.contiguous(),
        "bias_hh_l0": network.state_bias,
    }
    states, _ = torch.func.functional_call(module.double(), weights, torch.stack(steps))
    return states @ network.output_weight.T + network.output_bias


def step(x, y, label):
    code = torch.zeros(len(y), dtype=torch.float64)
    if label is not None:
        code[label] = y[label]
    return torch.cat([x, code])


def assert_same_values_and_gradients(network, fast, slow):
    torch.testing.assert_close(fast, slow)
    weights = list(network.parameters())
    gradients = [
        torch.autograd.grad(values.sin().sum(), weights, materialize_grads=True)
        for values in (fast, slow)
    ]
    torch.testing.assert_close(*gradients)


@settings(max_examples=40)
@given(dags(), cells, st.integers(0, 99), st.sampled_from([0, 1000]))
def test_rbcc_equals_a_row_by_row_oracle(dag, cell, seed, product_advantage):
    network = started(bayesian.BayesianNetwork(FEATURES, dag, cell, HIDDEN))
    X, Y = batch(len(dag.parents), seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bayesian, "PRODUCT_ADVANTAGE", product_advantage)
        fast = network(network.project(Features(X)), torch.tensor(Y), network.plan(Y))
    slow = [
        oracle_outputs(network, [step(x, y, parent) for parent in parents or [None]])[-1, label]
        for x, y in zip(X, Y, strict=True)
        for label, parents in enumerate(dag.parents)
    ]
    assert_same_values_and_gradients(network, fast, torch.stack(slow).view(Y.shape))


@settings(max_examples=10)
@given(st.permutations(range(4)), cells)
def test_the_chain_equals_a_row_by_row_oracle(order, cell):
    network, (X, Y) = started(ChainNetwork(FEATURES, order, cell, HIDDEN)), batch(4)
    fast = network(network.project(Features(X)), torch.tensor(Y).double(), None)
    slow = [
        oracle_outputs(network, [step(x, y, before) for before in [None, *order[:-1]]])
        for x, y in zip(X, Y, strict=True)
    ]
    assert_same_values_and_gradients(
        network, fast, torch.stack(slow)[:, np.argsort(order), range(4)]
    )


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_the_order_free_loss_targets_the_surest_remaining_label(cell):
    network, (X, Y) = started(OrderFreeNetwork(FEATURES, 4, cell, HIDDEN)), batch(4)
    Y[0] = 0
    losses = []
    for x, y in zip(X, Y, strict=True):
        emitted = []
        while 4 not in emitted:
            logits = oracle_outputs(network, [step(x, y, label) for label in [None, *emitted]])[-1]
            remaining = [label for label in np.flatnonzero(y) if label not in emitted]
            target = max(remaining, key=logits.__getitem__, default=4)
            allowed = [symbol for symbol in range(5) if symbol not in emitted]
            losses.append(logits[allowed].logsumexp(0) - logits[target])
            emitted.append(target)
    fast = network.loss(network.project(Features(X)), torch.tensor(Y).double(), network.plan(Y))
    assert_same_values_and_gradients(network, fast, torch.stack(losses).mean())


@settings(max_examples=15)
@given(dags())
def test_a_feed_forward_label_sees_its_parents_and_no_other_label(dag):
    network, (X, Y) = started(FeedForwardNetwork(FEATURES, dag, 16)), batch(len(dag.parents))
    projected = network.project(Features(X))
    logits = network(projected, torch.tensor(Y), network.plan(Y))
    for label in range(Y.shape[1]):
        flipped = Y ^ np.eye(Y.shape[1], dtype=int)[label]
        changed = (network(projected, torch.tensor(Y), network.plan(flipped)) != logits).any(dim=0)
        assert changed.tolist() == [label in parents for parents in dag.parents]


def test_the_feed_forward_baselines_get_about_as_many_parameters():
    dag = LabelDag.from_edges([], 6)
    recurrent = bayesian.BayesianNetwork(294, dag, "gru", 100)
    feed_forward = FeedForwardNetwork(294, dag, matched_units(294, 6, "gru", 100))
    sizes = [sum(w.numel() for w in network.parameters()) for network in (recurrent, feed_forward)]
    assert sizes[1] == pytest.approx(sizes[0], rel=0.02)


def test_sparse_rows_project_like_dense_ones():
    X = sparse.random_array((30, 9), density=0.15, dtype=np.float32, rng=0).tocsr()
    weight, bias, rows = torch.randn(9, 4), torch.randn(4), np.array([29, 3, 3, 0, 11])
    projected = [Features.of(x, CPU).take(rows).project(weight, bias) for x in (X, X.toarray())]
    torch.testing.assert_close(*projected)
