"""The verdict and tables for the terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from chainforest.budget import LATE

if TYPE_CHECKING:
    import pandas as pd

    from chainforest.api import Run
    from reports.analysis.abstaining import Abstained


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
    if console.measure(table, options=console.options.update_width(1000)).minimum > console.width:
        table.padding = (0, 0, 0, 0)  # or numbers would break over lines
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_outcome(run: "Run") -> None:
    """The report's verdict, the leaderboard, what failed, and where the files are."""
    from chainforest.api import LIVE
    from reports.analysis.exported import with_exported_rules

    print(LIVE[run].report.verdict)
    print_leaderboard(with_exported_rules(run.leaderboard, run.results, run.trials))
    for dataset, said in LIVE[run].report.statements.items():
        _print_abstained(dataset, said.abstained)
    results = run.results
    failed = results[results["status"] == "failed"]
    for (dataset, method), errors in failed.groupby(["dataset", "method"], sort=False)["error"]:
        print(f"Failed: {method} on {dataset}: {errors.iloc[0]}")
    notes = results.loc[results["ensemble"].notna(), ["dataset", "method", "note"]]
    for dataset, method, note in notes.dropna().drop_duplicates().to_numpy():
        print(f"Note: in {method} on {dataset}, {note}.")
    if len(errors := run.trials["error"].dropna()):
        print(
            f"Failed trials: {len(errors)}. Running again retries them. The first: {errors.iloc[0]}"
        )
    for dataset in out_of_time(results):
        print(f"Failed: the budget let no method learn from {dataset}. Run again with more time.")
    print(f"Results: {run.path}/results.parquet\nReport:  {run.report}")


def _print_abstained(dataset: str, methods: "Mapping[str, Abstained]") -> None:
    from reports.wording.phrases import MISSING, percent, score

    rows = []
    for method, given in methods.items():
        cut, share, accuracy, low, high = given.found
        interval = f"{percent(low)} to {percent(high)}" if share else MISSING
        cells = [score(cut), percent(share), percent(accuracy), interval, percent(given.best)]
        rows.append([method, *(cell.replace(MISSING, "-") for cell in cells)])
    if rows:
        header = ["method", "cut", "answered", "accuracy", "95% interval", "best in reach"]
        print_table(f"{dataset}, with --min-accuracy", header, rows, text_columns=1)


def out_of_time(results: "pd.DataFrame") -> list[str]:
    """The data sets on which the budget let nothing finish, or only the baseline."""
    late = results[results["error"].str.startswith(LATE, na=False)]
    learned = results[(results["status"] == "ok") & (results["method"] != "majority")]
    return sorted(set(late["dataset"]) - set(learned["dataset"]))


def print_leaderboard(leaderboard: "pd.DataFrame") -> None:
    """Each data set's main metrics. The report has them all."""
    from reports.analysis.leaderboard import time_column
    from reports.analysis.metrics import main_metrics
    from reports.wording.notes import decided_by, missing_notes, positive_note, time_heading
    from reports.wording.phrases import MISSING, score, seconds

    for name, board in leaderboard.groupby("dataset", sort=False):
        metrics, records = main_metrics(board), board.to_dict("records")
        rows = [
            [
                row["method"],
                *(score(row[metric.name]).replace(MISSING, "-") for metric in metrics),
                seconds(row[time_column(board)]) if row["finished"] else "-",
                f"{row['finished']}/{row['planned']}",
            ]
            for row in records
        ]
        header = ["method", *(metric.name.replace("_", " ") for metric in metrics)]
        print_table(str(name), [*header, f"{time_heading(board)} s", "done"], rows, text_columns=1)
        notes = [positive_note(board, metrics), *missing_notes(board, metrics)]
        if board["rule_splits"].any():
            rules = (f"{row['method']}: {decided_by(row)}" for row in records if row["finished"])
            notes.append("\n  ".join(["Decision rules:", *rules]))
        if any(notes):
            print("\n".join(filter(None, notes)), end="\n\n")
