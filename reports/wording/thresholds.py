"""The table of thresholds in words and cells, for the page and for the terminal."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from reports.wording.phrases import MISSING, percent, score

_COUNTS = {"found": "Found", "missed": "Missed", "false_alarms": "False alarms"}
_RATIOS = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
_MEANINGS = {
    "chosen": "The chosen cut is the model's: a rule picked it on training rows, and it is given "
    "here before any calibration.",
    "saved": "The saved cut is the model's.",
    "its own": "The model's own decisions follow no threshold.",
}


def exactly(threshold: float) -> str:
    return MISSING if pd.isna(threshold) else repr(float(threshold)).removesuffix(".0")


def threshold_headings(table: pd.DataFrame) -> list[str]:
    first = ["Threshold", *["Mean cost"] * ("cost" in table), "Flagged", "Share flagged"]
    return [*first, *_COUNTS.values(), *_RATIOS.values(), "Lift"]


def threshold_cells(row: Mapping[str, Any]) -> list[str]:
    def count(name: str) -> str:
        return f"{row[name]:,.{int(isinstance(row[name], float))}f}"

    threshold, note = exactly(row["threshold"]), row["note"]
    return [
        note if threshold == MISSING else f"{threshold} ({note})" if note else threshold,
        *([score(row["cost"])] if "cost" in row else []),
        count("flagged_rows"),
        percent(row["flagged"]),
        *map(count, _COUNTS),
        *(score(row[name]) for name in _RATIOS),
        MISSING if pd.isna(row["lift"]) else f"{row['lift']:.2f}",
    ]


def threshold_notes(table: pd.DataFrame, positive: str, is_weighted: bool) -> list[str]:
    reading = (
        f"A row is flagged as '{positive}' where its probability is at least the threshold. Lift "
        "is the precision over that of flagging at random."
    )
    if is_weighted:
        reading += " All figures are weighted, with the weights scaled to a mean of 1."
    meanings = (words for note, words in _MEANINGS.items() if (table["note"] == note).any())
    return [
        f"{reading} {next(meanings, 'The model cuts at the default, 0.5.')}",
        "A cut that you pick here has seen the test rows, so its figures are a little optimistic.",
    ]


def example_threshold(table: pd.DataFrame) -> str:
    """For a command: the best that is not the model's already."""
    others = table[(table["threshold"] > 0) & ~table["in_use"]]
    losses = others["cost"] if "cost" in table else -others["f1"]
    return exactly(others["threshold"].iloc[losses.argmin()]) if len(others) else ""
