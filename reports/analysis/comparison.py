"""The methods on one data set: each score's interval, and the leader against every other."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from reports.analysis.bootstrap import Bootstrap
from reports.analysis.estimate import ALPHA, ROUNDING, Estimate, holm, over_rows, over_splits
from reports.analysis.fits import Fit, SplitKey
from reports.store.schemas import LOWER_IS_BETTER

CORRECTED_T, BOOTSTRAP, NO_TEST = "corrected t-test", "bootstrap", "none"

Fits = Mapping[SplitKey, Fit]


@dataclass(frozen=True)
class Duel:
    """The leader against `rival` on the splits that both finished.

    `lead` is positive where the leader is better, for a loss too. Its interval, `low` to `high`,
    and `p_value` hold for this pair alone; `adjusted_p` allows for all the pairs.
    """

    leader: str
    rival: str
    splits: int
    test: str
    lead: float
    low: float
    high: float
    p_value: float
    adjusted_p: float

    @property
    def verdict(self) -> str:
        if math.isnan(self.adjusted_p):
            return "not tested"
        if self.adjusted_p >= ALPHA:
            return "not told apart"
        return "leader better" if self.lead > 0 else "leader worse"


class Comparison:
    def __init__(
        self,
        fits: Mapping[str, Fits],
        metric: str,
        labels: Sequence[str],
        multi_label: bool,
        groups: np.ndarray | None,
    ) -> None:
        """`fits` holds the methods that finished a split, best first."""
        self.fits, self.metric, self.labels = fits, metric, labels
        self.multi_label, self.groups = multi_label, groups
        self._bootstraps: dict[Hashable, Bootstrap] = {}
        self.duels = self._duels()

    @property
    def leader(self) -> str | None:
        return next(iter(self.fits), None)

    @property
    def has_winner(self) -> bool:
        """Whether the leader is shown to be better than every other method."""
        return bool(self.duels) and all(duel.verdict == "leader better" for duel in self.duels)

    def has_leaders_splits(self, method: str) -> bool:
        """Whether its mean is over the same splits as the leader's, so that the two compare."""
        return self.fits[method].keys() == next(iter(self.fits.values())).keys()

    def interval(self, method: str) -> tuple[float, float]:
        fits = list(self.fits[method].values())
        estimate, _ = self._estimate(fits, None)
        units = fits[0].test_rows
        if self.groups is not None and len(fits[0].predictions):
            units = len(np.unique(self.groups[fits[0].rows]))
        return estimate.share_interval(units)

    def _duels(self) -> list[Duel]:
        # The leader is picked after seeing the scores, so any pair might have been the one shown.
        # The correction therefore counts all pairs, and not only the leader's.
        pairs = [self._duel(*pair) for pair in combinations(self.fits, 2)]
        adjusted = holm(np.array([duel.p_value for duel in pairs]))
        return [
            replace(duel, adjusted_p=float(p_value))
            for duel, p_value in zip(pairs, adjusted, strict=True)
            if duel.leader == self.leader
        ]

    def _duel(self, leader: str, rival: str) -> Duel:
        shared = [split for split in self.fits[leader] if split in self.fits[rival]]
        estimate, test = Estimate(math.nan), NO_TEST
        if shared:
            own, other = ([self.fits[name][split] for split in shared] for name in (leader, rival))
            if self.metric in LOWER_IS_BETTER:
                own, other = other, own
            estimate, test = self._estimate(own, other)
        lead = 0.0 if abs(estimate.value) < ROUNDING else estimate.value
        low, high = np.clip(estimate.interval(), -1, 1).tolist()
        return Duel(leader, rival, len(shared), test, lead, low, high, estimate.p_value, math.nan)

    def _estimate(self, fits: list[Fit], minus: list[Fit] | None) -> tuple[Estimate, str]:
        """The mean score of `fits`, or its difference from `minus`, and the test that suits it."""
        values = np.array([fit.score for fit in fits])
        if minus:
            values -= [fit.score for fit in minus]
        test_rows = sum(fit.test_rows for fit in fits)
        cells_per_row = len(self.labels) if self.metric == "hamming_loss" else 1
        step = len(fits) / (test_rows * cells_per_row)
        by_test_set = defaultdict(list)
        for fit, value in zip(fits, values.tolist(), strict=True):
            by_test_set[fit.test_set].append(value)
        if len(by_test_set) > 1:
            # Another seed on the same rows is no new split, so such repeats count once.
            means = np.array([sum(seeds) / len(seeds) for seeds in by_test_set.values()])
            estimate = over_splits(means, test_rows / sum(fit.train_rows for fit in fits), step)
            return replace(estimate, value=float(values.mean())), CORRECTED_T
        if not all(len(fit.predictions) for fit in [*fits, *(minus or ())]):
            return Estimate(float(values.mean())), NO_TEST
        bootstrap = self._bootstrap(fits[0])
        resampled = np.array([bootstrap.scores(fit) for fit in fits])
        least = 0.0
        if minus:
            resampled -= [bootstrap.scores(fit) for fit in minus]
            if self.metric == "macro_f1":
                leads = [bootstrap.swapped_leads(*pair) for pair in zip(fits, minus, strict=True)]
                least = float(np.var(np.mean(leads, axis=0)))
        estimate = over_rows(values, resampled, bootstrap.units, step if minus else 0.0, least)
        return estimate, BOOTSTRAP if bootstrap.units > 1 else NO_TEST

    def _bootstrap(self, fit: Fit) -> Bootstrap:
        if fit.test_set not in self._bootstraps:
            groups = fit.rows if self.groups is None else self.groups[fit.rows]
            self._bootstraps[fit.test_set] = Bootstrap(
                groups, self.metric, self.labels, self.multi_label
            )
        return self._bootstraps[fit.test_set]
