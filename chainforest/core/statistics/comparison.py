"""The methods on one data set: each score's interval, and the leader against every other."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Generic, TypeVar, cast

import numpy as np

from chainforest.core.formulas import RowMean
from chainforest.core.measures.user_function import Absent
from chainforest.core.metrics import Metric
from chainforest.core.statistics.bootstrap import Bootstrap
from chainforest.core.statistics.estimate import (
    ALPHA,
    ROUNDING,
    Estimate,
    holm,
    over_rows,
    over_splits,
    widest,
)
from chainforest.core.statistics.scored import Resampled, Scored, SplitKey
from chainforest.core.statistics.unseen import (
    ADDED_ROWS,
    UNSEEN_ROWS,
    has_uneven_rows,
    unseen_effects,
)
from chainforest.core.target import Target

CORRECTED_T, BOOTSTRAP, NO_TEST = "corrected t-test", "bootstrap", "none"
MOST_RESAMPLED_SPLITS, ENOUGH_SPLITS = 5, 6

Fit = TypeVar("Fit", bound=Scored)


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


class Comparison(Generic[Fit]):
    def __init__(
        self,
        fits: Mapping[str, Mapping[SplitKey, Fit]],
        metric: Metric,
        target: Target,
        groups: np.ndarray | None,
        time_ranks: np.ndarray | None = None,
        is_weighted: bool = False,
    ) -> None:
        """`fits` holds the methods that have a score, best first. The arrays cover all rows."""
        self.fits, self.metric, self.target, self.groups = fits, metric, target, groups
        self.time_ranks, self.is_weighted = time_ranks, is_weighted
        self._bootstraps: dict[bytes, Bootstrap] = {}
        self._sizes: dict[bytes, float] = {}
        self._has_uneven_rows = has_uneven_rows(metric, is_weighted)
        self._unseen: dict[Fit, np.ndarray] = {}
        self.paired_tests = self._leader_against_others()

    @property
    def leader(self) -> str | None:
        return next(iter(self.fits), None)

    @property
    def has_winner(self) -> bool:
        """Whether the leader is shown to be better than every other method."""
        return bool(self.paired_tests) and all(
            pair.verdict == "leader better" for pair in self.paired_tests
        )

    @property
    def not_told_apart(self) -> dict[str, PairedTest]:
        """By rival, the tests that were tested and show no difference."""
        return {pair.rival: pair for pair in self.paired_tests if pair.verdict == "not told apart"}

    def has_leaders_splits(self, method: str) -> bool:
        """Whether its mean is over the same splits as the leader's, so that the two compare."""
        return self.fits[method].keys() == next(iter(self.fits.values())).keys()

    def may_beat(self, method: str, rival: str, level: float) -> bool:
        """Whether `method` is ahead, by a lead that passes a test at `level` or allows none."""
        pair = self.paired_test(method, rival)
        if pair.lead <= 0:
            return False
        if pair.test != CORRECTED_T or pair.p_value < level:
            return not pair.p_value >= level
        # Two or three splits cannot prove even a wide lead, but their rows can.
        fits, minus = self._on_shared_splits(method, rival)
        distinct = _distinct(fits)
        ratios = [fit.test_rows / fit.train_rows for fit in distinct[:MOST_RESAMPLED_SPLITS]]
        overlap = 1 / len(distinct) + np.mean(ratios)
        return not self._from_rows(pair.lead, fits, minus, float(overlap)).p_value >= level

    def is_behind_on_rows(self, pair: PairedTest) -> bool:
        """Whether the test rows show a lead that the splits are too few to prove."""
        level = ALPHA / math.comb(len(self.fits), 2)
        test_sets = {fit.test_set for fit in self.fits[pair.rival].values()}
        is_open = pair.verdict == "not told apart" and 1 < len(test_sets) < ENOUGH_SPLITS
        return is_open and self.may_beat(pair.leader, pair.rival, level)

    def score(self, method: str) -> float:
        return float(np.mean([fit.score for fit in self.fits[method].values()]))

    def spread(self, method: str) -> float:
        """The standard deviation over its splits or, of only one, over resamples of its rows."""
        fits = list(self.fits[method].values())
        if len(fits) > 1:
            return float(np.std([fit.score for fit in fits], ddof=1))
        return math.sqrt(self._estimate(fits, None)[0].variance)

    def interval(self, method: str) -> tuple[float, float]:
        fits = list(self.fits[method].values())
        estimate, _ = self._estimate(fits, None)
        value, (least, most), units = estimate.value, self.metric.bounds, fits[0].test_rows
        if self.groups is not None:
            units = len(np.unique(self.groups[fits[0].rows]))
        margins = student = abs(np.array(estimate.interval()) - value)
        if 0 < (span := most - least) < math.inf:
            share = Estimate((value - least) / span, estimate.variance / span**2, estimate.df)
            margins = abs(least + span * np.array(share.share_interval(units)) - value)
        if self._has_uneven_rows and not math.isnan(estimate.variance):
            unseen = self._unseen_effects(fits)[:2]
            if self.is_weighted:
                # Next to a bound, a variance with a floor implies a sample of a row or two.
                margins = np.minimum(margins, student + unseen * fits[0].test_rows / units)
            margins = np.maximum(margins, np.hypot(unseen, np.minimum(margins, student)))
        low, high = np.clip(value + margins * [-1, 1], least, most).tolist()
        return low, high

    def _leader_against_others(self) -> list[PairedTest]:
        # The leader is picked after seeing the scores, so any pair might have been the one shown.
        # The correction therefore counts all pairs, and not only the leader's.
        pairs = [self.paired_test(*pair) for pair in combinations(self.fits, 2)]
        adjusted = holm(np.array([pair.p_value for pair in pairs]))
        return [
            replace(pair, adjusted_p=float(p_value))
            for pair, p_value in zip(pairs, adjusted, strict=True)
            if pair.leader == self.leader
        ]

    def paired_test(self, leader: str, rival: str) -> PairedTest:
        sides = self._on_shared_splits(leader, rival)
        fits, minus = sides[:: self.metric.sign]  # so that a lower loss is a positive lead
        estimate, test = self._estimate(fits, minus) if fits else (Estimate(math.nan), NO_TEST)
        lead = 0.0 if abs(estimate.value) < ROUNDING else estimate.value
        span = self.metric.bounds[1] - self.metric.bounds[0]
        low, high = np.clip(estimate.interval(), -span, span).tolist()
        return PairedTest(
            leader, rival, len(fits), test, lead, low, high, estimate.p_value, math.nan
        )

    def _on_shared_splits(self, method: str, rival: str) -> list[list[Fit]]:
        shared = [split for split in self.fits[method] if split in self.fits[rival]]
        return [[self.fits[name][split] for split in shared] for name in (method, rival)]

    def _from_rows(
        self, value: float, fits: list[Fit], minus: list[Fit] | None, share: float
    ) -> Estimate:
        """A mean over splits, with this `share` of the variance that one split's rows give."""
        places = {fit.test_set: place for place, fit in enumerate(fits)}
        each = [
            self._estimate([fits[place]], minus and [minus[place]])[0]
            for place in list(places.values())[:MOST_RESAMPLED_SPLITS]
        ]
        variance = float(np.mean([part.variance for part in each]) * share)
        return Estimate(value, variance, sum(part.df for part in each))

    def _estimate(self, fits: list[Fit], minus: list[Fit] | None) -> tuple[Estimate, str]:
        """The mean score of `fits`, or its difference from `minus`, and the test that suits it."""
        values = np.array([fit.score for fit in fits])
        if minus:
            values -= [fit.score for fit in minus]
        test_rows = sum(fit.test_rows for fit in fits)
        form, labels = self.metric.function, len(self.target.labels)
        cells_per_row = form.cells_per_row(labels) if isinstance(form, RowMean) else 1
        step = self.metric.unit * len(fits) / (test_rows * cells_per_row)
        by_test_set = defaultdict(list)
        for fit, value in zip(fits, values.tolist(), strict=True):
            by_test_set[fit.test_set].append(value)
        if len(by_test_set) > 1:
            # Another seed on the same rows is no new split, so such repeats count once.
            means = np.array([sum(seeds) / len(seeds) for seeds in by_test_set.values()])
            train_rows, mean = sum(fit.train_rows for fit in fits), float(values.mean())
            estimate = replace(over_splits(means, test_rows / train_rows, step), value=mean)
            estimates = [estimate]
            if self.is_weighted:  # the splits all agree if the few heavy rows happen to
                estimates.append(self._from_rows(mean, fits, minus, _share_of_rows(fits)))
            if minus and self._has_uneven_rows:
                step = self._step(fits, minus)
                estimates.append(Estimate(mean, (abs(mean) + step) * step, test_rows - 1))
            return widest(estimates), CORRECTED_T
        return self._on_one_test_set(values, fits, minus or [], step)

    def _on_one_test_set(
        self, values: np.ndarray, fits: list[Fit], minus: list[Fit], step: float
    ) -> tuple[Estimate, str]:
        untested = Estimate(float(values.mean())), NO_TEST
        rows, test_set = fits[0].rows, fits[0].test_set
        if test_set not in self._bootstraps:
            groups = rows if self.groups is None else self.groups[rows]
            times = None if self.time_ranks is None else self.time_ranks[rows]
            self._bootstraps[test_set] = Bootstrap(groups, self.metric, self.target, times)
        sampler = self._bootstraps[test_set]
        scores = [sampler.scores(fit) for fit in [*fits, *minus]]
        if sampler.draws < 2 or any(found is None for found in scores):
            return untested
        resampled, least = np.array(scores), 0.0
        if minus:
            resampled = resampled[: len(fits)] - resampled[len(fits) :]
            leads = [sampler.swapped_leads(*pair) for pair in zip(fits, minus, strict=True)]
            least = float(np.var(np.mean(leads, axis=0)))
        else:
            step = 0.0
        if minus and self._has_uneven_rows:
            step = max(step, self._step(fits, minus))
            least = max(least, abs(float(values.mean())) * step)
        is_defined = ~np.isnan(resampled).any(axis=(0, 1))
        if is_defined.mean() < 0.5:
            return untested
        ways = resampled[:, :, is_defined].swapaxes(0, 1)
        units = min(sampler.draws, self._effective_size(fits[0]))
        return widest([over_rows(values, way, units, step, least) for way in ways]), BOOTSTRAP

    def _effective_size(self, fit: Fit) -> float:
        """A variance that rests on a few heavy rows has as few degrees of freedom."""
        if self.is_weighted and fit.test_set not in self._sizes:
            self._sizes[fit.test_set] = max(fit.arrays(self.target, False)[0].size, 2)
        return self._sizes.get(fit.test_set, math.inf)

    def _step(self, fits: list[Fit], minus: list[Fit]) -> float:
        """How far one grave mistake moves a lead, whose variance is at least the lead times this.

        A few may be missing by luck. As in McNemar's test, equal methods would have made those
        that cancel the lead, and they would add to the variance.
        """
        return float(min(self._unseen_effects(side)[2] for side in (fits, minus))) / UNSEEN_ROWS

    def _unseen_effects(self, fits: list[Fit]) -> np.ndarray:
        """On the mean over the splits, which share the unseen rows."""
        distinct = _distinct(fits)[:MOST_RESAMPLED_SPLITS]
        rows = UNSEEN_ROWS * (_share_of_rows(fits) if len(distinct) > 1 else 1)
        effects = np.mean([self._effects(fit) for fit in distinct], axis=0)
        return np.array([np.interp(rows, [0, *ADDED_ROWS], [0, *way]) for way in effects.T])

    def _effects(self, fit: Fit) -> np.ndarray:
        if isinstance(self.metric.function, Absent):
            return np.array(cast(Resampled, fit).resamples["unseen"])
        if fit not in self._unseen:
            arrays = fit.arrays(self.target, False)
            self._unseen[fit] = unseen_effects(self.metric, *arrays, fit.score)
        return self._unseen[fit]


def _distinct(fits: list[Fit]) -> list[Fit]:
    """One for each set of test rows."""
    return list({fit.test_set: fit for fit in fits}.values())


def _share_of_rows(fits: list[Fit]) -> float:
    """One split's part of all the rows that are tested. Repeats add no rows."""
    distinct = _distinct(fits)
    tested = sum(fit.test_rows for fit in distinct)
    return max(1 / len(distinct), tested / (tested + sum(fit.train_rows for fit in distinct)))
