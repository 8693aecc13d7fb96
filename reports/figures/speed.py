"""Each method's score against the time it takes to fit."""

import numpy as np

from chainforest.core.statistics.estimate import far_behind
from chainforest.drawing.styling import ACCENT, MUTED
from reports.analysis.study import Study
from reports.figures.canvas import Picture
from reports.wording.notes import time_heading
from reports.wording.phrases import listed, metric_heading, score

SHORTEST_SECONDS = 0.001
# A marker's size, as a share of the axes' width and height.
MARKER = np.array([0.06, 0.075])


def speed_figure(study: Study) -> Picture | None:
    """Points are numbered by leaderboard place. No faster method beats a blue one."""
    board = study.scored.join(study.seconds.rename("seconds"), "method").dropna(subset="seconds")
    # A mean over other splits may be of easier rows, and would seem to beat slower methods.
    unlike = [name for name in board["method"] if not study.comparison.has_leaders_splits(name)]
    board = board[~board["method"].isin(unlike)]
    if len(board) < 2:
        return None
    ends = study.sign * board[["low", "score", "high"]]
    far = far_behind(ends.min(axis="columns").to_numpy(), ends.max(axis="columns").to_numpy())
    omitted = [f"{row.method} ({score(row.score)})" for row in board[far].itertuples()]
    board = board[~far]
    x = np.log10(board["seconds"].clip(lower=SHORTEST_SECONDS).to_numpy())
    y = board["score"].to_numpy()
    frontier: list[int] = []
    for point in np.lexsort((-study.sign * y, x)):
        if not frontier or study.sign * y[point] > study.sign * y[frontier[-1]]:
            frontier.append(point)
    colours = [ACCENT if point in frontier else MUTED for point in range(len(x))]
    decades = range(int(np.floor(x.min() - 0.05)), int(np.ceil(x.max() + 0.05)) + 1)
    margin = max(np.ptp(y) * 0.12, 0.005)
    corner = np.array([decades[0], y.min() - margin])
    size = np.array([decades[-1], y.max() + margin]) - corner
    points = np.column_stack([x, y])
    numbers = _label_positions((points - corner) / size) * size + corner
    heading = metric_heading(study.metric)
    names = [f"{place} {name}" for place, name in zip(board["place"], board["method"], strict=True)]
    note = f"Too far behind to draw: {listed(omitted)}." if omitted else ""
    if unlike:
        note += f" Not drawn, for having other splits than the leader: {listed(unlike)}."
    legend = list(zip(names, colours, strict=True))
    picture = Picture(f"{study.name}: {heading} against time", legend, note)
    with picture.chart(f"{time_heading(study.board).capitalize()} (s)", heading) as axes:
        axes.set(xlim=(decades[0], decades[-1]), ylim=(corner[1], corner[1] + size[1]))
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        axes.xaxis.set_major_formatter(lambda decade, _: f"{10.0**decade:g}")
        axes.step(x[frontier], y[frontier], where="post", color=ACCENT, linewidth=1, alpha=0.5)
        links = np.stack([points, numbers, np.full_like(points, np.nan)], axis=1).reshape(-1, 2)
        axes.plot(*links.T, color=MUTED, linewidth=0.5)
        axes.scatter(x, y, s=40, c=colours, linewidths=0, zorder=3)
        axes.scatter(numbers[:, 0], numbers[:, 1], s=190, c="white", linewidths=0, zorder=2.5)
        for place, (across, up), colour in zip(board["place"], numbers, colours, strict=True):
            axes.text(
                across, up, str(place), color=colour, size=12, ha="center", va="center_baseline"
            )
    return picture


def _label_positions(points: np.ndarray) -> np.ndarray:
    """For each point in the unit square, the nearest spot where its number covers nothing."""
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    offsets = np.concatenate([ring * radius for radius in np.arange(0.8, 7, 0.5)]) * MARKER
    spots = np.empty((0, 2))
    for point in points:
        options = point + offsets
        free = ((options > MARKER / 2) & (options < 1 - MARKER / 2)).all(axis=1)
        for others, room in ((points, 0.7), (spots, 0.95)):
            gaps = np.linalg.norm((options[:, None] - others) / MARKER, axis=2)
            free &= (gaps > room).all(axis=1)
        spots = np.vstack([spots, options[free.argmax()]])
    return spots
