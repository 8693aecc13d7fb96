"""What runs in a Tune actor: one fit."""

import os
from dataclasses import dataclass
from typing import Any, Self

from ray import tune

from chainforest.core.prediction import Prediction
from cluster.attempts import Limits, attempt
from cluster.devices import Hardware, hide_gpus
from cluster.fitting import Checkpoints, Rows, memory_shared, run_fit


@dataclass(frozen=True)
class TrialFit:
    """`rows` holds out the validation rows. `workers` is the most that the run has."""

    estimator: Any
    hardware: Hardware
    rows: Rows
    checkpoints: Checkpoints | None
    limits: Limits
    workers: int

    def __call__(self) -> Prediction:
        with memory_shared(self.workers):
            return run_fit(self.estimator, self.hardware, self.rows, self.checkpoints)


class Parcel:
    """Tune copies each trial's config and result and keeps them to the end. Ours are too large."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def take(self) -> Any:
        content, self.content = self.content, None
        return content

    def __deepcopy__(self, memo: Any) -> Self:
        return self


class Evaluation(tune.Trainable):
    """Runs a whole trial in one step. It keeps no state, so any search can reuse its actor."""

    def setup(self, config: dict[str, Any]) -> None:
        if config["hides_gpus"]:
            hide_gpus()
        self.spoiled = False

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        if self.spoiled:
            os._exit(0)  # Tune has no way to refuse one actor; the trial is retried on a new one
        return True

    def step(self) -> dict[str, Any]:
        fit: TrialFit = self.config["fit"].take()
        outcome = attempt(fit.limits, fit)
        self.spoiled = outcome.spoiled
        return {"done": True, "outcome": Parcel(outcome)}
