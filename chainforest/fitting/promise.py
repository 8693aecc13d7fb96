"""The score to expect of a fitted model, and what makes it doubtful."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from chainforest.core.decisions import GivenRule
from chainforest.core.majority import majority_in_words, majority_outputs
from chainforest.core.metrics import METRICS, Metric, MetricError
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.statistics.estimate import ALPHA
from chainforest.core.statistics.one_sample import compare
from chainforest.core.target import Target
from chainforest.data.diagnostics.doubts import repeat_doubts
from chainforest.data.spelling import listed
from chainforest.fitting.execution import FAILED, Fitted, folds_of
from chainforest.models.expected import Expected
from chainforest.running.execute.results import out_of_fold_rows
from chainforest.running.plan.tasks import MISSED_BUDGET, Task
from reports.analysis.chance import beats_chance
from reports.wording.notes import unweighted_note
from reports.wording.phrases import counted, score
from reports.wording.verdicts import FEW_TEST_ROWS, uneven_weights

MODEL, BASELINE = "model", "majority"
SELDOM = 0.1  # a class is seldom predicted below this share of the rows that have it


@dataclass(frozen=True, eq=False)
class _Fold:
    """The scored rows of one fold, as the test against chance takes them."""

    truth: Truth
    outputs: Outputs
    rows: np.ndarray
    train_rows: int
    score: float = math.nan
    test_set: bytes = b""

    @property
    def test_rows(self) -> int:
        return len(self.rows)

    def arrays(self, target: Target, with_rankings: bool) -> tuple[Truth, Outputs]:
        return self.truth, self.outputs


def expected_of(fitted: Fitted) -> Expected:
    task, rows, metric = fitted.task, fitted.rows, fitted.task.goal.metric
    doubts = [*_about_the_work(task), *_about_weights(fitted), *_about_rare_predictions(fitted)]
    truth, splitter = task.goal.truth(rows), task.goal.splitter
    lack = f"The model has no {metric.title} on its out-of-fold rows, so nothing is proven."
    try:
        value = metric.score(truth, fitted.outputs) if fitted.outputs else None
    except MetricError as error:  # without its words, which may quote a training row
        value = None
        lack += f" The metric failed with {type(error.__cause__ or error).__name__}."
    if not fitted.outputs or value is None:
        return Expected(metric.name, None, None, None, len(rows), (lack, *doubts))
    units, times = (None if c is None else c[rows] for c in (splitter.units, task.goal.time_ranks))
    both = {MODEL: fitted.outputs, BASELINE: majority_outputs(truth, metric)}
    comparison = compare(both, truth, metric, units, times)
    is_ahead = BASELINE not in comparison.fits or comparison.may_beat(MODEL, BASELINE, ALPHA)
    if not (is_ahead and _beats_chance(fitted, metric)):
        bar = metric.score_if_any(truth, both[BASELINE])
        does = majority_in_words(metric)
        beaten = "guessing" if is_ahead else f"majority, which {does} ({score(bar)})"
        doubts.insert(0, _nothing_learned(fitted, beaten))
    low, high = (None if math.isnan(end) else end for end in comparison.interval(MODEL))
    return Expected(metric.name, value, low, high, len(rows), tuple(doubts))


def _beats_chance(fitted: Fitted, metric: Metric) -> bool:
    assert fitted.outputs
    task, truth = fitted.task, fitted.task.goal.truth(fitted.rows)
    folds = [
        _Fold(truth.rows(at), fitted.outputs.rows(at), fitted.rows[at], len(fold.train))
        for fold in task.folds
        if len(at := np.flatnonzero(np.isin(fitted.rows, fold.held)))
    ]
    target = replace(task.rows.target, positive=task.goal.positive)
    return beats_chance(
        folds, target, metric, ALPHA, task.goal.splitter.units, task.goal.time_ranks
    )


def _nothing_learned(fitted: Fitted, beaten: str) -> str:
    assert fitted.outputs
    goal, ranking = fitted.task.goal, METRICS["roc_auc"]
    fact = f"the model's {goal.metric.title} is not shown to beat {beaten}."
    if len(fitted.rows) < FEW_TEST_ROWS:
        return f"With only {counted(len(fitted.rows), 'row')}, nothing is proven: {fact} Add rows."
    if (truth := goal.truth(fitted.rows)).size < FEW_TEST_ROWS:
        return f"{uneven_weights(truth.size)}: {fact} Add rows, or cap the largest weights."
    area = ranking.score(truth, fitted.outputs)
    if goal.metric is not ranking and area is not None and _beats_chance(fitted, ranking):
        return (
            f"Nothing was learned that shows in this metric: {fact} Yet it ranks the rows better "
            f"than chance (ROC AUC {score(area)}), so another metric or threshold may suit them."
        )
    return f"Nothing was learned: {fact} Check the target and the columns, or add rows."


def _about_the_work(task: Task) -> Iterator[str]:
    data = task.rows.data
    yield from data.doubts
    yield from repeat_doubts(data, [(fold.train, fold.held) for fold in task.folds])
    if late := [name for name, reason in task.left_out.items() if reason == MISSED_BUDGET]:
        yield f"The budget left out {', '.join(late)}, so more time may give a better model."
    # Without the error's words, which may quote a training row.
    if failed := [name for name, reason in task.left_out.items() if reason.startswith(FAILED)]:
        yield f"The model lacks {', '.join(failed)}, which failed. Fit that alone to see why."


def _about_weights(fitted: Fitted) -> Iterator[str]:
    kept = (node for node in folds_of(fitted.task) if node.name in fitted.params)
    if names := [node.name for node in kept if node.task.ignores_weights(fitted.params[node.name])]:
        yield unweighted_note(names)


def _about_rare_predictions(fitted: Fitted) -> Iterator[str]:
    """By the model's own combination and rule, on all the rows that those were chosen on."""
    data, decided = fitted.task.rows.data, fitted.learned.outputs.decisions
    held, taken, _ = out_of_fold_rows(fitted.task)

    def shares_in(y: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        weights = np.ones(len(y)) if data.weights is None else data.weights[rows]
        sums = weights @ y if y.ndim == 2 else np.bincount(y, weights, len(data.labels))
        return sums / weights.sum()

    predicted, shares = shares_in(decided, held[taken]), shares_in(data.y, slice(None))
    goal, is_seldom = fitted.task.goal, predicted < SELDOM * shares
    better = "macro_f1" if decided.ndim == 2 else "balanced_accuracy"
    remedies = [f"--metric {better}"] * (goal.metric.name != better and not goal.metric.settings)
    remedies += ["predict --threshold"] * (goal.positive is not None)
    if isinstance(goal.rule, GivenRule):
        remedies = ["another --threshold"]
    elif goal.metric.costs is not None:  # where misses are cheap, seldom is what was asked for
        is_seldom, remedies = is_seldom & (predicted == 0), ["--costs in which a miss costs more"]
    if not len(seldom := np.flatnonzero(is_seldom)):
        return
    how_often = "seldom" if predicted[seldom].any() else "never"
    found, right = (len(decided) * given[seldom].sum() for given in (predicted, shares))
    rows = counted(len(decided), "out-of-fold row") + ("" if data.weights is None else " by weight")
    remedy = f" To find more, use {', or '.join(remedies)}." if remedies else ""
    yield (
        f"The model {how_often} predicts {listed([data.labels[label] for label in seldom])}: "
        f"{found:,.0f} times in {rows}, where about {right:,.0f} would be right.{remedy}"
    )
