"""Carry out the plan of a model: inner folds, then the combination, then one refit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from chainforest import method_costs as costs
from chainforest.budget import Deadline
from chainforest.core.outputs import Outputs, joined
from chainforest.core.prediction import Prediction
from chainforest.data import Encoder
from chainforest.devices import allowing_gpu
from chainforest.ensemble.model import Member
from chainforest.ensemble.opinions import Opinions
from chainforest.errors import InputError
from chainforest.fitting.combining import Learned, OutOfFold
from chainforest.fitting.nodes import CombiningNode, EncoderNode, FoldsNode, RefitNode
from chainforest.fitting.storage import FitStore
from chainforest.running.budget.cutting import trial_counts
from chainforest.running.budget.schedule import Schedule
from chainforest.running.estimators.identity import content_key
from chainforest.running.execute.executor import Executor
from chainforest.running.execute.graph import Node
from chainforest.running.execute.progress import Count, Progress
from chainforest.running.execute.results import out_of_fold_rows
from chainforest.running.execution import Execution
from chainforest.running.plan.estimates import CostEstimator
from chainforest.running.plan.tasks import MISSED_BUDGET, Plan, Task
from chainforest.running.storage.fits import stored_prediction
from cluster.devices import Hardware

Step = tuple[str, str]  # a stage, and the method that it is of

COMBINING = ("combining", "")
FAILED = "it failed"
SCORED_PARTS = 3  # each is scored by a combination and a rule that were chosen on the others
FOLDS_SHARE = 0.6  # of a budget; the rest is for the refits
REFIT_MARGIN = 1.3
CLOSING_SECONDS = 3.0  # for the interval, saving, and ending Ray


@dataclass(frozen=True, eq=False)
class Fitted:
    """`task` has the members that were combined, and `members` are the kept ones, refitted.

    `outputs` are of the data's `rows`, on which no choice behind them was made.
    """

    task: Task
    encoder: Encoder
    members: list[Member]
    params: dict[str, Mapping[str, Any]]
    learned: Learned
    rows: np.ndarray
    outputs: Outputs | None


def model_task(plan: Plan) -> Task:
    """The ensemble, whose row follows its members', or else the one method."""
    task = plan[-1]
    if not isinstance(task, Task) or not task.folds:
        reason = "there are too few rows for folds" if isinstance(task, Task) else task.reason
        raise InputError(f"No model can be fitted to {task.goal.data.name}: {reason}.")
    return task


def folds_of(task: Task) -> list[FoldsNode]:
    return [FoldsNode(member, task) for member in task.members or [task]]


def steps_of(task: Task) -> list[Step]:
    """What `fit` announces and counts. A method alone has no combining to speak of."""
    names = [node.name for node in folds_of(task)]
    combining = [COMBINING] if task.members else []
    return [*(("folds", n) for n in names), *combining, *(("refit", n) for n in names)]


@dataclass(eq=False)
class Fitting(Execution):
    """Unless it `uses_ray`, the work is done in this process."""

    store: FitStore
    uses_ray: bool
    deadline: Deadline | None

    def fitted(self, plan: Plan) -> Fitted:
        until, self.count = None, Count(steps_of(model_task(plan)))
        if self.deadline:  # time is kept to combine again, should a refit come too late
            until = self.deadline.earlier(CLOSING_SECONDS + _combining_seconds(model_task(plan)))
        task = self._with_folds(plan, until)
        if until and task.members:
            task = self._within(task, until)
        encoder = None
        while True:
            learned, rows, outputs = self._combined(task)
            kept = [folds_of(task)[place] for place in learned.members]
            forms = sorted({node.task.contender.form for node in kept})
            if not (encoder and self.graph.has(encoder) and {*forms} <= {*encoder.forms}):
                encoder = EncoderNode(task.rows, forms, self.store)
            refits = {node.name: self._refit(node, encoder) for node in kept}
            self._count_from({node.key: ("refit", name) for name, node in refits.items()})
            # A model that is late is better than none.
            is_last_hope = len(task.members) < 2
            self._end(task, [encoder, *refits.values()], None if is_last_hope else until)
            if not (lacking := self._lacking(refits | {"": encoder})):
                break
            if "" in lacking or MISSED_BUDGET in lacking.values():
                done = [] if "" in lacking else [name for name in refits if name not in lacking]
                done = done or [min(folds_of(task), key=self._refit_seconds).name]
                others = (node.name for node in folds_of(task) if node.name not in done)
                lacking = {name: lacking.get(name, MISSED_BUDGET) for name in others} or lacking
                until = None
            task = _without(task, lacking)
        ended = self.graph.ended
        members = [Member(n, r.fit.contender.form, ended[r.key].value) for n, r in refits.items()]
        params = {name: refit.fit.params for name, refit in refits.items()}
        return Fitted(task, ended[encoder.key].value[0], members, params, learned, rows, outputs)

    def _with_folds(self, plan: Plan, until: Deadline | None) -> Task:
        """The task with the members whose folds have ended."""
        until = until and until.earlier((1 - FOLDS_SHARE) * max(until.left, 0))
        trials = self.experiment.tuning.trials
        reached, *further = trial_counts(trials) if until else [trials]
        plan = self._plan(reached, for_model=True) if further else plan
        self.probe(plan, until)
        task = planned = model_task(self.probed(plan, until))
        lacking = self._fit_folds(task, until)
        if len(lacking) == len(folds_of(task)) and MISSED_BUDGET in lacking.values():
            return self._quickest(task, lacking)
        task = _without(planned, lacking)
        for count in further:
            tuned = model_task(self._plan(count, for_model=True))
            tuned = replace(tuned.without(task.left_out), probe=None)
            self.say(f"Next, the same folds with {count} trials.")
            if MISSED_BUDGET in (lacking := self._fit_folds(tuned, until)).values():
                self.say(f"Tuning: {until} allowed {reached} of the {trials} trials.")
                break
            task, reached = _without(tuned, lacking), count
        return task

    def _fit_folds(self, task: Task, until: Deadline | None) -> dict[str, str]:
        """By name, why a member has none."""
        nodes = folds_of(task)
        self.graph.derive(nodes)
        to_do = [node for node in nodes if node.key not in self.graph.ended]
        # A budget's rounds with fewer trials do not count, so that the count never steps back.
        is_last = task.tuning.trials == self.experiment.tuning.trials
        steps = {node.key: ("folds", node.name) for node in nodes if is_last}
        self._count_from(steps, "combining", "refit", *["folds"] * (not is_last))
        if to_do and not (until and until.left <= 0):
            schedule = Schedule([task], until, can_stop=self.uses_ray) if until else None
            longest_first: list[Any] = sorted(to_do, key=lambda n: -(n.estimate or np.inf))
            self._run([task], [task], longest_first, until, schedule)
        return self._lacking({node.name: node for node in nodes})

    def _quickest(self, task: Task, lacking: dict[str, str]) -> Task:
        """The least work that gives a model and a score: one member, on the folds that it has."""
        late = [node for node in folds_of(task) if lacking[node.name] == MISSED_BUDGET]
        node = min(late, key=lambda n: (not n.task.contender.method.leads, n.estimate))
        folds = tuple(fit.rows for fit in node.fits({}) if fit.key in self.store.keys("fits"))
        self.say(f"Time is short for {self.deadline}: only {node.name} goes on, on fewer folds.")
        del lacking[node.name]
        task = replace(task.without(lacking), folds=folds or task.folds[-1:])
        return _without(task, self._fit_folds(task, None))

    def _within(self, task: Task, until: Deadline) -> Task:
        """Without the members that could not be refitted in time. The leading ones go last."""
        seconds = {node: REFIT_MARGIN * self._refit_seconds(node) for node in folds_of(task)}
        workers, left = self._executor([task], None).workers, until.left - _combining_seconds(task)
        taken, late = list[float](), {}
        for node in sorted(seconds, key=lambda n: (not n.task.contender.method.leads, seconds[n])):
            if taken and max(seconds[node], (sum(taken) + seconds[node]) / workers) > left:
                late[node.name] = MISSED_BUDGET
            else:
                taken.append(seconds[node])
        return task.without(late)

    def _combined(self, task: Task) -> tuple[Learned, np.ndarray, Outputs | None]:
        nodes, (held, taken, parts) = folds_of(task), out_of_fold_rows(task)
        by_member, rows, parts = list(map(self._predictions, nodes)), held[taken], parts[taken]
        said: Opinions | Outputs
        if task.members:
            said = Opinions.of(by_member, task.rows.target).rows(taken)
        else:
            said = joined(by_member[0])
        combiner = task.contender.build(task.seed, {}) if task.members else None
        rule = task.rule if isinstance(said, Opinions) or said.ranking is not None else None
        given = OutOfFold(said, task.goal.truth(rows), parts, combiner, task.goal.metric, rule)
        whole = CombiningNode(key := content_key([node.key for node in nodes]), given)
        outer = np.unique(parts, return_inverse=True)[1] % SCORED_PARTS
        places = [np.flatnonzero(outer == part) for part in np.unique(outer) if outer.any()]
        checks = [CombiningNode(key, given, part) for part in places]
        self._count_from({whole.key: COMBINING}, "refit")
        self._end(task, [whole, *checks], None, is_shown=bool(task.members))
        learned, *scored = (self.graph.ended[node.key] for node in (whole, *checks))
        if learned.error:
            raise InputError(f"{task.contender.name} failed: {learned.error}")
        if not scored or any(outcome.error for outcome in scored):
            return learned.value, rows[:0], None
        rows, outputs = rows[np.concatenate(places)], joined([o.value.outputs for o in scored])
        # A search has chosen its settings on its validation rows.
        searched = [node.task.validation.held for node in nodes if node.task.validation]
        unseen = np.flatnonzero(~np.isin(rows, searched[0] if searched else []))
        return learned.value, rows[unseen], outputs.rows(unseen)

    def _refit(self, node: FoldsNode, encoder: EncoderNode) -> RefitNode:
        params = self.graph.ended[node.search.key].value if node.task.trials else {}
        return RefitNode(node.task.fit(params, node.task.rows), encoder, self._refit_seconds(node))

    def _refit_seconds(self, node: FoldsNode) -> float:
        """What its last fold took, scaled as its cost model says."""
        task, fold, contender = node.task, node.folds[-1], node.task.contender
        growth = (len(task.rows.train) / len(fold.train)) ** 2
        if task.estimate:
            estimator = CostEstimator(task.rows.data, task.rows.train)
            growth = (
                task.estimate
                / estimator.cost(contender, len(fold.train), contender.in_folds).seconds
            )
        return growth * self._predictions(node)[-1].fit_seconds

    def _predictions(self, node: FoldsNode) -> list[Prediction]:
        fits = self.graph.ended[node.key].value
        if len(found := [p for fit in fits if (p := stored_prediction(self.store, fit))]) < len(
            fits
        ):
            raise OSError(f"a stored fit of {node.name} has gone")
        return found

    def _lacking(self, nodes: Mapping[str, Node]) -> dict[str, str]:
        outcomes = {name: self.graph.ended.get(node.key) for name, node in nodes.items()}
        return {
            name: f"{FAILED}: {outcome.error}" if outcome else MISSED_BUDGET
            for name, outcome in outcomes.items()
            if not outcome or outcome.error
        }

    def _count_from(self, stage: Mapping[str, Step], *later: str) -> None:
        """Only these nodes' steps and the `later` stages are left. The rest are done or dropped."""
        waiting = (step for key, step in stage.items() if key not in self.graph.ended)
        self.count.leave([*waiting, *(step for step in self.count.units if step[0] in later)])
        self.count.expect(stage)

    def _end(
        self, task: Task, nodes: Sequence[Node], until: Deadline | None, is_shown: bool = True
    ) -> None:
        """Run nodes that are one piece of work each, the longest first."""
        nodes = sorted(
            (n for n in nodes if n.key not in self.graph.ended), key=lambda n: -n.estimate
        )
        if not nodes or (until and until.left <= 0):
            return
        executor = self._executor([task], until)
        hardware = {n.key: n.fit.contender.hardware for n in nodes if isinstance(n, RefitNode)}
        executor.expect((), {node.key: (1, hardware.get(node.key, Hardware())) for node in nodes})
        steps = {node.key: ("", type(node).__name__) for node in nodes}
        quiet = self.quiet or not is_shown
        progress = Progress(steps, lambda: executor.workers, quiet, until, self.count)
        with allowing_gpu(self.experiment.resources.gpus_per_trial != 0):
            self.graph.run(
                [[(nodes, nodes.__len__)]], executor, progress, until.left if until else None
            )

    def _executor(self, tasks: list[Task], deadline: Deadline | None) -> Executor:
        return super()._executor(tasks, deadline) if self.uses_ray else Executor(tasks, deadline)


def _without(task: Task, reasons: dict[str, str]) -> Task:
    """Raises if no member is left."""
    names = [node.name for node in folds_of(task)]
    if all(name in reasons for name in names):
        raise InputError(f"No model could be fitted. Of {names[0]}: {reasons[names[0]]}")
    return task.without(reasons)


def _combining_seconds(task: Task) -> float:
    """For the model, and again on two thirds of the rows for each scored part."""
    target, rows = task.rows.target, sum(len(fold.held) for fold in task.folds)
    once = costs.combining(rows, rows, target.size, target.is_multi_label)
    return SCORED_PARTS * once if task.members else 0.0
