"""What runs in a Tune actor: one fit, with the proposed parameters."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import ray
from ray import tune

from cluster.attempts import Attempt, Limits, attempt
from cluster.devices import Hardware, hide_gpus
from cluster.fitting import Checkpoints, Rows, memory_shared, run_fit
from cluster.prediction import Prediction
from tuning.search import CHECKPOINTS, Proposal


@dataclass(frozen=True)
class Objective:
    """`rows` holds out the validation rows. A fit with an `interim_score` may be stopped early."""

    build: Callable[[dict[str, Any]], Any]
    interim_score: Callable[[Prediction], float] | None
    rows: Rows
    hardware: Hardware
    limits: Limits
    workers: int


@dataclass
class Parcel:
    """Tune copies each trial's result and keeps it to the end, which predictions cannot afford."""

    outcome: Attempt

    def take(self) -> Attempt:
        outcome, self.outcome = self.outcome, Attempt()
        return outcome

    def __deepcopy__(self, memo: Any) -> Self:
        return self


class Evaluation(tune.Trainable):
    """Runs a whole trial in one step. It keeps no state, so any search can reuse its actor."""

    def setup(  # type: ignore[override]
        self, config: dict[str, Any], objectives: list[Any], hides_gpus: list[bool]
    ) -> None:
        if hides_gpus[config["search"]]:
            hide_gpus()
        self.objectives, self.spoiled = objectives, False

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        if self.spoiled:
            os._exit(0)  # Tune has no way to refuse one actor; the trial is retried on a new one
        return True

    def step(self) -> dict[str, Any]:
        objective: Objective = ray.get(self.objectives[self.config["search"]])
        outcome = attempt(objective.limits, _fit, objective, self.config["proposal"])
        self.spoiled = outcome.spoiled
        return {"done": True, "outcome": Parcel(outcome)}


def _fit(objective: Objective, proposal: Proposal) -> Prediction:
    checkpoints = None
    if score := objective.interim_score:
        checkpoints = Checkpoints(CHECKPOINTS, lambda at, found: score(found) < proposal.bars[at])
    estimator = objective.build(proposal.params)
    with memory_shared(objective.workers):
        return run_fit(estimator, objective.hardware, objective.rows, checkpoints)
