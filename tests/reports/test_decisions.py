"""The decision rules: their optima, their edge cases and their stored form."""

import itertools
import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from chainforest.core import blocks, decisions
from chainforest.core.deciding import calibration
from chainforest.core.deciding.calibration import UNSEEN, calibrate
from chainforest.core.deciding.forms import TopLabels
from chainforest.core.deciding.top_k import expected_scores
from chainforest.core.decisions import RULES, Decision
from chainforest.core.metrics import METRICS
from chainforest.core.outputs import Outputs, Truth

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CASES = [(name, kind) for name, rule in RULES.items() for kind in rule.kinds]
PRIORS = ("SLOPE_PRIOR", "INTERCEPT_PRIOR", "_WEAK_PRIOR")
SUITED = {metric.rule: metric for metric in METRICS.values() if metric.rule}


def outputs_of(values, kind, field="probabilities"):
    cut = 0.5 if field == "probabilities" else 0
    own = (values > cut).astype(np.uint8) if kind == "multi-label" else values.argmax(axis=1)
    return Outputs(own, **{field: values.astype(np.float32)})


def sample(kind, rows=300, width=4, seed=0):
    """Uneven labels or classes, and the logits and probabilities that they were drawn from."""
    random = np.random.default_rng(seed)
    logits = 1.3 * random.normal(size=(rows, width)) - np.linspace(0.5, 3.5, width)
    if kind == "multi-label":
        probabilities = special.expit(logits)
        y = (random.random(logits.shape) < probabilities).astype(np.uint8)
        return Truth(y, width), logits, probabilities
    y = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    return Truth(y, width, 1 if width == 2 else None), logits, special.softmax(logits, axis=1)


def decided(name, truth, outputs):
    return RULES[name].choose(truth, outputs).apply(outputs)


def stored(decision, n_labels):
    return Decision.from_json(json.loads(json.dumps(decision.to_json(), allow_nan=False)), n_labels)


def f1(y, taken):
    return 2 * (y * taken).sum() / max(y.sum() + taken.sum(), 1)


def best_cut(y, values):
    return max(f1(y, values >= cut) for cut in np.unique(values))


def shares_out_of_fold(y):
    """What `majority` predicts: a constant, but another in each fold."""
    folds = np.arange(len(y)) % 5
    return np.array([y[folds != fold].mean(axis=0) for fold in range(5)])[folds]


@pytest.fixture
def labels_alone(monkeypatch):
    monkeypatch.setattr(decisions, "EVEN_TRUST", 0)


# Against brute force


@pytest.mark.parametrize("seed", range(5))
def test_each_labels_threshold_is_the_best_cut(labels_alone, seed):
    truth, _, probabilities = sample("multi-label", 120, seed=seed)
    outputs = outputs_of(probabilities.round(1), truth.kind)
    taken = decided("macro-f1", truth, outputs)
    for y, own, values in zip(truth.y.T, taken.T, outputs.probabilities.T, strict=True):
        assert f1(y, own) == pytest.approx(best_cut(y, values))


@pytest.mark.parametrize("seed", range(5))
def test_the_shared_threshold_is_the_best_cut(monkeypatch, seed):
    monkeypatch.setattr(blocks, "CELLS", 64)
    truth, _, probabilities = sample("multi-label", 120, seed=seed)
    outputs = outputs_of(probabilities.round(1), truth.kind)
    decision = RULES["shared-threshold"].choose(truth, outputs)
    best = best_cut(truth.y, decision.calibration(outputs.probabilities))
    assert len(set(decision.thresholds)) == 1
    assert f1(truth.y, decision.apply(outputs)) == pytest.approx(best)


@pytest.mark.parametrize("positive", [0, 1])
def test_with_two_classes_f1_is_the_positive_ones(labels_alone, positive):
    truth, _, probabilities = sample("multi-class", width=2)
    taken = decided("f1", Truth(truth.y, 2, positive), outputs_of(probabilities, truth.kind))
    y = truth.y == positive
    assert f1(y, taken == positive) == pytest.approx(best_cut(y, probabilities[:, positive]))


@pytest.mark.parametrize(("width", "seed"), list(itertools.product([2, 3, 5], range(3))))
def test_no_other_weight_of_a_class_gives_more_macro_f1(labels_alone, width, seed):
    truth, _, probabilities = sample("multi-class", 100, width, seed)
    truth.y[:width] = range(width)
    outputs = outputs_of(probabilities, truth.kind)
    decision = RULES["macro-f1"].choose(truth, outputs)
    weighed = decision.calibration(outputs.probabilities) * decision.weights

    def score(taken):
        return np.mean([f1(truth.y == c, taken == c) for c in range(width)])

    factors = np.exp(np.kron(np.linspace(-6, 6, 121)[:, None], np.eye(width)))
    best = max(score((weighed * factor).argmax(axis=1)) for factor in factors)
    assert score(decision.apply(outputs)) == pytest.approx(best)


@pytest.mark.parametrize("score", ["f1", "jaccard"])
def test_the_top_k_is_the_best_of_all_label_sets(score):
    probabilities = np.random.default_rng(0).beta(0.6, 1.2, (60, 6)).astype(np.float32)
    sets = np.array(list(itertools.product([0, 1], repeat=6)))
    chances = np.where(sets, probabilities[:, None], 1 - probabilities[:, None]).prod(axis=2)
    hits, sizes = sets @ sets.T, sets.sum(axis=1) + sets.sum(axis=1)[:, None]
    table = 2 * hits / sizes.clip(1) if score == "f1" else hits / (sizes - hits).clip(1)
    taken = TopLabels(None, score, 6).apply(outputs_of(probabilities, "multi-label"))
    assert (taken == sets[(chances @ table).argmax(axis=1)]).all()


@pytest.mark.parametrize("score", ["f1", "jaccard"])
def test_labels_past_the_likeliest_still_count_in_the_expected_score(score):
    top = np.r_[0.9, 0.6, 0.3, np.full(197, 0.01)][None]
    whole = expected_scores(top, np.zeros(1), score)[:, :16]
    assert expected_scores(top[:, :16], top[:, 16:].sum(axis=1), score) == pytest.approx(
        whole, abs=1e-3
    )


@pytest.mark.parametrize("kind", ["multi-label", "multi-class"])
def test_matthews_threshold_is_the_best_cut(labels_alone, kind):
    truth, _, probabilities = sample(kind, 120, 2 if kind == "multi-class" else 1)
    truth = replace(truth, weights=np.random.default_rng(0).lognormal(size=120))
    outputs, score = outputs_of(probabilities, kind), METRICS["mcc"].score
    values = probabilities[:, -1].reshape(truth.y.shape)
    best = max(score(truth, Outputs(1 * (values >= cut))) for cut in values)
    assert score(truth, Outputs(decided("mcc", truth, outputs))) == pytest.approx(best)


@pytest.mark.parametrize(("name", "kind"), CASES)
@pytest.mark.parametrize("width", [2, 4])
def test_a_rule_takes_a_heavy_row_as_its_copies_would_be_taken(monkeypatch, name, kind, width):
    """But for the priors and the trust, which go by the effective size."""
    for module, prior in [(decisions, "EVEN_TRUST"), *((calibration, prior) for prior in PRIORS)]:
        monkeypatch.setattr(module, prior, 0)
    truth, _, probabilities = sample(kind, 300, width)
    last = truth.y[:, -1] if kind == "multi-label" else truth.y == width - 1
    times = np.random.default_rng(0).integers(1, 4, 300) + 19 * last * (np.arange(300) % 3 == 0)
    outputs, copies = outputs_of(probabilities, kind), np.arange(300).repeat(times)
    copied = RULES[name].choose(truth.rows(copies), outputs_of(probabilities[copies], kind))
    weighted = decided(name, replace(truth, weights=times * 1e-6), outputs)
    assert (weighted != copied.apply(outputs)).mean() < 0.005


def test_one_heavy_row_earns_no_more_trust_than_one_row():
    truth = Truth(np.arange(200) // 100, 2, 1, np.r_[np.ones(199), 1e9])
    assert decisions._trust(truth) == pytest.approx([100 / 400, 1 / 301])


def test_half_and_balanced_need_only_the_training_labels():
    labels = Truth(np.array([[1, 1, 0], [0, 1, 0], [0, 1, 0], [0, 0, 0]], np.uint8), 3)
    outputs = outputs_of(np.array([[0.3, 0.7, 0.1], [0.2, 0.8, 0.5]]), labels.kind)
    assert RULES["half"].choose(labels, None).apply(outputs).tolist() == [[0, 1, 0], [0, 1, 0]]
    assert RULES["balanced"].choose(labels, None).apply(outputs).tolist() == [[1, 0, 0], [0, 1, 0]]
    classes = Truth(np.array([1, 1, 1, 2]), 3)
    outputs = outputs_of(np.array([[0, 0.7, 0.3], [0, 0.8, 0.2], [0.9, 0.1, 0]]), classes.kind)
    assert RULES["balanced"].choose(classes, None).apply(outputs).tolist() == [2, 1, 0]
    assert [name for name, rule in RULES.items() if not rule.needs_folds(True)] == [
        "half",
        "balanced",
    ]
    assert all(rule.needs_folds(False) for rule in RULES.values())


# Every method alike


@pytest.mark.parametrize(("name", "kind"), CASES)
@pytest.mark.parametrize("method", ["true", "scores", "timid", "overconfident"])
def test_a_rule_helps_its_metric_on_new_rows(name, kind, method):
    def run(seed, method):
        truth, logits, _ = sample(kind, 3000, seed=seed)
        if method == "scores":
            return truth, outputs_of(500 * logits + 1000, kind, "scores")
        logits = logits * {"true": 1, "timid": 0.2, "overconfident": 3}[method]
        values = special.expit(logits) if kind == "multi-label" else special.softmax(logits, axis=1)
        return truth, outputs_of(values, kind)

    def scores(method):
        truth, outputs = run(1, method)
        ruled = Outputs(RULES[name].choose(*run(0, method)).apply(outputs))
        return [SUITED[name].sign * SUITED[name].score(truth, own) for own in (outputs, ruled)]

    own, ruled = scores(method)
    assert ruled >= own + (-0.002 if name == "half" else 0.01)
    assert ruled == pytest.approx(scores("true")[1], abs=0.015)


@pytest.mark.parametrize("kind", ["multi-label", "multi-class"])
def test_calibration_recovers_the_true_probabilities(monkeypatch, kind):
    monkeypatch.setattr(calibration, "_MOST_CELLS", 16000)  # so that the classes are sampled
    truth, logits, probabilities = sample(kind, 10000)
    scores = (0.01 * logits + [0.03, 0, -0.01, 0.02]).astype(np.float32)
    assert abs(calibrate(truth, scores, False)(scores) - probabilities).mean() < 0.015


def test_a_rare_labels_threshold_comes_from_its_probabilities():
    truth, _, probabilities = sample("multi-label", 2000)
    probabilities[:, 3] /= 50
    truth.y[:, 3] = np.arange(2000) == np.argsort(probabilities[:, 3])[1000]
    taken = decided("macro-f1", truth, outputs_of(probabilities, truth.kind))
    assert 0 < taken[:, 3].sum() < 200  # its one positive alone would ask for 1,000 rows


@pytest.mark.parametrize(("name", "kind"), CASES)
@pytest.mark.parametrize("field", ["probabilities", "scores"])
@pytest.mark.parametrize("case", ["constant", "zeros", "hard", "absent", "one row", "one value"])
def test_awkward_outputs_give_a_decision_that_can_be_stored(name, kind, field, case):
    truth, _, values = sample(kind, 1 if case == "one row" else 40)
    y = truth.y
    if case == "constant":
        values[:] = values.mean(axis=0)
    elif case == "zeros":
        values[:] = 0 if field == "probabilities" else UNSEEN
    elif case == "hard":
        values = np.eye(4)[values.argmax(axis=1)]
    elif case == "absent":
        values[:, 2] = values[:10, 3] = 0 if field == "probabilities" else UNSEEN
        y = y * (np.arange(4) != 2) if y.ndim == 2 else np.where(y == 2, 0, y)
    elif case == "one value":
        y = np.zeros_like(y)
    outputs = outputs_of(values, kind, field)
    decision = RULES[name].choose(Truth(y, 4), outputs)
    taken = decision.apply(outputs)
    assert (taken.shape, taken.dtype) == (y.shape, outputs.decisions.dtype)
    assert (stored(decision, 4).apply(outputs) == taken).all()
    assert len(decision.describe(["a"] * truth.n_labels)) < 50
    if case in ("constant", "zeros"):
        assert (taken == taken[0]).all()
    if case == "absent":
        assert not (taken[:, 2] if y.ndim == 2 else taken == 2).any()


def test_a_constant_method_says_yes_to_every_label_for_macro_f1():
    truth, _, _ = sample("multi-label")
    decision = RULES["macro-f1"].choose(truth, outputs_of(shares_out_of_fold(truth.y), truth.kind))
    assert decision.apply(outputs_of(truth.y.mean(axis=0)[None], truth.kind)).all()


@pytest.mark.parametrize("width", [2, 4])
def test_a_constant_method_keeps_the_commonest_class_for_macro_f1(width):
    for seed in range(10):
        truth, _, _ = sample("multi-class", width=width, seed=seed)
        y = np.eye(width)[truth.y]
        decision = RULES["macro-f1"].choose(truth, outputs_of(shares_out_of_fold(y), truth.kind))
        assert decision.apply(outputs_of(y.mean(axis=0)[None], truth.kind)) == [0]


def test_a_class_that_the_folds_lack_can_still_be_predicted():
    truth, _, probabilities = sample("multi-class", width=3)
    decision = RULES["macro-f1"].choose(
        Truth(truth.y, 4), outputs_of(np.c_[probabilities, np.zeros(300)], truth.kind)
    )
    new = np.array([[0.01, 0.01, 0.01, 0.97], [0.97, 0.01, 0.01, 0.01]])
    assert decision.apply(outputs_of(new, truth.kind)).tolist() == [3, 0]


def test_a_method_keeps_its_own_decisions_where_nothing_can_be_chosen():
    truth, _, probabilities = sample("multi-class")
    outputs = outputs_of(probabilities, truth.kind)
    assert RULES["shared-threshold"].choose(truth, outputs) is None
    assert RULES["macro-f1"].choose(truth, None) is None
    assert RULES["balanced"].choose(truth, Outputs(outputs.decisions)) is None
    assert RULES["balanced"].choose(Truth(truth.y[:0], 4), None) is None
    with pytest.raises(ValueError, match="needs probabilities"):
        RULES["balanced"].choose(truth, None).apply(Outputs(outputs.decisions))


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_a_rows_decision_depends_on_that_row_alone(name, kind):
    truth, _, probabilities = sample(kind, 100, 20)
    values = probabilities.round(1)
    decision = RULES[name].choose(truth, outputs_of(values, kind))
    alone = [decision.apply(outputs_of(row[None], kind))[0] for row in values[:30]]
    assert (decision.apply(outputs_of(values, kind))[:30] == alone).all()
    assert len(decision.apply(outputs_of(values[:0], kind))) == 0
    assert RULES[name].choose(truth, outputs_of(values, kind)).to_json() == decision.to_json()


def test_deciding_takes_less_memory_than_the_probabilities(monkeypatch):
    monkeypatch.setattr(blocks, "CELLS", 2**12)
    truth, _, probabilities = sample("multi-label", 4000, 100)
    outputs = outputs_of(probabilities, truth.kind)
    decision = RULES["top-k-f1"].choose(truth, outputs)
    tracemalloc.start()
    decision.apply(outputs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < outputs.probabilities.nbytes


# The stored form

LINES = {"floor": 0.001, "slopes": [1, 2.0], "intercepts": [0.0, -1.0]}
THRESHOLDS = {"form": "thresholds", "calibration": LINES, "thresholds": [0.3, 0.4]}
WEIGHTS = {"form": "class-weights", "calibration": {**LINES, "floor": None}, "weights": [1, 2]}
TOP = {"form": "top-k", "calibration": None, "score": "f1", "most": 2}


@pytest.mark.parametrize(
    ("content", "expected", "words"),
    [
        (THRESHOLDS, [[1, 0], [0, 1], [1, 0]], "thresholds 0.3 to 0.4, calibrated"),
        (WEIGHTS, [1, 1, 0], "'b' above 0.33, calibrated"),
        (TOP, [[1, 1], [0, 1], [1, 0]], "top k by expected F1"),
    ],
)
def test_what_saved_models_hold_keeps_its_meaning(content, expected, words):
    values = np.array([[0.45, 0.55], [0.1, 0.9], [0.8, 0.2]], np.float32)
    decision = Decision.from_json(content, 2)
    assert decision.apply(Outputs(np.zeros_like(expected), values, values)).tolist() == expected
    assert (decision.describe("ab"), decision.to_json()) == (words, content)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([], "no 'form'"),
        ({**TOP, "form": "vote"}, "unknown form"),
        ({"form": "top-k"}, "no 'calibration'"),
        ({**TOP, "score": ["f1"]}, "unknown score"),
        ({**TOP, "most": 3}, "1 to 2"),
        ({**TOP, "most": True}, "whole number"),
        ({**THRESHOLDS, "thresholds": [0.5]}, "list of 2"),
        ({**THRESHOLDS, "thresholds": [0.5, "0.5"]}, "not a number"),
        ({**THRESHOLDS, "thresholds": [0.5, float("nan")]}, "not a number"),
        ({**THRESHOLDS, "calibration": {**LINES, "floor": 0}}, "'floor'"),
        ({**THRESHOLDS, "calibration": {**LINES, "slopes": [1, 10**400]}}, "'slopes'"),
        ({**WEIGHTS, "weights": [0, 0]}, "all 0"),
        ({**WEIGHTS, "weights": [1, -1]}, "'weights'"),
    ],
)
def test_a_damaged_decision_is_refused(content, cause):
    with pytest.raises(ValueError, match=cause):
        Decision.from_json(content, 2)
