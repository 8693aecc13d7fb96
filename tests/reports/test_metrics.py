import tracemalloc
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn import metrics

from chainforest.core.measures.choice import stored_metric
from chainforest.core.metrics import METRICS, all_scores, metric_advice, metrics_for
from chainforest.core.outputs import Outputs, Truth


def random_task(seed, multi_label):
    """Small and skewed, so that labels are absent. Every other one is full of ties."""
    rng = np.random.default_rng(seed)
    rows, labels = int(rng.integers(1, 40)), int(rng.integers(2, 6))
    raw = rng.integers(0, 4, (rows, labels)) / 3 if seed % 2 else rng.random((rows, labels))
    if multi_label:
        y, decisions = (rng.random((2, rows, labels)) < rng.random(labels) ** 2).astype(np.int8)
        return Truth(y, labels), Outputs(decisions, raw.astype(float))
    raw[raw.sum(axis=1) == 0] = 1
    y, decisions = rng.choice(labels, (2, rows), p=rng.dirichlet(np.ones(labels)))
    probabilities = raw / raw.sum(axis=1, keepdims=True)
    positive = int(rng.integers(2)) if labels == 2 else None
    return Truth(y, labels, positive), Outputs(decisions, probabilities)


def mean(values):
    return np.mean(values) if values else np.nan


class Weighted:
    """scikit-learn's metrics, with these weights."""

    def __init__(self, weights):
        self.weights = weights

    def __getattr__(self, name):
        return partial(getattr(metrics, name), sample_weight=self.weights)


def scikit_learn_f_beta(beta, truth, outputs):
    how = {"average": "macro"} if truth.positive is None else {"pos_label": truth.positive}
    score = Weighted(truth.weights).fbeta_score
    return score(truth.y, outputs.decisions, beta=beta, zero_division=0, **how)


def scikit_learn_scores(truth, outputs):
    y, decisions, p = truth.y, outputs.decisions, outputs.probabilities
    sk = Weighted(truth.weights)

    def matthews(*sides):
        """With weights, scikit-learn's 0/0 for a constant side is left to rounding."""
        return sk.matthews_corrcoef(*sides) if all(map(np.ptp, sides)) else 0

    labels = range(truth.n_labels)
    columns = y if y.ndim == 2 else np.eye(truth.n_labels, dtype=int)[y]
    present = [j for j in labels if columns[:, j].any() and truth.positive in (None, j)]
    two_sided = [j for j in present if not columns[:, j].all()]
    scores = {
        "macro_f1": sk.f1_score(y, decisions, average="macro"),
        "micro_f1": sk.f1_score(y, decisions, average="micro"),
        "roc_auc": mean([sk.roc_auc_score(columns[:, j], p[:, j]) for j in two_sided]),
        "average_precision": mean(
            [sk.average_precision_score(columns[:, j], p[:, j]) for j in present]
        ),
    }
    scores["f1"] = scores["macro_f1"]
    if truth.positive is not None:
        scores["f1"] = sk.f1_score(y, decisions, pos_label=truth.positive)
    scores["f2"] = scikit_learn_f_beta(2, truth, outputs)
    if y.ndim == 1:
        return scores | {
            "accuracy": sk.accuracy_score(y, decisions),
            "log_loss": sk.log_loss(y, p, labels=labels),
            "balanced_accuracy": sk.balanced_accuracy_score(y, decisions),
            "mcc": matthews(y, decisions),
            "brier": sk.brier_score_loss(y, p, labels=labels),
        }
    return scores | {
        "subset_accuracy": sk.accuracy_score(y, decisions),
        "hamming_loss": sk.hamming_loss(y, decisions),
        "log_loss": mean([sk.log_loss(y[:, j], p[:, j], labels=[0, 1]) for j in labels]),
        "balanced_accuracy": mean(
            [sk.balanced_accuracy_score(y[:, j], decisions[:, j]) for j in two_sided]
        ),
        "mcc": mean([matthews(y[:, j], decisions[:, j]) for j in labels]),
        "brier": mean([sk.brier_score_loss(y[:, j], p[:, j], pos_label=1) for j in labels]),
        "sample_f1": sk.f1_score(y, decisions, average="samples"),
        "jaccard": sk.jaccard_score(y, decisions, average="samples"),
        "ranking_precision": sk.label_ranking_average_precision_score(y, p),
    }


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_every_metric_equals_scikit_learns(multi_label, weighted, monkeypatch):
    for seed in range(20):
        monkeypatch.setattr("chainforest.core.blocks.CELLS", 30 if seed % 3 else 2**20)
        truth, outputs = random_task(seed, multi_label)
        weights = np.random.default_rng(seed).lognormal(seed - 12, 2, len(truth.y))
        task = replace(truth, weights=weights if weighted else None), outputs
        with warnings.catch_warnings(action="ignore"):
            expected = scikit_learn_scores(*task)
        with warnings.catch_warnings(action="error"):
            scores = all_scores(*task)
        expected = {
            name: None if np.isnan(value) else pytest.approx(value, rel=1e-6, abs=1e-7)
            for name, value in expected.items()
        }
        assert scores == expected, seed
        metric = stored_metric(f"f{(beta := (seed + 1) / 8)}", None, None)
        assert metric.score(*task) == pytest.approx(scikit_learn_f_beta(beta, *task)), seed


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("weight", [1, 1e-200, 1e200])
def test_equal_weights_change_no_score(multi_label, weight):
    for seed in range(10):
        truth, outputs = random_task(seed, multi_label)
        weighted = replace(truth, weights=np.full(len(truth.y), weight))
        assert all_scores(weighted, outputs) == pytest.approx(all_scores(truth, outputs), abs=1e-14)


def test_scores_give_the_ranking_metrics_and_decisions_give_neither():
    truth, outputs = random_task(2, multi_label=True)
    whole = all_scores(truth, outputs)
    margins = 8 * outputs.probabilities - 4
    assert all_scores(truth, Outputs(outputs.decisions, scores=margins)) == whole | {
        "log_loss": None,
        "brier": None,
    }
    lacking = dict.fromkeys(
        ["log_loss", "brier", "roc_auc", "average_precision", "ranking_precision"]
    )
    assert None not in whole.values()
    assert all_scores(truth, Outputs(outputs.decisions)) == whole | lacking


def test_a_class_that_the_method_never_saw_ranks_at_chance():
    scores = np.array([[2, 0, 0], [0, 2, 0], [1, 1, 0]], np.float32)
    scores[:, 2] = np.finfo(np.float32).min
    outputs = Outputs(np.array([0, 1, 0]), scores=scores)
    assert METRICS["roc_auc"].score(Truth(np.arange(3), 3), outputs) == pytest.approx(2.5 / 3)


def test_each_kind_has_its_default_first_and_no_metric_of_the_other():
    assert [metrics_for(kind)[0].name for kind in ("multi-class", "multi-label")] == [
        "accuracy",
        "subset_accuracy",
    ]
    assert METRICS["jaccard"].score(*random_task(0, multi_label=False)) is None


def test_scoring_copies_no_whole_matrix(monkeypatch):
    monkeypatch.setattr("chainforest.core.blocks.CELLS", 2**13)
    probabilities = np.random.default_rng(0).random((4000, 250), np.float32)
    y = (probabilities[::-1] < 0.05).astype(np.int8)
    tracemalloc.start()
    all_scores(Truth(y, 250), Outputs(y[::-1], probabilities))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < y.nbytes


def test_uneven_classes_bring_advice_against_accuracy():
    assert "right for 89% of the rows" in metric_advice("accuracy", [890, 110])
    assert "roc_auc" in metric_advice("accuracy", np.array([110, 0, 890]))
    assert "99.9%" in metric_advice("accuracy", [99_999, 1])
    assert "macro_f1" in metric_advice("accuracy", [700, 250, 50])
    for counts in ([650, 350], [300, 300, 300, 10], [100], []):
        assert metric_advice("accuracy", counts) is None
    assert metric_advice("roc_auc", [890, 110]) is None


@pytest.mark.parametrize("shape", [(3000,), (3000, 3)])
@pytest.mark.parametrize("classes", [2, 3])
def test_each_beta_does_best_by_its_own_rule(shape, classes):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([4, 1, 0.5][: 2 if shape[1:] else classes], shape)
    y = (chances.cumsum(axis=-1) < rng.random((*shape, 1))).sum(axis=-1)
    truth = Truth(y, 3) if shape[1:] else Truth(y, classes, 1 if classes == 2 else None)
    outputs = Outputs(y, chances[..., 1] if shape[1:] else chances)
    low, high = (stored_metric(name, None, None) for name in ("f0.25", "f4"))
    made = [Outputs(m.decision_rule.choose(truth, outputs).apply(outputs)) for m in (low, high)]
    assert low.score(truth, made[0]) > low.score(truth, made[1])
    assert high.score(truth, made[1]) > high.score(truth, made[0])
