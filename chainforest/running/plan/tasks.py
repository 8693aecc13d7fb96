"""A row of the results before it is run, and the keys under which its work is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from sklearn.utils.validation import has_fit_parameter

from chainforest.core.decisions import Rule
from chainforest.core.weighting.routing import learns_from_weights
from chainforest.data import Split
from chainforest.experiment import Tuning
from chainforest.running.estimators.contenders import Contender
from chainforest.running.estimators.identity import content_key
from chainforest.running.plan.fits import Fit, Partition
from chainforest.running.plan.goals import Goal
from rbcc.structure import DagRequest

MISSED_BUDGET = "it did not fit the budget"


@dataclass(frozen=True, eq=False)
class Task:
    """One method on one split, which is one row of the results.

    A search sees only the rows of `validation`, and `rule` is chosen on the `folds`. Both lie
    within the training rows. `excess` says why it costs out of proportion, if it does.

    An ensemble has `members`, which are fitted on its `folds`, and says why others are `left_out`.
    Its `probe` judges the costly ones first.

    The cut for `min_accuracy` is chosen on the `folds` too. A task that has none gets `cut_folds`,
    which take no part in its decisions or its key.
    """

    contender: Contender
    identity: list[Any]
    goal: Goal
    split: Split
    rows: Partition
    seed: int
    tuning: Tuning
    validation: Partition | None
    rule: Rule | None
    folds: tuple[Partition, ...]
    dag_requests: tuple[DagRequest, ...]
    excess: str | None
    can_have_metric: bool
    estimate: float | None = None  # of one fit's seconds
    members: tuple["Task", ...] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)
    probe: "Probe | None" = None
    min_accuracy: float | None = None
    cut_folds: tuple[Partition, ...] = ()

    @cached_property
    def search_key(self) -> str | None:
        """The budget is no part of it, so a larger one continues a smaller."""
        return self._search_key(self.rule)

    @cached_property
    def key_without_rule(self) -> str:
        """That of the method's own decisions, which is all that format 1 stored."""
        return self._key(self._search_key(None))

    @cached_property
    def decisions_key(self) -> str:
        """Equal for tasks that make the same decisions."""
        if not self.rule:
            return self.key_without_rule
        folds = [fold.key for fold in self.folds]
        return content_key(self._key(self.search_key), self.goal.key_parts(self.rule), folds)

    @cached_property
    def key(self) -> str:
        if self.goal.has_usual_positive and not self.goal.metric_key:
            return self.decisions_key
        return content_key(self.decisions_key, self.goal.positive, *self.goal.metric_key)

    @property
    def fitted_folds(self) -> tuple[Partition, ...]:
        return self.folds or self.cut_folds

    @property
    def trials(self) -> int:
        return self.tuning.trials if self.validation else 0

    @property
    def stops_trials_early(self) -> bool:
        contender = self.contender
        can_stop = contender.hardware.neural and has_fit_parameter(contender.estimator, "callback")
        return can_stop and self.tuning.early_stopping

    @property
    def is_tuned(self) -> bool:
        return bool(self.trials) or any(member.trials for member in self.members)

    def estimate_on(self, rows: Partition) -> float:
        return (self.estimate or 0) * len(rows.train) / len(self.rows.train)

    @property
    def needs_ranking(self) -> bool:
        """Whether the metric, the rule or the cut wants a ranking that the method can give."""
        for_metric = self.goal.metric.needs != "decisions" and self.can_have_metric
        return bool(self.rule or self.cut_folds) or for_metric

    @property
    def group(self) -> tuple[str, str]:
        return self.rows.data.name, self.contender.name

    @property
    def title(self) -> str:
        repeat = f", repeat {self.split.repeat}" if self.split.repeat else ""
        return f"{self.rows.data.name}, {self.contender.name}, {self.split.name}{repeat}"

    @property
    def place(self) -> tuple[str, str, str, int]:
        """Its row of the results, whatever its trials and members."""
        return *self.group, self.split.name, self.split.repeat

    def fits(
        self, params: Mapping[str, Any], folds: Sequence[Partition] | None = None
    ) -> list[Fit]:
        """The final fit, then the inner folds: its own, unless others are given."""
        lighter = {**self.contender.in_folds, **params}
        folds = self.fitted_folds if folds is None else folds
        return [self.fit(params, self.rows), *(self.fit(lighter, rows) for rows in folds)]

    def fit(self, params: Mapping[str, Any], rows: Partition, *checkpoints: float) -> Fit:
        return Fit(self.contender, self.identity, params, rows, self.seed, checkpoints)

    def ignores_weights(self, params: Mapping[str, Any]) -> bool:
        """Whether the rows have weights that a user's estimator cannot learn from."""
        if self.rows.data.weights is None or ":" not in self.contender.method.name:
            return False
        return not learns_from_weights(self.contender.build(self.seed, params))

    def without(self, reasons: Mapping[str, str]) -> "Task":
        """The ensemble, less the members that have a reason."""
        members = tuple(member for member in self.members if member.contender.name not in reasons)
        return replace(self, members=members, left_out={**self.left_out, **reasons})

    def _key(self, search_key: str | None) -> str:
        budget = self.validation and self.tuning.trials
        rows = self.rows.key_for(self.contender)
        key = content_key(rows, self.identity, self.seed, search_key, budget)
        if not self.members:
            return key
        members = [[member.contender.name, member.decisions_key] for member in self.members]
        goal = [self.goal.metric.name, *self.goal.key_parts(self.rule)]
        folds = [fold.key for fold in self.folds]
        probe = [self.probe.task.key] if self.probe else []
        return content_key(key, members, dict(self.left_out), goal, folds, *probe)

    def _search_key(self, rule: Rule | None) -> str | None:
        if not self.validation:
            return None
        search: list[Any] = [self.contender.space.entries, self.goal.metric.name]
        search += [self.tuning.early_stopping, self.tuning.parallel_trials]
        search += self.goal.key_parts(rule)
        if self.contender.hardware.gpu is False and self.stops_trials_early:
            search.append("stops early")  # in format 1, such a search ran each trial to its end
        rows = self.validation.key_for(self.contender)
        return content_key(rows, self.identity, self.seed, search)


@dataclass(frozen=True, eq=False)
class Probe:
    """An ensemble's `task` on a sample of its training rows, with untuned members.

    `costly` has the members to judge, with the estimated seconds of their real fits. `seconds` is
    what the probe's own fits took, once they have ended.
    """

    task: Task
    costly: Mapping[str, float]
    seconds: float = 0.0


@dataclass(frozen=True, eq=False)
class Skipped:
    """A row that is not run. One that is too `costly` still shows if its result is stored."""

    goal: Goal
    method: str
    split: Split
    reason: str
    costly: Task | None = None
    is_unsuited: bool = False
    is_late: bool = False


Plan = list[Task | Skipped]
