"""The one table of metrics. Planning, tuning, the statistics and the report all read it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np

from chainforest.core import formulas
from chainforest.core.decisions import RULES, Rule, f_beta_rule
from chainforest.core.formulas import OfCounts, RowMean
from chainforest.core.label_means import AVERAGE_PRECISION, ROC_AUC
from chainforest.core.outputs import Outputs, Truth
from chainforest.errors import InputError

MULTI_CLASS, MULTI_LABEL = ("multi-class",), ("multi-label",)
BOTH = MULTI_CLASS + MULTI_LABEL
SHARE = (0.0, 1.0)

# Classes are very uneven when the commonest has this many times the rows of the rarest, and
# at least this share of all rows.
UNEVEN_RATIO, UNEVEN_SHARE = 4, 0.6


class MetricError(InputError):
    """A user's metric raised, or returned no number."""


@dataclass(frozen=True)
class Metric:
    """`function` may be any function of (truth, outputs); None or NaN means undefined.

    `title` is written as within a sentence. `rule` is the decision rule that suits the metric, or
    its name. A metric that its name does not settle has `settings`, which are stored as JSON.
    """

    name: str
    title: str
    kinds: tuple[str, ...]
    lower_is_better: bool
    needs: Literal["decisions", "ranking", "probabilities"]
    function: Callable[[Truth, Outputs], float | None]
    rule: str | Rule | None = None
    _: KW_ONLY
    is_default: bool = False  # ranks its kinds of task unless another is asked for
    bounds: tuple[float, float] = (-math.inf, math.inf)  # which its intervals keep to
    of_positive: bool = False  # with two classes, it is that of the positive one
    beside: tuple[str, ...] = ()  # the kinds of task whose short tables always show it
    unit: float = 1.0  # about the most by which one row changes a sum over the rows
    settings: Mapping[str, Any] = field(default_factory=dict, hash=False)
    costs: np.ndarray | None = field(default=None, compare=False)  # by truth, then prediction
    advice: tuple[str, ...] = ()  # doubts about a user's function

    @property
    def decision_rule(self) -> Rule | None:
        return RULES[self.rule] if isinstance(self.rule, str) else self.rule

    @property
    def sign(self) -> int:
        """A score times this is higher when it is better."""
        return -1 if self.lower_is_better else 1

    def can_score(self, richest: str) -> bool:
        """Whether outputs of which `Outputs.richest` says this are enough."""
        if self.needs == "ranking":
            return richest != "decisions"
        return self.needs in ("decisions", richest)

    def score(self, truth: Truth, outputs: Outputs) -> float | None:
        """None where the outputs lack what it needs, or it is undefined on these rows."""
        if truth.kind not in self.kinds or not len(truth.y) or not self.can_score(outputs.richest):
            return None
        value = self.function(truth, outputs)
        return float(value) if value is not None and math.isfinite(value) else None

    def score_if_any(self, truth: Truth, outputs: Outputs) -> float | None:
        """For made-up rows or decisions, where a user's function that fails is just undefined."""
        try:
            return self.score(truth, outputs)
        except MetricError:
            return None


def f_beta(beta: float) -> Metric:
    """Recall counts `beta` times as much as precision."""
    shown = np.format_float_positional(beta, trim="-")
    formula, rule = OfCounts(partial(formulas.f_beta, beta)), f_beta_rule(beta)
    return Metric(
        f"f{shown}",
        f"F{shown}",
        BOTH,
        False,
        "decisions",
        formula,
        rule,
        bounds=SHARE,
        of_positive=True,
    )


# fmt: off
METRICS: dict[str, Metric] = {metric.name: metric for metric in [
    Metric("subset_accuracy", "subset accuracy", MULTI_LABEL, False, "decisions",
           RowMean(formulas.all_right), is_default=True, bounds=SHARE, beside=MULTI_LABEL),
    Metric("hamming_loss", "Hamming loss", MULTI_LABEL, True, "decisions",
           RowMean(formulas.wrong_labels, per_label=True), "half", bounds=SHARE,
           beside=MULTI_LABEL),
    Metric("macro_f1", "macro F1", BOTH, False, "decisions",
           OfCounts(formulas.macro_f1), "macro-f1", bounds=SHARE, beside=BOTH),
    Metric("micro_f1", "micro F1", BOTH, False, "decisions",
           OfCounts(formulas.micro_f1, pooled=True), "shared-threshold", bounds=SHARE,
           beside=MULTI_LABEL),
    Metric("accuracy", "accuracy", MULTI_CLASS, False, "decisions",
           RowMean(formulas.all_right), is_default=True, bounds=SHARE, beside=MULTI_CLASS),
    Metric("log_loss", "log loss", BOTH, True, "probabilities",
           RowMean(formulas.row_log_loss), bounds=(0, math.inf), beside=MULTI_CLASS),
    Metric("roc_auc", "ROC AUC", BOTH, False, "ranking",
           ROC_AUC, bounds=SHARE, of_positive=True, beside=MULTI_CLASS),
    Metric("average_precision", "average precision", BOTH, False, "ranking",
           AVERAGE_PRECISION, bounds=SHARE, of_positive=True),
    Metric("balanced_accuracy", "balanced accuracy", BOTH, False, "decisions",
           OfCounts(formulas.balanced_accuracy), "balanced", bounds=SHARE),
    Metric("f1", "F1", BOTH, False, "decisions",
           OfCounts(partial(formulas.f_beta, 1)), "f1", bounds=SHARE, of_positive=True),
    f_beta(2),
    Metric("mcc", "Matthews' correlation", BOTH, False, "decisions",
           OfCounts(formulas.matthews), "mcc", bounds=(-1, 1)),
    Metric("brier", "Brier score", BOTH, True, "probabilities",
           RowMean(formulas.row_brier), bounds=(0, 2)),
    Metric("sample_f1", "sample F1", MULTI_LABEL, False, "decisions",
           RowMean(formulas.row_f1), "top-k-f1", bounds=SHARE),
    Metric("jaccard", "Jaccard index", MULTI_LABEL, False, "decisions",
           RowMean(formulas.row_jaccard), "top-k-jaccard", bounds=SHARE),
    Metric("ranking_precision", "ranking precision", MULTI_LABEL, False, "ranking",
           RowMean(formulas.row_ranking_precision), bounds=SHARE),
]}
# fmt: on


def metrics_for(kind: str, *asked: Metric) -> list[Metric]:
    """The metrics of a kind of task, its default first, and then those `asked` for beside them."""
    found = [metric for metric in METRICS.values() if kind in metric.kinds]
    found += [metric for metric in asked if metric.name not in METRICS]
    return sorted(found, key=lambda metric: not metric.is_default)


def all_scores(truth: Truth, outputs: Outputs, *asked: Metric) -> dict[str, float | None]:
    """Every metric of the truth's kind of task, and those `asked` for beside them."""
    return {metric.name: metric.score(truth, outputs) for metric in metrics_for(truth.kind, *asked)}


def metric_advice(metric_name: str, class_counts: Sequence[float]) -> str | None:
    """A warning where very uneven classes make accuracy a poor guide. Give each class's rows."""
    present = [count for count in class_counts if count]
    if metric_name != "accuracy" or len(present) < 2:
        return None
    share = max(present) / sum(present)
    if max(present) < UNEVEN_RATIO * min(present) or share < UNEVEN_SHARE:
        return None
    better = "roc_auc, average_precision, f1" if len(present) == 2 else "macro_f1"
    return (
        f"The classes are very uneven: always answering the commonest is right for "
        f"{math.floor(1000 * share) / 10:g}% of the rows, so accuracy says little about the rest. "
        f"Consider another --metric: {better} or balanced_accuracy."
    )
