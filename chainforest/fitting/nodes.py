"""The nodes that end in a model: members' folds, their combination, the encoder and the refits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from chainforest.fitting.combining import OutOfFold
from chainforest.fitting.storage import FitStore
from chainforest.running.estimators.identity import content_key
from chainforest.running.execute.graph import Graph, Node
from chainforest.running.execute.nodes import built
from chainforest.running.execute.results import MemberNode
from chainforest.running.plan.fits import Fit, Partition
from cluster.attempts import Attempt
from reports.store.pieces import Store


@dataclass(frozen=True, eq=False)
class FoldsNode(MemberNode):
    """A member's inner folds, and no final fit. A method alone is its own `ensemble`."""

    @property
    def name(self) -> str:
        return self.task.contender.name

    @property
    def estimates(self) -> list[float]:
        return [self.task.estimate_on(fold) for fold in self.folds]

    def fits(self, params: Mapping[str, Any]) -> list[Fit]:
        return super().fits(params)[1:]

    async def run(self, graph: Graph, needed: list[Attempt]) -> Attempt:
        seconds = sum(fold.seconds for fold in needed[1:])
        if error := next((outcome.error for outcome in needed if outcome.error), None):
            return Attempt(error=error, seconds=seconds)
        return Attempt(self.fits(needed[0].value), seconds=seconds)

    def summary(self, outcome: Attempt) -> str:
        return f"{self.name}: " + (f"failed: {outcome.error}" if outcome.error else "folds fitted")


@dataclass(frozen=True, eq=False)
class CombiningNode(Node):
    """Its value is what is `Learned` from the rows that are not `held`, and says of those.

    Without any, it learns from all the rows, for the model itself.
    """

    evidence: str  # a key of `given`
    given: OutOfFold
    held: np.ndarray | None = None

    @cached_property
    def key(self) -> str:
        return content_key(self.evidence, None if self.held is None else self.held[0])

    def stored(self, store: Store) -> None:
        return None

    async def run(self, graph: Graph, needed: list[Attempt]) -> Attempt:
        rows = np.arange(len(self.given.parts))
        learned, asked = (
            (rows, rows) if self.held is None else (np.delete(rows, self.held), self.held)
        )
        return await graph.executor.call(OutOfFold.learned, self.given, learned, asked)

    def summary(self, outcome: Attempt) -> str:
        done = "combined the folds" if self.held is None else "scored a part of the rows"
        return outcome.error or done


@dataclass(frozen=True, eq=False)
class EncoderNode(Node):
    """All the refits share it, so text and generated features are made once."""

    rows: Partition
    forms: list[str]
    store: FitStore
    learns = True

    @cached_property
    def key(self) -> str:
        return content_key(self.rows.key, self.forms)

    def stored(self, store: Store) -> None:
        return None

    async def run(self, graph: Graph, needed: list[Attempt]) -> Attempt:
        outcome = await graph.executor.learn_encoder(self.rows, self.forms)
        self.store.seconds += outcome.seconds
        return outcome

    def summary(self, outcome: Attempt) -> str:
        return outcome.error or "encoded all the rows"


@dataclass(frozen=True, eq=False)
class RefitNode(Node):
    """A member on all the rows. Its value is the fitted estimator."""

    fit: Fit
    encoder: EncoderNode
    seconds: float
    learns = True

    @property
    def key(self) -> str:
        return self.fit.key

    @property
    def estimate(self) -> float:
        return self.seconds

    def stored(self, store: Store) -> Any:
        contender = self.fit.contender
        is_users = ":" in contender.method.name or bool(contender.code)
        return self.encoder.store.get_estimator(self.key, trust_code=is_users)

    async def needs(self, graph: Graph) -> Sequence[Node]:
        return [self.encoder]

    async def run(self, graph: Graph, needed: list[Attempt]) -> Attempt:
        (encoded,), contender, store = needed, self.fit.contender, self.encoder.store
        if encoded.error:
            return replace(encoded, seconds=0.0)
        if (ready := built(self.fit)).error:
            return ready
        rows = encoded.value[1][contender.form]
        outcome = await graph.executor.refit(ready.value, contender.hardware, rows)
        if not outcome.error:
            store.seconds += outcome.seconds
            store.put_estimator(self.key, outcome.value)
        return outcome

    def summary(self, outcome: Attempt) -> str:
        result = f"failed: {outcome.error}" if outcome.error else "refitted on all the rows"
        return f"{self.fit.contender.name}: {result}"
