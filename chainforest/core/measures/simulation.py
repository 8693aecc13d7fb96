"""Made-up predictions, on which a user's function shows what kind of metric it is."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy import special

from chainforest.core.measures.cost_reading import cost_classes
from chainforest.core.measures.costs import cost_metric
from chainforest.core.measures.user_function import PREDICT, UserFunction
from chainforest.core.metrics import Metric, MetricError, f_beta, metrics_for
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.target import Target

ROWS, MOST_COST_CLASSES = 200, 20
# How much each made-up method knows: from perfect, by way of guessing, to always wrong.
SKILLS = (6.0, 2.5, 1.5, 1.0, 0.5, 0.0, -6.0)


class Simulation:
    """A sample of the rows that has every class, and predictions of it at each of `SKILLS`."""

    def __init__(self, truth: Truth) -> None:
        random, y = np.random.default_rng(0), truth.y
        rows = random.permutation(len(y))[:ROWS]
        firsts = np.unique(y, return_index=True)[1] if y.ndim == 1 else y.argmax(axis=0)
        self.truth = truth.rows(np.r_[firsts, firsts, rows])
        y = self.truth.y
        self.actual = y > 0 if y.ndim == 2 else y[:, None] == np.arange(truth.n_labels)
        self.outputs = []
        for skill in SKILLS:
            noise = random.normal(0, 2 * (abs(skill) < 6), self.actual.shape)
            logits = skill * (2.0 * self.actual - 1) + noise + random.normal(0, 0.7, truth.n_labels)
            if y.ndim == 2:
                self.outputs.append(Outputs((logits > 0).astype(y.dtype), special.expit(logits)))
            else:
                self.outputs.append(Outputs(logits.argmax(axis=1), special.softmax(logits, axis=1)))

    def scores(self, function: Callable[[Truth, Outputs], float | None]) -> np.ndarray:
        """NaN where it is undefined. It may raise on the two extremes, as by dividing by 0."""
        found = np.full(len(SKILLS), np.nan)
        for place, outputs in enumerate(self.outputs):
            with suppress(*[MetricError] * (place in (0, len(SKILLS) - 1))):
                found[place] = function(self.truth, outputs)
        return np.where(np.isfinite(found), found, np.nan)

    def equivalent(self, function: UserFunction, signed: np.ndarray) -> Metric | None:
        """The metric of ours that differs from it only in its scale, if there is one."""
        if not np.ptp(signed) > 0:
            return None
        for metric in self._candidates(function):
            ours = metric.sign * self.scores(metric.function)
            if np.ptp(ours) > 0 and np.allclose(_scaled(ours), _scaled(signed), 0, 1e-7):
                return metric
        return None

    def is_sum(self, function: UserFunction) -> bool:
        twice = np.arange(len(self.truth.y)).repeat(2)
        doubled = self.scores(lambda truth, said: function(truth.rows(twice), said.rows(twice)))
        return same(doubled, 2 * self.scores(function))

    def reads_only_the_order(self, function: UserFunction) -> bool:
        """Of the probabilities. Classes are also shifted, so that a cut at 0.5 moves."""
        shift = np.arange(self.truth.n_labels) + 1 if self.truth.y.ndim == 1 else 1
        return self._is_blind_to(function, lambda probabilities: probabilities**2 * shift)

    def only_counts(self, function: UserFunction) -> bool:
        """Whether it just adds probabilities up, as `sum(y_true * y_pred)` counts the hits.

        Then it cannot tell them from their means: over each label's rows, or each row's labels.
        """
        weights = 1 if self.truth.weights is None else self.truth.weights[:, None]

        def means(axis: int, probabilities: np.ndarray) -> np.ndarray:
            present, absent = (
                (side * probabilities).sum(axis, keepdims=True)
                / side.sum(axis, keepdims=True).clip(1e-300)
                for side in (weights * self.actual, weights * ~self.actual)
            )
            return np.where(self.actual, present, absent)

        axes = range(self.truth.y.ndim)
        return any(self._is_blind_to(function, partial(means, axis)) for axis in axes)

    def _is_blind_to(self, function: UserFunction, change: Callable[[Any], np.ndarray]) -> bool:
        def changed(truth: Truth, outputs: Outputs) -> float:
            return function(truth, replace(outputs, probabilities=change(outputs.probabilities)))

        with suppress(MetricError):
            return same(self.scores(changed), self.scores(function))
        return False

    def _candidates(self, function: UserFunction) -> Iterator[Metric]:
        is_decided = function.response == PREDICT
        yield from (
            m for m in metrics_for(self.truth.kind) if (m.needs == "decisions") == is_decided
        )
        beta = function.scorer.kwargs.get("beta", 0.5)
        if is_decided and isinstance(beta, int | float) and 0.001 <= beta <= 1000:
            yield f_beta(beta)
        if is_decided:
            with suppress(MetricError):
                yield from self._as_costs(function)

    def _as_costs(self, function: UserFunction) -> Iterator[Metric]:
        """If it is a mean of costs or gains, one more row shows that row's own."""
        truth, is_of_labels = replace(self.truth, weights=None), self.truth.y.ndim == 2
        target = Target([str(number) for number in range(truth.n_labels)], is_of_labels)
        if (size := len(names := cost_classes(target))) > MOST_COST_CLASSES:
            return
        pairs = list(product(range(size), repeat=2))

        def total(rows: list[tuple[int, ...]]) -> float:
            y, said = np.array(rows, truth.y.dtype).T
            if is_of_labels:
                y, said = (np.tile(side[:, None], truth.n_labels) for side in (y, said))
            return len(rows) * function(replace(truth, y=y), Outputs(said))

        totals = np.reshape([total([*pairs, pair]) for pair in pairs], (size, size))
        if not np.isfinite(totals).all():
            return
        regrets = totals - totals.diagonal()[:, None]
        regrets[abs(regrets) < 1e-9 * abs(regrets).max()] = 0
        if regrets.any() and ((regrets >= 0).all() or (regrets <= 0).all()):
            yield cost_metric([[names[t], names[p], abs(regrets[t, p])] for t, p in pairs], target)


def same(scores: np.ndarray, others: np.ndarray) -> bool:
    return np.allclose(scores, others, 1e-7, 1e-12, equal_nan=True)


def _scaled(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.min()) / np.ptp(scores)
