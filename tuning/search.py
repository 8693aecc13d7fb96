"""One search's decisions, which do not depend on the order in which its trials finish.

Trial n is chosen, and may be stopped, from the results of trials 0 to n - window alone. So up to
`window` trials run at once, any number of workers gives the same search, and a resumed search
continues exactly where an undisturbed one would.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import optuna

from tuning.space import Space

CHECKPOINTS = (0.25, 0.5)  # the shares of its training at which a trial may be stopped
FEWEST_PEERS = 2
RANDOM_TRIALS = 5
REDRAWS = 20


class Proposal(NamedTuple):
    """`bars` holds, for each checkpoint, the score below which the trial stops."""

    number: int
    params: dict[str, Any]
    bars: tuple[float, ...]


@dataclass(frozen=True)
class Trial:
    """`status` is `ok`, `stopped` or `failed`. A higher score is better."""

    number: int
    params: dict[str, Any]
    status: str
    score: float | None = None
    interim_scores: tuple[float, ...] = ()
    error: str | None = None
    seconds: float = 0.0
    node: str | None = None
    gpus: float | None = None
    device: str | None = None


@dataclass
class Search:
    """`defaults` is the first trial. `stored` holds the trials of an interrupted run."""

    space: Space
    defaults: dict[str, Any]
    budget: int
    seed: int
    window: int
    early_stopping: bool
    stored: Mapping[int, Trial] = field(default_factory=dict)
    trials: dict[int, Trial] = field(default_factory=dict, init=False)
    _proposed: list[dict[str, Any]] = field(default_factory=list, init=False)

    @property
    def finished(self) -> bool:
        return len(self.trials) == self.budget

    @property
    def width(self) -> int:
        """How many of its trials could still run at once."""
        return min(self.window, self.budget - len(self.trials))

    def propose(self) -> Proposal | None:
        """The next trial to run, or None if there is none until a running one ends."""
        while (number := len(self._proposed)) < self.budget:
            known = range(number - self.window + 1)
            if any(earlier not in self.trials for earlier in known):
                return None
            history = [self.trials[earlier] for earlier in known]
            params = self._suggest(number, history) if number else self.defaults
            self._proposed.append(params)
            stored = self.stored.get(number)
            if not (stored and stored.status != "failed" and stored.params == params):
                return Proposal(number, params, self._bars(history))
            self.record(stored)
        return None

    def record(self, trial: Trial) -> None:
        self.trials[trial.number] = trial

    def best(self) -> Trial | None:
        """Of the trials that ran to their end. A tie goes to the earliest, so to the defaults."""
        complete = [trial for trial in self.trials.values() if trial.status == "ok"]
        return max(complete, key=lambda trial: (trial.score, -trial.number), default=None)

    def _suggest(self, number: int, history: list[Trial]) -> dict[str, Any]:
        seed = int(np.random.SeedSequence([self.seed, number]).generate_state(1)[0])
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS)
        explorer = optuna.samplers.RandomSampler(seed)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        try:
            study = optuna.create_study(direction="maximize", sampler=sampler)
        finally:
            optuna.logging.set_verbosity(verbosity)
        for trial in history:
            point = self.space.point(trial.params)
            # TPE ranks pruned trials below all complete ones, which suits failed ones too.
            is_complete = trial.status == "ok"
            state = optuna.trial.TrialState["COMPLETE" if is_complete else "PRUNED"]
            study.add_trial(
                optuna.trial.create_trial(
                    state=state,
                    params=point,
                    distributions={name: self.space.distributions[name] for name in point},
                    value=trial.score if is_complete else None,
                    intermediate_values=dict(enumerate(trial.interim_scores)),
                )
            )
        for _ in range(REDRAWS):
            params = self.space.parameters(study.ask(self.space.distributions).params)
            if params not in self._proposed:
                break
            study.sampler = explorer  # a repeat would give the same score and waste the trial
        return params

    def _bars(self, history: list[Trial]) -> tuple[float, ...]:
        bars = []
        for place in range(len(CHECKPOINTS) if self.early_stopping else 0):
            peers = [t.interim_scores[place] for t in history if len(t.interim_scores) > place]
            bars.append(median(peers) if len(peers) >= FEWEST_PEERS else -np.inf)
        return tuple(bars)
