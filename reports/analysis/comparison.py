"""The methods on one data set: each score's interval, and the leader against every other."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from chainforest.core.formulas import RowMean
from chainforest.core.metrics import SHARE, Metric
from chainforest.core.target import Target
from reports.analysis.bootstrap import Bootstrap, bootstrap
from reports.analysis.estimate import ALPHA, ROUNDING, Estimate, holm, over_rows, over_splits
from reports.analysis.fits import ScoredFit, SplitKey

CORRECTED_T, BOOTSTRAP, NO_TEST = "corrected t-test", "bootstrap", "none"
MOST_RESAMPLED_SPLITS, ENOUGH_SPLITS = 5, 6

Fits = Mapping[SplitKey, ScoredFit]


@dataclass(frozen=True)
class PairedTest:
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
        metric: Metric,
        target: Target,
        groups: np.ndarray | None,
    ) -> None:
        """`fits` holds the methods that have a score, best first."""
        self.fits, self.metric, self.target, self.groups = fits, metric, target, groups
        self._bootstraps: dict[Hashable, Bootstrap] = {}
        self.paired_tests = self._duels()

    @property
    def leader(self) -> str | None:
        return next(iter(self.fits), None)

    @property
    def has_winner(self) -> bool:
        """Whether the leader is shown to be better than every other method."""
        return bool(self.paired_tests) and all(
            duel.verdict == "leader better" for duel in self.paired_tests
        )

    @property
    def not_told_apart(self) -> dict[str, PairedTest]:
        """By rival, the duels that were tested and show no difference."""
        return {duel.rival: duel for duel in self.paired_tests if duel.verdict == "not told apart"}

    def has_leaders_splits(self, method: str) -> bool:
        """Whether its mean is over the same splits as the leader's, so that the two compare."""
        return self.fits[method].keys() == next(iter(self.fits.values())).keys()

    def may_beat(self, method: str, rival: str, level: float) -> bool:
        """Whether `method` is ahead, by a lead that passes a test at `level` or allows none."""
        duel = self._duel(method, rival)
        if duel.lead <= 0:
            return False
        if duel.test != CORRECTED_T or duel.p_value < level:
            return not duel.p_value >= level
        # Two or three splits cannot prove even a wide lead, but their rows can.
        pairs = {
            fit.test_set: (fit, self.fits[rival][split])
            for split, fit in self.fits[method].items()
            if split in self.fits[rival]
        }
        taken = list(pairs.values())[:MOST_RESAMPLED_SPLITS]
        each = [self._estimate([fit], [other])[0] for fit, other in taken]
        overlap = 1 / len(pairs) + np.mean([fit.test_rows / fit.train_rows for fit, _ in taken])
        variance = float(np.mean([own.variance for own in each]) * overlap)
        return not Estimate(duel.lead, variance, sum(own.freedom for own in each)).p_value >= level

    def is_behind_on_rows(self, duel: PairedTest) -> bool:
        """Whether the test rows show a lead that the splits are too few to prove."""
        level = ALPHA / math.comb(len(self.fits), 2)
        test_sets = {fit.test_set for fit in self.fits[duel.rival].values()}
        is_open = duel.verdict == "not told apart" and 1 < len(test_sets) < ENOUGH_SPLITS
        return is_open and self.may_beat(duel.leader, duel.rival, level)

    def spread(self, method: str) -> float:
        """The standard deviation over its splits or, of only one, over resamples of its rows."""
        fits = list(self.fits[method].values())
        if len(fits) > 1:
            return float(np.std([fit.score for fit in fits], ddof=1))
        return math.sqrt(self._estimate(fits, None)[0].variance)

    def interval(self, method: str) -> tuple[float, float]:
        fits = list(self.fits[method].values())
        estimate, _ = self._estimate(fits, None)
        if self.metric.bounds != SHARE:
            low, high = np.clip(estimate.interval(), *self.metric.bounds).tolist()
            return low, high
        units = fits[0].test_rows
        if self.groups is not None and len(fits[0].predictions):
            units = len(np.unique(self.groups[fits[0].rows]))
        return estimate.share_interval(units)

    def _duels(self) -> list[PairedTest]:
        # The leader is picked after seeing the scores, so any pair might have been the one shown.
        # The correction therefore counts all pairs, and not only the leader's.
        pairs = [self._duel(*pair) for pair in combinations(self.fits, 2)]
        adjusted = holm(np.array([duel.p_value for duel in pairs]))
        return [
            replace(duel, adjusted_p=float(p_value))
            for duel, p_value in zip(pairs, adjusted, strict=True)
            if duel.leader == self.leader
        ]

    def _duel(self, leader: str, rival: str) -> PairedTest:
        shared = [split for split in self.fits[leader] if split in self.fits[rival]]
        estimate, test = Estimate(math.nan), NO_TEST
        if shared:
            own, other = ([self.fits[name][split] for split in shared] for name in (leader, rival))
            if self.metric.lower_is_better:
                own, other = other, own
            estimate, test = self._estimate(own, other)
        lead = 0.0 if abs(estimate.value) < ROUNDING else estimate.value
        widest = self.metric.bounds[1] - self.metric.bounds[0]
        low, high = np.clip(estimate.interval(), -widest, widest).tolist()
        return PairedTest(
            leader, rival, len(shared), test, lead, low, high, estimate.p_value, math.nan
        )

    def _estimate(
        self, fits: list[ScoredFit], minus: list[ScoredFit] | None
    ) -> tuple[Estimate, str]:
        """The mean score of `fits`, or its difference from `minus`, and the test that suits it."""
        values = np.array([fit.score for fit in fits])
        if minus:
            values -= [fit.score for fit in minus]
        test_rows = sum(fit.test_rows for fit in fits)
        form, labels = self.metric.function, len(self.target.labels)
        cells_per_row = form.cells_per_row(labels) if isinstance(form, RowMean) else 1
        step = len(fits) / (test_rows * cells_per_row)
        by_test_set = defaultdict(list)
        for fit, value in zip(fits, values.tolist(), strict=True):
            by_test_set[fit.test_set].append(value)
        if len(by_test_set) > 1:
            # Another seed on the same rows is no new split, so such repeats count once.
            means = np.array([sum(seeds) / len(seeds) for seeds in by_test_set.values()])
            estimate = over_splits(means, test_rows / sum(fit.train_rows for fit in fits), step)
            return replace(estimate, value=float(values.mean())), CORRECTED_T
        return self._on_one_test_set(values, fits, minus or [], step if minus else 0.0)

    def _on_one_test_set(
        self, values: np.ndarray, fits: list[ScoredFit], minus: list[ScoredFit], step: float
    ) -> tuple[Estimate, str]:
        untested = Estimate(float(values.mean())), NO_TEST
        if not all(len(fit.predictions) for fit in [*fits, *minus]):
            return untested
        sampler = self._bootstrap(fits[0])
        scores = [sampler.scores(fit) for fit in [*fits, *minus]]
        if sampler.units < 2 or any(own is None for own in scores):
            return untested
        resampled, least = np.array(scores), 0.0
        if minus:
            resampled = resampled[: len(fits)] - resampled[len(fits) :]
            leads = [sampler.swapped_leads(*pair) for pair in zip(fits, minus, strict=True)]
            least = float(np.var(np.mean(leads, axis=0)))
        resampled = resampled[:, ~np.isnan(resampled).any(axis=0)]
        if resampled.shape[1] < sampler.resamples / 2:  # the metric is undefined on most of them
            return untested
        return over_rows(values, resampled, sampler.units, step, least), BOOTSTRAP

    def _bootstrap(self, fit: ScoredFit) -> Bootstrap:
        if fit.test_set not in self._bootstraps:
            groups = fit.rows if self.groups is None else self.groups[fit.rows]
            self._bootstraps[fit.test_set] = bootstrap(groups, self.metric, self.target)
        return self._bootstraps[fit.test_set]
