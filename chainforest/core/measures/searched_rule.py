"""The rule for a metric whose formula is unknown: try decisions, and keep a clear gain."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from chainforest.core.deciding.calibration import Calibration, calibrate
from chainforest.core.deciding.forms import ClassWeights, Decision, Thresholds
from chainforest.core.decisions import Rule
from chainforest.core.metrics import Metric
from chainforest.core.outputs import Outputs, Truth

MOST_ROWS, MOST_CELLS, MOST_CLASSES = 20_000, 2**21, 12
BLOCKS = 10  # of the jackknife
POWERS, FACTORS = np.linspace(-0.25, 1.25, 7), 2.0 ** np.arange(-4, 5)
# In standard errors: what a rule must gain, and what each class's own weight must add to that.
FIRST_BAR, FURTHER_BAR = 1.5, 2.0

D = TypeVar("D", bound=Decision)


@dataclass(frozen=True)
class SearchedRule(Rule):
    """A threshold for two classes or for all labels, and weights for more classes."""

    metric: Metric = field(kw_only=True)
    is_optional = True

    def choose(self, truth: Truth, out_of_fold: Outputs | None) -> Decision | None:
        if out_of_fold is None or (values := out_of_fold.ranking) is None or not len(truth.y):
            return None
        calibration = calibrate(truth, values, out_of_fold.probabilities is not None)
        most = min(MOST_ROWS, MOST_CELLS // truth.n_labels)
        rows = np.random.default_rng(0).permutation(len(truth.y))[:most]
        search = _Search(self.metric, calibration, truth.rows(rows), out_of_fold.rows(rows))
        is_cut = truth.kind == "multi-label" or truth.n_labels == 2
        best = search.threshold() if is_cut else search.class_weights()
        return best if search.beats(best, None, FIRST_BAR) else None


@dataclass(frozen=True, eq=False)
class _Search:
    """A decision of None is the method's own."""

    metric: Metric
    calibration: Calibration
    truth: Truth
    outputs: Outputs

    def threshold(self) -> Decision:
        """Among the quantiles of the positives' probabilities, and of the other rows'."""
        assert self.outputs.ranking is not None
        probabilities, y = self.calibration(self.outputs.ranking), self.truth.y
        if y.ndim == 1:
            probabilities = probabilities[:, 1]
        sides = (side for side in (probabilities[y > 0], probabilities[y == 0]) if len(side))
        quantiles = (np.quantile(side, np.linspace(0, 1, 21)) for side in sides)
        cuts = np.unique(np.concatenate([[0, 0.5, 1], *quantiles]))
        if y.ndim == 2:
            return self._best([Thresholds(self.calibration, np.full(y.shape[1], c)) for c in cuts])
        return self._best([ClassWeights(self.calibration, np.array([c, 1 - c])) for c in cuts])

    def class_weights(self) -> Decision:
        """A power of the classes' shares, then a factor for each of the commonest."""
        totals, rarity = self.truth.label_totals(), self.truth.rarities()
        best = self._best([ClassWeights(self.calibration, rarity**power) for power in POWERS])
        for label in np.argsort(-totals, kind="stable")[:MOST_CLASSES]:
            factors = np.where(np.arange(len(totals)) == label, FACTORS[:, None], 1)
            moved = self._best([ClassWeights(self.calibration, w) for w in factors * best.weights])
            best = moved if self.beats(moved, best, FURTHER_BAR) else best
        return best

    def beats(self, one: Decision, other: Decision | None, standard_errors: float) -> bool:
        first, second = self._scorer(one), self._scorer(other)
        if not (lead := first(slice(None)) - second(slice(None))) > 0:
            return False
        parts = np.arange(len(self.truth.y)) % BLOCKS
        leads = np.array([first(parts != n) - second(parts != n) for n in range(BLOCKS)])
        if np.isinf(lead) or not np.isfinite(leads).all():
            return bool(np.isinf(lead))
        return bool(lead > standard_errors * np.sqrt((BLOCKS - 1) * leads.var()))

    def _best(self, in_order: list[D]) -> D:
        """Each is judged with its two neighbours, so that a lucky peak or an edge does not win."""
        scores = np.pad([self._scorer(decision)(slice(None)) for decision in in_order], 1, "edge")
        return in_order[int((scores[:-2] + 2 * scores[1:-1] + scores[2:]).argmax())]

    def _scorer(self, decision: Decision | None) -> Callable[[slice | np.ndarray], float]:
        """Gives the score of some rows, higher for better. An undefined one is the worst."""
        decided = decision.apply(self.outputs) if decision else self.outputs.decisions

        def signed(rows: slice | np.ndarray) -> float:
            score = self.metric.score_if_any(self.truth.rows(rows), Outputs(decided[rows]))
            return -np.inf if score is None else self.metric.sign * score

        return signed
