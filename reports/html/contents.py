"""All that a report holds, before it is written in any format."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from reports.analysis.standings import Standing, standings
from reports.analysis.study import ReadRankings, studies
from reports.html.chapter import Chapter, chapter
from reports.html.figures.canvas import Picture
from reports.html.figures.ranks import critical_difference_figure

# Figures cost most of the time and the size. Tables are not limited.
MOST_DATASETS_WITH_CHARTS = 40
MOST_DAG_FIGURES, MOST_DAG_FIGURES_EACH = 40, 8


@dataclass(frozen=True, eq=False)
class Contents:
    name: str
    versions: dict[str, str]
    standings: list[tuple[Standing, Picture]]
    chapters: list[Chapter]
    datasets_drawn: int

    def tables(self) -> dict[str, pd.DataFrame]:
        """Each kind of table, over all data sets."""
        parts = defaultdict(list)
        for number, (standing, _) in enumerate(self.standings, 1):
            parts["ranks"].append(_led_by("group", number, standing.table()))
        for own in self.chapters:
            for name, table in own.tables.items():
                if len(table):
                    shown = table.drop(columns="traceback", errors="ignore")
                    parts[name].append(_led_by("dataset", own.study.name, shown))
        return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}


def contents(
    manifest: Mapping[str, Any], tables: Mapping[str, pa.Table], rankings: ReadRankings
) -> Contents:
    found = studies(tables, rankings)
    with_dags = max(1, sum(len(study.dag_edges) > 0 for study in found))
    most_dags = min(max(1, MOST_DAG_FIGURES // with_dags), MOST_DAG_FIGURES_EACH)
    drawn = [place < MOST_DATASETS_WITH_CHARTS for place in range(len(found))]
    return Contents(
        name=manifest.get("experiment", {}).get("name", ""),
        versions={name: known for name, known in manifest.get("versions", {}).items() if known},
        standings=[
            (standing, critical_difference_figure(standing, number))
            for number, standing in enumerate(standings(found), 1)
        ],
        chapters=[
            chapter(study, is_drawn, most_dags if is_drawn else 0)
            for study, is_drawn in zip(found, drawn, strict=True)
        ],
        datasets_drawn=sum(drawn),
    )


def _led_by(column: str, value: str | int, table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{column: value})[[column, *table.columns]]
