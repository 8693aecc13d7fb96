"""Whether anything was learned on a data set, and which method is the fastest good one."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from chainforest.core.metrics import METRICS, Metric
from chainforest.core.statistics.estimate import ALPHA, ROUNDING
from reports.analysis.chance import beats_chance
from reports.analysis.pooling import first_repeat
from reports.analysis.study import Study
from reports.store.manifest import method_entry

BASELINE = "majority"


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


def verdict(study: Study, experiment: Mapping[str, Any]) -> Verdict:
    """The manifest's `experiment` tells under which names `majority` ran."""
    fits = study.comparison.fits
    baselines = {name for name in fits if method_entry(experiment, name)["method"] == BASELINE}
    baseline = next((method for method in fits if method in baselines), None)
    rivals = [method for method in fits if method not in baselines]
    if not rivals:
        return Verdict(baseline, None)
    # Any of the methods might have been the lucky one.
    level, only_chance = ALPHA / len(rivals), False
    for method in rivals:
        if baseline is None or study.comparison.may_beat(method, baseline, level):
            if _beats_chance(study, method, study.metric, level):
                best = rivals[0] if study.comparison.leader == rivals[0] else method
                weak = _weak(study, baselines)
                fastest, passed_over = _fastest(study, baselines, weak)
                return Verdict(baseline, best, fastest=fastest, weak=weak, passed_over=passed_over)
            only_chance = True
    return Verdict(baseline, rivals[0], True, only_chance, _ranks_rows(study, rivals, level))


def _ranks_rows(study: Study, rivals: list[str], level: float) -> str | None:
    """On uneven classes, a method can learn much and still gain no accuracy."""
    areas = study.board.set_index("method").loc[rivals, "roc_auc"].dropna()
    if study.metric.name == "roc_auc" or areas.empty:
        return None
    best = str(areas.idxmax())
    return best if _beats_chance(study, best, METRICS["roc_auc"], level) else None


def _beats_chance(study: Study, method: str, metric: Metric, level: float) -> bool:
    comparison = study.comparison
    fits, target = first_repeat(comparison.fits[method]), comparison.target
    return beats_chance(fits, target, metric, level, comparison.groups, comparison.time_ranks)


def _weak(study: Study, baselines: Container[str]) -> tuple[str, ...]:
    comparison = study.comparison
    gain = max(
        (pair.lead for pair in comparison.paired_tests if pair.rival in baselines), default=0
    )
    half_way = gain / 2 + ROUNDING if gain > 0 else np.inf
    return tuple(
        method
        for method, pair in comparison.not_told_apart.items()
        if pair.lead > half_way or comparison.is_behind_on_rows(pair)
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
    seconds = study.seconds.loc[alike].dropna()
    for method in seconds.sort_values(kind="stable").index:
        if method not in weak:
            return method, tuple(too_weak)
        too_weak.append(method)
    return None, ()
