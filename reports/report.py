"""`report.html` and the files beside it, built from a run's Parquet tables alone."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from reports.store.folder import REPORT, RunFolder

if TYPE_CHECKING:
    from reports.wording.statements import Statement

VERDICT = "verdict.txt"


@dataclass(frozen=True)
class Report:
    """The page's `path`, the `verdict` for the terminal, and each data set's part of that."""

    path: str
    verdict: str
    statements: "dict[str, Statement]"

    def __fspath__(self) -> str:
        return self.path

    def __str__(self) -> str:
        return self.path


def write_report(folder: RunFolder) -> Report:
    """Write the page, its tables and its figures into the run folder."""
    # SciPy's statistics take a second to import, for which a run's bad input need not wait.
    from reports.contents import Contents
    from reports.figures.files import write_figures
    from reports.html.page import render
    from reports.tables.files import write_tables

    location, report = folder.location, Contents(folder)
    exported = write_tables(location, report.tables(), report.summary, report.protocol)
    write_figures(location, report.pictures())
    location.write(VERDICT, report.verdict_text())
    location.write(REPORT, render(report, exported))
    verdict = report.verdict_text(location.in_commands)
    return Report(f"{location.shown}/{REPORT}", verdict, report.statements)
