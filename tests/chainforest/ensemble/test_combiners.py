"""The combiners, on opinions that are made up."""

from itertools import product

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from chainforest.core.metrics import METRICS
from chainforest.core.outputs import LabelSets, Outputs, Truth
from chainforest.core.prediction import Prediction
from chainforest.core.responses import NEVER_SEEN
from chainforest.core.target import Target
from chainforest.ensemble import labels
from chainforest.ensemble.chain import Chain
from chainforest.ensemble.combining import ClassCombiner, LabelCombiner, outputs_of
from chainforest.ensemble.judging import Judge
from chainforest.ensemble.opinions import Opinions
from chainforest.ensemble.regressions import choice_weights, logistic_weights
from chainforest.portable.packing import packed, unpacked


def opinions(*members):
    return Opinions(np.stack(members, axis=2).astype(np.float32), (None,) * len(members))


def fitted(said, y, metric=None, weights=None, **settings):
    """Learns from the first half of the rows."""
    half, is_multi_label = len(y) // 2, y.ndim == 2
    n_labels = said.probabilities.shape[1]
    positive = 1 if n_labels == 2 and not is_multi_label else None
    truth = Truth(y, n_labels, positive, weights).rows(slice(half))
    judge = Judge(truth, METRICS[metric or ("subset_accuracy" if is_multi_label else "accuracy")])
    combiner = (LabelCombiner if is_multi_label else ClassCombiner)(**settings)
    combiner.fit(said.rows(slice(half)), judge, np.arange(half) % 5)
    return combiner, said.rows(slice(half, None)), y[half:]


def independent_views(n_rows=2000, n_classes=3):
    """Two members that each see the class through their own noise, and one that sees nothing."""
    random = np.random.default_rng(0)
    y = random.integers(n_classes, size=n_rows)
    views = [softmax(own * np.eye(n_classes)[y] + random.normal(size=(n_rows, n_classes)), axis=1)
             for own in (1, 1, 0)]  # fmt: skip
    return views, y


@pytest.mark.parametrize("sigma", [0, 1])
def test_the_regressions_are_scikit_learns(sigma):
    random = np.random.default_rng(0)
    weights = random.lognormal(0, sigma, 300) if sigma else None
    X = random.normal(size=(2, 300, 4))
    y = random.random((2, 300)) < expit(X @ [2, -1, 0, 0.5])
    found = logistic_weights(X, y, np.zeros(4), np.full(4, 2.0), 0, weights)
    for problem in range(2):
        peer = LogisticRegression(fit_intercept=False, tol=1e-8)
        peer.fit(X[problem] / 2, y[problem], weights)
        np.testing.assert_allclose(found[problem], peer.coef_[0] / 2, atol=5e-3)
    options = np.stack([0 * X[0], X[0]], axis=1)
    chosen = choice_weights(options, y[0].astype(int), np.zeros(4), np.full(4, 2.0), 0, weights)
    np.testing.assert_allclose(chosen, found[0], atol=5e-3)


@pytest.mark.parametrize("combiners", [None, ["pool"], ["log"]])
def test_a_pool_nearly_reaches_the_true_posterior_and_drops_noise(combiners):
    views, y = independent_views()
    combiner, said, y = fitted(opinions(*views), y, combiners=combiners)
    best = softmax(np.log(views[0] * views[1])[-len(y) :], axis=1)
    assert log_loss(y, combiner.predict_proba(said)) < log_loss(y, best) + 0.01
    assert log_loss(y, best) < log_loss(y, views[0][-len(y) :]) - 0.1
    assert combiner.members_ == [0, 1]
    assert min(combiner.gains_) > 0.1


@pytest.mark.parametrize("combiner", ["pool", "log", "greedy", "sets", "chain", "marginals"])
def test_a_combiner_follows_the_member_that_is_right_on_the_heavy_rows(combiner):
    random, is_multi_label = np.random.default_rng(0), combiner in labels.COMBINERS
    y = random.integers(2, size=(800, 3) if is_multi_label else 800).astype(np.uint8)
    is_heavy, cells = random.random(800) < 0.25, y if is_multi_label else np.eye(2)[y]
    right, wrong = np.where(cells, 0.8, 0.2), np.where(cells, 0.2, 0.8)
    said = opinions(*(np.where(rows[:, None], right, wrong) for rows in (is_heavy, ~is_heavy)))

    def learned(weights):
        found, unseen, truth = fitted(said, y, weights=weights, combiners=[combiner])
        is_right = (found.predict(unseen) == truth).reshape(400, -1).all(axis=1)
        return is_right[is_heavy[400:]].mean(), found.predict_proba(unseen)

    weights = np.where(is_heavy, 30.0, 1)
    (plain, _), (weighted, probabilities) = learned(None), learned(weights)
    assert (plain, weighted) == (0, 1)
    np.testing.assert_allclose(learned(weights / 1024)[1], probabilities, atol=1e-5)


def test_a_member_that_helps_only_light_rows_is_dropped():
    (good, other, _), y = independent_views()
    is_light = np.arange(len(y)) % 2 == 0
    said = opinions(good, np.where(is_light[:, None], other, 1 / 3))
    assert fitted(said, y)[0].members_ == [0, 1]
    assert fitted(said, y, weights=np.where(is_light, 1e-6, 1))[0].members_ == [0]


def test_without_pruning_every_member_stays():
    views, y = independent_views(400)
    assert fitted(opinions(*views), y, prune=False)[0].members_ == [0, 1, 2]


def test_a_member_that_is_reliably_wrong_gets_a_negative_weight():
    (good, other, _), y = independent_views()
    combiner, *_ = fitted(opinions(good, softmax(-np.log(other), axis=1)), y)
    assert combiner.combination_.member_weights[1] < -0.5


@pytest.mark.parametrize(("metric", "member"), [("log_loss", 0), ("roc_auc", 1)])
def test_greedy_selection_follows_the_asked_metric(metric, member):
    random = np.random.default_rng(0)
    y = random.integers(2, size=1000)
    calibrated = expit(2 * (2 * y - 1 + random.normal(size=1000)))
    timid = 0.5 + 0.001 * (y + random.random(1000) / 2)  # orders the rows perfectly
    said = opinions(*(np.column_stack([1 - own, own]) for own in (calibrated, timid)))
    combiner, said, y = fitted(said, y, metric, combiners=["greedy"], prune=False)
    assert combiner.combination_.greedy[member] > 0.9
    assert (roc_auc_score(y, combiner.predict_proba(said)[:, 1]) == 1) == (metric == "roc_auc")


@pytest.mark.parametrize(("mended", "chosen"), [(2, "first"), (60, "second")])
def test_the_first_candidate_yields_only_to_a_clear_lead(mended, chosen):
    y = np.arange(400) % 2
    first = np.where(np.arange(400) < 100, 1 - y, y)
    second = np.where(np.arange(400) < mended, y, first)
    found = {"first": first, "second": second}
    judge = Judge(Truth(y, 2), METRICS["accuracy"])
    scores, name = judge.choose({n: Outputs(own, np.eye(2)[own]) for n, own in found.items()})
    assert (name, scores["second"]) == (chosen, 0.75 + mended / 400)


def test_members_without_probabilities_keep_their_order():
    decisions = np.array([0, 2])
    scores = np.array([[3, 1, NEVER_SEEN], [-1, 0, 2]], np.float32)
    members = [[Prediction(decisions)], [Prediction(decisions, scores=scores)]]
    found = Opinions.of(members, Target(range(3), False)).probabilities
    np.testing.assert_allclose(found.sum(axis=1), 1, atol=1e-6)
    assert found.argmax(axis=1).tolist() == [[0, 0], [2, 2]]


def one_of_two(n_rows=1200):
    """Exactly one of labels 0 and 1 is set, and no member can tell which."""
    random = np.random.default_rng(0)
    Y = (random.random((n_rows, 6)) < 0.5).astype(np.uint8)
    Y[:, 1] = 1 - Y[:, 0]
    marginals = np.where(Y, 0.95, 0.05)
    marginals[:, :2] = random.uniform(0.4, 0.6, (n_rows, 2))
    return opinions(marginals), Y


def test_the_chain_is_a_distribution_and_its_beam_finds_the_likeliest_set():
    random = np.random.default_rng(0)
    logits = random.normal(size=(300, 4)).astype(np.float32)
    Y = (random.random((300, 4)) < expit(logits + random.normal(size=(300, 1)))).astype(np.uint8)
    chain, every = (
        Chain.learn(logits, Truth(Y, 4)),
        np.array(list(product([0, 1], repeat=4)), np.uint8),
    )
    logs = chain.log_probabilities(logits, np.tile(every, (300, 1, 1)))
    np.testing.assert_allclose(np.exp(logs).sum(axis=1), 1, atol=1e-4)
    np.testing.assert_array_equal(chain.likeliest(logits)[:, 0], every[logs.argmax(axis=1)])


@pytest.mark.parametrize("combiners", [None, ["chain"], ["sets"], ["marginals"]])
def test_all_but_the_marginals_keep_to_how_labels_go_together(combiners):
    combiner, said, Y = fitted(*one_of_two(), combiners=combiners)
    predicted = combiner.predict(said)
    assert (predicted[:, :2].sum(axis=1) == 1).all() == (combiners != ["marginals"])
    assert (predicted[:, 2:] == Y[:, 2:]).mean() > 0.99


@pytest.mark.parametrize(("combiners", "reaches"), [(None, True), (["sets"], False)])
def test_the_chain_reaches_sets_that_training_lacked(combiners, reaches):
    random = np.random.default_rng(0)
    Y = (random.random((400, 16)) < 0.5).astype(np.uint8)
    said = opinions(expit(4 * (2.0 * Y - 1) + random.normal(size=Y.shape)))
    combiner, said, Y = fitted(said, Y, combiners=combiners)
    right = (combiner.predict(said) == Y).all(axis=1).mean()
    assert right > 0.9 if reaches else right < 0.05


def test_a_members_ranked_sets_count_beyond_its_marginals():
    said, Y = one_of_two()
    chances = np.tile([0.7, 0.3], (len(Y), 1))
    ranked = LabelSets(sparse.csr_array(np.stack([Y, 1 - Y], axis=1).reshape(-1, 6)), chances)
    combiner, said, Y = fitted(Opinions(said.probabilities, (ranked,)), Y)
    assert (combiner.predict(said) == Y).all(axis=1).mean() > 0.95


def test_no_row_finds_its_own_set_among_the_seen_ones():
    random = np.random.default_rng(0)
    Y = (random.random((60, 12)) < 0.5).astype(np.uint8)
    combiner, *_ = fitted(opinions(random.random(Y.shape)), Y)
    assert max(combiner.scores_.values()) < 0.05


@pytest.mark.parametrize("is_multi_label", [False, True])
def test_a_packed_combination_predicts_the_same(is_multi_label):
    views, y = independent_views(300)
    combiner, said, _ = fitted(*(one_of_two(300) if is_multi_label else (opinions(*views), y)))
    again = unpacked(type(combiner.combination_), packed(combiner.combination_))
    found = outputs_of(again, said.members(combiner.members_))
    np.testing.assert_array_equal(found.probabilities, combiner.predict_proba(said))


@pytest.mark.parametrize(
    "y", [np.array([0, 1, 0, 1]), np.ones((4, 1), np.uint8), np.zeros((4, 3), np.uint8)]
)
def test_two_rows_are_enough_to_give_probabilities(y):
    shape = (4, y.shape[1] if y.ndim == 2 else 3)
    certain = np.eye(1, shape[1]) * np.ones(shape)
    combiner, said, _ = fitted(opinions(certain, np.full(shape, 1 / 3)), y)
    found = combiner.predict_proba(said)
    assert ((found >= 0) & (found <= 1)).all()


@pytest.mark.parametrize("combiners", [None, ["sets"]])
def test_a_sets_probability_allows_for_the_sets_that_are_no_candidates(combiners):
    random = np.random.default_rng(0)
    chances = expit(random.normal(0, 3.5, (1200, 12)))
    Y = (random.random(chances.shape) < chances).astype(np.uint8)
    combiner, said, Y = fitted(opinions(chances), Y, combiners=combiners)
    outputs = outputs_of(combiner.combination_, said)
    given, is_right = outputs.label_sets.probabilities[:, 0], (outputs.decisions == Y).all(axis=1)
    assert given.mean() == pytest.approx(is_right.mean(), abs=0.04)
