"""Methods ranked over several data sets, in groups that are comparable."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from chainforest.core.metrics import Metric
from chainforest.core.target import kind_name
from reports.analysis.ranks import Ranking, rank
from reports.analysis.study import Study


@dataclass(frozen=True, eq=False)
class Standing:
    """`scores` is data sets by methods, best mean rank first, and has no gaps.

    What is left out is `unscored` if its only gaps are fits that have no value of the metric.
    """

    kind: str
    kind_name: str
    metric: Metric
    scores: pd.DataFrame
    ranking: Ranking
    unfinished_datasets: list[str]
    unfinished_methods: list[str]
    unscored_datasets: list[str]
    unscored_methods: list[str]
    repeated_datasets: list[str]
    shared_methods_only: bool
    is_waiting: bool

    @property
    def methods(self) -> list[str]:
        return list(self.scores.columns)

    @property
    def has_winner(self) -> bool:
        return self.ranking.differ(0, 1)

    def table(self) -> pd.DataFrame:
        ranks = self.ranking.ranks
        return pd.DataFrame(
            {
                "datasets": len(self.scores),
                "metric": self.metric.name,
                "method": self.methods,
                "mean_rank": self.ranking.mean_ranks,
                "mean_score": self.scores.mean().to_numpy(),
                "best_on": (ranks == ranks.min(axis=1, keepdims=True)).sum(axis=0),
                "p_value": self.ranking.p_value,
                "critical_difference": self.ranking.critical_difference,
            }
        )


def standings(studies: list[Study]) -> list[Standing]:
    """For each kind and metric: all data sets on the methods they share, then those with equal
    lists of methods."""
    families = defaultdict(list)
    for study in studies:
        if len(study.board) > 1:
            families[study.kind, study.metric.name].append(study)
    found: dict[frozenset[str], Standing] = {}
    for family in families.values():
        alike = defaultdict(list)
        for study in family:
            alike[frozenset(study.board["method"])].append(study)
        for group in [family] if len(alike) == 1 else [family, *alike.values()]:
            if standing := _standing(group):
                # Of two rankings over the same data sets, the later one has more methods.
                found[frozenset(standing.scores.index)] = standing
    return list(found.values())


def _standing(group: list[Study]) -> Standing | None:
    lists = [set(study.board["method"]) for study in group]
    shared = [name for name in group[0].board["method"] if all(name in names for names in lists)]
    # The test takes data sets to be independent, which the same rows split twice are not.
    distinct: dict[str, Study] = {}
    final = {study: _final_scores(study).reindex(shared) for study in group}
    for study in group:
        key = study.fingerprint or study.name
        if key not in distinct or final[study].count() > final[distinct[key]].count():
            distinct[key] = study
    planned = pd.DataFrame(
        [final[study] for study in distinct.values()],
        index=[study.name for study in distinct.values()],
    )
    scores, first = _without_gaps(planned), group[0]
    if min(scores.shape) < 2:
        return None
    signed = first.sign * scores.to_numpy(float)
    order = np.lexsort((-signed.mean(axis=0), rank(signed).mean_ranks))
    unfinished = pd.DataFrame(
        [_is_unfinished(study)[shared] for study in distinct.values()], index=planned.index
    )
    datasets = [name for name in planned.index if name not in scores.index]
    methods = [name for name in shared if name not in scores.columns]
    return Standing(
        first.kind,
        kind_name(first.kind, *(len(s.labels) for s in group if s.name in scores.index)),
        first.metric,
        scores.iloc[:, order],
        rank(signed[:, order]),
        unfinished_datasets=[name for name in datasets if unfinished.loc[name].any()],
        unfinished_methods=[name for name in methods if unfinished[name].any()],
        unscored_datasets=[name for name in datasets if not unfinished.loc[name].any()],
        unscored_methods=[name for name in methods if not unfinished[name].any()],
        repeated_datasets=[study.name for study in group if study.name not in planned.index],
        shared_methods_only=any(len(names) > len(shared) for names in lists),
        is_waiting=any(study.waiting for study in group),
    )


def _final_scores(study: Study) -> pd.Series:
    return study.board.set_index("method")["score"].mask(_is_unfinished(study))


def _is_unfinished(study: Study) -> pd.Series:
    board = study.board.set_index("method")
    return board["finished"] < board["planned"]


def _without_gaps(scores: pd.DataFrame) -> pd.DataFrame:
    """Drop the data set or method with the largest share of gaps, until none is left."""
    while (gaps := scores.isna()).to_numpy().any():
        by_dataset, by_method = gaps.mean(axis="columns"), gaps.mean(axis="index")
        # Without one of the last two methods there would be nothing to rank.
        if by_dataset.max() > by_method.max() or len(by_method) <= 2:
            scores = scores.drop(index=by_dataset.idxmax())
        else:
            scores = scores.drop(columns=by_method.idxmax())
    return scores
