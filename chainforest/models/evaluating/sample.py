"""The labelled rows, as each model reads them, with one truth for all the models."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from chainforest.data import Dataset, Feature, ReadOptions
from chainforest.data.columns.encoding.raw import without_raw
from chainforest.data.columns.parsing.tag_lists import tag_counts
from chainforest.data.columns.parsing.values import KnownWords, vocabulary, words
from chainforest.data.spelling import listed, quoted
from chainforest.data.splitter import Splitter
from chainforest.data.table import Table
from chainforest.data.tables import parts
from chainforest.data.tables.parts import Part
from chainforest.data.tables.renaming import renamed
from chainforest.data.tables.roles import Outcome
from chainforest.data.tables.tags import split_tags
from chainforest.data.tables.targets import read_outcome, unlabelled_rows
from chainforest.data.tables.time_order import time_ranks
from chainforest.data.tables.weights import WeightReader
from chainforest.errors import InputError, suggestion
from chainforest.models.predictor import Predictor
from chainforest.models.truth import chosen_column, find_truth, is_blank, recorded_columns

Models = Mapping[str, Predictor]
# The reader says this of a class or tag that is not known, in the words of a run.
_UNKNOWN = "occurs only in the test rows"


class View(NamedTuple):
    """The rows as one model reads them. `places` has each of its labels' number in the truth.

    That is -1 for a label that the rows have no column for.
    """

    X: Any
    features: tuple[Feature, ...]
    places: np.ndarray


@dataclass(frozen=True, eq=False)
class Sample:
    """`labels` are those of all the models, and then those that only the rows have.

    `rows` has each row's position in `table`, from 0.
    """

    table: Table
    rows: np.ndarray
    y: np.ndarray
    labels: tuple[str, ...]
    views: dict[str, View]
    groups: np.ndarray | None
    times: np.ndarray | None
    time_column: str | None
    warnings: list[str]
    weights: np.ndarray | None = None
    weights_column: str | None = None
    n_weightless: int = 0  # rows of `table` that were left out for their weight of 0

    def only(self, kept: np.ndarray) -> Self:
        if kept.all():
            return self
        chosen = np.flatnonzero(kept)
        views = {name: view._replace(X=view.X[chosen]) for name, view in self.views.items()}
        rows, y = self.rows[chosen], self.y[chosen]
        by_row = {"groups": self.groups, "times": self.times, "weights": self.weights}
        by_row = {name: None if v is None else v[chosen] for name, v in by_row.items()}
        return replace(self, rows=rows, y=y, views=views, **by_row)  # type: ignore[arg-type]

    @property
    def label_counts(self) -> np.ndarray:
        if self.y.ndim == 2:
            return self.y.sum(axis=0, dtype=np.int64)
        return np.bincount(self.y, minlength=len(self.labels))

    def units(self) -> np.ndarray | None:
        """As in a run, a code shared by the rows of a group, and by copies in the widest view."""
        views = (without_raw(view.X, view.features) for view in self.views.values())
        X, features = max(views, key=lambda view: len(view[1]))
        is_multi_label = self.y.ndim == 2
        kind: Any = "multi-label" if is_multi_label else "multi-class"
        data = Dataset("", kind, X, self.y, features, self.labels, groups=self.groups)
        return Splitter.of(data).units


def read_sample(
    models: Models,
    source: Any,
    y: Any,
    target: str | None,
    groups: Any,
    time: str | None,
    weights: Any,
    options: dict[str, Any],
) -> Sample:
    """Rows of weight 0 are left out. So are those without a label, unless the options refuse."""
    grouping, ordering = recorded_columns(models, "groups"), recorded_columns(models, "time")
    asked = (target, groups, time, *grouping, *ordering, *(m.target for m in models.values()))
    named = [name for name in asked if isinstance(name, str)]
    read = {  # unlike a row to predict, a blank line is no row
        name: model.reader.table(source, options, named, keeps_blank_rows=False)
        for name, model in models.items()
    }
    tables = {name: table for name, (table, _) in read.items()}
    if len({table.rows for table in tables.values()}) > 1:
        raise InputError("The models read different rows of the file. Give --header-row.")
    finder, part = _find_truth(models, tables, source, y, target)
    table, reading = read[finder]
    if is_blank(part, reading):
        column = part.outcome_table.title(part.outcome.columns[0])
        raise InputError(f"{table.source} has no value in {column}, so it cannot be scored.")
    _refuse_truth_as_feature(models, part)
    known, places = _shared_labels(models, finder, part, reading)
    kept = ~unlabelled_rows(part.outcome_table, part.outcome, reading, known)
    if reading.unlabelled == "refuse":
        kept[:] = True
    weights = chosen_column(weights, recorded_columns(models, "weights"), table)
    weight_reader = WeightReader(weights, source, reading)
    kept &= (has_weight := weight_reader.weighed(replace(table, warnings=[])).is_kept)
    if not kept.any():
        raise InputError(f"Every row of {table.source} lacks a label, so none can be scored.")
    truth, labels = _read_truth(part.outcome_table.only_rows(kept), part.outcome, reading, known)
    views, noted = {}, [w for w in part.outcome_table.warnings if _UNKNOWN not in w]
    for name, model in models.items():
        try:
            matrix = model.reader.matrix(tables[name].only_rows(kept), read[name][1])
        except InputError as error:
            raise InputError(f"For {name}: {error}") if len(models) > 1 else error from None
        views[name] = View(*matrix, places[name])
    labelled = table.only_rows(kept)
    groups, time = chosen_column(groups, grouping, table), chosen_column(time, ordering, table)
    codes, _ = parts.read_groups([labelled], groups, reading, source)
    times = None if time is None else time_ranks([labelled], str(time), reading)
    noted += [w for one in tables.values() for w in one.warnings if _UNKNOWN not in w]
    return Sample(
        table,
        np.flatnonzero(kept),
        truth,
        labels,
        views,
        groups=codes,
        times=times,
        time_column=time,
        warnings=noted,
        weights=weight_reader.of_rows(kept),
        weights_column=weight_reader.column,
        n_weightless=int((~has_weight).sum()),
    )


def _find_truth(
    models: Models, tables: Mapping[str, Table], source: Any, y: Any, target: str | None
) -> tuple[str, Part]:
    """The model whose target the rows have, and that target. One is enough for all the models."""
    found, errors = {}, []
    for name, model in models.items():
        try:
            # On a copy, as what one model misses is no matter if another finds it.
            table = replace(tables[name], warnings=[])
            if part := find_truth(model, table, source, y, target):
                found[name] = part
        except InputError as error:
            errors.append(error)
    if not found:
        raise errors[0] if errors else _no_truth(models, next(iter(tables.values())))
    (finder, part), *others = found.items()
    for name, other in others:
        is_same = (other.outcome.form == "labels") == (part.outcome.form == "labels")
        if is_same and part.outcome.form != "labels" and other.outcome != part.outcome:
            first, second = (p.outcome_table.cells(p.outcome.columns[0]) for p in (part, other))
            if not first.equals(second):
                raise InputError(
                    f"{finder} predicts {quoted(models[finder].target or '')} and {name} predicts "
                    f"{quoted(models[name].target or '')}, and {part.table.source} has both. Name "
                    "the true one with --target."
                )
    if part.outcome.form == "labels" and not part.outcome_table.is_anonymous:
        names = (label for model in models.values() for label in model.labels)
        further = (c for c in map(part.outcome_table.position, names) if c is not None)
        columns = list(dict.fromkeys([*part.outcome.columns, *further]))
        part = part._replace(outcome=Outcome("labels", columns))
    return finder, part


def _no_truth(models: Models, table: Table) -> InputError:
    model = next(iter(models.values()))
    wanted = list(dict.fromkeys(m.target for m in models.values() if m.target))
    if not wanted and model.kind == "multi-label":
        wanted = [label for label in model.labels if table.position(label) is None]
    spare = [name for name in table.names if name and name not in model.reader.names]
    guess = suggestion(wanted[0], spare) if wanted and spare else ""
    lacking = f"no column {listed(wanted)}" if wanted else "no column that the model predicts"
    noun = "classes" if model.kind == "multi-class" else "tags"
    return InputError(
        f"{table.source} has {lacking}, and rows without their target cannot be scored. "
        + (f"{guess} " if guess.endswith("?") else "")
        + f"Name the column of {noun} with --target{'' if table.path else ', or give y'}. For rows "
        "that have none, use predict."
    )


def _refuse_truth_as_feature(models: Models, part: Part) -> None:
    if part.table.headerless_width:  # whose names are only places
        return
    truth = {part.table.names[column] for column in part.outcome_columns_in_table}
    for name, model in models.items():
        if leaked := [feature for feature in model.reader.names if feature and feature in truth]:
            raise InputError(
                f"{name} takes {listed(leaked)} as a feature, so it cannot be scored on "
                "predicting that. Check --target, or leave that model out."
            )


def _shared_labels(
    models: Models, finder: str, part: Part, reading: ReadOptions
) -> tuple[tuple[str, ...], dict[str, np.ndarray]]:
    """Each label once, however the models spell it, and where each model's labels are."""
    labels = list(models[finder].labels)
    is_closed = part.outcome.form == "labels"
    if is_closed:
        labels += [part.outcome_table.names[c] for c in part.outcome.columns[len(labels) :]]
    places = {}
    for name, model in models.items():
        found = KnownWords(tuple(labels), reading).positions(model.labels)
        uses = np.bincount(found + 1)[found + 1]
        # 'a' and 'A' are two classes where one model has both.
        found[(uses > 1) & ~np.isin(model.labels, labels)] = -1
        if not is_closed:
            for number in np.flatnonzero(found < 0):
                found[number] = len(labels)
                labels.append(model.labels[number])
        places[name] = found
    return tuple(labels), places


def _read_truth(
    table: Table, outcome: Outcome, reading: ReadOptions, known: tuple[str, ...]
) -> tuple[np.ndarray, tuple[str, ...]]:
    """With the classes and tags that no model knows."""
    y, labels = read_outcome(table, outcome, reading, known)
    if outcome.form != "tags" or not any(_UNKNOWN in warning for warning in table.warnings):
        return y, labels
    values = words(table, outcome.columns[0], reading, known)
    tags = [renamed(cell, reading) for cell in split_tags(values, reading, is_training=False)]
    counts = tag_counts(tags, values.counts)
    places = KnownWords(known, reading).positions(list(counts))
    unknown = {tag: counts[tag] for tag, place in zip(counts, places, strict=True) if place < 0}
    return read_outcome(table, outcome, reading, known + vocabulary(values, reading, unknown))
