"""`report.html`: one self-contained page, built from a run's Parquet tables alone."""

from reports.store.folder import REPORT, RunFolder


def write_report(folder: RunFolder) -> str:
    """Write the page and its exported tables into the run folder, and return the page's path."""
    # SciPy's statistics take a second to import, for which a run's bad input need not wait.
    from reports.html.contents import contents
    from reports.html.exports import write_tables
    from reports.html.rendering import render

    report = contents(folder.manifest(), folder.tables(), folder.rankings)
    exported = write_tables(folder.location, report.tables())
    folder.location.write(REPORT, render(report, exported))
    return f"{folder.location.shown}/{REPORT}"
