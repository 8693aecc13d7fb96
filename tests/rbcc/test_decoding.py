"""Decoders and marginals against brute-force enumeration."""

from itertools import permutations, product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rbcc import BCCClassifier, OFRCCClassifier, RBCCClassifier, RCCClassifier
from rbcc.decoding import decoders
from rbcc.decoding.elimination import Elimination
from rbcc.decoding.order_free import OrderFreeDecoder
from rbcc.graph import LabelDag
from rbcc.networks.bayesian import BayesianNetwork
from rbcc.networks.chains import ChainNetwork, OrderFreeNetwork
from rbcc.networks.features import Features
from rbcc.networks.feedforward import FeedForwardNetwork
from tests.generators import dags, labelled_rows

ROWS = 5
CPU = torch.device("cpu")
X = Features(np.random.default_rng(0).normal(size=(ROWS, 3)), CPU)


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


def ensemble(make):
    networks, random = make(), np.random.default_rng(0)
    shapes = {name: weight.shape[1:] for name, weight in networks.named_parameters()}
    members = [{name: random.normal(size=shapes[name]) for name in shapes} for _ in range(2)]
    return networks.load(members, CPU)


def every_set(n_labels):
    return np.array(list(product([0, 1], repeat=n_labels)), np.uint8)


def enumerated(networks, sets):
    """(rows, sets) probabilities from the training pass, one label set at a time."""
    columns = []
    for labels in sets:
        Y = np.tile(labels, (ROWS, 1))
        logits = networks(networks.project(X), torch.tensor(Y).double(), networks.plan(Y))
        columns.append((logits * torch.tensor(2.0 * Y - 1)[..., None]).sigmoid().mean(2).prod(1))
    return torch.stack(columns, dim=1).numpy()


def assert_ranks(ranked, sets, probabilities, k):
    best = np.argsort(-probabilities, axis=1)[:, :k]
    np.testing.assert_array_equal(ranked[0][:, : best.shape[1]], sets[best])
    expected = np.take_along_axis(probabilities, best, axis=1)
    np.testing.assert_allclose(np.exp(ranked[1][:, : best.shape[1]]), expected)


@settings(max_examples=40)
@given(dags(), st.sampled_from(["rbcc", "bcc", "rcc"]), st.integers(1, 4))
def test_decoders_and_marginals_equal_enumeration(dag, method, k):
    networks = ensemble(
        {
            "rbcc": lambda: BayesianNetwork(3, dag, "gru", 4),
            "bcc": lambda: FeedForwardNetwork(3, dag, 4),
            "rcc": lambda: ChainNetwork(3, dag.order(), "lstm", 4),
        }[method]
    )
    sets = every_set(len(dag.parents))
    probabilities = enumerated(networks, sets)
    decoder = (decoders.ChainDecoder if method == "rcc" else decoders.DagDecoder)(
        networks, sets[::3]
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoders, "STATES_AT_ONCE", 20)
        assert_ranks(decoder.exact(X, ROWS, k), sets, probabilities, k)
        assert_ranks(decoder.beam(X, ROWS, k, len(sets)), sets, probabilities, k)
        assert_ranks(decoder.seen(X, ROWS, k), sets[::3], probabilities[:, ::3], k)
        np.testing.assert_allclose(decoder.marginals(X, ROWS), probabilities @ sets, atol=1e-12)
        # A novelty of 0.2 gives an unseen set a quarter of its weight.
        weights = np.where(np.arange(len(sets)) % 3, 0.25, 1)
        best = np.argsort(-probabilities * weights, axis=1)[:, 0]
        np.testing.assert_array_equal(decoder.auto(X, ROWS, 1, 1, 0.2)[0][:, 0], sets[best])
        decoder.obstacle = lambda: "too wide"
        assert_ranks(decoder.seen(X, ROWS, k), sets[::3], probabilities[:, ::3], k)


def test_order_free_decoding_sums_over_every_order():
    networks, sets = ensemble(lambda: OrderFreeNetwork(3, 3, "gru", 4)), every_set(3)

    def probability(sequence):
        total, emitted, last, state = 1, torch.zeros(ROWS, 1, 4, dtype=torch.bool), None, None
        for symbol in (*sequence, 3):
            logits, state = networks.step(networks.project(X), last, emitted, state)
            total, last = (
                total * logits.softmax(2)[..., symbol].mean(1),
                torch.full((ROWS, 1), symbol),
            )
            emitted[..., symbol] = True
        return total.numpy()

    orders = [permutations(np.flatnonzero(labels).tolist()) for labels in sets]
    probabilities = np.column_stack([sum(map(probability, own)) for own in orders])
    decoder = OrderFreeDecoder(networks, sets[1::2])
    assert_ranks(decoder.exact(X, ROWS, 3), sets, probabilities, 3)
    assert_ranks(decoder.seen(X, ROWS, 2), sets[1::2], probabilities[:, 1::2], 2)
    np.testing.assert_allclose(decoder.marginals(X, ROWS), probabilities @ sets)


def test_the_most_probable_set_is_not_the_greedy_one():
    tables = [np.log([[0.4, 0.6]]), np.log([[[0.95, 0.05], [0.45, 0.55]]])]
    elimination = Elimination(LabelDag.from_edges([(0, 1)], 2))
    sets, scores = elimination.best(tables, 2)
    assert sets.tolist() == [[[0, 0], [1, 1]]]
    np.testing.assert_allclose(np.exp(scores), [[0.38, 0.33]])
    np.testing.assert_allclose(elimination.marginals(tables), [[0.6, 0.35]])


@pytest.mark.parametrize(
    ("kind", "make"),
    [
        (decoders.ChainDecoder, lambda: ChainNetwork(3, range(6), "gru", 4)),
        (OrderFreeDecoder, lambda: OrderFreeNetwork(3, 6, "gru", 4)),
    ],
)
def test_sampled_marginals_are_close_to_the_true_ones(kind, make):
    decoder = kind(ensemble(make), every_set(6))
    true = decoder.marginals(X, ROWS)
    decoder.obstacle = lambda: "too wide"
    assert 0 < np.abs(decoder.marginals(X, ROWS) - true).max() < 0.06


def test_the_default_predicts_unseen_sets_where_they_are_common():
    model = RBCCClassifier([], epochs=30, n_networks=1).fit(*labelled_rows(400, n_labels=9))
    test = labelled_rows(400, n_labels=9, seed=1)
    auto, seen, exact = (
        model.set_params(decoder=d).score(*test) for d in ("auto", "seen", "exact")
    )
    assert auto > (seen + exact) / 2 > seen + 0.05


def test_exact_decoding_depends_on_width_and_not_on_the_number_of_labels():
    features, Y = labelled_rows(n_labels=60)
    model = RBCCClassifier([(k, k + 1) for k in range(59)], epochs=1, n_networks=1).fit(features, Y)
    best = model.set_params(decoder="exact").predict_top_k(features, 1)[1]
    assert (best >= model.set_params(decoder="greedy").predict_top_k(features, 1)[1] * 0.999).all()


WIDE = [(parent, 17) for parent in range(17)]


@pytest.mark.parametrize(
    "model", [RBCCClassifier(WIDE), BCCClassifier(WIDE), RCCClassifier(), OFRCCClassifier()]
)
def test_too_wide_for_exact_is_an_error_by_name_and_a_fallback_by_default(model):
    features, Y = labelled_rows(60, n_labels=18)
    with pytest.raises(ValueError, match="too wide"):
        model.set_params(decoder="exact", epochs=1, n_networks=1).fit(features, Y)
    model.set_params(decoder="auto").fit(features, Y)
    predicted, probabilities = model.predict(features[:10]), model.predict_proba(features[:10])
    assert predicted.shape == probabilities.shape == (10, 18)
    assert np.isin(predicted, [0, 1]).all()
    assert ((probabilities >= 0) & (probabilities <= 1)).all()


def test_top_k_starts_with_the_prediction_and_sums_to_one_over_all_sets():
    features, Y = labelled_rows(n_labels=3)
    model = RBCCClassifier([(2, 0)], epochs=3, decoder="exact").fit(features, Y)
    sets, probabilities = model.predict_top_k(features, 10)
    np.testing.assert_array_equal(sets[:, 0], model.predict(features))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (np.diff(probabilities) <= 0).all()
    assert (probabilities[:, 8:] == 0).all()
