"""The report's tables as Markdown, LaTeX and CSV, in which every name stays text."""

import re
import textwrap
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from reports.store.location import Location
from reports.wording.phrases import one_line

FOLDER = "tables"
TABLES = (
    *("leaderboard", "comparisons", "ranks", "published"),
    *("confusion", "mistakes", "curves", "calibration", "thresholds", "coverage", "abstaining"),
    *("members", "layers", "tuning", "dag_edges", "labels", "failures"),
)

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&$~]")
_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        # Braces stop ligatures, and keep a row's first sign from being an argument of `\\`.
        **{sign: f"{{{sign}}}" for sign in "[]*-`'"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def write_tables(
    location: Location, tables: Mapping[str, pd.DataFrame], summary: str, protocol: str
) -> list[str]:
    """Write all that is not empty, remove an earlier report's other files, and name the tables."""
    lines = textwrap.wrap(latex_text(protocol), 100, break_long_words=False, break_on_hyphens=False)
    files = {"summary.tex": summary, "protocol.tex": "".join(f"{line}\n" for line in lines)}
    for name in TABLES:
        table = shown = tables.get(name, pd.DataFrame())
        if name == "leaderboard":  # it has a column for every metric, of either kind of task
            shown = table.dropna(axis="columns", how="all")
        files[f"{name}.md"] = as_markdown(shown) if len(table) else ""
        files[f"{name}.tex"] = as_latex(shown) if len(table) else ""
        files[f"{name}.csv"] = as_csv(table) if len(table) else ""
    present = location.names(FOLDER)
    for name, text in files.items():
        if text:
            location.write(f"{FOLDER}/{name}", text)
        elif name in present:
            location.delete(f"{FOLDER}/{name}")
    return [name for name in TABLES if files[f"{name}.csv"]]


def as_csv(table: pd.DataFrame) -> str:
    """Numbers in full. An apostrophe comes before text that a spreadsheet would run."""
    head, *rows = _cells(table, lambda text: f"'{text}" if _FORMULA.match(text) else text, repr)
    return pd.DataFrame(rows, columns=head).to_csv(index=False, lineterminator="\r\n")


def as_markdown(table: pd.DataFrame) -> str:
    head, *rows = _cells(table, lambda text: _MARKDOWN.sub(r"\\\g<0>", one_line(text)), _rounded)
    rule = tuple("---:" if is_number else "---" for is_number in _numeric(table))
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, rule, *rows))


def latex_text(text: str) -> str:
    # Within a word these two signs join nothing, and a paper's source reads better without.
    return re.sub(r"(?<=\w)\{([-'])\}(?=\w)", r"\1", one_line(text).translate(_LATEX))


def as_latex(table: pd.DataFrame) -> str:
    cells = _cells(table, latex_text, _rounded)
    head, *rows = (" & ".join(row) + r" \\" for row in cells)
    alignment = "".join("r" if is_number else "l" for is_number in _numeric(table))
    lines = [
        r"% Needs \usepackage{longtable}.",
        rf"\begin{{longtable}}{{{alignment}}}",
        *(r"\hline", head, r"\hline", r"\endhead", *rows, r"\hline"),
        r"\end{longtable}",
    ]
    return "\n".join(lines) + "\n"


def _cells(
    table: pd.DataFrame, text: Callable[[str], str], number: Callable[[float], str]
) -> list[tuple[str, ...]]:
    """The heading, then the rows."""

    def cell(name: str, value: Any) -> str:
        if isinstance(value, str):
            return text(value)
        if pd.isna(value):
            return ""
        # A threshold that is rounded flags other rows.
        return number(value) if isinstance(value, float) and name != "threshold" else str(value)

    columns = [[text(n), *(cell(n, v) for v in values.tolist())] for n, values in table.items()]
    return list(zip(*columns, strict=True))


def _numeric(table: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]


def _rounded(value: float) -> str:
    return f"{value:.1e}" if 0 < abs(value) < 0.00005 else f"{value:.4f}"
