"""Carry out a plan in a run folder: whatever is missing or failed, then the tables."""

import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

from chainforest.budget import Deadline
from chainforest.experiment import Experiment
from chainforest.running.budgeting import (
    Outcome,
    Plan,
    cut,
    late,
    like,
    schedule_for,
    trial_counts,
)
from chainforest.running.driver import Driver
from chainforest.running.notices import costly_skips, late_skips, overview
from chainforest.running.plan import plan_tasks
from chainforest.running.plan_tables import description, planned_tables
from chainforest.running.schedule import Schedule
from chainforest.running.settling import settle, settle_ensemble, with_stored_costly
from chainforest.running.stored_data import store_dataset
from chainforest.running.tasks import Task
from chainforest.sources import Source
from cluster.access import Access
from cluster.session import inside_job
from reports.store.folder import RunFolder

SHORTEST_WORK = 4.0  # seconds, for less than which Ray is not worth starting
# `ray job stop` kills after this many seconds, and the tables get a third of them.
STOPPED_JOB_SECONDS = float(os.environ.get("RAY_JOB_STOP_WAIT_TIME_S", 3))


def execute(
    experiment: Experiment,
    sources: list[Source],
    plan: Plan,
    folder: RunFolder,
    access: Access,
    quiet: bool,
    deadline: Deadline | None = None,
) -> None:
    """The caller holds the folder. Ray starts only if there is work for it."""
    with ExitStack() as stack:
        run = _Execution(experiment, sources, folder, access, quiet, stack, Outcome(folder))
        plan = with_stored_costly(folder, plan)
        to_do, done = run.unsettled(plan)
        run.say(*costly_skips(plan), *overview(folder, to_do, done))
        if deadline and to_do:
            run.within(deadline, plan, to_do)
        else:
            run.work(plan, to_do)


@dataclass(eq=False)
class _Execution:
    experiment: Experiment
    sources: list[Source]
    folder: RunFolder
    access: Access
    quiet: bool
    stack: ExitStack
    outcome: Outcome
    has_begun: bool = False

    def say(self, *lines: str) -> None:
        for line in () if self.quiet else lines:
            print(line, file=sys.stderr)

    def unsettled(self, plan: Plan) -> tuple[list[Task], list[dict[str, Any]]]:
        """The tasks that need work, and the facts of the others."""
        tasks = {task.key: task for task in plan if isinstance(task, Task)}
        done = {key: facts for key, task in tasks.items() if (facts := settle(self.folder, task))}
        self.outcome.finished |= done.keys()
        return [task for key, task in tasks.items() if key not in done], list(done.values())

    def work(
        self,
        plan: Plan,
        to_do: list[Task],
        deadline: Deadline | None = None,
        schedule: Schedule | None = None,
    ) -> None:
        driver = None
        if to_do and not (deadline and deadline.left < SHORTEST_WORK):
            pool, resources = self.access.pool, self.experiment.resources
            driver = Driver(to_do, self.folder, pool, resources, self.quiet, deadline)
        # Only now, so that a request that the cluster refuses leaves earlier tables as they were.
        self._begin(plan)
        if driver:
            driver.run(schedule)
            self.outcome.finished |= driver.finished
            self.outcome.failures |= driver.failures

    def within(self, deadline: Deadline, plan: Plan, to_do: list[Task]) -> None:
        """Untuned first, then with more and more trials. The last whole comparison stands."""
        trials, notes = self.experiment.tuning.trials, []
        reached, *further = trial_counts(trials)
        if further:
            plan = with_stored_costly(self.folder, self._plan(reached))
            to_do = self.unsettled(plan)[0]
        # An ensemble that is stored untuned has to be made again from its tuned members.
        schedule = schedule_for(plan, deadline, () if further else self.outcome.finished)
        until, scheduled = schedule.deadline, set(schedule.tasks)
        self.work(plan, [task for task in to_do if task in scheduled], until, schedule)
        plan = cut(plan, self.outcome, schedule)
        for count in further:
            tuned = like(self._plan(count), plan)
            self.work(tuned, self.unsettled(tuned)[0], until)
            if not self.outcome.is_whole(tuned):
                notes.append(f"Tuning: {deadline} allowed {reached} of the {trials} trials.")
                break
            plan, reached = tuned, count
        plan = self._with_ensembles(plan, deadline)
        self._begin(plan, notes)
        self.say(*notes, *late_skips(plan, deadline))

    def _with_ensembles(self, plan: Plan, deadline: Deadline) -> Plan:
        unfinished = set()
        for task in (task for task in plan if isinstance(task, Task) and task.members):
            if task.key in self.outcome.finished:
                continue
            is_due = deadline.left > 0 and task.group not in unfinished
            if not (is_due and settle_ensemble(self.folder, task, self.outcome.failures)):
                unfinished.add(task.group)
        return [
            late(row, deadline) if isinstance(row, Task) and row.group in unfinished else row
            for row in plan
        ]

    def _plan(self, trials: int) -> Plan:
        tuning = self.experiment.tuning.model_copy(update={"trials": trials})
        return plan_tasks(self.experiment.model_copy(update={"tuning": tuning}), self.sources)

    def _begin(self, plan: Plan, notes: Sequence[str] = ()) -> None:
        tables = planned_tables(self.experiment, self.sources, plan, notes)
        self.folder.begin(description(self.experiment), tables)
        if not self.has_begun:
            self.has_begun = True
            self.stack.push(self._gather)
            for source in self.sources:
                store_dataset(self.folder, source.data)

    def _gather(self, kind: type[BaseException] | None, *_: object) -> None:
        self.folder.flush()  # closing Ray takes time, which a stopped job may not have
        self.access.close()  # before the tables, so that the cluster's nodes may go
        if kind is KeyboardInterrupt and inside_job():
            with suppress(TimeoutError):
                self.folder.gather(STOPPED_JOB_SECONDS / 3)
        else:
            self.folder.gather()
