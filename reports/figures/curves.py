"""ROC, precision-recall and calibration curves, each in the unit square."""

from typing import TYPE_CHECKING, Any

import numpy as np

from chainforest.drawing.styling import MUTED
from reports.figures.canvas import COLOURS, Legend, Picture
from reports.tables.reliability import Reliability
from reports.wording.phrases import score

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STEPS = 500  # finer than a pixel
FEW_CASES = 10


def curve_figures(found: Reliability, dataset: str) -> dict[str, Picture]:
    """By kind of figure. A method has the same colour in all of them."""
    colours = dict(zip(found.curves, COLOURS, strict=False))
    pictures: dict[str, Picture] = {}
    if not found.curves:
        return pictures
    summary = found.curves_table().set_index("method")

    def legend(measure: str, column: str) -> Legend:
        values = summary[column].dropna().items()
        return [(f"{name} ({measure} {score(value)})", colours[name]) for name, value in values]

    pictures["roc"] = Picture(f"{dataset}: ROC curves", legend("AUC", "roc_auc"))
    with pictures["roc"].chart("False positive rate", "Recall") as axes:
        _square(axes, (0, 1))
        for place, curves in enumerate(found.curves.values()):
            axes.plot(*_thinned(curves.roc).T, color=COLOURS[place], zorder=9 - place)

    title = f"{dataset}: precision-recall curves"
    pictures["precision-recall"] = Picture(title, legend("AP", "average_precision"))
    with pictures["precision-recall"].chart("Recall", "Precision") as axes:
        share = next(iter(found.curves.values())).share
        _square(axes, (share, share))
        for place, curves in enumerate(found.curves.values()):
            points = np.vstack([(0, curves.precision_recall[0, 1]), curves.precision_recall])
            axes.step(*_thinned(points).T, where="pre", color=COLOURS[place], zorder=9 - place)

    if found.bins:
        title, note = f"{dataset}: calibration", f"○\u00a0has under {FEW_CASES} cases."
        pictures["calibration"] = Picture(title, legend("error", "calibration_error"), note)
        with pictures["calibration"].chart("Probability given", "Share that came true") as axes:
            _square(axes, (0, 1))
            for place, (method, bins) in enumerate(found.bins.items()):
                points = bins[["probability", "observed"]].to_numpy()
                few = bins["cases"].to_numpy() < FEW_CASES
                look: dict[str, Any] = {"color": colours[method], "zorder": 9 - place}
                axes.plot(*points[~few].T, "o-", markersize=5, **look)
                axes.plot(*points[few].T, "o", markersize=4, fillstyle="none", alpha=0.6, **look)
    return pictures


def _square(axes: "Axes", reference: tuple[float, float]) -> None:
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.03, 1.03))
    axes.plot((0, 1), reference, "--", color=MUTED, linewidth=0.8)


def _thinned(points: np.ndarray) -> np.ndarray:
    cells = (points * STEPS).round()
    return points[np.append(True, (cells[1:] != cells[:-1]).any(axis=1))]
