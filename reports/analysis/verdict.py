"""Whether anything was learned on a data set, and which method is the fastest good one."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from chainforest.core.metrics import METRICS, Metric
from chainforest.core.target import Target
from reports.analysis.estimate import ALPHA, ROUNDING, Estimate
from reports.analysis.fits import ScoredFit
from reports.analysis.pooling import one_repeat, pooled
from reports.analysis.study import Study

BASELINE = "majority"
# A few shuffles settle most cases, which lie many standard errors from chance or next to it.
FEW_SHUFFLES, SHUFFLES, CLEARLY_CHANCE, CLEARLY_NOT = 8, 64, 0.4, 1e-4


@dataclass(frozen=True)
class Verdict:
    """`contender` is the best method that is not the `baseline`, which may not have been run.

    With `nothing_learned`, `only_chance` says that no method beats its own shuffled predictions,
    whatever the baseline scores, and `ranks_rows` may name one whose ROC AUC does.

    Otherwise `weak` are the methods that the splits cannot tell from the leader, though they are
    far behind on the test rows. `fastest` is the quickest to fit of the leader and the others that
    it is not shown to beat, and `passed_over` are the weak ones that are quicker still.
    """

    baseline: str | None
    contender: str | None
    nothing_learned: bool = False
    only_chance: bool = False
    ranks_rows: str | None = None
    fastest: str | None = None
    weak: tuple[str, ...] = ()
    passed_over: tuple[str, ...] = ()

    @property
    def to_export(self) -> str | None:
        """The leader, unless that is a baseline which only finished more splits."""
        return None if self.nothing_learned else self.contender


def baselines_of(experiment: Mapping[str, Any]) -> set[str]:
    """The names under which `majority` ran, by the manifest's experiment."""
    entries = experiment.get("methods") or ()
    methods = {entry.get("name") or entry["method"]: entry["method"] for entry in entries}
    return {name for name, method in ({BASELINE: BASELINE} | methods).items() if method == BASELINE}


def verdict(study: Study, baselines: Container[str]) -> Verdict:
    fits, target, groups = study.comparison.fits, study.comparison.target, study.comparison.groups
    baseline = next((method for method in fits if method in baselines), None)
    rivals = [method for method in fits if method not in baselines]
    if not rivals:
        return Verdict(baseline, None)
    # Any of the methods might have been the lucky one.
    level, only_chance = ALPHA / len(rivals), False
    for method in rivals:
        if baseline is None or study.comparison.may_beat(method, baseline, level):
            if beats_chance(one_repeat(fits[method]), target, study.metric, level, groups):
                best = rivals[0] if study.comparison.leader == rivals[0] else method
                weak = _weak(study, baselines)
                fastest, passed_over = _fastest(study, baselines, weak)
                return Verdict(baseline, best, fastest=fastest, weak=weak, passed_over=passed_over)
            only_chance = True
    return Verdict(baseline, rivals[0], True, only_chance, _ranks_rows(study, rivals, level))


def beats_chance(
    fits: list[ScoredFit],
    target: Target,
    metric: Metric,
    level: float,
    groups: np.ndarray | None = None,
) -> bool:
    """Whether the predictions score better than they do against shuffled rows, or groups.

    `majority` is not enough of a bar: in macro F1, guessing at random beats it. What cannot be
    tested passes.
    """
    if not fits:
        return True
    pool = pooled(fits, target, metric.needs != "decisions")
    if (real := metric.score(pool.truth, pool.outputs)) is None:
        return True
    # Nadeau and Bengio's factor: each fold's test rows train the other folds.
    overlap = 1 + (len(fits) > 1) * sum(fit.test_rows / fit.train_rows for fit in fits)
    random, shuffled = np.random.default_rng(0), list[float | None]()
    for count in (FEW_SHUFFLES, SHUFFLES):
        while len(shuffled) < count:
            order = (
                random.permutation(len(pool.rows))
                if groups is None
                else _shuffled_groups(groups[pool.rows], random)
            )
            truth = replace(pool.truth, y=pool.truth.y[order])
            shuffled.append(metric.score(truth, pool.outputs))
        scores = np.array(shuffled, float)
        lead = metric.sign * (real - scores.mean())
        variance = max(scores.var(ddof=1) * (overlap + 1 / count), ROUNDING**2)
        p_value = Estimate(lead, variance, count - 1).p_value
        if lead < ROUNDING:
            return False
        if not CLEARLY_NOT < p_value < CLEARLY_CHANCE:
            break
    return not p_value >= level


def _shuffled_groups(groups: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each row, another: every group takes the rows of one of about its size, in any order.

    Rows of a group are right or wrong together, so shuffling them singly would understate luck.
    """
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    starts, size_class = np.cumsum(sizes) - sizes, np.frexp(sizes)[1]
    donors = np.empty(len(sizes), int)
    donors[np.argsort(size_class)] = np.argsort(size_class + random.random(len(sizes)))
    takers, given = np.argsort(members), np.argsort(members + random.random(len(members)))
    group, order = members[takers], np.empty(len(members), int)
    place = (np.arange(len(members)) - starts[group]) % sizes[donors[group]]
    order[takers] = given[starts[donors[group]] + place]
    return order


def _ranks_rows(study: Study, rivals: list[str], level: float) -> str | None:
    """On uneven classes, a method can learn much and still gain no accuracy."""
    areas = study.board.set_index("method").loc[rivals, "roc_auc"].dropna()
    if study.metric.name == "roc_auc" or areas.empty:
        return None
    best, comparison = str(areas.idxmax()), study.comparison
    fits = one_repeat(comparison.fits[best])
    is_real = fits and beats_chance(
        fits, comparison.target, METRICS["roc_auc"], level, comparison.groups
    )
    return best if is_real else None


def _weak(study: Study, baselines: Container[str]) -> tuple[str, ...]:
    comparison = study.comparison
    gain = max(
        (duel.lead for duel in comparison.paired_tests if duel.rival in baselines), default=0
    )
    half_way = gain / 2 + ROUNDING if gain > 0 else np.inf
    return tuple(
        method
        for method, duel in comparison.not_told_apart.items()
        if duel.lead > half_way or comparison.is_behind_on_rows(duel)
    )


def _fastest(
    study: Study, baselines: Container[str], weak: Container[str]
) -> tuple[str | None, tuple[str, ...]]:
    """The method, and the faster ones that were passed over."""
    comparison, too_weak = study.comparison, list[str]()
    alike = [
        method
        for method in [comparison.leader, *comparison.not_told_apart]
        if method and method not in baselines and comparison.has_leaders_splits(method)
    ]
    seconds = study.board.set_index("method").loc[alike, "fit_seconds"].dropna()
    for method in seconds.sort_values(kind="stable").index:
        if method not in weak:
            return method, tuple(too_weak)
        too_weak.append(method)
    return None, ()
