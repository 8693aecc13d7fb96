"""How often the report names a winner, among methods whose true skill is known.

Each method has rows that are hard for it alone, and they stay hard on every split. That is what
makes splits dependent, and a plain t-test over them wrong. `pytest -s` prints the rates.
"""

import os
from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest
from scipy import optimize, special, stats

from chainforest.core.measures.costs import cost_metric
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


TWO_CLASSES, MISS = Target("ab", False, 1), 10
SIGMAS = {"no": 0, "lognormal 1": 1, "lognormal 2": 2, "balancing": 0}


@dataclass(frozen=True)
class Uneven:
    """A rare class whose misses cost more, or rows with weights, or both.

    One method flags too many rows and the other too few, at the same expected loss. That is the
    hard case: the second looks better whenever its few costly mistakes are missing by luck.
    """

    name: str
    weights: str
    rare: float

    @property
    def metric(self):
        return METRICS.get(self.name) or cost_metric([["b", "a", MISS]], TWO_CLASSES)

    @property
    def rare_weight(self):
        return (1 - self.rare) / self.rare if self.weights == "balancing" else 1

    def loss(self, cut):
        """Of flagging above `cut`, where the classes score -1 and 1, with normal noise."""
        heavy, light = self.rare * self.rare_weight, 1 - self.rare
        missed = stats.norm.cdf(cut - 1) * (MISS if self.name == "cost" else 1)
        return (heavy * missed + light * stats.norm.sf(cut + 1)) / (heavy + light)

    def equal_cuts(self):
        best = optimize.minimize_scalar(self.loss, bounds=(-4, 4)).x
        high = best + 0.6
        return optimize.brentq(lambda cut: self.loss(cut) - self.loss(high), -9, best), high

    def compared(self, design, cuts, rng):
        y, metric = (rng.random(ROWS) < self.rare).astype(int), self.metric
        weights = rng.lognormal(0, SIGMAS[self.weights], ROWS) * np.where(y, self.rare_weight, 1)
        truth = Truth(y, 2, 1, None if self.weights == "no" else weights)
        shared, splits, fits = 2 * y - 1 + 0.8 * rng.normal(size=ROWS), list(design.splits(rng)), {}
        for method, cut in enumerate(cuts):
            flagged = (shared + 0.6 * rng.normal(size=ROWS) > cut).astype(int)
            fits[str(method)] = {
                split: Held.of(metric, truth.rows(rows), Outputs(flagged[rows]), split, rows, size)
                for split, rows, size in splits
            }
        return best_first(fits, metric, TWO_CLASSES, None, truth.weights is not None)


UNEVEN = [
    (Uneven("cost", "no", 0.03), "one test set"),
    (Uneven("cost", "no", 0.1), "5 folds"),
    (Uneven("cost", "lognormal 1", 0.1), "one test set"),
    (Uneven("accuracy", "lognormal 2", 0.1), "one test set"),
    (Uneven("accuracy", "balancing", 0.03), "one test set"),
    (Uneven("cost", "lognormal 2", 0.1), "5 folds"),
]
if "SIMULATED_RUNS" in os.environ:
    CHOICES = product(["accuracy", "cost"], SIGMAS, [0.03, 0.1], ["one test set", "5 folds"])
    UNEVEN = [(Uneven(*choice), design) for *choice, design in CHOICES]


@pytest.mark.parametrize(("case", "design"), UNEVEN, ids=str)
def test_weights_and_costs_seldom_give_a_false_winner_or_a_wrong_interval(case, design):
    rng, cuts = np.random.default_rng(0), case.equal_cuts()
    runs = [case.compared(DESIGNS[design], cuts, rng) for _ in range(RUNS)]
    true = case.loss(cuts[1]) if case.name == "cost" else 1 - case.loss(cuts[1])
    rate = np.mean([run.has_winner for run in runs])
    missed = np.mean([not low <= true <= high for low, high in (r.interval("1") for r in runs)])
    print(f"\n{case}, {design}, 2 equal: {rate:.1%}, interval misses {missed:.1%}")
    assert max(rate, missed) <= MOST


@pytest.mark.parametrize(
    "case", [Uneven("cost", "no", 0.3), Uneven("accuracy", "lognormal 1", 0.1)]
)
@pytest.mark.parametrize("design", ["one test set", "5 folds"])
def test_a_real_difference_is_found_with_weights_or_costs(case, design):
    rng, cuts = np.random.default_rng(0), (-0.6, 1)
    runs = [case.compared(DESIGNS[design], cuts, rng) for _ in range(RUNS // 15)]
    better = str(np.argmin([case.loss(cut) for cut in cuts]))
    rate = np.mean([run.has_winner and run.leader == better for run in runs])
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
