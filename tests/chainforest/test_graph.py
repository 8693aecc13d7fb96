"""The graph of work: what is done, how often, and in what order."""

import asyncio
import signal
from collections import Counter
from dataclasses import dataclass, field, replace
from unittest.mock import Mock

import pytest
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB

import chainforest
from chainforest.running.execute.executor import Executor
from chainforest.running.execute.graph import Graph, Node
from chainforest.running.execute.progress import Progress
from chainforest.running.ordering import nodes_to_run
from chainforest.running.plan.planning import plan_tasks
from chainforest.sources import load_sources, resolve_experiment
from cluster.attempts import Attempt
from rbcc.structure import DagRequest
from reports.store.folder import RunFolder
from tests.generators import classed_rows


@dataclass
class Log:
    """Stands in for the store, and records the keys of the nodes as they start."""

    values: dict = field(default_factory=dict)
    started: list = field(default_factory=list)


@dataclass
class Step(Node):
    """Its value is its key, followed by the values or errors of the steps that it needs."""

    name: str
    before: tuple = ()
    seconds: float = 0.0
    learns: bool = True
    is_large: bool = False
    error: str | None = None
    wait: object = lambda: asyncio.sleep(0)

    key = property(lambda self: self.name)
    estimate = property(lambda self: self.seconds)

    def stored(self, store):
        return store.values.get(self.key)

    async def needs(self, graph):
        return self.before

    async def run(self, graph, needed):
        graph.store.started.append(self.key)
        await self.wait()
        if self.error:
            return Attempt(error=self.error)
        value = " ".join([self.key, *(outcome.error or outcome.value for outcome in needed)])
        graph.store.values[self.key] = value
        return Attempt(value)


def run(*queues, graph=None, width=2, seconds=None, executor=None):
    """Each queue is a batch."""
    graph = graph or Graph(Log())
    batches = [[(iter(nodes), lambda: width)] for nodes in queues]
    graph.run(batches, executor or Executor(), Progress({}), seconds)
    return graph


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("is_large", [False, True])
def test_equal_work_is_done_once(width, is_large):
    graph = run([Step(name, (Step("dag", is_large=is_large),)) for name in "abca"], width=width)
    assert graph.store.started == ["dag", "a", "b", "c"]
    assert [graph.ended[name].value for name in "abc"] == ["a dag", "b dag", "c dag"]
    assert graph.ended["dag"].value == (None if is_large else "dag")


def test_stored_work_is_not_done_and_nor_is_what_it_needed():
    graph = run([Step("task", (Step("fit", (Step("dag"),)),))], graph=Graph(Log({"fit": "kept"})))
    assert graph.store.started == ["task"]
    assert graph.ended["task"].value == "task kept"


def test_the_longest_need_starts_first_and_outcomes_keep_their_order():
    needs = (Step("short", seconds=1), Step("long", seconds=9), Step("middle", seconds=5))
    graph = run([Step("task", needs)])
    assert graph.store.started == ["long", "middle", "short", "task"]
    assert graph.ended["task"].value == "task short long middle"


def test_a_failure_is_not_tried_again_and_reaches_all_that_need_it():
    broken = Step("fit", error="failed", is_large=True)
    graph = run([Step("a", (broken,)), Step("b", (broken,))], width=1)
    assert graph.store.started == ["fit", "a", "b"]
    assert graph.ended["b"].value == "b failed"


def test_deriving_learns_nothing_and_leaves_the_rest_to_a_run():
    tasks = [Step(f"scored-{fit}", (Step(fit),), learns=False) for fit in ("old", "new")]
    (graph := Graph(Log({"old": "kept"}))).derive(tasks)
    assert graph.store.started == ["scored-old"]
    assert not graph.has(tasks[1])
    assert run(tasks, graph=graph).store.started == ["scored-old", "new", "scored-new"]


def test_a_queue_has_as_many_nodes_under_way_as_its_width():
    log, under_way = Log(), []

    async def count():
        await asyncio.sleep(0.01)
        under_way.append(len(log.started) - len(log.values))

    run([Step(str(number), wait=count) for number in range(9)], graph=Graph(log), width=3)
    assert (len(under_way), max(under_way)) == (9, 3)


@pytest.mark.parametrize("has_idle_worker", [False, True])
def test_the_next_batch_starts_early_only_for_an_idle_worker(has_idle_worker):
    (executor := Executor()).has_idle_worker, released = has_idle_worker, asyncio.Event()

    async def release():
        released.set()

    batches = [Step("held", wait=released.wait)], [Step("next", wait=release)]
    graph = run(*batches, executor=executor, seconds=60 if has_idle_worker else 0.3)
    assert set(graph.ended) == ({"held", "next"} if has_idle_worker else set())


def test_a_deadline_keeps_what_has_ended_and_a_later_run_goes_on():
    held = Step("held", wait=asyncio.Event().wait)
    nodes = [Step("quick"), Step("task", (held,))]
    graph = run(nodes, graph=Graph(Log({"quick": "kept"})), seconds=0.2)
    assert set(graph.ended) == {"quick"}
    held.wait = lambda: asyncio.sleep(0)
    assert run(nodes, graph=graph).ended["task"].value == "task held"


@pytest.mark.parametrize("error", [OSError, TimeoutError])
def test_an_error_of_the_driver_ends_the_run(error):
    def fail():
        raise error("the store is gone")

    with pytest.raises(error, match="the store is gone"):
        run([Step("held", wait=asyncio.Event().wait), Step("task", (Step("fit", wait=fail),))])


def test_ctrl_c_stops_the_reading_of_stored_work():
    class Interrupted(Step):
        def stored(self, store):
            signal.raise_signal(signal.SIGINT)
            return "kept"

    graph = Graph(Log({"later": "kept"}))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            graph.derive([Interrupted("first"), Step("later")])
    finally:
        signal.signal(signal.SIGINT, previous)
    assert "later" not in graph.ended


def test_the_executor_is_closed_when_sigterm_lands_inside_a_node():
    def terminate():
        raise KeyboardInterrupt

    (executor := Executor()).close = Mock()
    needs = (Step("held", wait=asyncio.Event().wait), Step("fit", wait=terminate))
    with pytest.raises(KeyboardInterrupt):
        run([Step("task", needs)], executor=executor)
    executor.close.assert_called_once()


def test_rows_in_another_context_share_no_forest():
    data = chainforest.load_dataset(*classed_rows(60))
    experiment = resolve_experiment(data, {"methods": "cascade-log", "holdout": 0.3})
    (task,) = plan_tasks(experiment, load_sources(experiment, data, None))
    ordered = replace(task.rows, splitter=type(task.rows.splitter).of(data, ordered=True))
    keys = [Executor()._shipped(rows, "dense").key for rows in (task.rows, task.rows, ordered)]
    assert keys[0] == keys[1] != keys[2]


class WithDag(DummyClassifier):
    """Its DAG depends on a parameter that the plan does not know as one of a DAG's."""

    def __init__(self, dag="pc", parents=1):
        super().__init__()
        self.dag, self.parents = dag, parents

    def dag_request(self):
        return DagRequest(self.dag, "labels", self.parents) if self.dag else None


def test_a_trial_waits_for_no_dag_since_its_search_holds_the_workers(
    plain_executor, tmp_path, monkeypatch
):
    asked = []

    async def learn_dag(self, request, rows):
        asked.append(request.max_parents)
        return Attempt(([], 0.0))

    monkeypatch.setattr(Executor, "learn_dag", learn_dag)
    data = chainforest.load_dataset(*classed_rows(60))
    methods = [{"method": WithDag(), "space": {"parents": [2]}}]
    done = chainforest.run(data, tmp_path, methods=methods, holdout=0.3, trials=2)
    assert done.trials["status"].tolist() == ["ok", "ok"]
    assert asked == [1, 1]


def test_a_final_fit_is_known_by_the_seconds_of_its_best_trial(
    plain_executor, tmp_path, monkeypatch
):
    known, fit = [], Executor.fit

    def noted(self, work, estimator):
        known.append(self.trial_seconds[work.key])
        return fit(self, work, estimator)

    monkeypatch.setattr(Executor, "fit", noted)
    data = chainforest.load_dataset(*classed_rows(90))
    trials = chainforest.run(data, tmp_path, methods="linear", holdout=0.3, trials=2).trials
    assert known == [trials["seconds"][trials["score"].idxmax()]]


def test_tasks_start_split_by_split_and_the_longest_first(tmp_path):
    data = chainforest.load_dataset(*classed_rows(600))
    methods = ["majority", "forest", GaussianNB(), "cascade-log"]
    experiment = resolve_experiment(data, {"methods": methods, "folds": 2})
    tasks = plan_tasks(experiment, load_sources(experiment, data, None))
    nodes = nodes_to_run(Graph(RunFolder(tmp_path)), tasks, with_ensembles=True)
    assert [(node.task.split.name, node.task.contender.name) for node in nodes] == [
        (split, name)
        for split in ("fold-1", "fold-2")
        for name in ("GaussianNB", "cascade-log", "forest", "majority")
    ]


def test_twins_a_decision_rule_and_two_ensembles_share_their_fits(
    plain_executor, tmp_path, monkeypatch
):
    fitted, fit = Counter(), Executor.fit

    def counted(self, work, estimator):
        fitted[type(estimator).__name__] += 1
        return fit(self, work, estimator)

    monkeypatch.setattr(Executor, "fit", counted)
    methods = [("bayes", GaussianNB()), ("twin", GaussianNB()), "majority"]
    methods += [
        {"method": "ensemble", "name": "one", "members": ["bayes"]},
        {"method": "ensemble", "name": "two", "members": ["twin", "majority"]},
    ]
    data = chainforest.load_dataset(*classed_rows(200))
    done = chainforest.run(data, tmp_path, methods=methods, holdout=0.3, metric="macro_f1")
    assert done.results["status"].tolist() == ["ok"] * 5
    assert fitted == {"GaussianNB": 1 + 5, "DummyClassifier": 1 + 5}
