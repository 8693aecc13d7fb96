"""From stored predictions to a trial's score, and to a task's decisions and resamples."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from chainforest.core.abstaining.evidence import Evidence
from chainforest.core.decisions import Decision, Rule, decided
from chainforest.core.metrics import Metric
from chainforest.core.outputs import Outputs, Truth, joined
from chainforest.core.prediction import Prediction
from chainforest.core.statistics.bootstrap import Bootstrap
from chainforest.core.statistics.one_sample import ScoredOutputs
from chainforest.core.statistics.unseen import unseen_effects
from chainforest.core.target import Target
from chainforest.running.plan.goals import Goal
from chainforest.running.plan.tasks import Task
from reports.analysis.chance import shuffled_scores


@dataclass(frozen=True, eq=False)
class TrialScorer:
    """Rates a prediction of the validation rows, higher for better.

    It holds labels of training rows only, so it may go to a worker. A rule is chosen on the
    validation rows themselves, which flatters every trial alike.
    """

    metric: Metric
    rule: Rule | None
    truth: Truth

    def __call__(self, prediction: Prediction) -> float:
        outputs: Outputs = prediction
        if self.rule and outputs.ranking is not None:
            seen = outputs if self.rule.needs_folds(outputs.scores is None) else None
            outputs = decided(outputs, self.rule.choose(self.truth, seen))
        if (score := self.metric.score(self.truth, outputs)) is None:
            raise ValueError(f"it has no {self.metric.title}: {prediction.note or 'undefined'}")
        return self.metric.sign * score


class Decided(NamedTuple):
    """The test rows' `outputs`, after the `decision` that was chosen on training rows."""

    outputs: Outputs
    decision: Decision | None
    evidence: Evidence | None

    @classmethod
    def of(
        cls, task: Task, final: Outputs, folds: Sequence[Outputs], covered: np.ndarray | None
    ) -> Self:
        """The `folds` predicted the `covered` rows, which are by default all that they held out."""
        if not folds:
            decision = _decision(task, final, None, task.rows.train)
            return cls(decided(final, decision), decision, None)
        if covered is None:
            covered = np.concatenate([fold.held for fold in task.fitted_folds])
        seen, evidence = joined(folds), None
        decision = _decision(task, final, seen if task.folds else None, covered)
        if seen.richest == final.richest:
            evidence = evidence_of(task, covered, decided(seen, decision))
        return cls(decided(final, decision), decision, evidence)


def _decision(
    task: Task, final: Outputs, seen: Outputs | None, covered: np.ndarray
) -> Decision | None:
    """Chosen from training rows alone. `seen` is what the folds said of the `covered` ones."""
    if not task.rule or final.ranking is None or (seen and seen.richest != final.richest):
        return None
    if not seen and task.rule.needs_folds(final.scores is None):
        return None
    return task.rule.choose(task.goal.truth(covered if seen else task.rows.train), seen)


def evidence_of(task: Task, rows: np.ndarray, outputs: Outputs) -> Evidence | None:
    """`outputs` are the folds' of these training rows, with the decisions as they were made."""
    sizes = [(len(fold.train), len(fold.held)) for fold in task.fitted_folds]
    learned, held = np.transpose(sizes)
    fold_share = float(np.average(learned, weights=held)) / len(task.rows.train)
    units = None if (every := task.goal.splitter.units) is None else every[rows]
    return Evidence.of(task.goal.truth(rows), outputs, fold_share, units)


def resamples(goal: Goal, rows: np.ndarray, outputs: Outputs) -> str | None:
    """All that the report's intervals and tests need of a user's metric, which it never calls."""
    truth, metric = goal.truth(rows), goal.metric
    if (score := metric.score(truth, outputs)) is None:
        return None
    target = Target(goal.data.labels, truth.kind == "multi-label", goal.positive)
    units, times = goal.splitter.units, goal.time_ranks
    groups = rows if units is None else units[rows]
    sampler = Bootstrap(groups, metric, target, None if times is None else times[rows])
    drawn = np.asarray(sampler.scores(ScoredOutputs(score, truth, outputs)))
    shuffled = shuffled_scores(truth, outputs, metric, rows, units, times)
    bootstrap, unseen = np.ma.masked_invalid(drawn), unseen_effects(metric, truth, outputs, score)
    return json.dumps(
        {"bootstrap": bootstrap.tolist(), "shuffled": shuffled, "unseen": unseen.tolist()}
    )
