"""From the source and options of `fit` to its experiment and its one data set."""

import os
from dataclasses import replace
from numbers import Integral
from typing import Any

from chainforest.api import Place
from chainforest.data import Dataset, load_dataset
from chainforest.data.options import all_but, stated_options
from chainforest.data.tables.weights import given_weights
from chainforest.data.user_folds import is_splitter_or_pairs
from chainforest.errors import InputError
from chainforest.experiment import ROLES, Experiment
from chainforest.sources import DATA_OPTIONS, Source, load_sources, resolve_experiment


def fit_options(given: dict[str, Any], folds: Any, reading: dict[str, Any]) -> dict[str, Any]:
    """The keywords of `fit`, as `resolve_experiment` takes them."""
    options = all_but(given, "sample_weight")
    options["weights"] = given_weights(given.get("weights"), given.get("sample_weight"))
    if not (folds is None or is_splitter_or_pairs(folds)):
        if not isinstance(folds, Integral) or folds < 2:
            raise InputError(f"The folds must be 2 or more, a splitter, or pairs, not {folds!r}.")
        options["inner_folds"] = int(folds)
    return options | {"read": stated_options(reading)}


def read_source(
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


def with_user_folds(source: Source, folds: Any, seed: int) -> Source:
    source = source.with_folds(folds, seed)
    if not (user_folds := source.data.folds):
        return source
    if isinstance(folds, Integral):
        raise user_folds.conflict("a number of folds")
    if user_folds.tests_a_row_twice:
        raise InputError(
            f"The folds from {user_folds.origin} test some rows more than once, but a model is "
            "combined and scored on one prediction of each row. Give folds that share no test row, "
            "as KFold and GroupKFold do. run takes any."
        )
    return source
