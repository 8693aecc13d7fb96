"""One data set's part of the report: its tables and figures, ready for the template."""

from collections import defaultdict

import pandas as pd

from chainforest.core.metrics import metrics_for
from reports.analysis.metrics import main_metrics, scored_metrics
from reports.analysis.study import Study
from reports.analysis.verdict import Verdict
from reports.figures.canvas import Picture
from reports.figures.confusion import confusion_figure
from reports.figures.coverage import coverage_figure
from reports.figures.curves import curve_figures
from reports.figures.dags import dag_figure
from reports.figures.progress import layers_figure, tuning_figure
from reports.figures.speed import speed_figure
from reports.tables.coverage import Coverage
from reports.tables.dags import dag_edges_table, dags
from reports.tables.ensembles import members_table
from reports.tables.failures import failures_table
from reports.tables.labels import labels_table
from reports.tables.mistakes import Mistakes
from reports.tables.progress import layers_table, tuning_table
from reports.tables.reliability import Reliability
from reports.tables.scores import comparisons_table, leaderboard_table, published_table
from reports.wording.commands import Commands
from reports.wording.doubts import doubts
from reports.wording.folder_names import without_folders
from reports.wording.phrases import split_name
from reports.wording.statements import statement
from reports.wording.verdicts import advice, answer


class Chapter:
    """A figure is None where there is nothing to draw, or the page has enough figures."""

    def __init__(self, study: Study, verdict: Verdict, commands: Commands, most_dags: int) -> None:
        """With `most_dags` of 0, nothing at all is drawn."""
        self.study, self.verdict, self.doubts = study, verdict, doubts(study)
        self.answer, self.advice = answer(study, verdict), advice(study, verdict)
        self.warnings = [without_folders(text, keep_quoted=True) for text in study.warnings]
        # The command that saves the winner, if there is one.
        self.export = commands.export(study, verdict.to_export) if verdict.to_export else ""
        self.main_metrics = main_metrics(study.board) if len(study.board) else [study.metric]
        self.all_metrics = scored_metrics(study.board) if len(study.board) else []
        self.further_metrics = [m for m in metrics_for(study.kind) if m not in self.main_metrics]
        method, self.dags = verdict.contender or study.comparison.leader, dags(study)
        self.mistakes = Mistakes(study, method) if method else None
        self.reliability = Reliability(study, verdict.baseline)
        self.statement = statement(study, verdict)
        self.coverage = Coverage(study, method, self.statement.abstained)
        self.tables = {
            "leaderboard": leaderboard_table(study),
            "comparisons": comparisons_table(study),
            "published": published_table(study),
            "confusion": self.mistakes.confusion_table() if self.mistakes else pd.DataFrame(),
            "mistakes": self.mistakes.most_confident() if self.mistakes else pd.DataFrame(),
            "curves": self.reliability.curves_table(),
            "calibration": self.reliability.calibration_table(),
            "thresholds": self.reliability.thresholds,
            "coverage": self.coverage.table(),
            "abstaining": self.coverage.cuts_table(),
            "members": members_table(study),
            "layers": layers_table(study),
            "tuning": tuning_table(study),
            "dag_edges": dag_edges_table(self.dags),
            "labels": labels_table(study),
            "failures": failures_table(study),
        }
        self.figures = defaultdict[str, Picture | None](lambda: None)
        if most_dags:
            self.figures |= {
                "speed": speed_figure(study),
                "confusion": confusion_figure(study, self.mistakes) if self.mistakes else None,
                **curve_figures(self.reliability, study.name),
                "coverage": coverage_figure(self.coverage, study.name),
                "layers": layers_figure(study),
                "tuning": tuning_figure(study),
            }
        for number, dag in enumerate(self.dags[:most_dags], 1):
            self.figures[f"dag-{number}"] = dag_figure(dag, study.name)

    def rows(self, table: str) -> list[dict]:
        return self.tables[table].to_dict("records")

    @property
    def skipped(self) -> dict[str, list[str]]:
        """The methods, and the splits of the others, that were left out, by reason."""
        plan = self.study.plan.dropna(subset="skip_reason")
        is_compared = plan["method"].isin(self.study.board["method"])
        splits = "split " + pd.Series(
            map(split_name, plan["split"], plan["repeat"]), plan.index, str
        )
        names = plan["method"].mask(is_compared, splits)
        return {why: list(alike.unique()) for why, alike in names.groupby(plan["skip_reason"])}
