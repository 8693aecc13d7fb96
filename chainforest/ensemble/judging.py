"""Choose among combiners by the asked metric, on out-of-fold rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from chainforest.core.decisions import Rule, decided
from chainforest.core.metrics import Metric
from chainforest.core.outputs import Outputs, Truth

BLOCKS = 10  # of the jackknife
STANDARD_ERRORS = 2.0


@dataclass(frozen=True, eq=False)
class Judge:
    truth: Truth
    metric: Metric
    rule: Rule | None = None

    def choose(self, candidates: Mapping[str, Outputs]) -> tuple[dict[str, float | None], str]:
        """Their scores, and the first, unless another leads it by more than chance would give."""
        ruled = {name: self._decided(outputs) for name, outputs in candidates.items()}
        scores = {
            name: self.metric.score_if_any(self.truth, found) for name, found in ruled.items()
        }
        signed = {name: self.metric.sign * s for name, s in scores.items() if s is not None}
        first, best = next(iter(candidates)), max(signed, key=signed.__getitem__, default=None)
        if best is None or best == first or first not in signed:
            return scores, first
        lead, error = signed[best] - signed[first], self._error(ruled[best], ruled[first])
        return scores, best if lead > STANDARD_ERRORS * error else first

    def _signed(self, outputs: Outputs, rows: np.ndarray) -> float | None:
        """The score on these `rows`, higher for better."""
        score = self.metric.score_if_any(self.truth.rows(rows), outputs.rows(rows))
        return None if score is None else self.metric.sign * score

    def _decided(self, outputs: Outputs) -> Outputs:
        return decided(outputs, self.rule.choose(self.truth, outputs) if self.rule else None)

    def _error(self, one: Outputs, other: Outputs) -> float:
        """The standard error of the difference between their scores."""
        differences = []
        for block in range(BLOCKS):
            rows = np.flatnonzero(np.arange(len(self.truth.y)) % BLOCKS != block)
            ours, theirs = (self._signed(side, rows) for side in (one, other))
            if ours is None or theirs is None:
                return np.inf
            differences.append(ours - theirs)
        return float(np.sqrt((BLOCKS - 1) * np.var(differences)))
