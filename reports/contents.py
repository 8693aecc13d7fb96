"""All that a report holds, before it is written in any format."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from reports.analysis.standings import standings
from reports.analysis.study import studies
from reports.analysis.verdict import verdict
from reports.chapter import Chapter
from reports.figures.canvas import Picture
from reports.figures.files import file_stem
from reports.figures.ranks import critical_difference_figure
from reports.paper.protocol import protocol
from reports.paper.summary import summary
from reports.store.folder import RunFolder
from reports.wording.commands import HERE, Commands
from reports.wording.doubts import overall_doubt
from reports.wording.phrases import one_line
from reports.wording.statements import doubt_line
from reports.wording.verdicts import headline, plain, standing_answer

# Figures cost most of the time and the size. Tables are not limited.
MOST_DATASETS_WITH_CHARTS = 40
MOST_DAG_FIGURES, MOST_DAG_FIGURES_EACH = 40, 8


class Contents:
    def __init__(self, folder: RunFolder) -> None:
        manifest, tables, location = folder.manifest(), folder.tables(), folder.location
        found, experiment = studies(tables, folder.rankings), manifest.get("experiment", {})
        judged = [(study, verdict(study, experiment)) for study in found]
        ranked = standings(found)
        self.name = experiment.get("name", "")
        self.versions = _versions(manifest, tables["results"])
        self.headline, self.doubt = headline(judged, ranked), overall_doubt(found)
        self.further_answers = [standing_answer(standing, judged) for standing in ranked[1:]]
        # The files are passed on, so they name no folder of this machine.
        place = HERE if location.local else location.in_commands
        self.commands = Commands(place, experiment, [study.name for study in found])
        self.summary = summary(judged, ranked)
        self.protocol = protocol(experiment, self.versions, found, ranked)
        self.standings = [
            (standing, critical_difference_figure(standing, number))
            for number, standing in enumerate(ranked, 1)
        ]
        with_dags = max(1, sum(len(study.dag_edges) > 0 for study in found))
        most_dags = min(max(1, MOST_DAG_FIGURES // with_dags), MOST_DAG_FIGURES_EACH)
        self.datasets_drawn = min(len(found), MOST_DATASETS_WITH_CHARTS)
        self.chapters = [
            Chapter(study, said, self.commands, most_dags if number < self.datasets_drawn else 0)
            for number, (study, said) in enumerate(judged)
        ]
        self.statements = {chapter.study.name: chapter.statement for chapter in self.chapters}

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
        for number, chapter in enumerate(self.chapters, 1):
            for kind, picture in chapter.figures.items():
                if picture:
                    found[file_stem(number, chapter.study.name, kind)] = picture
        return found

    def rows(self, table: str) -> list[dict]:
        """One kind of table's rows, over all data sets."""
        return [{"dataset": c.study.name, **row} for c in self.chapters for row in c.rows(table)]

    def tables(self) -> dict[str, pd.DataFrame]:
        """Each kind of table, over all data sets."""
        parts = defaultdict(list)
        for number, (standing, _) in enumerate(self.standings, 1):
            parts["ranks"].append(_led_by("group", number, standing.table()))
        for chapter in self.chapters:
            for name, table in chapter.tables.items():
                if len(table):
                    shown = table.drop(columns="traceback", errors="ignore")
                    parts[name].append(_led_by("dataset", chapter.study.name, shown))
        return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}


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
