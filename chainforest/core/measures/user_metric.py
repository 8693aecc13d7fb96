"""From a user's function to a `Metric`: what it takes, which way is up, and the rule for it."""

import inspect
import math
import re
import sys
from dataclasses import replace
from typing import Any

import numpy as np

from chainforest.core.measures.searched_rule import SearchedRule
from chainforest.core.measures.simulation import Simulation, same
from chainforest.core.measures.user_function import (
    DECISION,
    EITHER,
    PREDICT,
    PROBA,
    Scorer,
    UserFunction,
    without_code,
)
from chainforest.core.metrics import BOTH, METRICS, Metric, MetricError
from chainforest.core.outputs import Truth
from chainforest.errors import InputError

# What a function is given, by a word in its second parameter. scikit-learn's hinge has the third.
RESPONSES = {"prob": PROBA, "score": EITHER, "pred_decision": DECISION, "class": PREDICT}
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
    scorer, simulation = Scorer.of(asked), Simulation(truth)
    called, name = _names(asked, scorer)
    if truth.weights is not None and "sample_weight" not in scorer.parameters:
        raise InputError(
            f"The rows have weights, but the metric {called} takes no sample_weight. Add that "
            "parameter to it, or leave out the weights."
        )
    function = UserFunction(called, scorer, scorer.response or PREDICT, values)
    if scorer.response is None:
        function = replace(function, response=_response(function, simulation))
    if simulation.is_sum(function):  # which would not compare between sets of rows
        function, name = replace(function, is_sum=True), f"{name}_per_row"
    scores = simulation.scores(function)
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
    sign, notes = scorer.sign or int(math.copysign(1, gain)), []
    if sign * gain < 0:
        notes.append(
            f"The scorer {called} rates wrong predictions above right ones. If that is not meant, "
            "change its greater_is_better."
        )
    equivalent = simulation.equivalent(function, sign * scores)
    is_costs = equivalent is not None and equivalent.costs is not None
    is_ours = equivalent and scorer.is_scikit_learns and not (is_costs or function.is_sum)
    if equivalent and is_ours and same(simulation.scores(equivalent.function), scores):
        return equivalent
    settings = {
        "source": asked if isinstance(asked, str) else _source(asked),
        "lower_is_better": sign < 0,
        "response": function.response,
        "of_positive": bool(equivalent and equivalent.of_positive) or _is_told_the_positive(scorer),
        # Perfect predictions score 0 or 1 on any rows, if on these. No interval passes that.
        "best": float(scores[0]) if scores[0] in (0, 1) and sign * gain > 0 else None,
        "unit": float(f"{equivalent.unit if equivalent and is_costs else abs(gain):.2g}"),
    }
    metric = replace(without_code(name, settings), function=function, advice=tuple(notes))
    if equivalent or metric.needs != "decisions":
        return replace(metric, rule=equivalent.rule if equivalent else None)
    return replace(metric, rule=SearchedRule("searched", BOTH, metric=metric))


def _response(function: UserFunction, simulation: Simulation) -> str:
    """By the name of its second parameter, or else by what it makes of probabilities."""
    second = [*function.scorer.parameters, "", ""][1].lower()
    if named := [response for word, response in RESPONSES.items() if word in second]:
        return named[0]
    other = replace(function, response=PROBA)
    try:
        scores = simulation.scores(other)
    except MetricError:
        return PREDICT
    if not len(known := scores[~np.isnan(scores)]) or same(known, known[0]):
        return PREDICT
    if equivalent := simulation.equivalent(other, scores) or simulation.equivalent(other, -scores):
        return EITHER if equivalent.needs == "ranking" else PROBA
    if simulation.reads_only_the_order(other):
        return EITHER
    try:
        on_classes = simulation.scores(function)
    except MetricError:
        return PROBA
    if np.isnan(on_classes[1:-1]).all():  # as the logarithm of 0 is
        return PROBA
    if same(on_classes, scores) or simulation.only_counts(other):
        return PREDICT
    raise InputError(
        f"The metric {function.name} works on predicted classes and on probabilities, with other "
        "results. Say which it is meant for: name its second parameter y_class or y_proba, or "
        "give it through scikit-learn's make_scorer."
    )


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
