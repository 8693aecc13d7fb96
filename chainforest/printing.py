"""Tables for the terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    import pandas as pd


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


def print_leaderboard(leaderboard: "pd.DataFrame") -> None:
    from reports.html.wording import score
    from reports.store.schemas import METRICS

    for name, board in leaderboard.groupby("dataset", sort=False):
        first = board["metric"].iloc[0]
        metrics = [first, *(m for m in METRICS if m != first and board[m].notna().any())]
        rows = [
            [
                row["method"],
                *(score(row[metric]) if row["finished"] else "-" for metric in metrics),
                f"{row['fit_seconds']:.1f}" if row["finished"] else "-",
                f"{row['finished']}/{row['planned']}",
            ]
            for row in board.to_dict("records")
        ]
        header = ["method", *(metric.replace("_", " ") for metric in metrics), "fit s", "done"]
        print_table(str(name), header, rows, text_columns=1)
