"""The table of importances in a terminal, and as a picture."""

from pathlib import Path

import pandas as pd

from chainforest.cli.printing import print_table
from chainforest.cli.writing import writing_to
from chainforest.drawing.names import fitted
from chainforest.drawing.styling import ACCENT, FAINT, INK, MUTED, styled

SHOWN = 25
PICTURES = (".svg", ".png", ".pdf")
_STYLE = {"axes.spines.left": False}


def summary(table: pd.DataFrame) -> list[str]:
    """What was measured, and on what."""
    facts = table.attrs
    sampled = f" of the {facts['all_rows']:,}" if facts["rows"] < facts["all_rows"] else ""
    rows = f"{facts['rows']:,}{sampled} {'weighted rows' if facts['is_weighted'] else 'rows'}"
    lines = [f"Each column was shuffled {facts['repeats']} times in {rows}."]
    if facts["metric"]:
        title = facts["measure"].partition(" in ")[2]
        lines.append(f"Unshuffled, the {title} is {facts['score']:.4f}.")
    else:
        lines.append("They lack the target, so this shows what the model uses, right or wrong.")
    if facts["trained_rows"] is None:
        return [*lines, "Whether the model was trained on them is not known."]
    count = f"{facts['trained_rows']:,} of {facts['all_rows']:,}"
    return [*lines, f"Rows that equal one that the model was trained on: {count}."]


def print_importances(table: pd.DataFrame) -> None:
    shown = table.dropna()[:SHOWN]
    rows = [
        [fitted(name, 480), f"{importance:.4f}", f"{spread:.4f}"]
        for name, importance, spread in shown.to_numpy()
    ]
    print_table(None, ["feature", table.attrs["measure"], "spread"], rows, text_columns=1)
    if len(shown) < len(table):
        print(f"These are the first {len(shown)} of {len(table):,} columns. --out writes them all.")
    print(*summary(table), sep="\n")


def write_picture(table: pd.DataFrame, out: str) -> None:
    shown = table.dropna()[:SHOWN]
    with styled("importance", _STYLE):
        from matplotlib.figure import Figure

        figure = Figure((7.5, 1.9 + 0.26 * len(shown)), dpi=150, layout="constrained")
        axes, places = figure.subplots(), range(len(shown))
        axes.barh(places, shown["importance"], 0.7, xerr=shown["spread"], color=ACCENT, ecolor=INK)
        axes.set_yticks(places, [fitted(name, 240) for name in shown["feature"]])
        axes.set(ylim=(len(shown) - 0.4, -0.6))
        axes.set_xlabel(f"{table.attrs['measure']}, ± its spread")
        axes.axvline(0, color=MUTED, linewidth=0.8)
        axes.locator_params("x", nbins=6)
        axes.grid(axis="x", color=FAINT)
        first = f": the first {len(shown)} of {len(table):,}" if len(shown) < len(table) else ""
        figure.suptitle(f"Importance of each column{first}", weight="bold")
        figure.supxlabel("\n".join(summary(table)), size=9, color=MUTED)
        with writing_to(out) as stream:
            figure.savefig(stream, format=Path(out).suffix.lower()[1:])
