"""Each network of a batch against plain row-by-row torch modules."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from rbcc.graph import LabelDag
from rbcc.networks import outputs
from rbcc.networks.bayesian import BayesianNetwork
from rbcc.networks.chains import ChainNetwork, OrderFreeNetwork
from rbcc.networks.features import Features
from rbcc.networks.feedforward import FeedForwardNetwork, matched_units
from tests.generators import dags

FEATURES, HIDDEN, NETWORKS = 3, 5, 2
CPU = torch.device("cpu")
cells = st.sampled_from(["gru", "lstm"])


def started(network):
    random = np.random.default_rng(0)
    return network.load([network.drawn(random, None) for _ in range(NETWORKS)], CPU).double()


def members(network):
    """Each network's own weights, as views that pass their gradients on."""
    for place in range(NETWORKS):
        weights = {name: weight[place] for name, weight in network.named_parameters()}
        yield SimpleNamespace(cell=getattr(network, "cell", None), **weights)


def batch(n_labels, seed=0):
    random = np.random.default_rng(seed)
    return torch.tensor(random.normal(size=(7, FEATURES))), random.integers(2, size=(7, n_labels))


def logits_of(network, X, Y):
    return network(network.project(Features(X, CPU)), torch.tensor(Y).double(), network.plan(Y))


def oracle_outputs(member, steps):
    """Every step's outputs from torch's own recurrent module, holding the member's weights."""
    module = {"gru": torch.nn.GRU, "lstm": torch.nn.LSTM}[member.cell](len(steps[0]), HIDDEN)
    weights = {
        "weight_ih_l0": torch.cat([member.feature_weight, member.label_weight]).T.contiguous(),
        "bias_ih_l0": member.feature_bias,
        "weight_hh_l0": member.state_weight.T.contiguous(),
        "bias_hh_l0": member.state_bias,
    }
    states, _ = torch.func.functional_call(module.double(), weights, torch.stack(steps))
    return states @ member.output_weight.T + member.output_bias


def step(x, y, label):
    code = torch.zeros(len(y), dtype=torch.float64)
    if label is not None:
        code[label] = y[label]
    return torch.cat([x, code])


def assert_same_values_and_gradients(weights, fast, slow):
    torch.testing.assert_close(fast, slow)
    weights = list(weights)
    gradients = [
        torch.autograd.grad(values.sin().sum(), weights, materialize_grads=True)
        for values in (fast, slow)
    ]
    torch.testing.assert_close(*gradients)


def assert_logits_follow(oracle, network, X, Y):
    slow = [
        oracle(member, x, y, label)
        for x, y in zip(X, Y, strict=True)
        for label in range(len(y))
        for member in members(network)
    ]
    slow = torch.stack(slow).view(*Y.shape, NETWORKS)
    assert_same_values_and_gradients(network.parameters(), logits_of(network, X, Y), slow)


@settings(max_examples=30)
@given(dags(), cells, st.integers(0, 99), st.sampled_from([0, 1000]))
def test_rbcc_equals_a_row_by_row_oracle(dag, cell, seed, product_advantage):
    def oracle(member, x, y, label):
        steps = [step(x, y, parent) for parent in dag.parents[label] or [None]]
        return oracle_outputs(member, steps)[-1, label]

    network = started(BayesianNetwork(FEATURES, dag, cell, HIDDEN))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(outputs, "PRODUCT_ADVANTAGE", product_advantage)
        assert_logits_follow(oracle, network, *batch(len(dag.parents), seed))


@settings(max_examples=10)
@given(st.integers(1, 4).flatmap(lambda count: st.permutations(range(count))), cells)
def test_the_chain_equals_a_row_by_row_oracle(order, cell):
    def oracle(member, x, y, label):
        steps = [step(x, y, before) for before in [None, *order[: order.index(label)]]]
        return oracle_outputs(member, steps)[-1, label]

    network = started(ChainNetwork(FEATURES, order, cell, HIDDEN))
    assert_logits_follow(oracle, network, *batch(len(order)))


@settings(max_examples=15)
@given(dags())
def test_the_feed_forward_networks_equal_a_row_by_row_oracle(dag):
    def oracle(member, x, y, label):
        units = (x @ member.feature_weight + member.feature_bias).view(-1, HIDDEN)[label]
        for place, parent in enumerate(dag.parents[label]):
            units = units + y[parent] * member.parent_weight[label, place]
        return units.relu() @ member.output_weight[label] + member.output_bias[label]

    network = started(FeedForwardNetwork(FEATURES, dag, HIDDEN))
    assert_logits_follow(oracle, network, *batch(len(dag.parents)))


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_the_order_free_loss_targets_the_surest_remaining_label(cell):
    def oracle(member, x, y):
        emitted, loss = [], 0
        while 4 not in emitted:
            logits = oracle_outputs(member, [step(x, y, label) for label in [None, *emitted]])[-1]
            remaining = [label for label in np.flatnonzero(y) if label not in emitted]
            target = max(remaining, key=logits.__getitem__, default=4)
            allowed = [symbol for symbol in range(5) if symbol not in emitted]
            loss = loss + logits[allowed].logsumexp(0) - logits[target]
            emitted.append(target)
        return loss

    network, (X, Y) = started(OrderFreeNetwork(FEATURES, 4, cell, HIDDEN)), batch(4)
    Y[0] = 0
    slow = [oracle(own, x, y) for x, y in zip(X, Y, strict=True) for own in members(network)]
    projected = network.project(Features(X, CPU))
    fast = network.losses(projected, torch.tensor(Y).double(), network.plan(Y))
    assert_same_values_and_gradients(network.parameters(), fast, torch.stack(slow).view_as(fast))
    assert network.decisions(Y).tolist() == (Y.sum(axis=1) + 1).tolist()


def test_the_feed_forward_baselines_get_about_as_many_parameters():
    dag = LabelDag.from_edges([], 6)
    recurrent = started(BayesianNetwork(294, dag, "gru", 100))
    feed_forward = started(FeedForwardNetwork(294, dag, matched_units(294, 6, "gru", 100)))
    sizes = [sum(w.numel() for w in network.parameters()) for network in (recurrent, feed_forward)]
    assert sizes[1] == pytest.approx(sizes[0], rel=0.02)


@pytest.mark.parametrize("density", [0, 0.15])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_each_network_projects_the_cells_that_it_keeps(density, is_sparse):
    X, random = sparse.random_array((30, 9), density=density, rng=0).tocsr(), torch.Generator()
    weight = torch.randn(NETWORKS, 9, 4, generator=random).double().requires_grad_()
    bias = torch.randn(NETWORKS, 4, generator=random).double().requires_grad_()
    kept, dense = 2.0 * torch.randint(2, (NETWORKS, 30, 9), generator=random), X.toarray()
    stored = kept[:, *X.nonzero()] if is_sparse else kept.flatten(1)
    fast = Features.of(X if is_sparse else dense, CPU).project(weight, bias, stored.double())
    slow = ((torch.tensor(dense) * kept) @ weight).transpose(0, 1) + bias
    assert_same_values_and_gradients([weight, bias], fast, slow)
