"""Scores step by step: over a cascade's layers, and over a search's trials."""

from typing import TYPE_CHECKING

import pandas as pd

from reports.analysis.study import Study
from reports.figures.canvas import COLOURS, Picture
from reports.wording.phrases import split_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_WITH_VALIDATION = 3


def layers_figure(study: Study) -> Picture | None:
    if study.layers.empty:
        return None
    picture, curves = _one_split(study, study.layers, "accuracy by cascade layer")
    with picture.chart("Layer", "Accuracy") as axes:
        for rows, colour in zip(curves, COLOURS, strict=False):
            x, y = rows["layer"].to_numpy(), rows["test_accuracy"].to_numpy()
            chosen, best = rows["chosen"].to_numpy(bool), y.argmax()
            axes.plot(x, y, color=colour)
            if len(curves) <= MOST_WITH_VALIDATION:
                axes.plot(x, rows["validation_accuracy"], ":", color=colour)
            axes.plot(x[chosen], y[chosen], "o", color=colour, markersize=7)
            axes.plot(x[best], y[best], "D", color=colour, markersize=11, fillstyle="none")
        _whole_steps(axes, 1, max(rows["layer"].max() for rows in curves))
    return picture


def tuning_figure(study: Study) -> Picture | None:
    scored = study.trials[study.trials["status"] != "failed"].dropna(subset="score")
    if scored.empty:
        return None
    picture, curves = _one_split(study, scored, "tuning history")
    with picture.chart("Trial", f"Validation {study.metric.title}") as axes:
        for rows, colour in zip(curves, COLOURS, strict=False):
            x, y, complete = rows["trial"], rows["score"], rows["status"] == "ok"
            best = study.sign * (study.sign * y.where(complete)).cummax().ffill()
            axes.step(x, best, where="post", color=colour)
            for shown, fill in ((complete, "full"), (~complete, "none")):
                axes.plot(x[shown], y[shown], "o", color=colour, markersize=5, fillstyle=fill)
        _whole_steps(axes, 0, max(rows["trial"].max() for rows in curves))
    return picture


def _one_split(study: Study, table: pd.DataFrame, title: str) -> tuple[Picture, list[pd.DataFrame]]:
    """A blank picture, and the best methods' rows on the first split that has the most methods.

    Splits differ in depth and trials, so a mean curve would show nothing that ran.
    """
    split, repeat = table.groupby(["split", "repeat"], sort=False)["method"].nunique().idxmax()
    curves = study.by_method(table[(table["split"] == split) & (table["repeat"] == repeat)])
    legend = list(zip(curves, COLOURS, strict=False))
    note = f"Split: {split_name(split, repeat)}."
    if table["method"].nunique() > len(legend):
        note += f" The best {len(legend)} methods are drawn."
    return Picture(f"{study.name}: {title}", legend, note), [curves[name] for name, _ in legend]


def _whole_steps(axes: "Axes", first: int, last: int) -> None:
    margin = max(0.3, (last - first) * 0.04)
    axes.set_xlim(first - margin, last + margin)
    axes.locator_params(axis="x", integer=True, min_n_ticks=1, nbins=8)
    axes.margins(y=0.08)
