"""Carry out a plan in a run folder: whatever is missing or failed, then the tables."""

import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any

from chainforest.budget import Deadline
from chainforest.devices import allowing_gpu
from chainforest.drawing.styling import styled
from chainforest.experiment import Experiment, Resources
from chainforest.running.budget import cutting
from chainforest.running.budget.schedule import Schedule
from chainforest.running.execute.executor import Executor
from chainforest.running.execute.graph import Graph
from chainforest.running.execute.probing import ProbeNode
from chainforest.running.execute.progress import Count, Progress
from chainforest.running.execute.ray_executor import RayExecutor
from chainforest.running.execute.results import TaskNode, node_of
from chainforest.running.messages import costly_skips, late_skips, overview
from chainforest.running.ordering import announce, batches, nodes_to_run, progress_of
from chainforest.running.plan.planning import plan_tasks
from chainforest.running.plan.probes import Findings, after_probes
from chainforest.running.plan.tasks import Plan, Probe, Skipped, Task
from chainforest.running.storage.datasets import store_dataset
from chainforest.running.storage.tables import description, planned_tables
from chainforest.sources import Source
from cluster.access import Access
from cluster.attempts import Limits
from cluster.environment import variables
from cluster.session import inside_job
from reports.store.folder import RunFolder
from reports.store.location import Location
from tuning.settings import SETTINGS

SHORTEST_WORK = 4.0  # seconds, for less than which Ray is not worth starting
PROBING_SHARE = 1 / 3  # of a budget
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
        run = _Run(experiment, sources, access, quiet, Graph(folder), folder, stack)
        run.probe(plan, deadline)
        plan = run.settled(plan, deadline)
        to_do, done = run.unfinished(plan)
        run.say(*costly_skips(plan), *overview(folder, to_do, done))
        run.count = Count(task.place for task in to_do)
        # A budget's rounds with fewer trials have other keys, so a task counts after its last.
        run.count.expect({task.key: task.place for task in to_do})
        if deadline and to_do:
            run.within(deadline, plan, to_do)
        else:
            run.work(plan, to_do)


def steady_environment(location: Location, access: Access) -> AbstractContextManager[None]:
    """Within it no variable is added or removed, as an object store's threads are reading them."""
    if location.local:
        return nullcontext()
    with styled("", {}):  # Matplotlib's first import has variables of its own
        return variables(SETTINGS | access.variables())


def executor_for(
    tasks: list[Task], access: Access, resources: Resources, deadline: Deadline | None
) -> Executor:
    limits = Limits(resources.time_limit, resources.memory_gb)
    return RayExecutor(tasks, access.pool, limits, deadline)


@dataclass(eq=False)
class Execution:
    """What a run and `fit` do alike."""

    experiment: Experiment
    sources: list[Source]
    access: Access
    quiet: bool
    graph: Graph
    count: Count = field(default_factory=Count, kw_only=True)

    def say(self, *lines: str) -> None:
        for line in () if self.quiet else lines:
            print(line, file=sys.stderr)

    def probe(self, plan: Plan, deadline: Deadline | None) -> None:
        """Before all other work, since the findings say what that is."""
        nodes = [ProbeNode.of(row.probe) for row in plan if isinstance(row, Task) and row.probe]
        self.graph.derive(nodes)
        to_do: list[TaskNode] = [node for node in nodes if not self.graph.has(node)]
        if deadline:
            deadline = deadline.earlier((1 - PROBING_SHARE) * deadline.left)
            to_do = [node for node in to_do if max(node.estimate, SHORTEST_WORK) < deadline.left]
        if to_do:
            self._run(plan, [node.task for node in to_do], to_do, deadline)

    def probed(self, plan: Plan, deadline: Deadline | None) -> Plan:
        def findings(probe: Probe) -> Findings | None:
            outcome = self.graph.ended.get(ProbeNode.of(probe).key)
            return outcome.value if outcome else None

        def late(task: Task) -> Skipped:
            assert deadline, "nothing else stops a probe"
            return cutting.late(task, deadline)

        return after_probes(plan, findings, late)

    def _run(
        self,
        plan: Plan,
        tasks: list[Task],
        nodes: list[TaskNode],
        deadline: Deadline | None,
        schedule: Schedule | None = None,
    ) -> None:
        graph = self.graph
        executor = self._executor(tasks, deadline)
        announce(graph, nodes, executor)
        # Only now, so that a request that the cluster refuses leaves earlier tables as they were.
        self._begin(plan)
        progress = progress_of(graph, nodes, executor, self.quiet, deadline, self.count)
        seconds = deadline.left if deadline else None
        with allowing_gpu(self.experiment.resources.gpus_per_trial != 0):
            graph.run(batches(graph, nodes, executor, schedule), executor, progress, seconds)

    def _plan(self, trials: int, for_model: bool = False) -> Plan:
        tuning = self.experiment.tuning.model_copy(update={"trials": trials})
        experiment = self.experiment.model_copy(update={"tuning": tuning})
        return plan_tasks(experiment, self.sources, for_model, self.access.has_gpu)

    def _executor(self, tasks: list[Task], deadline: Deadline | None) -> Executor:
        return executor_for(tasks, self.access, self.experiment.resources, deadline)

    def _begin(self, plan: Plan) -> None:
        """Hear that work is about to start."""


@dataclass(eq=False)
class _Run(Execution):
    folder: RunFolder
    stack: ExitStack
    has_begun: bool = False

    def unfinished(self, plan: Sequence[Task | Skipped]) -> tuple[list[Task], list[dict[str, Any]]]:
        """The tasks that need a new fit, and the facts of the others."""
        tasks, ended = {task.key: task for task in plan if isinstance(task, Task)}, self.graph.ended
        self.graph.derive(map(node_of, tasks.values()))
        to_do = [task for key, task in tasks.items() if key not in ended]
        return to_do, [ended[key].value for key in tasks if key in ended]

    def settled(self, plan: Plan, deadline: Deadline | None) -> Plan:
        """By its probes. A default that is too costly still shows if its results are stored."""
        plan = self.probed(plan, deadline)
        costly = {row: row.costly for row in plan if isinstance(row, Skipped) and row.costly}
        lacking = {task.group for task in self.unfinished(list(costly.values()))[0]}
        shown: dict[Any, Task] = {row: t for row, t in costly.items() if t.group not in lacking}
        return [shown.get(row, row) for row in plan]

    def work(
        self,
        plan: Plan,
        to_do: list[Task],
        deadline: Deadline | None = None,
        schedule: Schedule | None = None,
    ) -> None:
        """With a `deadline` it stops there, and leaves the ensembles' last step to its caller."""
        if not to_do or (deadline and deadline.left < SHORTEST_WORK):
            self._begin(plan)
            return
        nodes = nodes_to_run(self.graph, to_do, with_ensembles=not deadline)
        self._run(plan, to_do, nodes, deadline, schedule)

    def within(self, deadline: Deadline, plan: Plan, to_do: list[Task]) -> None:
        """Untuned first, then with more and more trials. The last whole comparison stands."""
        trials, notes, graph = self.experiment.tuning.trials, [], self.graph
        reached, *further = cutting.trial_counts(trials)
        if further:
            plan = self.settled(self._plan(reached), deadline)
            to_do = self.unfinished(plan)[0]
        # An ensemble that is stored untuned has to be made again from its tuned members.
        schedule = cutting.schedule_for(plan, deadline, () if further else graph.ended)
        until, scheduled = schedule.deadline, set(schedule.tasks)
        self.work(plan, [task for task in to_do if task in scheduled], until, schedule)
        plan = cutting.cut(plan, graph.has, schedule)
        for count in further:
            tuned = cutting.like(self._plan(count), plan)
            to_do = self.unfinished(tuned)[0]
            self.say(f"Next, the same tasks with {count} trials.")
            self.work(tuned, to_do, until)
            if not cutting.is_whole(tuned, graph.has):
                notes.append(f"Tuning: {deadline} allowed {reached} of the {trials} trials.")
                break
            plan, reached = tuned, count
        plan = self._with_ensembles(plan, deadline)
        self._begin(plan, notes)
        self.say(*notes, *late_skips(plan, deadline))

    def _with_ensembles(self, plan: Plan, deadline: Deadline) -> Plan:
        ensembles = [task for task in plan if isinstance(task, Task) and task.members]
        self.count.leave(task.place for task in ensembles)
        self.count.expect({task.key: task.place for task in ensembles})
        steps = {task.key: task.group for task in ensembles if task.key not in self.graph.ended}
        progress = Progress(steps, quiet=self.quiet, deadline=deadline, count=self.count)
        self.graph.derive((node_of(task) for task in ensembles if deadline.left > 0), progress)
        unfinished = {task.group for task in ensembles if task.key not in self.graph.ended}
        return [
            cutting.late(row, deadline)
            if isinstance(row, Task) and row.group in unfinished
            else row
            for row in plan
        ]

    def _begin(self, plan: Plan, notes: Sequence[str] = ()) -> None:
        tables = planned_tables(self.experiment, self.sources, plan, notes)
        self.folder.begin(description(self.experiment, self.sources), tables)
        if not self.has_begun:
            self.has_begun = True
            self.stack.push(self._gather)
            for source in self.sources:
                tasks = (t for t in plan if isinstance(t, Task) and t.rows.data is source.data)
                store_dataset(self.folder, source.data, any(t.contender.takes_raw for t in tasks))

    def _gather(self, kind: type[BaseException] | None, *_: object) -> None:
        self.folder.flush()  # closing Ray takes time, which a stopped job may not have
        self.access.close()  # before the tables, so that the cluster's nodes may go
        if kind is KeyboardInterrupt and inside_job():
            with suppress(TimeoutError):
                self.folder.gather(STOPPED_JOB_SECONDS / 3)
        else:
            self.folder.gather()
