"""Warnings about data that loads, but would make the scores mislead."""

import re
import shlex
from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy import sparse

from chainforest.data.columns.target_copies import find_copies
from chainforest.data.conventions import Conventions, key_of
from chainforest.data.dataset import Dataset, Feature, TextFeature
from chainforest.data.limits import MAX_ONE_HOT
from chainforest.data.spelling import listed, quoted

_RARE = 5
_MOST_COPIES = 20
_SAMPLE_ROWS = 2000
_ID_NAME = re.compile(r"(^| )(id|uuid|guid)$|^id |^(index|idx|row|row (no|number)|unnamed 0)$")
_TIME_NAME = re.compile(r"(^| )(timestamp|time stamp|datetime|date)( |$)|^time$|ed at$")
_DATE = re.compile(r"\d\d?([-/.])\d\d?\1\d\d")
_AMOUNT = re.compile(r"[-+]?\d[\d.,]* ?[^\d\s]{1,6}")


def find_warnings(dataset: Dataset) -> list[str]:
    outcome = _constant_labels if dataset.kind == "multi-label" else _rare_classes
    return [
        *_suspect_features(dataset),
        *_copies_of_the_target(dataset),
        *outcome(dataset),
        *_duplicate_rows(dataset),
        *_shared_groups(dataset),
    ]


def _suspect_features(dataset: Dataset) -> Iterator[str]:
    X = dataset.X[: min(_SAMPLE_ROWS, dataset.train_rows or _SAMPLE_ROWS)]
    if sparse.issparse(X):
        # An ID is not zero in most rows, unlike a count of the word 'id'.
        columns = np.flatnonzero(np.bincount(X.indices) > 0.9 * X.shape[0])
        X = X[:, columns].toarray()
    else:
        columns = np.arange(X.shape[1])
    conventions, empty = dataset.conventions, []
    width = len(conventions.without_parts(dataset.features))
    for column, values in zip(columns.tolist(), X.T, strict=True):
        if column >= width:
            break
        feature = dataset.features[column]
        name = feature.name or str(column + 1)
        if np.isnan(values).all():
            if sparse.issparse(dataset.X) or np.isnan(dataset.X[:, column]).all():
                empty.append(name)
        elif problem := _problem(feature, values, key_of(feature.name, column), conventions):
            argument = name if re.fullmatch(r"[\w.-]+", name) else quoted(name)
            remedy = f"leave it out with --drop {argument}" if feature.name else "leave it out"
            yield f"Column {quoted(name)} {problem} If it is no real feature, {remedy}."
    if empty:
        yield f"Column {listed(empty)} has no values. Leave it out with --drop."


def _problem(
    feature: Feature, values: np.ndarray, key: str, conventions: Conventions
) -> str | None:
    categories = feature.categories
    if isinstance(feature, TextFeature) or (categories is not None and len(categories) <= 2):
        return None
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", feature.name)).lower()
    is_time = "looks like a time, from which a method can learn when a row was recorded."
    is_id = "looks like an ID, from which a method can learn the order of the rows."
    if _TIME_NAME.search(words) or _ID_NAME.search(words):
        if len(np.unique(values)) <= 2:
            return None
        return is_time if _TIME_NAME.search(words) else is_id
    if key in conventions.dates:
        is_sorted = len(values) >= 20 and values[-1] > values[0] and (np.diff(values) >= 0).all()
        return is_time if is_sorted else None
    if key in conventions.durations:
        return None
    if categories is None:
        is_counter = len(values) >= 20 and values[1] > values[0] and (np.diff(values) > 0).all()
        return is_id if is_counter and (values % 1 == 0).all() else None
    if all(_DATE.fullmatch(category) for category in categories[:20]):
        example = quoted(categories[0])
        return f"is read as categories. If values such as {example} are dates, name it in --dates."
    if len(categories) > 10 and all(_AMOUNT.fullmatch(category) for category in categories[:20]):
        return f"holds values such as {quoted(categories[0])}, which are read as categories."
    if len(values) > 20 and len(np.unique(values)) > 0.9 * len(values):
        return "looks like an ID: nearly every row has its own value. If it is text, use --text."
    if len(categories) > MAX_ONE_HOT:
        return f"has {len(categories)} categories, and at most {MAX_ONE_HOT} of them are used."
    return None


def _copies_of_the_target(dataset: Dataset) -> Iterator[str]:
    names = [feature.name for feature in dataset.features]
    for part, labels in islice(find_copies(dataset), _MOST_COPIES):
        column = dataset.conventions.source_columns(names)[part]
        name = names[column]
        given = "the target"
        if dataset.kind == "multi-label":
            given = f"the label {listed([dataset.labels[label] for label in labels])}"
        remedy = f" with --drop {shlex.quote(name)}" if name else ""
        yield (
            f"Column {quoted(name or str(column + 1))} gives {given} away, so the scores will be "
            f"too good. Unless new rows will have it, leave it out{remedy}."
        )


def _rare_classes(dataset: Dataset) -> Iterator[str]:
    counts = np.bincount(dataset.y[: dataset.train_rows])
    rare = np.flatnonzero((counts > 0) & (counts < _RARE))
    rows = "training row" if dataset.train_rows else "row"
    advice = "too few to learn or to score. Check the spelling, or add rows."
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


def _duplicate_rows(dataset: Dataset) -> Iterator[str]:
    rng = np.random.default_rng(0)
    y = dataset.y.reshape(len(dataset.y), -1)
    hashes = _row_hashes(dataset.X, rng) + _row_hashes(y, rng)
    if (cut := dataset.train_rows) is not None:
        if count := np.isin(hashes[cut:], hashes[:cut]).sum():
            subject = "One test row repeats" if count == 1 else f"{count} test rows repeat"
            yield f"{subject} a training row, which flatters every method's scores."
        return
    count = _repeats(hashes)
    if count and dataset.groups is not None:
        # Copies within one group stay on one side of every split.
        count -= _repeats(hashes + _row_hashes(dataset.groups[:, None], rng))
    if count:
        subject = "One row repeats" if count == 1 else f"{count} rows repeat"
        yield (
            f"{subject} an earlier row. Copies on both sides of a split flatter the scores: "
            "remove them, or keep them together with --groups."
        )


def _repeats(hashes: np.ndarray) -> int:
    ordered = np.sort(hashes)
    return int((ordered[1:] == ordered[:-1]).sum())


def _row_hashes(matrix: np.ndarray | sparse.csr_array, rng: np.random.Generator) -> np.ndarray:
    """A random linear form of each row's bits, modulo 2**64."""
    weights = np.frombuffer(rng.bytes(8 * matrix.shape[1]), dtype=np.uint64) | 1
    if not isinstance(matrix, np.ndarray):
        terms = matrix.data.view(np.uint32) * weights[matrix.indices]
        return np.diff(np.insert(np.cumsum(terms), 0, 0)[matrix.indptr])
    return np.einsum("ij,j->i", matrix.view(f"u{matrix.itemsize}"), weights)


def _shared_groups(dataset: Dataset) -> Iterator[str]:
    groups, cut = dataset.groups, dataset.train_rows
    if groups is None or cut is None:
        return
    if count := len(np.intersect1d(groups[:cut], groups[cut:])):
        yield (
            f"The training and the test rows share {count} of their groups. "
            "To keep groups apart, split anew with --folds or --holdout."
        )
