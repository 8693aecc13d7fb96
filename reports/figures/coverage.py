"""The leader's accuracy against the share of rows that it answers, the surest first."""

import numpy as np

from chainforest.drawing.styling import MUTED
from reports.figures.canvas import COLOURS, Picture
from reports.tables.coverage import Coverage


def coverage_figure(coverage: Coverage, dataset: str) -> Picture | None:
    if not coverage.points:
        return None
    _, share, accuracy, low, high = 100 * np.array(coverage.points).T
    picture, chosen = Picture(f"{dataset}: accuracy against the share answered"), coverage.chosen
    # The few surest rows have a wide interval, which would flatten the rest.
    shown = [*low[share >= 10], *([100 * chosen.min_accuracy] if chosen else [])]
    with picture.chart("Rows answered (%)", "Accuracy (%)") as axes:
        axes.fill_between(share, low, high, color=COLOURS[0], alpha=0.15, linewidth=0)
        axes.plot(share, accuracy, color=COLOURS[0])
        if chosen:
            axes.axhline(100 * chosen.min_accuracy, linestyle="--", color=MUTED, linewidth=0.8)
        if chosen and chosen.found.share:
            shown.append(100 * chosen.found.accuracy)
            axes.plot(100 * chosen.found.share, shown[-1], "o", color=COLOURS[1], markersize=7)
        margin = 0.04 * max(100 - min(shown), 1)
        axes.set(xlim=(-2, 102), ylim=(min(shown) - margin, 100 + margin))
    return picture
