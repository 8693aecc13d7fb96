"""An evaluation in plain words."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from chainforest.core.deciding.forms import AtLeast
from chainforest.core.majority import majority_in_words
from chainforest.core.measures.choice import settings_in_words, stored_metric
from chainforest.core.measures.costs import least_cost
from chainforest.core.metrics import metric_advice
from chainforest.core.outputs import Outputs
from chainforest.core.statistics.comparison import PairedTest
from chainforest.core.statistics.estimate import ALPHA
from chainforest.core.target import Target
from chainforest.data.spelling import listed, quoted
from chainforest.models.evaluating.drift import Drift
from chainforest.models.evaluating.evaluation import Evaluation
from chainforest.models.evaluating.tables import other_weighting, promise_of, promised
from chainforest.models.metric_choice import trust_hint

MOST_RANGES, MOST_COLUMNS = 8, 10


def verdict(found: Evaluation) -> list[str]:
    """Who is ahead, by how much, and whether that is more than chance."""
    comparison, metric = found.comparison, found.metric
    leader, pairs = next(iter(comparison.fits)), comparison.paired_tests
    title = metric.title
    if metric.of_positive and found.truth.positive is not None:
        title += f" for class {quoted(found.scored.labels[found.truth.positive])}"
    standing = "is best, with" if comparison.has_winner else "leads, with"
    if not pairs or not pairs[0].lead:
        standing = "ties for first, with" if pairs else "has"
    score = number(comparison.score(leader)) + _interval(*comparison.interval(leader))
    rows = _rows(len(found.truth.y))
    if found.truth.weights is not None:
        column = found.scored.weights_column
        rows += f", weighted by {quoted(column)}" if column else ", weighted"
    lines = [f"{leader} {standing} {title} {score} on {rows}."]
    lines += [f"It is {_margin(pair, pair.rival, pair.adjusted_p)}." for pair in pairs]
    # The leader was picked after seeing the scores, so any of the models might have been tested.
    if pair := found.over_majority.get(leader):
        baseline = number(metric.score(found.truth, found.majority))
        margin = _margin(pair, "that", float(np.minimum(pair.p_value * len(found.models), 1)))
        does = majority_in_words(metric)
        lines.append(f"Majority, which {does}, scores {baseline}. {leader} is {margin}.")
    lines += [abstained.sentence(name) for name, abstained in found.abstained.items()]
    if found.scored is found.labelled and any(o.is_trained.any() for o in found.overlaps.values()):
        lines.append("This is no fair test: it includes rows that were trained on.")
    return lines


def notes(found: Evaluation) -> list[str]:
    """All else that bears on the scores."""
    parts = (_decisions, _promises, _left_out, _unknown_labels, _trained_rows, _drift, _method)
    return [line for part in parts for line in part(found)]


def number(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "-"
    return f"{value:.{5 if 1e-9 < abs(value) < 0.001 else 3}f}"


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"


def _interval(low: float | None, high: float | None) -> str:
    if low is None or high is None or math.isnan(low):
        return ""
    return f" (95% interval {number(low)} to {number(high)})"


def _margin(pair: PairedTest, rival: str, p_value: float) -> str:
    if not pair.lead:
        return f"level with {rival}"
    low, high = (pair.low, pair.high) if pair.lead > 0 else (-pair.high, -pair.low)
    side = "ahead of" if pair.lead > 0 else "behind"
    margin = f"{number(abs(pair.lead))} {side} {rival}{_interval(low, high)}"
    if math.isnan(p_value):
        return f"{margin}, but there is too little data for a test"
    # Rounded down, so that it never seems to contradict its verdict.
    evidence = "p < 0.001" if p_value < 0.001 else f"p = {math.floor(1000 * p_value) / 1000:.3f}"
    told = "which is more than chance" if p_value < ALPHA else "which may be chance"
    return f"{margin}, {told} ({evidence})"


def _decisions(found: Evaluation) -> Iterator[str]:
    """Costs that are given here score a model's decisions, and do not change them."""
    metric = found.metric
    yield from metric.advice
    yield from settings_in_words(metric, found.truth.kind == "multi-label")
    costs = metric.costs is not None
    for name, model in found.models.items():
        if not (costs or isinstance(model.decision, AtLeast)):
            continue
        rule = model.decision.describe(model.labels) if model.decision else "its method's own"
        said = f"The decisions scored for {name}: {rule}."
        has_rule = model.decision and not isinstance(model.decision, AtLeast)
        if costs and not (has_rule and model.metric_settings == metric.settings):
            said += " They were not chosen for these costs: fit --like with --costs does that."
            said += _by_least_cost(found, found.outputs[name])
        yield said


def _by_least_cost(found: Evaluation, outputs: Outputs) -> str:
    """Nothing is chosen on these rows, so the score is fair."""
    if outputs.probabilities is None or (costs := found.metric.costs) is None:
        return ""
    decided = Outputs(least_cost(costs, found.truth, None).apply(outputs))
    cost = number(found.metric.score(found.truth, decided))
    return f" Deciding by least expected cost, on its probabilities as they are, would cost {cost}."


def _promises(found: Evaluation) -> Iterator[str]:
    for name, model in found.models.items():
        promise, target = promise_of(model), Target(model.labels, model.kind == "multi-label")
        if not (
            promise and (metric := stored_metric(promise.metric, model.metric_settings, target))
        ):
            continue
        origin = "was promised" if model.expected else "had"
        said = f"{name} {origin} {metric.title} {number(promise.score)}"
        said += _interval(promise.low, promise.high) if model.expected else " in its run"
        if contrast := other_weighting(found, name):
            yield f"{said}. That score {contrast}."
            continue
        if not promised(found, name):
            flag = f"--metric {metric.name}"
            if metric.settings and metric.costs is None:
                hint = trust_hint(model)
                flag = f"your metric with --metric{hint and f'{hint},'}"
            if metric.name == found.metric.name:
                flag = "its own --positive" if metric.costs is None else "its own --costs"
            yield f"{said}. Give {flag} to compare that with today's."
            continue
        today, (low, high) = found.comparison.score(name), found.comparison.interval(name)
        said += f", and has {number(today)} now"
        # The margins of two independent samples add as squares.
        is_lower = today < promise.score
        here, there = (high, promise.low) if is_lower else (low, promise.high)
        margin = math.hypot(here - today, 0 if there is None else there - promise.score)
        if math.isnan(margin):
            yield f"{said}."
        elif abs(today - promise.score) <= margin:
            yield f"{said}: no further off than chance explains."
        else:
            side = "worse" if is_lower != metric.lower_is_better else "better"
            bar = "today's interval" if there is None else "chance"
            yield f"{said}: {side}, by more than {bar} explains."


def _left_out(found: Evaluation) -> Iterator[str]:
    table, rows = found.labelled.table, found.labelled.rows
    if len(left_out := np.setdiff1d(np.arange(table.rows), rows, assume_unique=True)):
        weightless = found.labelled.n_weightless
        causes = ["no label"] * (len(left_out) > weightless) + ["the weight 0"] * bool(weightless)
        yield (
            f"Left out for having {_either(causes)}: {len(left_out):,} of {_rows(table.rows)} "
            f"({_places(left_out)})."
        )


def _unknown_labels(found: Evaluation) -> Iterator[str]:
    sample, noun = found.scored, "tag" if found.truth.y.ndim == 2 else "class"
    for name, view in sample.views.items():
        if len(unknown := np.setdiff1d(np.flatnonzero(sample.label_counts), view.places)):
            y = sample.y
            rows = (y[:, unknown].any(axis=1) if y.ndim == 2 else np.isin(y, unknown)).sum()
            yield (
                f"{name} never saw the {noun} {listed([sample.labels[n] for n in unknown])}, which "
                f"counts as its mistake in {_rows(rows)}."
            )
        if absent := [found.models[name].labels[n] for n in np.flatnonzero(view.places < 0)]:
            yield f"{name} also predicts {listed(absent)}, which the rows lack. That is not scored."


def _trained_rows(found: Evaluation) -> Iterator[str]:
    sample, total = found.labelled, _rows(len(found.labelled.rows))
    for name, (is_equal, is_trained) in found.overlaps.items():
        if is_trained.any():
            places = _places(sample.rows[is_trained])
            yield f"{name} was trained on {is_trained.sum():,} of the {total}: {places}."
        if by_chance := (is_equal & ~is_trained).sum():
            yield (
                f"{by_chance:,} {'other' if is_trained.any() else 'of the'} rows equal a "
                f"training row of {name}. Its training rows repeat each other so often that this "
                "may be chance, so they count as new."
            )
    if left_out := len(sample.rows) - len(found.scored.rows):
        whose = "every model's score" if len(found.models) > 1 else "the score"
        yield f"Left out of {whose} as trained on: {_rows(left_out)}. --keep-trained keeps them."
    if clean := [name for name, overlap in found.overlaps.items() if not overlap.is_equal.any()]:
        yield f"No row is a training row of {_either(clean)}."
    if older := [name for name in found.models if name not in found.overlaps]:
        yield (
            f"There is no record of the rows that {_either(older)} was trained on. If some are "
            "here, they flatter it. Fit or export it again to have that checked."
        )


def _places(rows: np.ndarray) -> str:
    """As 'rows 1-40, 57', counted from 1."""
    runs = np.split(rows + 1, np.flatnonzero(np.diff(rows) > 1)[:MOST_RANGES] + 1)
    ranges = (f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:MOST_RANGES])
    more = f" and {len(runs[-1]):,} more" if len(runs) > MOST_RANGES else ""
    return f"row{'s' * (len(rows) > 1)} {', '.join(ranges)}{more}"


def _drift(found: Evaluation) -> Iterator[str]:
    alike: dict[Drift, list[str]] = defaultdict(list)
    for name, drift in found.drifts.items():
        alike[drift].append(name)
    for drift, names in alike.items():
        since = (
            "since training" if len(found.models) == 1 else f"since {_either(names)} was trained"
        )
        if drift.columns:
            yield f"Columns that have drifted {since}, worst first:"
            yield from (f"  {quoted(s.name)}: {s.change}" for s in drift.columns[:MOST_COLUMNS])
            if len(drift.columns) > MOST_COLUMNS:
                yield f"  and {listed([s.name for s in drift.columns[MOST_COLUMNS:]])}"
        else:
            yield f"No column shows drift {since}."
        if drift.labels:
            changes = "; ".join(shift.change for shift in drift.labels[:MOST_COLUMNS])
            yield f"The shares of what is predicted have changed: {changes}."
        if drift.later:
            yield f"The dates in {listed(drift.later)} are merely later, as those of new rows are."
    if older := [name for name in found.models if name not in found.drifts]:
        yield (
            f"There is no record of the training columns of {_either(older)}, so drift cannot be "
            "checked. Fit or export it again to have that."
        )


def _method(found: Evaluation) -> Iterator[str]:
    sample = found.scored
    if found.units is not None:
        noun = "sets of copies" if sample.groups is None else "groups"
        count = len(np.unique(found.units))
        yield f"Intervals and tests take the rows as {count:,} {noun}, and keep each together."
    if sample.times is not None:
        yield "Intervals and tests keep rows that are close in time together."
    if len(found.models) > 1:
        yield "The p-values allow for the number of models. Each interval holds for its pair alone."
    known = np.unique(np.concatenate([view.places for view in sample.views.values()]))
    sizes = sample.label_counts
    if sample.y.ndim == 1:
        sizes = np.bincount(sample.y, sample.weights, len(sample.labels))
    if advice := metric_advice(found.metric.name, sizes[known].tolist()):
        yield advice


def _either(names: Sequence[str]) -> str:
    return " or ".join(names)
