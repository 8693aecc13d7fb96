"""What runs in a Tune actor: one fit."""

import os
from typing import Any, Self

from ray import tune

from chainforest.core.prediction import Prediction
from cluster.attempts import attempt
from cluster.devices import hide_gpus
from cluster.fitting import memory_shared, run_fit


def run_trial(workers: int, *arguments: Any) -> Prediction:
    """`run_fit`, in a run that has at most this many `workers`."""
    with memory_shared(workers):
        return run_fit(*arguments)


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
        outcome = attempt(*self.config["fit"].take())
        self.spoiled = outcome.spoiled
        return {"done": True, "outcome": Parcel(outcome)}
