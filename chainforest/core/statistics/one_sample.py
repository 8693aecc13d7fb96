"""Intervals and paired tests for outputs that are in memory, all on the same rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from chainforest.core.metrics import Metric
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.statistics.comparison import Comparison
from chainforest.core.target import Target


@dataclass(frozen=True, eq=False)
class ScoredOutputs:
    score: float
    truth: Truth
    outputs: Outputs
    train_rows: int = 0  # only a test over several splits needs it
    test_set: bytes = b""

    @property
    def test_rows(self) -> int:
        return len(self.truth.y)

    @property
    def rows(self) -> np.ndarray:
        return np.arange(self.test_rows)

    def arrays(self, target: Target, with_rankings: bool) -> tuple[Truth, Outputs]:
        return self.truth, self.outputs


def compare(
    outputs: Mapping[str, Outputs],
    truth: Truth,
    metric: Metric,
    groups: np.ndarray | None = None,
    time_ranks: np.ndarray | None = None,
) -> Comparison[ScoredOutputs]:
    """Outputs that have no value of the metric are left out. Ties keep the order given."""
    scored = {
        name: ScoredOutputs(score, truth, given)
        for name, given in outputs.items()
        if (score := metric.score_if_any(truth, given)) is not None
    }
    best_first = sorted(scored, key=lambda name: -metric.sign * scored[name].score)
    target = Target(range(truth.n_labels), truth.kind == "multi-label", truth.positive)
    fits = {name: {("test", 0): scored[name]} for name in best_first}
    return Comparison(fits, metric, target, groups, time_ranks, truth.weights is not None)
