"""`report.html` and the files beside it, built from a run's Parquet tables alone."""

from reports.store.folder import REPORT, RunFolder

VERDICT = "verdict.txt"


def write_report(folder: RunFolder) -> str:
    """Write the page, its tables and its figures into the run folder. Return the page's path."""
    # SciPy's statistics take a second to import, for which a run's bad input need not wait.
    from reports.html.contents import contents
    from reports.html.exports import write_for_paper, write_tables
    from reports.html.figures.files import write_figures
    from reports.html.rendering import render

    location = folder.location
    report = contents(folder.manifest(), folder.tables(), folder.rankings, location.in_commands)
    exported = write_tables(location, report.tables())
    write_for_paper(location, report.summary, report.protocol)
    write_figures(location, report.pictures())
    location.write(VERDICT, report.verdict_text())
    location.write(REPORT, render(report, exported))
    return f"{location.shown}/{REPORT}"
