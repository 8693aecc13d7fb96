"""How often the report names a winner, among methods whose true skill is known.

Each method has rows that are hard for it alone, and they stay hard on every split. That is what
makes splits dependent, and a plain t-test over them wrong. `pytest -s` prints the rates.
"""

import os
from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest
from scipy import optimize, special

from chainforest.core.measures.costs import cost_metric
from chainforest.core.measures.user_metric import user_metric
from chainforest.core.metrics import METRICS
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.statistics.comparison import Comparison
from chainforest.core.target import Target
from reports.analysis.ranks import rank
from tests.reports.runs import Held

RUNS = int(os.environ.get("SIMULATED_RUNS", 300))
# 5%, and two standard errors for the simulation's own luck.
MOST = 0.05 + 2 * (0.05 * 0.95 / RUNS) ** 0.5
ROWS = 600


@dataclass(frozen=True)
class Design:
    split: str
    repeats: int = 1
    seed_effect: float = 0.0
    group_size: int = 1

    def splits(self, rng):
        rows = np.arange(ROWS)
        for repeat in range(self.repeats):
            if self.split == "fixed":
                yield ("test", repeat), rows[ROWS // 2 :], ROWS // 2
            elif self.split == "holdout":
                yield ("holdout", repeat), np.sort(rng.permutation(rows)[: ROWS // 2]), ROWS // 2
            elif self.split == "folds":
                for k, part in enumerate(np.split(rng.permutation(rows), 5), 1):
                    yield (f"fold-{k}", repeat), np.sort(part), ROWS - len(part)
            else:
                for k, part in enumerate(np.split(rows, 6)[1:], 1):
                    yield (f"fold-{k}", repeat), part, int(part[0])


DESIGNS = {
    "one test set": Design("fixed"),
    "one test set, 5 seeds": Design("fixed", 5),
    "one test set, 5 seeds that matter": Design("fixed", 5, seed_effect=0.3),
    "one test set, 3 seeds that matter": Design("fixed", 3, seed_effect=0.3),
    "one test set of 15 groups": Design("fixed", group_size=20),
    "5 holdouts": Design("holdout", 5),
    "5 folds": Design("folds"),
    "5 folds, 3 times": Design("folds", 3),
    "5 folds in time, 3 seeds": Design("ordered", 3),
}


def compared(design, skills, rng):
    groups, splits = np.arange(ROWS) // design.group_size, list(design.splits(rng))
    ease, fits = rng.normal(size=ROWS), {}
    for method, skill in enumerate(skills):
        knack = skill + ease + 0.6 * rng.normal(size=groups[-1] + 1)[groups]
        fits[str(method)] = own = {}
        for split, rows, train_rows in splits:
            luck = design.seed_effect * rng.normal() + 0.3 * rng.normal(size=len(rows))
            truth, outputs = (
                Truth(np.ones(len(rows), int), 2),
                Outputs(1 * (knack[rows] + luck > 0)),
            )
            own[split] = Held.of(METRICS["accuracy"], truth, outputs, split, rows, train_rows)
    return best_first(fits, METRICS["accuracy"], Target("ab", False), groups)


def best_first(fits, metric, target, groups, is_weighted=False):
    totals = {name: metric.sign * sum(f.score for f in own.values()) for name, own in fits.items()}
    order = sorted(fits, key=totals.get, reverse=True)
    return Comparison(
        {name: fits[name] for name in order}, metric, target, groups, None, is_weighted
    )


# Each class's or label's share of the rows. The rarest labels have a test row or two, or none.
TASKS = {
    "two classes": (Target("ab", False, 1), [0.9, 0.1]),
    "four classes": (Target("abcd", False), [0.6, 0.25, 0.13, 0.02]),
    "six labels": (Target("abcdef", True), [0.5, 0.3, 0.1, 0.03, 0.01, 0.005]),
}


def compared_by(metric, task, design, skills, rng):
    """Methods with probabilities. Each sees the truth through shared noise and noise of its own."""
    (target, shares), width = TASKS[task], len(TASKS[task][1])
    groups, splits = np.arange(ROWS) // design.group_size, list(design.splits(rng))
    if target.is_multi_label:
        y = signal = (rng.random((ROWS, width)) < shares).astype(np.int8)
    else:
        y = rng.choice(width, ROWS, p=shares)
        signal = np.eye(width)[y]
    shared, fits = np.log(shares) + rng.normal(size=(ROWS, width)), {}
    for method, skill in enumerate(skills):
        knack = shared + 0.6 * rng.normal(size=(groups[-1] + 1, width))[groups]
        fits[str(method)] = own = {}
        for split, rows, train_rows in splits:
            logits = knack[rows] + (skill + design.seed_effect * rng.normal()) * signal[rows]
            logits = (logits + 0.3 * rng.normal(size=logits.shape)).astype(np.float32)
            if target.is_multi_label:
                outputs = Outputs((logits > 0).astype(np.int8), special.expit(logits))
            else:
                outputs = Outputs(logits.argmax(axis=1), special.softmax(logits, axis=1))
            truth = Truth(y[rows], width, target.positive)
            own[split] = Held.of(metric, truth, outputs, split, rows, train_rows)
    return best_first(fits, metric, target, groups)


# The suite tries each metric once, on one test set, where its form matters.
CASES = [
    *((name, "two classes") for name in ("log_loss", "average_precision", "f1")),
    ("balanced_accuracy", "four classes"),
    *((name, "six labels") for name in ("roc_auc", "sample_f1", "jaccard", "ranking_precision")),
]
TRIED = ["one test set"]
if "SIMULATED_RUNS" in os.environ:
    CASES = [
        (name, task)
        for name, _ in CASES
        for task in TASKS
        if TASKS[task][0].is_multi_label or "multi-class" in METRICS[name].kinds
    ]
    TRIED += ["one test set, 3 seeds that matter", "one test set of 15 groups", "5 folds"]


@pytest.mark.parametrize("design", TRIED)
@pytest.mark.parametrize(("name", "task"), CASES)
def test_two_equal_methods_seldom_have_a_winner_by_any_metric(name, task, design):
    rng = np.random.default_rng(0)
    runs = (compared_by(METRICS[name], task, DESIGNS[design], [2, 2], rng) for _ in range(RUNS))
    rate = np.mean([run.has_winner for run in runs])
    print(f"\n{name}, {task}, {design}, 2 equal: {rate:.1%}")
    assert rate <= MOST


@pytest.mark.parametrize(("name", "task"), CASES)
def test_a_real_difference_is_found_by_any_metric(name, task):
    rng, design = np.random.default_rng(0), DESIGNS["one test set"]
    runs = (compared_by(METRICS[name], task, design, [0.5, 2.5], rng) for _ in range(RUNS // 15))
    rate = np.mean([run.has_winner and run.leader == "1" for run in runs])
    print(f"\n{name}, {task}, found: {rate:.1%}")
    assert rate >= 0.6


# The last class or label is the rare one, and missing it costs 10. So does missing any label.
RARE_TASKS = {
    "3%": (Target("ab", False, 1), [0.97, 0.03]),
    "10%": (Target("ab", False, 1), [0.9, 0.1]),
    "40%": (Target("ab", False, 1), [0.6, 0.4]),
    "classes": (Target("abcd", False), [0.55, 0.27, 0.15, 0.03]),
    "labels": (Target("abc", True), [0.4, 0.15, 0.03]),
}
POPULATION = 40_000


def misses_cost_ten(y_true, y_pred, sample_weight=None):
    return np.average((y_true != y_pred) * np.where(y_true, 10, 1), weights=sample_weight)


class Population:
    """Rows with a rare class, from which tests are drawn. `weights` is a lognormal's sigma."""

    def __init__(self, name, task, weights=0, skill=2.5):
        rng, (self.target, shares) = np.random.default_rng(0), RARE_TASKS[task]
        shape, labels = (POPULATION, len(shares)), self.target.labels
        if self.target.is_multi_label:
            y = has = (rng.random(shape) < shares).astype(np.int8)
            costs = [["1", "0", 10]]
        else:
            y = rng.choice(len(shares), POPULATION, p=shares)
            has, skill = np.eye(len(shares))[y], 1.3 * skill
            costs = [[labels[-1], other, 10] for other in labels[:-1]]
        if weights == "balancing":
            weights = np.where(has[:, -1], 1 / shares[-1] - 1, 1)
        else:
            weights = rng.lognormal(0, weights, POPULATION) if weights else None
        self.truth, self.signal = Truth(y, len(shares), self.target.positive, weights), has - 0.5
        shared = skill * self.signal + 0.8 * rng.normal(size=shape)
        self.logits = shared + 0.6 * rng.normal(size=(2, *shape))
        self.metric = METRICS.get(name) or cost_metric(costs, self.target)
        if name == "user":
            self.metric = user_metric(misses_cost_ten, self.truth, np.arange(2))

    def decisions(self, method, bias=0, skill=0):
        logits = self.logits[method] + skill * self.signal
        logits[:, -1] += bias
        return (logits > 0).astype(np.int8) if self.target.is_multi_label else logits.argmax(axis=1)

    def score(self, decisions):
        return self.metric.score(self.truth, Outputs(decisions))

    def equal_methods(self):
        """One flags the rare class too often and the other too seldom, at the same true score.

        That is the hard case: the second looks better whenever its few misses are absent by luck.
        """

        def loss(bias, method=0):
            return -self.metric.sign * self.score(self.decisions(method, bias))

        best = min(np.arange(-4, 3, 0.5), key=loss)
        timid = next(bias for bias in best - np.arange(1.2, 5) if loss(bias, 1) > loss(best))
        level = loss(timid, 1)
        eager = optimize.brentq(lambda bias: loss(bias) - level, best, 9, xtol=1e-3)
        return self.decisions(0, eager), self.decisions(1, timid)

    def compared(self, design, methods, rng):
        drawn, fits = rng.integers(POPULATION, size=ROWS), {"0": {}, "1": {}}
        for split, rows, size in DESIGNS[design].splits(rng):
            truth = self.truth.rows(drawn[rows])
            for own, decisions in zip(fits.values(), methods, strict=True):
                outputs = Outputs(decisions[drawn[rows]])
                own[split] = Held.of(self.metric, truth, outputs, split, rows, size)
        return best_first(fits, self.metric, self.target, None, self.truth.weights is not None)


UNEVEN = [
    (("cost", "3%"), "one test set"),
    (("cost", "classes", 1), "one test set"),
    (("accuracy", "10%", 2), "one test set"),
    (("subset_accuracy", "labels", "balancing"), "one test set"),
    (("balanced_accuracy", "3%"), "one test set"),
    (("balanced_accuracy", "3%"), "5 folds"),
    (("f2", "3%"), "one test set"),
]
if "SIMULATED_RUNS" in os.environ:
    WEIGHED = [
        *product(["accuracy", "cost"], ["3%", "classes"], [1, "balancing"]),
        *product(["subset_accuracy", "hamming_loss"], ["labels"], [1, "balancing"]),
        ("accuracy", "10%", 2),
        *product(["balanced_accuracy", "macro_f1", "cost"], ["3%", "classes", "labels"]),
        *product(["f2", "mcc", "user"], ["3%"]),
    ]
    UNEVEN = list(product(WEIGHED, ["one test set", "5 folds"]))


@pytest.mark.parametrize(("case", "design"), UNEVEN, ids=str)
def test_rare_heavy_or_costly_rows_seldom_give_a_false_winner_or_a_wrong_interval(case, design):
    rng, rows = np.random.default_rng(0), Population(*case)
    methods = rows.equal_methods()
    true, rates = rows.score(methods[1]), np.zeros(2)
    for _ in range(RUNS):
        run = rows.compared(design, methods, rng)
        low, high = run.interval("1")
        rates += np.array([run.has_winner, not low <= true <= high]) / RUNS
    print(f"\n{case}, {design}, 2 equal: {rates[0]:.1%}, interval misses {rates[1]:.1%}")
    assert rates.max() <= MOST


@pytest.mark.parametrize(
    "case", [("accuracy", "40%", 0.5), ("accuracy", "40%", 1), ("macro_f1", "classes")], ids=str
)
def test_a_lead_is_found_nearly_as_often_as_if_its_variance_were_known(case):
    rng, rows = np.random.default_rng(0), Population(*case, skill=1)
    methods = rows.decisions(0, skill=0.45), rows.decisions(1)
    runs = [rows.compared("one test set", methods, rng) for _ in range(RUNS // 2)]
    leads = np.array([run.score("0") - run.score("1") for run in runs])
    found = np.mean([run.has_winner and run.leader == "0" for run in runs])
    ideal = np.mean(leads > 1.96 * leads.std())
    print(f"\n{case}, found: {found:.1%}, with the variance known: {ideal:.1%}")
    assert found >= 0.75 * ideal >= 0.3


@pytest.mark.parametrize(
    "case", [("cost", "40%"), ("accuracy", "10%", 1), ("balanced_accuracy", "10%")], ids=str
)
@pytest.mark.parametrize("design", ["one test set", "5 folds"])
def test_a_real_difference_is_found_with_rare_heavy_or_costly_rows(case, design):
    rng, rows = np.random.default_rng(0), Population(*case, skill=1)
    methods = rows.decisions(0, skill=1.5), rows.decisions(1)
    runs = [rows.compared(design, methods, rng) for _ in range(RUNS // 15)]
    rate = np.mean([run.has_winner and run.leader == "0" for run in runs])
    print(f"\n{case}, {design}, found: {rate:.1%}")
    assert rate >= 0.7


@pytest.mark.parametrize("name", DESIGNS)
def test_two_equal_methods_seldom_have_a_winner(name):
    rng = np.random.default_rng(0)
    rate = np.mean([compared(DESIGNS[name], [0.6] * 2, rng).has_winner for _ in range(RUNS)])
    print(f"\n{name}, 2 equal: {rate:.1%}")
    assert rate <= MOST


@pytest.mark.parametrize("name", ["one test set", "5 holdouts", "5 folds"])
def test_the_luckiest_of_six_equal_methods_seldom_beats_any_other(name):
    rng = np.random.default_rng(0)
    runs = [compared(DESIGNS[name], [0.6] * 6, rng) for _ in range(RUNS)]
    winner = np.mean([run.has_winner for run in runs])
    beats_any = np.mean(
        [any(d.verdict == "leader better" for d in run.paired_tests) for run in runs]
    )
    unadjusted = np.mean([any(duel.p_value < 0.05 for duel in run.paired_tests) for run in runs])
    print(f"\n{name}, 6 equal: {winner:.1%}, beats any {beats_any:.1%}, raw {unadjusted:.1%}")
    assert winner <= beats_any <= MOST < unadjusted


@pytest.mark.parametrize("name", DESIGNS)
def test_a_real_difference_is_found(name):
    """The true accuracies are about 0.69 and 0.39."""
    rng = np.random.default_rng(0)
    runs = [compared(DESIGNS[name], [-0.35, 0.6], rng) for _ in range(RUNS // 6)]
    rate = np.mean([run.has_winner and run.leader == "1" for run in runs])
    print(f"\n{name}, found: {rate:.1%}")
    assert rate >= (0.3 if DESIGNS[name].seed_effect else 0.8)


@pytest.mark.parametrize("name", ["one test set", "one test set, 5 seeds", "5 folds"])
def test_a_difference_of_ten_points_is_mostly_found(name):
    rng = np.random.default_rng(0)
    runs = [compared(DESIGNS[name], [0.27, 0.6], rng) for _ in range(RUNS // 3)]
    rate = np.mean([run.has_winner and run.leader == "1" for run in runs])
    print(f"\n{name}, ten points found: {rate:.1%}")
    assert rate >= 0.6


@pytest.mark.parametrize(("datasets", "methods"), [(12, 2), (12, 6)])
def test_equal_methods_seldom_differ_across_data_sets(datasets, methods):
    rng = np.random.default_rng(0)
    rankings = [rank(rng.random((datasets, methods))) for _ in range(RUNS)]
    rate = np.mean(
        [own.differ(own.mean_ranks.argmin(), own.mean_ranks.argmax()) for own in rankings]
    )
    print(f"\n{datasets} data sets, {methods} equal: {rate:.1%}")
    assert rate <= MOST
