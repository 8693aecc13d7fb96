"""Choose among combiners by the asked metric, on out-of-fold rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from chainforest.core.decisions import Rule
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
        decided = {name: self._decided(outputs) for name, outputs in candidates.items()}
        scores = {
            name: self.metric.score_if_any(self.truth, found) for name, found in decided.items()
        }
        signed = {name: self.metric.sign * s for name, s in scores.items() if s is not None}
        first, best = next(iter(candidates)), max(signed, key=signed.__getitem__, default=None)
        if best is None or best == first or first not in signed:
            return scores, first
        lead, error = signed[best] - signed[first], self._error(decided[best], decided[first])
        return scores, best if lead > STANDARD_ERRORS * error else first

    def _signed(self, outputs: Outputs, rows: np.ndarray) -> float | None:
        """The score, higher for better, of outputs that are of these `rows`."""
        score = self.metric.score_if_any(self.truth.rows(rows), outputs)
        return None if score is None else self.metric.sign * score

    def _decided(self, outputs: Outputs) -> Outputs:
        decision = self.rule and self.rule.choose(self.truth, outputs)
        return replace(outputs, decisions=decision.apply(outputs)) if decision else outputs

    def _error(self, one: Outputs, other: Outputs) -> float:
        """The standard error of the difference between their scores."""
        differences = []
        for block in range(BLOCKS):
            rows = np.flatnonzero(np.arange(len(self.truth.y)) % BLOCKS != block)
            ours, theirs = (self._signed(_rows_of(side, rows), rows) for side in (one, other))
            if ours is None or theirs is None:
                return np.inf
            differences.append(ours - theirs)
        return float(np.sqrt((BLOCKS - 1) * np.var(differences)))


def _rows_of(outputs: Outputs, rows: np.ndarray) -> Outputs:
    assert outputs.probabilities is not None
    return Outputs(outputs.decisions[rows], outputs.probabilities[rows])
