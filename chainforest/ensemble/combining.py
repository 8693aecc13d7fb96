"""Learn an ensemble from its members' out-of-fold predictions, and apply it to other rows."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import gen_batches

from chainforest.core.decisions import Rule
from chainforest.core.metrics import Metric
from chainforest.core.outputs import Outputs, Truth, joined
from chainforest.core.prediction import Prediction
from chainforest.core.target import Target
from chainforest.ensemble import classes, labels
from chainforest.ensemble.judging import Judge
from chainforest.ensemble.opinions import Opinions
from chainforest.portable.packing import packed

Combination = classes.ClassCombination | labels.LabelCombination

LEAST_GAIN = 5e-4  # the share of the loss that a member must save
CELLS_AT_ONCE, MOST_ROWS_AT_ONCE = 2**17, 4096


@dataclass(eq=False, repr=False)
class Combiner(BaseEstimator):
    """The estimator of `ensemble`. Its input is what the members say, and not a table.

    `combiners` lists those that it may choose from and mix, by default all. With `prune`, members
    that add nothing are dropped.
    """

    combiners: Sequence[str] | None = None
    _: KW_ONLY
    prune: bool = True

    _kind: ClassVar[ModuleType]  # with `COMBINERS`, `candidates`, `pooled_loss` and `may_drop`
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "combiners": [list, tuple, str, None],
        "prune": ["boolean"],
    }

    def _validate_params(self) -> None:
        super()._validate_params()
        known = self._kind.COMBINERS
        if not self._allowed or not {*self._allowed} <= {*known}:
            raise ValueError(f"combiners must be a list of some of {', '.join(known)}")

    def fit(self, X: Opinions, y: Judge, parts: np.ndarray) -> Self:
        """Combiners are judged on each of the `parts`, having learned from the others."""
        self.members_, self.gains_ = self._members(X, y.truth)
        masks = [parts == part for part in np.unique(parts)]
        found = self._kind.candidates(X.members(self.members_), y, masks, self._allowed)
        self.scores_, self.chosen_ = y.choose({name: pair[1] for name, pair in found.items()})
        self.combination_, self.out_of_fold_ = found[self.chosen_]
        return self

    def predict(self, X: Opinions) -> np.ndarray:
        return outputs_of(self.combination_, X.members(self.members_)).decisions

    def predict_proba(self, X: Opinions) -> np.ndarray | None:
        return outputs_of(self.combination_, X.members(self.members_)).probabilities

    @property
    def _allowed(self) -> list[str]:
        given = self._kind.COMBINERS if self.combiners is None else self.combiners
        return list(dict.fromkeys([given] if isinstance(given, str) else given))

    def _members(self, opinions: Opinions, y: Truth) -> tuple[list[int], list[float | None]]:
        """Those that are kept, and by what share the loss would rise without each of them."""
        pooled_loss = self._kind.pooled_loss
        kept, whole = list(range(opinions.n_members)), pooled_loss(opinions, y)
        while len(kept) > 1:
            others = ([other for other in kept if other != member] for member in kept)
            losses = np.array([pooled_loss(opinions.members(rest), y) for rest in others])
            allowed = np.where(self._kind.may_drop(opinions.members(kept), y), losses, np.inf)
            if not self.prune or allowed.min() > whole * (1 + LEAST_GAIN):
                return kept, list(losses / max(pooled_loss(opinions.members(kept), y), 1e-9) - 1)
            kept.pop(int(allowed.argmin()))
        return kept, [None]


class ClassCombiner(Combiner):
    _kind: ClassVar = classes


class LabelCombiner(Combiner):
    _kind: ClassVar = labels


def outputs_of(combination: Combination, opinions: Opinions) -> Outputs:
    size = int(np.clip(CELLS_AT_ONCE // opinions.probabilities.shape[1], 1, MOST_ROWS_AT_ONCE))
    return joined([combination.outputs(opinions.rows(r)) for r in gen_batches(len(opinions), size)])


@dataclass(frozen=True, eq=False)
class CombinerInput:
    """Each member's prediction of the test rows, then of each inner fold.

    `taken` picks the out-of-fold rows to learn from, which `truth` and `parts` describe.
    """

    combiner: Combiner
    predictions: Mapping[str, Sequence[Prediction]]
    taken: np.ndarray
    truth: Truth
    parts: np.ndarray
    metric: Metric
    rule: Rule | None


@dataclass(frozen=True, eq=False)
class Combined:
    final: Prediction
    out_of_fold: Prediction
    packed: bytes
    summary: dict[str, Any]


def combine(given: CombinerInput) -> Combined:
    """Its times include the members': all their fits, and the predictions of those it keeps."""
    start, names, truth = time.perf_counter(), list(given.predictions), given.truth
    by_member = list(given.predictions.values())
    target = Target(range(truth.n_labels), truth.y.ndim == 2)
    opinions = Opinions.of([fits[1:] for fits in by_member], target).rows(given.taken)
    fitted = given.combiner.fit(opinions, Judge(truth, given.metric, given.rule), given.parts)
    learned, finals = time.perf_counter(), [by_member[member][:1] for member in fitted.members_]
    outputs = outputs_of(fitted.combination_, Opinions.of(finals, target))
    fits = (fit for member in by_member for fit in member)
    final = replace(
        _prediction(outputs),
        fit_seconds=learned - start + sum(fit.fit_seconds for fit in fits),
        predict_seconds=time.perf_counter() - learned + sum(f[0].predict_seconds for f in finals),
    )
    kept = zip(fitted.members_, fitted.combination_.member_weights, fitted.gains_, strict=True)
    summary = {
        "members": [{"method": names[m], "weight": w, "gain": gain} for m, w, gain in kept],
        "dropped": [name for place, name in enumerate(names) if place not in fitted.members_],
        "combiner": fitted.chosen_,
        "combiner_scores": fitted.scores_,
    }
    return Combined(final, _prediction(fitted.out_of_fold_), packed(fitted.combination_), summary)


def _prediction(outputs: Outputs) -> Prediction:
    return Prediction(outputs.decisions, outputs.probabilities, label_sets=outputs.label_sets)
