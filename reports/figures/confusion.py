"""The confusion matrix, or with many classes the part of it that holds the worst pairs."""

import numpy as np

from chainforest.drawing.names import fitted, text_width
from chainforest.drawing.styling import ACCENT, FAINT, INK, MUTED
from reports.analysis.study import Study
from reports.figures.canvas import COLOURS, WIDTH, Picture
from reports.tables.mistakes import Mistakes

MOST_LINES = 11
HEADING, GAP, WIDEST_NAME, WIDEST_CELL, TALLEST_CELL = 20, 6, 96, 110, 44  # pixels


def confusion_figure(study: Study, found: Mistakes) -> Picture:
    labels, counts, note = _shown(study, found)
    size = len(labels)
    names = [fitted(label, WIDEST_NAME if size > 4 else 140) for label in labels]
    widest = max(map(text_width, names))
    left = HEADING + widest + GAP
    width = min((WIDTH - 2 - left) / size, max(widest + GAP, 72), WIDEST_CELL)
    height, is_upright = min(width, TALLEST_CELL), widest + 4 <= width
    top = HEADING + GAP + (14 if is_upright else widest)
    # A cell's shade is its share of its row. The root keeps a small share visible.
    totals = counts.sum(axis=1, keepdims=True)
    strengths = 0.6 * np.sqrt(counts / np.where(totals > 0, totals, 1))
    picture = Picture(f"{study.name}: confusion matrix of {found.method}", note=note)
    with picture.diagram(top + height * size + 2) as axes:
        from matplotlib.collections import PolyCollection

        corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
        cells = list(np.ndindex(size, size))
        squares = [(corners + cell[::-1]) * (width, height) + (left, top) for cell in cells]
        fills = [(ACCENT if a == b else COLOURS[1], strengths[a, b]) for a, b in cells]
        axes.add_collection(PolyCollection(squares, facecolors=fills, edgecolors=FAINT))
        for row, column in np.argwhere(counts):
            axes.text(
                left + width * (column + 0.5),
                top + height * (row + 0.5) + 4,
                _written(counts[row, column], is_short=width < 64),
                ha="center",
                size=13 if width >= 40 else 10.5,
                color=INK,
            )
        for place, name in enumerate(names):
            axes.text(left - GAP, top + height * (place + 0.5) + 4, name, ha="right")
            middle = left + width * (place + 0.5)
            if is_upright:
                axes.text(middle, top - GAP, name, ha="center")
            else:
                axes.text(middle + 4, top - GAP, name, rotation=90, rotation_mode="anchor")
        is_multi_label = study.kind == "multi-label"
        across = "Predicted instead" if is_multi_label else "Predicted"
        down = "Missed" if is_multi_label else "Actual"
        axes.text(left + width * size / 2, 13, across, ha="center", color=MUTED)
        middle = top + height * size / 2
        axes.text(13, middle, down, rotation=90, rotation_mode="anchor", ha="center", color=MUTED)
    return picture


def _shown(study: Study, found: Mistakes) -> tuple[list[str], np.ndarray, str]:
    """Beyond the limit, the labels of the commonest pairs, and one line for all the others."""
    total = len(study.labels)
    if total <= MOST_LINES:
        return study.labels, found.matrix.toarray(), ""
    paired = found.pairs[["actual", "predicted"]].to_numpy().ravel().tolist()
    commonest = np.argsort(-found.matrix.diagonal(), kind="stable").tolist()
    kept = list(dict.fromkeys(paired + commonest))[: MOST_LINES - 1]
    line = np.full(total, len(kept))
    line[kept] = range(len(kept))
    counts, cells = np.zeros((MOST_LINES, MOST_LINES)), found.matrix.tocoo()
    np.add.at(counts, (line[cells.row], line[cells.col]), cells.data)
    counts[-1, -1] = 0  # right and wrong answers would be counted together
    which = "most often confused" if paired else "most often found"
    note = f"Of {total:,}, these are the {len(kept)} {which}. Pairs of two others are left out."
    return [*(study.labels[label] for label in kept), "(others)"], counts, note


def _written(count: float, is_short: bool) -> str:
    """A short one has at most four characters. A sum of weights need not be whole."""
    for unit, size in (("M", 1e6), ("k", 1e3)):
        if is_short and count >= size * 0.9995:
            return f"{count / size:.{count < 9.95 * size:d}f}{unit}"
    if count < 0.05:
        return "<0.1"
    return f"{count:.1f}" if count < 9.95 and count % 1 else f"{count:,.0f}"
