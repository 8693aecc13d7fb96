"""What runs in a Tune actor: fit one set of parameters and score it on the validation rows."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import ray
from ray import tune
from sklearn.utils.validation import has_fit_parameter

from cluster.attempts import Limits, attempt
from cluster.fitting import Rows, dense_predictions, prepared
from tuning.search import CHECKPOINTS, Proposal, Trial


@dataclass(frozen=True)
class Objective:
    """`rows` holds out the validation rows, and `score` rates predictions of them."""

    build: Callable[[dict[str, Any]], Any]
    score: Callable[[np.ndarray], float]
    rows: Rows
    neural: bool
    limits: Limits


class Evaluation(tune.Trainable):
    """Runs a whole trial in one step. It keeps no state, so any search can reuse its actor."""

    def setup(self, config: dict[str, Any], objectives: list[Any]) -> None:  # type: ignore[override]
        self.objectives, self.spoiled = objectives, False

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        if self.spoiled:
            os._exit(0)  # Tune has no way to refuse one actor; the trial is retried on a new one
        return True

    def step(self) -> dict[str, Any]:
        objective: Objective = ray.get(self.objectives[self.config["search"]])
        proposal: Proposal = self.config["proposal"]
        outcome = attempt(objective.limits, _evaluate, objective, proposal)
        self.spoiled = outcome.spoiled
        status, score, interim = ("failed", None, ()) if outcome.error else outcome.value
        facts = (outcome.error, outcome.seconds, outcome.node, outcome.gpus)
        trial = Trial(proposal.number, proposal.params, status, score, interim, *facts)
        return {"done": True, "outcome": trial}


def _evaluate(objective: Objective, proposal: Proposal) -> tuple[str, float, tuple[float, ...]]:
    estimator = prepared(objective.build(proposal.params), objective.neural)
    (X, y), X_validation = objective.rows.training(), objective.rows.held_out()
    interim: list[float] = []

    def score() -> float:
        return objective.score(dense_predictions(estimator, X_validation))

    def is_behind() -> bool:
        return bool(interim) and interim[-1] < proposal.bars[len(interim) - 1]

    def after_epoch(_: Any, progress: float) -> bool:
        if len(interim) < len(proposal.bars) and CHECKPOINTS[len(interim)] <= progress < 1:
            interim.append(score())
        return is_behind()

    if proposal.bars and objective.neural and has_fit_parameter(estimator, "callback"):
        estimator.fit(X, y, callback=after_epoch)
    else:
        estimator.fit(X, y)
    if is_behind():
        return "stopped", interim[-1], tuple(interim)
    return "ok", score(), tuple(interim)
