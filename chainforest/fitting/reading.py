"""From the source and options of `fit` to its experiment and its one data set."""

import os
from collections.abc import Callable
from dataclasses import asdict, replace
from numbers import Integral
from typing import Any

from chainforest.api import Place
from chainforest.data import Dataset, load_dataset
from chainforest.data.options import read_options
from chainforest.data.spelling import quoted
from chainforest.data.tables.roles import RoleError
from chainforest.data.tables.weights import given_weights
from chainforest.data.user_folds import is_splitter_or_pairs
from chainforest.errors import InputError
from chainforest.experiment import ROLES, Experiment
from chainforest.fitting.like import options_like, positive_like, with_its_columns
from chainforest.models.model import Model
from chainforest.sources import DATA_OPTIONS, Source, load_sources, resolve_experiment

# The columns of a model that new rows may lack.
_OPTIONAL_ROLES = {"--weights": "weights", "--fold-column": "fold_column"}


def read_source(
    source: Any,
    y: Any,
    given: dict[str, Any],
    like: Model | None,
    data_dir: Place | None,
    say: Callable[[str], None],
) -> tuple[Experiment, Source]:
    """`given` has the keywords of `fit`, and `like` fills in those that are None."""
    folds = given.pop("folds", None)
    options = _options(given, folds)
    if like:
        chosen = options_like(like, options, folds)
        experiment, loaded = _read_like(like, source, y, options, chosen, data_dir, say)
    else:
        experiment, loaded = _read(source, y, options, data_dir)
    loaded = loaded.with_folds(folds, experiment.seed)
    if (user_folds := loaded.data.folds) and folds is not None and not is_splitter_or_pairs(folds):
        raise user_folds.conflict("a number of folds")
    if user_folds and user_folds.tests_a_row_twice:
        raise InputError(
            f"The folds from {user_folds.origin} test some rows more than once, but a model is "
            "combined and scored on one prediction of each row. Give folds that share no test row, "
            "as KFold and GroupKFold do. run takes any."
        )
    return experiment, loaded


def _read_like(
    like: Model,
    source: Any,
    y: Any,
    options: dict[str, Any],
    chosen: dict[str, Any],
    data_dir: Place | None,
    say: Callable[[str], None],
) -> tuple[Experiment, Source]:
    """`options` are the user's, and `chosen` has the model's too."""
    if isinstance(source, Dataset):
        chosen |= {name: options.get(name) for name in (*DATA_OPTIONS, "read")}
    elif y is not None:
        chosen |= {"target": options["target"], "labels": options["labels"]}
    while True:
        try:
            experiment, loaded = _read(source, y, chosen, data_dir)
            break
        except RoleError as error:
            role = _OPTIONAL_ROLES.get(error.flag)
            if role is None or options[role] is not None:
                raise
            say(f"Warning: the model had {error.flag} {quoted(chosen[role])}, which the rows lack.")
            chosen[role] = None
    for flag, role in _OPTIONAL_ROLES.items():
        if options[role] is None and chosen[role] is not None:
            say(f"Using {flag} {quoted(chosen[role])}, as the model did.")
    was_weighted = like.provenance.get("reading", {}).get("is_weighted")
    if was_weighted and loaded.data.weights is None:
        say("Warning: the model learned from weights, but for the new one all rows count alike.")
    if not isinstance(source, Dataset):
        if y is None and loaded.data.target and chosen["target"] is chosen["labels"] is None:
            raise InputError(
                "The model's classes came without a column name, so --like cannot find them. "
                "Name their column with --target."
            )
        if mended := with_its_columns(like, chosen, loaded.data, say):
            del loaded
            experiment, loaded = _read(source, y, mended, data_dir)
    if experiment.positive is None:
        experiment = experiment.model_copy(update={"positive": positive_like(like, loaded.data)})
    return experiment, loaded


def _options(given: dict[str, Any], folds: Any) -> dict[str, Any]:
    """As `resolve_experiment` takes them."""
    names = (
        "methods",
        "metric",
        "costs",
        "threshold",
        "positive",
        "min_accuracy",
        "trials",
        "seed",
        "workers",
        "budget",
    )
    options = {name: given.pop(name, None) for name in (*names, *DATA_OPTIONS) if name != "test"}
    options["weights"] = given_weights(options["weights"], given.pop("sample_weight", None))
    if not (folds is None or is_splitter_or_pairs(folds)):
        if not isinstance(folds, Integral) or folds < 2:
            raise InputError(f"The folds must be 2 or more, a splitter, or pairs, not {folds!r}.")
        options["inner_folds"] = int(folds)
    read = asdict(read_options(given))
    return options | {"read": {name: value for name, value in read.items() if value is not None}}


def _read(
    source: Any, y: Any, options: dict[str, Any], data_dir: Place | None
) -> tuple[Experiment, Source]:
    is_named = isinstance(source, Dataset | str | os.PathLike)
    if is_named and y is not None:
        raise InputError("y goes with an array or a data frame. Name a file's column with target.")
    if is_named:
        experiment = resolve_experiment(source, options)
        if len(experiment.datasets) > 1:
            raise InputError(
                f"fit takes one data set, but {source} has {len(experiment.datasets)}."
            )
        [loaded] = load_sources(experiment, source, data_dir)
    else:
        reading = {name: options.get(name) for name in DATA_OPTIONS}
        data = load_dataset(source, y, **reading, data_dir=data_dir, **options["read"])
        experiment = resolve_experiment(data, options | dict.fromkeys([*reading, "read"]))
        kept = {name: v for name in ROLES if isinstance(v := reading[name], str)}
        entry = experiment.datasets[0].model_copy(update={**kept, "read": options["read"]})
        loaded = Source(entry, data)
    if loaded.data.train_rows:  # a model learns from the test rows too
        loaded = replace(loaded, data=replace(loaded.data, train_rows=None))
    return experiment, loaded
