"""A mean with its uncertainty, and the two ways in which splits give one."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special
from statsmodels.stats.proportion import proportion_confint

ALPHA = 0.05
ROUNDING = 1e-12  # scores that differ by less are equal


@dataclass(frozen=True)
class Estimate:
    """`value` over the root of `variance` follows Student's t(`df`). An unknown one is NaN."""

    value: float
    variance: float = math.nan
    df: float = math.nan

    @property
    def p_value(self) -> float:
        """Two-sided, against a true value of 0."""
        if not self.variance > 0:
            return math.nan
        return float(2 * special.stdtr(self.df, -abs(self.value) / math.sqrt(self.variance)))

    def interval(self) -> tuple[float, float]:
        margin = self._quantile() * math.sqrt(self.variance)
        return self.value - margin, self.value + margin

    def share_interval(self, units: int) -> tuple[float, float]:
        """Wilson's interval, which stays in [0, 1], at the sample size that the variance implies.

        A score of 0 or 1 implies none, so there the size is `units`: the rows or groups tested.
        """
        if math.isnan(self.variance):
            return math.nan, math.nan
        spread = self.value * (1 - self.value)
        size = float(units)
        if spread > ROUNDING and self.variance > ROUNDING**2:
            widening = self._quantile() / special.ndtri(1 - ALPHA / 2)
            size = spread / self.variance / widening**2
        low, high = proportion_confint(self.value * size, size, ALPHA, method="wilson")
        return float(low), float(high)

    def _quantile(self) -> float:
        return float(special.stdtrit(self.df, 1 - ALPHA / 2))


def widest(estimates: list[Estimate]) -> Estimate:
    """Of one value. An unknown interval is passed over, unless it is the first."""
    return max(estimates, key=lambda estimate: estimate.interval()[1])


def over_splits(values: np.ndarray, test_to_train: float, step: float) -> Estimate:
    """Nadeau and Bengio's corrected mean of J overlapping splits.

    Its variance is s² (1/J + test rows / training rows). Scores move in steps, so a few of them
    can be equal by chance; s is then one `step` and not 0.
    """
    spread = float(np.var(values, ddof=1))
    if spread < ROUNDING**2:
        spread = step**2
    variance = spread * (1 / len(values) + test_to_train)
    return Estimate(float(np.mean(values)), variance, len(values) - 1)


def over_rows(
    values: np.ndarray, resampled: np.ndarray, units: float, step: float, least: float = 0.0
) -> Estimate:
    """The mean over seeds on one set of test rows.

    `values` is (seeds,), and `resampled` is (seeds, resamples) from a bootstrap of `units` rows or
    groups. The rows' and the seeds' variances add. One `step` more keeps a handful of rows that
    all point one way from counting as proof. The rows' variance is no lower than `least`.
    """
    mean, seeds = float(np.mean(values)), len(values)
    resampling = float(np.var(resampled.mean(axis=0), ddof=1)) * units / (units - 1)
    from_rows = max(resampling, least) + step**2
    from_seeds = float(np.var(values, ddof=1)) / seeds if seeds > 1 else 0.0
    variance = from_rows + from_seeds
    if variance < ROUNDING**2:
        return Estimate(mean, 0.0, units - 1)
    # Each part's degrees of freedom weigh by its share of the variance. Satterthwaite's weights,
    # the squared shares, name a false winner 7% of the time with three seeds.
    draws = min(units, resampled.shape[1])
    df = variance / (from_rows / (draws - 1) + from_seeds / max(seeds - 1, 1))
    return Estimate(mean, variance, df)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values. A NaN, from a test that could not be made, stays one.

    statsmodels has this too, but collects garbage on every call, which takes long beside torch.
    """
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def far_behind(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Which intervals to leave off the scale, where higher is better.

    They lie behind a gap that is wider than all that is ahead of it, and most intervals stay.
    """
    order = np.argsort(-high)
    for kept in range(max(2, math.ceil(len(order) * 0.6)), len(order)):
        bottom = low[order[:kept]].min()
        span = high[order[0]] - bottom
        if span > 0 and bottom - high[order[kept]] > span:
            return high < bottom
    return np.zeros(len(order), dtype=bool)
