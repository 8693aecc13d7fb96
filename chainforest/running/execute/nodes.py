"""The nodes that learn from rows: a label DAG and a fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from chainforest.core.prediction import Prediction
from chainforest.errors import describe
from chainforest.running.execute.graph import Graph, Node
from chainforest.running.plan.fits import Fit, Partition
from chainforest.running.storage.fits import store_outcome, stored_prediction
from chainforest.versions import libraries_text
from cluster.attempts import Attempt
from rbcc.graph import Edge
from rbcc.structure import DagRequest
from reports.store.pieces import Store


@dataclass(frozen=True, eq=False)
class DagNode(Node):
    """Its value is the edges, and the seconds that learning them took."""

    rows: Partition
    request: DagRequest
    learns = True

    @cached_property
    def key(self) -> str:
        return self.rows.dag_key(self.request)

    def stored(self, store: Store) -> tuple[list[Edge], float] | None:
        if (found := store.get("dags", self.key)) is None:
            return None
        (record,) = found.to_pylist()
        column = {label: place for place, label in enumerate(self.rows.data.labels)}
        edges = [(column[edge["parent"]], column[edge["child"]]) for edge in record["edges"]]
        return edges, record["seconds"]

    async def run(self, graph: Graph, needed: list[Attempt]) -> Attempt:
        outcome = await graph.executor.learn_dag(self.request, self.rows)
        if not outcome.error:
            (edges, seconds), labels = outcome.value, self.rows.data.labels
            named = [{"parent": labels[parent], "child": labels[child]} for parent, child in edges]
            origin = {"seconds": seconds, "node": outcome.node, "libraries": libraries_text()}
            graph.store.put("dags", self.key, {**vars(self.request), "edges": named, **origin})
        return outcome

    def summary(self, outcome: Attempt) -> str:
        result = outcome.error or f"{len(outcome.value[0])} edges"
        return f"{self.rows.data.name}, {self.request.learner} DAG: {result}"


@dataclass(frozen=True, eq=False)
class FitNode(Node):
    """A final fit or an inner fold. Its value is its `Prediction`."""

    fit: Fit
    seconds: float = 0.0
    learns = is_large = True

    @property
    def key(self) -> str:
        return self.fit.key

    @property
    def estimate(self) -> float:
        return self.seconds

    def stored(self, store: Store) -> Prediction | None:
        return stored_prediction(store, self.fit)

    async def needs(self, graph: Graph) -> Sequence[Node]:
        estimator = self._built.value
        request = estimator.dag_request() if hasattr(estimator, "dag_request") else None
        return [DagNode(self.fit.rows, request)] if request else []

    async def run(self, graph: Graph, needed: list[Attempt]) -> Attempt:
        if (ready := self.with_dag(needed)).error:
            return ready
        if (outcome := await graph.executor.fit(self.fit, ready.value)).error:
            return outcome
        # A method is charged for its DAG as if it had not shared it.
        seconds = outcome.value.fit_seconds + sum(dag.value[1] for dag in needed)
        outcome = replace(outcome, value=replace(outcome.value, fit_seconds=seconds))
        return replace(outcome, value=store_outcome(graph.store, self.fit, outcome))

    def with_dag(self, needed: list[Attempt]) -> Attempt:
        """The estimator, ready to be fitted."""
        for dag in needed:
            if dag.error:
                return Attempt(error=f"learning its DAG failed: {dag.error}")
            self._built.value.set_params(dag=dag.value[0])
        return self._built

    @cached_property
    def _built(self) -> Attempt:
        return built(self.fit)


def built(fit: Fit) -> Attempt:
    """Its value is the estimator."""
    try:
        return Attempt(fit.estimator())
    except Exception as raised:  # a user's set_params can raise anything
        return Attempt(error=describe(raised))
