"""`report.html`: one self-contained page, built from a run's Parquet tables alone."""

from html import escape

from reports.folder import RunFolder
from reports.leaderboard import leaderboard


def write_report(folder: RunFolder) -> str:
    """Write the page into the run folder and return its path."""
    tables = [table.to_pandas() for table in folder.tables("results", "plan", "datasets").values()]
    sections = [
        f"<h2>{escape(str(name))}</h2>"
        + board.drop(columns=["dataset", "metric", "score"])
        .dropna(axis="columns", how="all")
        .to_html(index=False, float_format="{:.3f}".format, border=0)
        for name, board in leaderboard(*tables).groupby("dataset", sort=False)
    ]
    head = '<!doctype html><meta charset="utf-8"><title>chainforest</title>'
    folder.location.write("report.html", head + "".join(sections))
    return f"{folder.location.shown}/report.html"
