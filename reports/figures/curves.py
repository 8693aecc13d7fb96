"""ROC, precision-recall and calibration curves, each in the unit square."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from chainforest.drawing.styling import MUTED
from reports.analysis.curves import calibration_error
from reports.figures.canvas import COLOURS, Legend, Picture, chart
from reports.tables.trust import Trust
from reports.wording.phrases import score

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STEPS = 500  # finer than a pixel
FEW_CASES = 10


def roc_figure(trust: Trust, dataset: str) -> Picture | None:
    if not trust.curves:
        return None

    def draw(axes: "Axes") -> None:
        _square(axes, (0, 1))
        for place, own in enumerate(trust.curves.values()):
            axes.plot(*_thinned(own.roc).T, color=COLOURS[place], zorder=9 - place)

    legend = _legend(trust, "AUC", {name: own.roc_auc for name, own in trust.curves.items()})
    return chart(f"{dataset}: ROC curves", "False positive rate", "Recall", draw, legend)


def precision_recall_figure(trust: Trust, dataset: str) -> Picture | None:
    if not trust.curves:
        return None

    def draw(axes: "Axes") -> None:
        share = next(iter(trust.curves.values())).share
        _square(axes, (share, share))
        for place, own in enumerate(trust.curves.values()):
            points = _thinned(np.vstack([(0, own.precision_recall[0, 1]), own.precision_recall]))
            axes.step(*points.T, where="pre", color=COLOURS[place], zorder=9 - place)

    areas = {name: own.average_precision for name, own in trust.curves.items()}
    legend = _legend(trust, "AP", areas)
    return chart(f"{dataset}: precision-recall curves", "Recall", "Precision", draw, legend)


def calibration_figure(trust: Trust, dataset: str) -> Picture | None:
    if not trust.bins:
        return None
    errors = {name: calibration_error(own) for name, own in trust.bins.items()}
    legend = _legend(trust, "error", errors)

    def draw(axes: "Axes") -> None:
        _square(axes, (0, 1))
        for place, (bins, (_, colour)) in enumerate(zip(trust.bins.values(), legend, strict=True)):
            points = bins[["probability", "observed"]].to_numpy()
            few = bins["cases"].to_numpy() < FEW_CASES
            look: dict[str, Any] = {"color": colour, "zorder": 9 - place}
            axes.plot(*points[~few].T, "o-", markersize=5, **look)
            axes.plot(*points[few].T, "o", markersize=4, fillstyle="none", alpha=0.6, **look)

    names = ("Probability given", "Share that came true")
    picture = chart(f"{dataset}: calibration", *names, draw, legend)
    return replace(picture, note=f"○\u00a0has under {FEW_CASES} cases.")


def _square(axes: "Axes", reference: tuple[float, float]) -> None:
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.03, 1.03))
    axes.plot((0, 1), reference, "--", color=MUTED, linewidth=0.8)


def _legend(trust: Trust, measure: str, values: dict[str, float]) -> Legend:
    """A method has the same colour in all three figures."""
    colours = dict(zip(trust.curves, COLOURS, strict=False))
    return [(f"{name} ({measure} {score(own)})", colours[name]) for name, own in values.items()]


def _thinned(points: np.ndarray) -> np.ndarray:
    cells = (points * STEPS).round()
    return points[np.append(True, (cells[1:] != cells[:-1]).any(axis=1))]
