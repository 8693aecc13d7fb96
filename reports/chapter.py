"""One data set's part of the report: its tables and figures, ready for the template."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from markupsafe import Markup

from chainforest.core.metrics import Metric, metrics_for
from reports.analysis.leaderboard import main_metrics, scored_metrics
from reports.analysis.study import Study
from reports.analysis.verdict import Verdict
from reports.figures.canvas import Picture
from reports.figures.confusion import confusion_figure
from reports.figures.curves import calibration_figure, precision_recall_figure, roc_figure
from reports.figures.dags import dag_figure
from reports.figures.progress import layers_figure, tuning_figure
from reports.figures.speed import speed_figure
from reports.tables.dags import Dag, dag_edges_table, dags
from reports.tables.ensembles import members_table
from reports.tables.failures import failures_table
from reports.tables.labels import labels_table
from reports.tables.layers import layers_table
from reports.tables.mistakes import Mistakes, confusion_table, mistakes, mistakes_table
from reports.tables.scores import comparisons_table, leaderboard_table, published_table
from reports.tables.trust import Trust, trust
from reports.tables.tuning import tuning_table
from reports.wording import verdicts
from reports.wording.commands import Commands
from reports.wording.doubts import doubts
from reports.wording.folder_names import without_folders
from reports.wording.phrases import split_name


@dataclass(frozen=True, eq=False)
class Chapter:
    """A figure is None where there is nothing to draw, or the page has enough figures."""

    study: Study
    verdict: Verdict
    export: str  # the command that saves the winner, or empty where there is none
    mistakes: Mistakes | None
    trust: Trust
    tables: dict[str, pd.DataFrame]
    figures: dict[str, Picture | None]
    dags: list[tuple[Dag, Picture | None]]

    def rows(self, table: str) -> list[dict]:
        return self.tables[table].to_dict("records")

    @cached_property
    def answer(self) -> Markup:
        return verdicts.answer(self.study, self.verdict)

    @cached_property
    def advice(self) -> Markup:
        return verdicts.advice(self.study, self.verdict)

    @cached_property
    def doubts(self) -> list[str]:
        return doubts(self.study)

    @property
    def warnings(self) -> list[str]:
        return [without_folders(text, keep_quoted=True) for text in self.study.warnings]

    @property
    def main_metrics(self) -> list[Metric]:
        """The leaderboard's columns, the ranking metric first."""
        return main_metrics(self.study.board) if len(self.study.board) else [self.study.metric]

    @property
    def all_metrics(self) -> list[Metric]:
        return scored_metrics(self.study.board) if len(self.study.board) else []

    @property
    def further_metrics(self) -> list[Metric]:
        """Those that the leaderboard leaves out, whether they have values or not."""
        main = self.main_metrics
        return [metric for metric in metrics_for(self.study.kind) if metric not in main]

    @property
    def skipped(self) -> dict[str, list[str]]:
        """The methods, and the splits of the others, that were left out, by reason."""
        plan = self.study.plan.dropna(subset="skip_reason")
        is_compared = plan["method"].isin(self.study.board["method"])
        splits = "split " + pd.Series(
            map(split_name, plan["split"], plan["repeat"]), plan.index, str
        )
        names = plan["method"].mask(is_compared, splits)
        return {reason: list(own.unique()) for reason, own in names.groupby(plan["skip_reason"])}


def chapter(
    study: Study, verdict: Verdict, commands: Commands, with_charts: bool, most_dags: int
) -> Chapter:
    found, leader = dags(study), study.comparison.leader
    wrong, trusted = mistakes(study, verdict.contender or leader), trust(study, verdict.baseline)
    tables = {
        "leaderboard": leaderboard_table(study),
        "comparisons": comparisons_table(study),
        "published": published_table(study),
        "confusion": confusion_table(study, wrong),
        "mistakes": mistakes_table(study, wrong),
        "curves": trusted.curves_table(),
        "calibration": trusted.calibration_table(),
        "thresholds": trusted.thresholds,
        "members": members_table(study),
        "layers": layers_table(study),
        "tuning": tuning_table(study),
        "dag_edges": dag_edges_table(found),
        "labels": labels_table(study),
        "failures": failures_table(study),
    }
    charts = {
        "speed": lambda: speed_figure(study),
        "confusion": lambda: confusion_figure(study, wrong) if wrong else None,
        "roc": lambda: roc_figure(trusted, study.name),
        "precision-recall": lambda: precision_recall_figure(trusted, study.name),
        "calibration": lambda: calibration_figure(trusted, study.name),
        "layers": lambda: layers_figure(study),
        "tuning": lambda: tuning_figure(study),
    }
    figures = {name: draw() if with_charts else None for name, draw in charts.items()}
    drawn = [
        (dag, dag_figure(dag, study.name) if place < most_dags else None)
        for place, dag in enumerate(found)
    ]
    export = commands.export(study, verdict.to_export) if verdict.to_export else ""
    return Chapter(study, verdict, export, wrong, trusted, tables, figures, drawn)
