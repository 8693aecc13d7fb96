"""Try a user's metric on made-up predictions: that it works, what it takes and which way is up."""

import inspect
import math
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from chainforest.core.measures.searched_rule import SearchedRule
from chainforest.core.measures.user_function import (
    EITHER,
    PREDICT,
    PROBA,
    Scorer,
    UserFunction,
    without_code,
)
from chainforest.core.metrics import BOTH, METRICS, Metric, MetricError, f_beta, metrics_for
from chainforest.core.outputs import Outputs, Truth
from chainforest.errors import InputError

ROWS = 200
# How much each made-up method knows: from perfect, by way of guessing, to always wrong.
SKILLS = (6.0, 2.5, 1.5, 1.0, 0.5, 0.0, -6.0)
# Its name becomes a column beside these.
TAKEN = re.compile(
    r"f[\d.]+|\w+_(seconds|rows|splits|settings)|behind\w*|cost|dataset|method|model|split|repeat"
    r"|status|error|params|node|gpus|traceback|key|outputs|rule|decision|note|libraries|ensemble"
    r"|device|resamples|planned|finished|metric|score|kind|positive|place|low|high|promised"
    r"|majority|p_value|rows|index|fit|scoring|layers|predictions|trials|dags|search_key"
    r"|skip_reason|answer\w*|cut|(min|best)_accuracy|evidence"
)


def user_metric(asked: Any, truth: Truth, values: np.ndarray) -> Metric:
    """One that moves as a metric of ours takes that one's rule. scikit-learn's own becomes it."""
    scorer, trial = Scorer.of(asked), _Trial(truth)
    called, name = _names(asked, scorer)
    if truth.weights is not None and not scorer.takes_weights:
        raise InputError(
            f"The rows have weights, but the metric {called} takes no sample_weight. Add that "
            "parameter to it, or leave out the weights."
        )
    function, notes = UserFunction(called, scorer, scorer.response or PREDICT, values), list[str]()
    if scorer.response is None:
        function, notes = _with_response(function, trial)
    scores = trial.scores(function)
    if np.isnan(scores).all():
        raise MetricError(
            f"The metric {called} returned no finite number, whatever the predictions."
        )
    gain = -float(np.diff(scores[~np.isnan(scores)][[0, -1]])[0])
    if not gain and not scorer.sign:
        raise InputError(
            f"The metric {called} scores right and wrong predictions alike, so it is unknown "
            "whether higher is better. Check it, or say so with scikit-learn's make_scorer."
        )
    sign = scorer.sign or int(math.copysign(1, gain))
    if sign * gain < 0:
        notes.append(
            f"The scorer {called} rates wrong predictions above right ones. If that is not meant, "
            "change its greater_is_better."
        )
    twin = trial.twin(function, sign * scores)
    if twin and scorer.is_scikit_learns and trial.equals(twin, scores):
        return twin
    if trial.grows_with_rows(function, scores):
        notes.append(
            f"The metric {called} grows with the number of rows, so its scores on sets of other "
            "sizes do not compare. Return a mean in place of the sum."
        )
    settings = {
        "source": asked if isinstance(asked, str) else _source(asked),
        "lower_is_better": sign < 0,
        "response": function.response,
        "of_positive": bool(twin and twin.of_positive) or _is_told_the_positive(scorer),
        # Perfect predictions score 0 or 1 on any rows, if on these. No interval passes that.
        "best": float(scores[0]) if scores[0] in (0, 1) and sign * gain > 0 else None,
        "unit": float(f"{abs(gain):.2g}"),
    }
    metric = replace(without_code(name, settings), function=function, advice=tuple(notes))
    if twin or metric.needs != "decisions":
        return replace(metric, rule=twin.rule if twin else None)
    return replace(metric, rule=SearchedRule("searched", BOTH, metric=metric))


class _Trial:
    """A sample of the rows that has every class, and predictions of it at each of `SKILLS`."""

    def __init__(self, truth: Truth) -> None:
        random, y = np.random.default_rng(0), truth.y
        rows = random.permutation(len(y))[:ROWS]
        firsts = np.unique(y, return_index=True)[1] if y.ndim == 1 else y.argmax(axis=0)
        self.truth = truth.rows(np.r_[firsts, firsts, rows])
        y = self.truth.y
        actual = y if y.ndim == 2 else y[:, None] == np.arange(truth.n_labels)
        self.outputs = []
        for skill in SKILLS:
            logits = skill * (2.0 * actual - 1) + random.normal(
                0, 2 * (abs(skill) < 6), actual.shape
            )
            logits += random.normal(0, 0.7, truth.n_labels)
            if y.ndim == 2:
                self.outputs.append(Outputs((logits > 0).astype(y.dtype), special.expit(logits)))
            else:
                self.outputs.append(Outputs(logits.argmax(axis=1), special.softmax(logits, axis=1)))

    def scores(self, function: Any) -> np.ndarray:
        """NaN where it is undefined. It may raise on the two extremes, as by dividing by 0."""
        found = np.full(len(SKILLS), np.nan)
        for place, outputs in enumerate(self.outputs):
            with suppress(*[MetricError] * (place in (0, len(SKILLS) - 1))):
                found[place] = function(self.truth, outputs)
        return np.where(np.isfinite(found), found, np.nan)

    def twin(self, function: UserFunction, signed: np.ndarray) -> Metric | None:
        """The metric of ours that differs from it only in its scale, if there is one."""
        if not np.ptp(signed) > 0:
            return None
        for metric in self._candidates(function):
            ours = metric.sign * self.scores(metric.function)
            if np.ptp(ours) > 0 and np.allclose(_scaled(ours), _scaled(signed), 0, 1e-7):
                return metric
        return None

    def equals(self, metric: Metric, scores: np.ndarray) -> bool:
        return np.allclose(self.scores(metric.function), scores)

    def grows_with_rows(self, function: UserFunction, scores: np.ndarray) -> bool:
        twice, outputs = np.arange(len(self.truth.y)).repeat(2), self.outputs[2]
        assert outputs.probabilities is not None
        doubled = Outputs(outputs.decisions[twice], outputs.probabilities[twice])
        return bool(scores[2]) and math.isclose(
            function(self.truth.rows(twice), doubled), 2 * scores[2]
        )

    def _candidates(self, function: UserFunction) -> Iterator[Metric]:
        is_decided = function.response == PREDICT
        yield from (
            m for m in metrics_for(self.truth.kind) if (m.needs == "decisions") == is_decided
        )
        beta = function.scorer.kwargs.get("beta", 0.5)
        if is_decided and isinstance(beta, int | float) and 0.001 <= beta <= 1000:
            yield f_beta(beta)


def _scaled(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.min()) / np.ptp(scores)


def _with_response(function: UserFunction, trial: _Trial) -> tuple[UserFunction, list[str]]:
    """By the name of its second parameter, or else by what it works on. With a doubt, if any."""
    second = [*function.scorer.parameters, "", ""][1].lower()
    if "prob" in second or "score" in second:
        return replace(function, response=PROBA if "prob" in second else EITHER), []
    other = replace(function, response=PROBA)
    try:
        scores = trial.scores(other)
    except MetricError:
        return function, []
    known = scores[~np.isnan(scores)]
    if not len(known) or not np.ptp(known):
        return function, []
    if twin := trial.twin(other, scores) or trial.twin(other, -scores):
        return replace(function, response=EITHER if twin.needs == "ranking" else PROBA), []
    try:
        on_classes = trial.scores(function)
    except MetricError:
        return other, []
    if trial.twin(function, on_classes) or trial.twin(function, -on_classes):
        return function, []
    return function, [
        f"The metric {function.name} is given the predicted classes, but would work on "
        "probabilities too. To get those, name its second parameter y_proba. scikit-learn's "
        "make_scorer settles it either way."
    ]


def _is_told_the_positive(scorer: Scorer) -> bool:
    return "pos_label" in scorer.parameters and not {"pos_label", "average"} & {*scorer.kwargs}


def _names(asked: Any, scorer: Scorer) -> tuple[str, str]:
    """What the user calls it, and its column. A loss is shown as such, so it drops its `neg_`."""
    function = getattr(scorer.function, "func", scorer.function)  # of a partial
    called = getattr(function, "__name__", type(function).__name__)
    if isinstance(asked, str):
        called = re.split("[:.]", asked)[-1]
    name = re.sub(r"\W|^_+", "", called.removeprefix("neg_") if scorer.sign == -1 else called)
    if name in ("", "lambda"):
        return called, "custom"
    return called, f"custom_{name}" if name in METRICS or TAKEN.fullmatch(name) else name


def _source(asked: Any) -> str | None:
    """The name by which another program could import it."""
    if not inspect.isfunction(asked) or (module := asked.__module__) == "__main__":
        return None
    is_found = getattr(sys.modules.get(module), asked.__qualname__, None) is asked
    return f"{module}:{asked.__qualname__}" if is_found else None
