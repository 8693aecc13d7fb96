"""All that a report holds, before it is written in any format."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa
from markupsafe import Markup

from reports.analysis.standings import Standing, standings
from reports.analysis.study import ReadRankings, studies
from reports.analysis.verdict import baselines_of, verdict
from reports.chapter import Chapter, chapter
from reports.figures.canvas import Picture
from reports.figures.files import file_stem
from reports.figures.ranks import critical_difference_figure
from reports.paper.protocol import protocol
from reports.paper.summary import summary
from reports.wording.commands import Commands
from reports.wording.doubts import overall_doubt
from reports.wording.phrases import one_line
from reports.wording.statements import Statement, doubt_line, statement
from reports.wording.verdicts import headline, plain, standing_answer

# Figures cost most of the time and the size. Tables are not limited.
MOST_DATASETS_WITH_CHARTS = 40
MOST_DAG_FIGURES, MOST_DAG_FIGURES_EACH = 40, 8


@dataclass(frozen=True, eq=False)
class Contents:
    name: str
    versions: dict[str, str]
    headline: Markup
    further_answers: list[Markup]  # of each standing after the first
    doubt: str  # of the answers across data sets
    commands: Commands
    summary: str
    protocol: str
    standings: list[tuple[Standing, Picture]]
    chapters: list[Chapter]
    datasets_drawn: int

    @cached_property
    def statements(self) -> dict[str, Statement]:
        return {part.study.name: statement(part.study, part.verdict) for part in self.chapters}

    def verdict_text(self, place: str | None = None) -> str:
        """The top of the page. For a terminal, `place` names the run's folder in the commands."""
        commands = replace(self.commands, place=place) if place else self.commands
        lines = [plain(answer) for answer in (self.headline, *self.further_answers)]
        lines += [doubt_line(self.doubt)] if self.doubt else []
        for study in (part.study for part in self.chapters):
            said = self.statements[study.name]
            more = said.remarks
            if said.to_export:
                command = commands.export(study, said.to_export)
                more += [f"Export the best: {one_line(command)}", commands.note(command)]
            if len(self.chapters) > 1:
                lines += ["", f"{one_line(study.name)}: {said.answer}"]
                more = [line and f"  {line}" for line in more]
            lines += filter(None, more)
        return "\n".join(lines) + "\n"

    def pictures(self) -> dict[str, Picture]:
        """Every figure of the page, by the stem of its files."""
        found = {f"ranks-{n}": picture for n, (_, picture) in enumerate(self.standings, 1)}
        for number, own in enumerate(self.chapters, 1):
            dags = {f"dag-{n}": picture for n, (_, picture) in enumerate(own.dags, 1)}
            for kind, picture in (own.figures | dags).items():
                if picture:
                    found[file_stem(number, own.study.name, kind)] = picture
        return found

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
    manifest: Mapping[str, Any], tables: Mapping[str, pa.Table], rankings: ReadRankings, place: str
) -> Contents:
    """`place` is the run's folder, as a command would name it."""
    found, experiment = studies(tables, rankings), manifest.get("experiment", {})
    entries = {own.get("name") or own["method"]: own for own in experiment.get("methods") or ()}
    baselines = baselines_of(experiment)
    judged, ranked = [(study, verdict(study, baselines)) for study in found], standings(found)
    commands = Commands(place, entries, [study.name for study in found])
    versions = _versions(manifest, tables["results"])
    with_dags = max(1, sum(len(study.dag_edges) > 0 for study in found))
    most_dags = min(max(1, MOST_DAG_FIGURES // with_dags), MOST_DAG_FIGURES_EACH)
    drawn = [place < MOST_DATASETS_WITH_CHARTS for place in range(len(found))]
    return Contents(
        name=experiment.get("name", ""),
        versions=versions,
        headline=headline(judged, ranked),
        further_answers=[standing_answer(standing, judged) for standing in ranked[1:]],
        doubt=overall_doubt(found),
        commands=commands,
        summary=summary(judged, ranked),
        protocol=protocol(experiment, versions, found, ranked),
        standings=[
            (standing, critical_difference_figure(standing, number))
            for number, standing in enumerate(ranked, 1)
        ],
        chapters=[
            chapter(*own, commands, is_drawn, most_dags if is_drawn else 0)
            for own, is_drawn in zip(judged, drawn, strict=True)
        ],
        datasets_drawn=sum(drawn),
    )


def _versions(manifest: Mapping[str, Any], results: pa.Table) -> dict[str, str]:
    """Of the libraries that made the results, which a later command may only have reused."""
    stored = [json.loads(text) for text in results["libraries"].drop_null().unique().to_pylist()]
    used = defaultdict[str, list[str]](list)
    for libraries in stored or [manifest.get("versions", {})]:
        for name, version in libraries.items():
            if version and version not in used[name]:
                used[name].append(version)
    return {name: " or ".join(versions) for name, versions in used.items()}


def _led_by(column: str, value: str | int, table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{column: value})[[column, *table.columns]]
