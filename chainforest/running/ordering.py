"""Hand tasks to the graph: which nodes, in what order, and what the progress counts."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import groupby

from chainforest.budget import Deadline
from chainforest.running.budget.schedule import Schedule
from chainforest.running.execute.executor import Executor
from chainforest.running.execute.graph import Batch, Graph, Node
from chainforest.running.execute.progress import Count, Group, Progress
from chainforest.running.execute.results import TaskNode, members_of, node_of
from chainforest.running.plan.tasks import Task

NODES_UNDER_WAY_PER_WORKER = 3
# Tune's bookkeeping grows with an experiment's trials, and results are due as the run goes.
TRIALS_PER_BATCH_PER_WORKER = 100


def nodes_to_run(graph: Graph, tasks: list[Task], with_ensembles: bool) -> list[TaskNode]:
    """Split by split, so that they share their work; and within a split, the longest first."""
    found: dict[str, TaskNode] = {}
    for _, of_split in groupby(tasks, lambda task: task.split):
        nodes: list[TaskNode] = []
        for task in of_split:
            # A member is scored even where it is no row: that record holds its search's choice.
            needed = (*map(TaskNode, task.members), *members_of(task))
            nodes += [node for node in needed if not graph.has(node)]
            nodes += [node_of(task)] if with_ensembles or not task.members else []
        found |= {node.key: node for node in sorted(nodes, key=_shortness) if node.key not in found}
    return list(found.values())


def _shortness(node: TaskNode) -> float:
    """A user's estimator has no estimate, and may be the longest of all."""
    return -node.estimate if node.task.members or node.task.estimate is not None else float("-inf")


def announce(graph: Graph, nodes: list[TaskNode], executor: Executor) -> None:
    untuned = (fit for node in nodes if not node.task.is_tuned for fit in node.fits({}))
    fits = {fit.key: fit for fit in untuned if fit.key not in graph.store.keys("fits")}
    widths = {
        node.key: (
            max(len(node.estimates), min(node.task.trials, node.task.tuning.parallel_trials)),
            node.task.contender.hardware,
        )
        for node in nodes
    }
    executor.expect((fit for fit in fits.values() if not fit.contender.method.members), widths)


def progress_of(
    graph: Graph,
    nodes: list[TaskNode],
    executor: Executor,
    quiet: bool,
    deadline: Deadline | None,
    count: Count,
) -> Progress:
    steps: dict[str, Group] = {node.key: node.group for node in nodes}
    for search in (node.search for node in nodes if not node.task.members):
        if search.task.trials and graph.has(search):
            continue
        steps |= dict.fromkeys(search.trial_keys, search.task.group)
        for dag in (dag for dag in search.dags if dag.key not in graph.store.keys("dags")):
            steps[dag.key] = (dag.rows.data.name, dag.request.learner)
    return Progress(steps, lambda: executor.workers, quiet, deadline, count)


def batches(
    graph: Graph, nodes: list[TaskNode], executor: Executor, schedule: Schedule | None
) -> Iterator[Batch]:
    """The untuned nodes, or those of them that a `schedule` admits; then the tuned ones."""
    untuned = [node for node in nodes if not node.task.is_tuned]
    if schedule:
        # Few at a time, so that each is admitted when little else is still uncertain.
        admitted = schedule.admitted(untuned, lambda: executor.workers, graph.ended)
        yield [(admitted, lambda: executor.workers + 1)]
    else:
        # Each kind of worker has a queue, so that work that waits holds up no other.
        queues: dict[Hashable, list[Node]] = defaultdict(list)
        for node in untuned:
            queues[executor.kind_of_worker(node.task.contender.hardware)].append(node)
        width = lambda: NODES_UNDER_WAY_PER_WORKER * executor.workers  # noqa: E731
        yield [(queue, width) for queue in queues.values()]
    for tuned in _tuned_batches([node for node in nodes if node.task.is_tuned], executor):
        # Trials go before the pool's work, so the DAGs that other searches wait for come first.
        dags = [dag for node in tuned if not graph.has(node.search) for dag in node.search.dags]
        yield [(dags, dags.__len__)]
        yield [(tuned, tuned.__len__)]


def _tuned_batches(nodes: list[TaskNode], executor: Executor) -> Iterator[list[TaskNode]]:
    """Whole splits, sized for the workers that there are by then."""
    batch: list[TaskNode] = []
    for _, of_split in groupby(nodes, lambda node: node.task.split):
        batch += of_split
        trials = [task.trials for task in {node.task for node in batch}]
        if sum(trials) >= executor.workers * max(TRIALS_PER_BATCH_PER_WORKER, 2 * max(trials)):
            yield batch
            batch = []
    if batch:
        yield batch
