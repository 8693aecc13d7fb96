"""The critical-difference diagram, with all names on one side so that it fits a phone."""

import math

import numpy as np

from chainforest.drawing.names import fitted, text_width
from chainforest.drawing.styling import ACCENT, INK, MUTED
from reports.analysis.standings import Standing
from reports.figures.canvas import WIDTH, Picture

AXIS, ROW, BAR, WIDEST_NAME = 58, 19, 8, 190  # pixels


def critical_difference_figure(standing: Standing, number: int) -> Picture:
    ranking, count = standing.ranking, len(standing.methods)
    names = [fitted(method, WIDEST_NAME) for method in standing.methods]
    left, right = max(90, max(map(text_width, names)) + 16), WIDTH - 12
    cliques = ranking.cliques()
    top = AXIS + BAR * len(cliques) + 20

    def position(rank: float) -> float:
        return float(np.interp(rank, (1, count), (left, right)))

    picture = Picture(f"Critical-difference diagram {number}")
    with picture.diagram(top + ROW * count - 6) as axes:
        reach = position(1 + ranking.critical_difference)
        beyond = " (off the axis)" if ranking.critical_difference > count - 1 else ""
        axes.text(left, 12, f"CD = {ranking.critical_difference:.2f}{beyond}", color=MUTED)
        axes.plot([left, reach], [22, 22], "|-", color=MUTED, linewidth=1)
        axes.text(left - 12, AXIS - 9, "Mean rank", ha="right", color=MUTED)
        ticks = range(1, count + 1, math.ceil(count / 8))
        axes.plot([left, right], [AXIS, AXIS], color=INK, linewidth=1)
        axes.plot([position(tick) for tick in ticks], [AXIS - 3] * len(ticks), "|", color=INK)
        for tick in ticks:
            axes.text(position(tick), AXIS - 9, str(tick), ha="center")
        places = [position(rank) for rank in ranking.mean_ranks]
        for row, (name, x) in enumerate(zip(names, places, strict=True)):
            y = top + ROW * row
            axes.plot([x, x, left - 8], [AXIS, y, y], color=MUTED, linewidth=0.8)
            axes.text(left - 12, y, name, ha="right", va="center_baseline")
        for row, (first, last) in enumerate(cliques):
            y = AXIS + 10 + BAR * row
            axes.plot([places[first], places[last]], [y, y], color=ACCENT, linewidth=4)
    return picture
