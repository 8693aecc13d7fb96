"""The verdict and tables for the terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    import pandas as pd

    from chainforest.api import Run


def print_table(
    title: str | None, header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int
) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 240  # a log is searched, so its rows stay whole
    table = Table(box=box.SIMPLE_HEAD, title=title, title_justify="left", title_style="bold")
    for place, name in enumerate(header):
        table.add_column(name, justify="left" if place < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_outcome(run: "Run") -> None:
    """The report's verdict, then the leaderboard."""
    from chainforest.api import LIVE
    from reports.analysis.exported import with_exported_rules

    print(LIVE[run].report.verdict)
    print_leaderboard(with_exported_rules(run.leaderboard, run.results, run.trials))


def print_leaderboard(leaderboard: "pd.DataFrame") -> None:
    """Each data set's main metrics. The report has them all."""
    from reports.analysis.leaderboard import main_metrics
    from reports.wording.notes import decided_by, missing_notes, positive_note
    from reports.wording.phrases import MISSING, score

    for name, board in leaderboard.groupby("dataset", sort=False):
        metrics, records = main_metrics(board), board.to_dict("records")
        rows = [
            [
                row["method"],
                *(score(row[own.name]).replace(MISSING, "-") for own in metrics),
                f"{row['fit_seconds']:.1f}" if row["finished"] else "-",
                f"{row['finished']}/{row['planned']}",
            ]
            for row in records
        ]
        header = ["method", *(own.name.replace("_", " ") for own in metrics), "fit s", "done"]
        print_table(str(name), header, rows, text_columns=1)
        notes = [positive_note(board, metrics), *missing_notes(board, metrics)]
        if board["rule_splits"].any():
            rules = (f"{row['method']}: {decided_by(row)}" for row in records if row["finished"])
            notes.append("\n  ".join(["Decision rules:", *rules]))
        if any(notes):
            print("\n".join(filter(None, notes)), end="\n\n")
