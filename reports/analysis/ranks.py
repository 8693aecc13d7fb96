"""Friedman's test and Nemenyi's critical difference, for methods over several data sets."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import stats

from chainforest.core.statistics.estimate import ALPHA


@dataclass(frozen=True, eq=False)
class Ranking:
    """`ranks` is (data sets, methods), where 1 is best and ties share their mean rank."""

    ranks: np.ndarray
    p_value: float
    critical_difference: float

    @property
    def mean_ranks(self) -> np.ndarray:
        return self.ranks.mean(axis=0)

    def differ(self, first: int, second: int) -> bool:
        gap = abs(self.mean_ranks[first] - self.mean_ranks[second])
        # The sign test is all that two methods need. Ties shrink their gap, but not Nemenyi's.
        least = 0 if self.ranks.shape[1] == 2 else self.critical_difference
        return bool(self.p_value < ALPHA and gap > least)

    def cliques(self) -> list[tuple[int, int]]:
        """The best and worst method of each longest run that cannot be told apart."""
        order = np.argsort(self.mean_ranks, kind="stable").tolist()
        found: list[tuple[int, int]] = []
        for place, first in enumerate(order):
            last = [other for other in order[place:] if not self.differ(first, other)][-1]
            if last != first and not (found and found[-1][1] == last):
                found.append((first, last))
        return found


def rank(scores: np.ndarray) -> Ranking:
    """`scores` is (data sets, methods), and higher is better."""
    datasets, methods = scores.shape
    # Means of the same scores in another order differ in their last bits.
    ranks = stats.rankdata(-scores.round(10), axis=1)
    if (ranks == ranks[:, :1]).all():
        p_value = 1.0
    elif methods == 2:  # Friedman's test of two methods is the sign test, which has an exact form
        wins = np.count_nonzero(ranks == 1, axis=0)
        p_value = stats.binomtest(int(wins[0]), int(wins.sum())).pvalue
    else:
        p_value = stats.friedmanchisquare(*ranks.T).pvalue
    spread = np.sqrt(methods * (methods + 1) / (6 * datasets))
    return Ranking(ranks, float(p_value), float(_nemenyi_quantile(methods) * spread))


@cache
def _nemenyi_quantile(methods: int) -> float:
    return float(stats.studentized_range.ppf(1 - ALPHA, methods, np.inf) / np.sqrt(2))
