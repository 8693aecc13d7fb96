"""Warnings about data that loads, but would make the scores mislead."""

import re
import shlex
from collections.abc import Container, Iterator

import numpy as np
from scipy import sparse

from chainforest.data.conventions import Conventions, key_of
from chainforest.data.dataset import Dataset, Feature, TextFeature
from chainforest.data.diagnostics.copies import copies_in
from chainforest.data.diagnostics.identifiers import AMOUNT
from chainforest.data.limits import MAX_ONE_HOT
from chainforest.data.spelling import listed, loosely, quoted
from chainforest.data.tables.time_order import is_named_as_time, trend

_RARE = 5
_UNEVEN_WEIGHTS = 0.05  # the effective share of the rows
_SAMPLE_ROWS = 2000
_SERIALS = (10_000, 73_051)  # days, as a spreadsheet counts the years 1927 to 2099
_DATE = re.compile(r"\d\d?([-/.])\d\d?\1\d\d")


def find_warnings(dataset: Dataset, ids: Container[int] = ()) -> list[str]:
    """`ids` are the columns that are known to be IDs."""
    outcome = _constant_labels if dataset.kind == "multi-label" else _rare_classes
    return [*_suspect_features(dataset, ids), *outcome(dataset), *_uneven_weights(dataset)]


def _uneven_weights(dataset: Dataset) -> Iterator[str]:
    weights, effective = dataset.weights, dataset.effective_rows
    if weights is not None and effective < _UNEVEN_WEIGHTS * len(weights):
        yield (
            f"A few rows hold most of the weight, so the {len(weights):,} rows count as about "
            f"{effective:,.0f}. The largest weight is {weights.max():g} and the median is "
            f"{np.median(weights):g}. If that is not meant, correct or cap the largest."
        )


def _suspect_features(dataset: Dataset, ids: Container[int]) -> Iterator[str]:
    X = dataset.X[: min(_SAMPLE_ROWS, dataset.train_rows or _SAMPLE_ROWS)]
    if sparse.issparse(X):
        # An ID is not zero in most rows, unlike a count of the word 'id'.
        columns = np.flatnonzero(np.bincount(X.indices) > 0.9 * X.shape[0])
        X = X[:, columns].toarray()
    else:
        columns = np.arange(X.shape[1])
    conventions, timed = dataset.conventions, loosely(dataset.time_column or "")
    width = len(conventions.without_parts(dataset.features))
    for column, values in zip(columns[columns < width].tolist(), X.T, strict=False):
        feature = dataset.features[column]
        name = feature.name or str(column + 1)
        if np.isnan(values).all() or column in ids or timed == loosely(name):
            continue
        if problem := _problem(feature, values, key_of(feature.name, column), conventions):
            argument = shlex.quote(name)
            remedy = f"leave it out with --drop {argument}" if feature.name else "leave it out"
            yield f"Column {quoted(name)} {problem} If it is no real feature, {remedy}."
    empty = set(conventions.empty)
    named = enumerate(feature.name for feature in dataset.features) if empty else ()
    if names := [name or str(i + 1) for i, name in named if key_of(name, i) in empty]:
        yield f"Column {listed(names)} has no values. Leave it out with --drop."


def _problem(
    feature: Feature, values: np.ndarray, key: str, conventions: Conventions
) -> str | None:
    categories = feature.categories
    if isinstance(feature, TextFeature) or (categories is not None and len(categories) <= 2):
        return None
    is_time = (
        "looks like the time of recording. If rows close in time are alike, random splits flatter "
        f"the scores, and --time {shlex.quote(feature.name)} tests on later rows."
    )
    is_id = "looks like an ID, from which a method can learn the order of the rows."
    if categories is None and is_named_as_time(feature.name) and loosely(feature.name) != "year":
        if np.nanmin(values) >= _SERIALS[0] and np.nanmax(values) < _SERIALS[1]:
            is_time += " Its numbers may be a spreadsheet's dates, which --dates reads as such."
        return is_time if len(np.unique(values)) > 2 else None
    if key in conventions.dates:
        return is_time if len(values) >= 20 and abs(trend(values)) > 0.99 else None
    if key in conventions.durations:
        return None
    if categories is None:
        is_counter = len(values) >= 20 and values[1] > values[0] and (np.diff(values) > 0).all()
        return is_id if is_counter and (values % 1 == 0).all() else None
    if all(_DATE.fullmatch(category) for category in categories[:20]):
        example = quoted(categories[0])
        return f"is read as categories. If values such as {example} are dates, name it in --dates."
    if len(categories) > 10 and all(AMOUNT.fullmatch(category) for category in categories[:20]):
        return f"holds values such as {quoted(categories[0])}, which are read as categories."
    if len(categories) > MAX_ONE_HOT:
        return f"has {len(categories)} categories, and at most {MAX_ONE_HOT} of them are used."
    return None


def _rare_classes(dataset: Dataset) -> Iterator[str]:
    y = dataset.y[: dataset.train_rows]
    counts = all_counts = np.bincount(y)
    if (copies := copies_in(dataset)) is not None:
        counts = np.bincount(np.unique(copies[: len(y)] * len(counts) + y) % len(counts))
    rare = np.flatnonzero((counts > 0) & (counts < _RARE))
    rows = "training row" if dataset.train_rows else "row"
    advice = "too few to learn or to score. Check the spelling, or add rows."
    if (counts < all_counts)[rare].any():
        advice = f"copies aside, {advice}"
    if len(rare) > 3:
        names = [dataset.labels[code] for code in rare]
        yield f"Classes {listed(names)} have fewer than {_RARE} {rows}s each, {advice}"
        return
    for code in rare:
        amount = f"one {rows}" if counts[code] == 1 else f"{counts[code]} {rows}s"
        yield f"Class {quoted(dataset.labels[code])} has {amount}, {advice}"


def _constant_labels(dataset: Dataset) -> Iterator[str]:
    y = dataset.y[: dataset.train_rows]
    rows = "training row" if dataset.train_rows else "row"
    for value, constant in enumerate([y.max(axis=0) == 0, y.min(axis=0) == 1]):
        if names := [dataset.labels[index] for index in np.flatnonzero(constant)]:
            subject = f"Labels {listed(names)} are" if names[1:] else f"Label {listed(names)} is"
            yield f"{subject} {value} in every {rows}, so every method predicts {value}."
