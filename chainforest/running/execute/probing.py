"""The node that measures, on a sample, what an ensemble's costly members add to its cheap ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from chainforest.core.outputs import Truth
from chainforest.core.prediction import Prediction
from chainforest.core.target import Target
from chainforest.ensemble import classes, labels
from chainforest.ensemble.opinions import Opinions
from chainforest.running.estimators.identity import content_key
from chainforest.running.execute.graph import Graph, Node
from chainforest.running.execute.nodes import FitNode
from chainforest.running.execute.results import TaskNode
from chainforest.running.plan.fits import Fit
from chainforest.running.plan.probes import Findings
from chainforest.running.plan.tasks import Probe
from cluster.attempts import Attempt
from reports.store.pieces import Store


@dataclass(frozen=True, eq=False)
class ProbeNode(TaskNode):
    """Its value is the `Findings`. They are quickly derived, so only the fits are stored."""

    costly: tuple[str, ...]

    @classmethod
    def of(cls, probe: Probe) -> "ProbeNode":
        return cls(probe.task, tuple(probe.costly))

    @cached_property
    def key(self) -> str:
        return content_key(self.task.key, self.costly)

    @property
    def group(self) -> tuple[str, str]:
        return self.task.rows.data.name, f"{self.task.contender.name}, probe"

    @property
    def estimates(self) -> list[float]:
        return [member.estimate or 0 for member in self.task.members]

    def fits(self, params: Mapping[str, Any]) -> list[Fit]:
        return [member.fit(member.contender.in_folds, member.rows) for member in self.task.members]

    def stored(self, store: Store) -> None:
        return None

    async def needs(self, graph: Graph) -> Sequence[Node]:
        return list(map(FitNode, self.fits({}), self.estimates))

    async def run(self, graph: Graph, needed: list[Attempt]) -> Attempt:
        pairs = zip(self.task.members, needed, strict=True)
        fitted = {member.contender.name: fit.value for member, fit in pairs if not fit.error}
        target, truth = self.task.rows.target, self.task.goal.truth(self.task.rows.held)
        gains = await graph.executor.call(_gains, fitted, self.costly, target, truth, limited=False)
        found = Findings(gains.value or {}, sum(fit.fit_seconds for fit in fitted.values()))
        return Attempt(found, seconds=sum(fit.seconds for fit in needed))

    def summary(self, outcome: Attempt) -> str:
        return f"{self.title}: probed {', '.join(self.costly)} on a sample"


def _gains(
    fitted: Mapping[str, Prediction], costly: Sequence[str], target: Target, truth: Truth
) -> dict[str, float]:
    """The share of the cheap members' pooled loss that each costly one saves."""
    if not (cheap := [name for name in fitted if name not in costly]):
        return {}

    def loss(*more: str) -> float:
        opinions = Opinions.of([[fitted[name]] for name in (*cheap, *more)], target)
        return (labels if target.is_multi_label else classes).pooled_loss(opinions, truth)

    without = max(loss(), 1e-9)
    return {name: 1 - loss(name) / without for name in costly if name in fitted}
