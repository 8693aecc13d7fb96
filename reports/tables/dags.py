"""The label DAGs of a data set, one for each learner and its settings."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd

from reports.analysis.study import Study
from reports.wording.phrases import split_name

Edge = tuple[str, str]


@dataclass(frozen=True, eq=False)
class Dag:
    """`edges` are those of the first split. `found_in` counts every edge over all `splits`."""

    learner: str
    residual: str
    max_parents: int
    split: str
    edges: list[Edge]
    splits: int
    found_in: Counter[Edge]

    @property
    def linked(self) -> set[str]:
        return {label for edge in self.edges for label in edge}


def dags(study: Study) -> list[Dag]:
    found = []
    settings = ["learner", "residual", "max_parents"]
    for (learner, residual, most), rows in study.dag_edges.groupby(settings, sort=False):
        # A search learns separate DAGs, from fewer rows. They stand in until a final one exists.
        if (rows["rows"] == "train").any():
            rows = rows[rows["rows"] == "train"]
        by_split = {
            split: list(part[["parent", "child"]].dropna().itertuples(index=False, name=None))
            for split, part in rows.groupby(["split", "repeat"], sort=False)
        }
        first, edges = next(iter(by_split.items()))
        counts = Counter(edge for edges in by_split.values() for edge in edges)
        found.append(Dag(learner, residual, most, split_name(*first), edges, len(by_split), counts))
    return found


def dag_edges_table(found: list[Dag]) -> pd.DataFrame:
    columns = ["learner", "residual", "max_parents", "parent", "child", "found_in", "splits"]
    rows = [
        (dag.learner, dag.residual, dag.max_parents, *edge, count, dag.splits)
        for dag in found
        for edge, count in dag.found_in.most_common()
    ]
    return pd.DataFrame(rows, columns=columns)
