"""`--like`: the methods, settings and reading options that a saved model records."""

from collections.abc import Callable
from typing import Any

from sklearn.base import clone

from chainforest.api import Place
from chainforest.core.deciding.forms import AtLeast
from chainforest.core.measures.costs import COST
from chainforest.core.target import class_number
from chainforest.data import Dataset
from chainforest.data.dataset import Feature, TextFeature, embedder_of
from chainforest.data.options import as_list
from chainforest.data.spelling import listed, loosely, quoted
from chainforest.data.tables.roles import RoleError
from chainforest.data.user_folds import is_splitter_or_pairs
from chainforest.ensemble.model import Member
from chainforest.errors import InputError
from chainforest.experiment import ROLES, Experiment
from chainforest.fitting.reading import read_source
from chainforest.methods import rows_of_class
from chainforest.models.file.trust import is_ensemble
from chainforest.models.metric_choice import metric_source, trust_hint
from chainforest.models.model import Model
from chainforest.portable.prior import Prior
from chainforest.running.estimators.identity import to_json
from chainforest.running.plan.goals import has_two_classes
from chainforest.sources import DATA_OPTIONS, Source

SET_BY_A_FIT = ("random_state", "device", "text")
# The columns of a model that new rows may lack.
_OPTIONAL_ROLES = {"--weights": "weights", "--fold-column": "fold_column"}


def read_like(
    model: Model,
    source: Any,
    y: Any,
    given: dict[str, Any],
    folds: Any,
    data_dir: Place | None,
    say: Callable[[str], None],
) -> tuple[Experiment, Source]:
    """As `read_source`, with the model's options where the `given` ones are None."""
    chosen = _options(model, given, folds)
    if isinstance(source, Dataset):
        chosen |= {name: given.get(name) for name in (*DATA_OPTIONS, "read")}
    elif y is not None:
        chosen |= {"target": given["target"], "labels": given["labels"]}
    while True:
        try:
            experiment, loaded = read_source(source, y, chosen, data_dir)
            break
        except RoleError as error:
            role = _OPTIONAL_ROLES.get(error.flag)
            if role is None or given[role] is not None:
                raise
            say(f"Warning: the model had {error.flag} {quoted(chosen[role])}, which the rows lack.")
            chosen[role] = None
    for flag, role in _OPTIONAL_ROLES.items():
        if given[role] is None and chosen[role] is not None:
            say(f"Using {flag} {quoted(chosen[role])}, as the model did.")
    if model.is_weighted and loaded.data.weights is None:
        say("Warning: the model learned from weights, but for the new one all rows count alike.")
    if not isinstance(source, Dataset):
        if y is None and loaded.data.target and chosen["target"] is chosen["labels"] is None:
            raise InputError(
                "The model's classes came without a column name, so --like cannot find them. "
                "Name their column with --target."
            )
        if mended := _with_its_columns(model, chosen, loaded.data, say):
            del loaded
            experiment, loaded = read_source(source, y, mended, data_dir)
    is_new_goal = any(given[name] is not None for name in ("metric", "costs"))
    rule = model.decision if isinstance(model.decision, AtLeast) and not is_new_goal else None
    decisions = _positive_and_threshold(model, rule, experiment, loaded.data, say)
    return experiment.model_copy(update=decisions), loaded


def _options(model: Model, given: dict[str, Any], folds: Any) -> dict[str, Any]:
    """`given`, with the model's in place of what it lacks. `read` holds the reading options."""
    recorded = dict(model.provenance.get("reading", {}))
    read = model.conventions.options | recorded.pop("read", {})
    if embedder := embedder_of(model.encoder.features):
        read |= {"embeddings": embedder.source, "embedding_prompt": embedder.prompt}
    options = {**recorded, "methods": _methods(model), "min_accuracy": model.min_accuracy}
    if given["costs"] is None and (
        given["metric"] is None or given["metric"] == model.metric == COST
    ):
        options |= _metric(model)
    if given["target"] is None and given["labels"] is None:
        if model.kind == "multi-class":
            options["target"] = model.target
        elif model.target or not model.conventions.headerless_width:
            options["labels"] = [model.target] if model.target else list(model.labels)
        else:
            options["labels"] = model.conventions.headerless_outcome
    chosen = {name: options.get(name) if value is None else value for name, value in given.items()}
    # Each is a way to split, so one that is given anew replaces the model's.
    if given["time"] or folds is not None:
        chosen["fold_column"] = given["fold_column"]
    if given["fold_column"] or is_splitter_or_pairs(folds):
        chosen["time"] = given["time"]
    for name in ROLES:
        if isinstance(chosen[name], str):
            chosen[name] = chosen[name] or None  # '' does without the model's
    return chosen | {"read": read | given["read"]}


def _metric(model: Model) -> dict[str, Any]:
    if (entries := model.metric_settings.get("costs")) is not None:
        # An empty mapping would ask for no costs, so one right answer's 0 stands in.
        first = "0" if model.kind == "multi-label" else model.labels[0]
        costs = {(truth, said): cost for truth, said, cost in entries}
        return {"costs": costs or {(first, first): 0}}
    if (source := metric_source(model)) is None and model.metric_settings:
        raise InputError(
            f"The model was fitted for your metric {model.metric}, whose code it does not hold. "
            f"Give that with --metric{trust_hint(model)}."
        )
    return {"metric": source}


def _positive_and_threshold(
    model: Model,
    rule: AtLeast | None,
    experiment: Experiment,
    data: Dataset,
    say: Callable[[str], None],
) -> dict[str, Any]:
    """The model's, unless the new rows lack that class or bring a third."""
    asked, positive = experiment.positive, model.labels[rule.positive] if rule else model.positive
    number = None
    if positive is not None and has_two_classes(data):
        number = class_number(positive, data.labels)
    found = {"positive": positive} if asked is None and number is not None else {}
    if not rule or experiment.threshold is not None:
        return found
    saved = f"threshold of {rule.threshold:g} is for {quoted(str(positive))}"
    if number is None:
        say(f"Warning: the model's {saved}, as one of two classes, so the new one has none.")
        return found
    if asked is not None and class_number(asked, data.labels) == 1 - number:
        raise InputError(
            f"The model's {saved}. With --positive {asked}, give a --threshold for that class, or "
            "a --metric to decide by."
        )
    return found | {"threshold": rule.threshold}


def _with_its_columns(
    model: Model, options: dict[str, Any], data: Dataset, say: Callable[[str], None]
) -> dict[str, Any] | None:
    """The options that read the model's columns as it does, or None if `data` has those already."""
    known = _columns(model.conventions.without_parts(model.encoder.features))
    found = _columns(data.conventions.without_parts(data.features))
    if lost := [feature.name for key, feature in known.items() if key not in found]:
        say(f"Warning: the model reads {listed(lost)}, which the new one will lack.")
    changes: dict[str, Any] = {}
    extra = [feature.name for key, feature in found.items() if key not in known]
    if extra and len(extra) < len(found):
        say(f"Leaving out {listed(extra)}, which the model does not read.")
        changes["drop"] = [*as_list(options["drop"] or ()), *extra]
    coded = [
        feature.name
        for key, feature in found.items()
        if feature.categories is None and key in known and known[key].categories
        if not isinstance(known[key], TextFeature)
    ]
    if coded and not {"categorical", "numeric"} & options["read"].keys():
        changes["read"] = options["read"] | {"categorical": coded}
    return options | changes if changes else None


def _columns(features: Any) -> dict[str, Feature]:
    return {loosely(feature.name): feature for feature in features if feature.name}


def _methods(model: Model) -> list[dict[str, Any]]:
    if not is_ensemble(model.estimator):
        return [_entry(Member(model.method, model.encoder.forms[0], model.estimator), model.kind)]
    members = [_entry(member, model.kind) for member in model.estimator.members]
    whole = {"method": "ensemble", "name": model.method, "params": {"prune": False}}
    return [*members, whole | {"members": [member["name"] for member in members]}]


def _entry(member: Member, kind: str) -> dict[str, Any]:
    """A fitted estimator still has its parameters, whether they were given or tuned."""
    estimator, name = member.estimator, member.name
    if isinstance(estimator, Prior) or name == "majority":
        return {"method": "majority", "name": name}
    if not (rows := [row for row in rows_of_class(type(estimator)) if row.kind == kind]):
        return {"method": clone(estimator), "name": name, "input": member.form}
    row = next((row for row in rows if row.name == name), rows[0])
    usual = type(estimator)(**row.params).get_params(deep=False)
    params = {
        key: value
        for key, default in usual.items()
        if key not in SET_BY_A_FIT
        and to_json(value := getattr(estimator, key, default)) != to_json(default)
    }
    form = None if member.form in (row.input, row.text_input) else member.form
    return {"method": row.name, "name": name, "params": params, "input": form}
