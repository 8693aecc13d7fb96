"""From a table's class, label, tag and group columns to arrays."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from chainforest.data import limits
from chainforest.data.columns.markers import LIST_TRUE_MISSING
from chainforest.data.columns.values import (
    Values,
    distinct_values,
    positions_in,
    unseen_words,
    vocabulary,
    words,
)
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import TRUTH, listed, loosely, quoted, read_number
from chainforest.data.table import Table
from chainforest.data.tables.roles import Outcome
from chainforest.data.tables.tags import indicator_rows, split_tags
from chainforest.errors import InputError

Names = tuple[str, ...]


def read_outcome(
    table: Table,
    outcome: Outcome,
    options: ReadOptions,
    known: Names | None = None,
    mended: Mapping[str, str] | None = None,
) -> tuple[np.ndarray, Names]:
    """y and the names of its labels or classes. For a test table, `known` is the training's."""
    if outcome.form == "class":
        return _classes(words(table, outcome.columns[0], options), options, known, mended or {})
    if outcome.form == "tags":
        return _tags(table, outcome.columns[0], options, known)
    _require_room(table, len(outcome.columns))
    y = np.empty((len(outcome.columns), table.rows), dtype=np.uint8)
    for index, column in enumerate(outcome.columns):
        y[index] = _label(table, column, is_alone=len(outcome.columns) == 1)
    names = (table.names[c] or f"label_{index + 1}" for index, c in enumerate(outcome.columns))
    return np.ascontiguousarray(y.T), known or tuple(names)


def read_groups(columns: Sequence[tuple[Table, int]], options: ReadOptions) -> np.ndarray:
    """One code per row of the tables, in order of first appearance."""
    codes: dict[str, int] = {}
    parts = []
    for table, column in columns:
        values = words(table, column, options)
        _require_present(values, "group")
        key = str.casefold if table.is_free_text and options.letter_case != "keep" else str
        lookup = [codes.setdefault(key(text), len(codes)) for text in values.texts]
        parts.append(np.array(lookup, dtype=np.int64)[values.index])
    return np.concatenate(parts)


def _classes(
    values: Values, options: ReadOptions, known: Names | None, mended: Mapping[str, str]
) -> tuple[np.ndarray, Names]:
    values = replace(values, texts=[mended.get(text, text) for text in values.texts])
    _require_present(values, "class")
    if known is None:
        classes = vocabulary(values, options)
        _require_classes(values.table, values.column, classes)
    else:
        classes = known + (unseen := unseen_words(known, values, options))
        if unseen:
            values.table.warnings.append(
                f"Class {listed(unseen)} occurs only in the test rows, so no method can predict it."
            )
    return positions_in(classes, values.texts, options)[values.index], classes


def _require_present(values: Values, noun: str) -> None:
    if not any(absent := [not text for text in values.texts]):
        return
    if written := distinct_values(values.table, values.column).first(absent):
        raise values.error(
            absent,
            f"{quoted(written)} stands for a missing {noun}. Fill it in or remove the row; if it "
            f"is a real {noun}, {LIST_TRUE_MISSING}",
        )
    raise values.error(absent, f"the {noun} is missing. Fill it in, or remove the row.")


def _require_classes(table: Table, column: int, classes: Names) -> None:
    place = f"{table.source}, {table.title(column)}"
    if len(classes) < 2:
        raise InputError(
            f"{place}: every row is of class {listed(classes)}, so there is nothing to "
            "learn. Add rows of another class, or name the class column with --target."
        )
    numbers = [read_number(name) for name in classes[:100]]
    has_fractions = all(numbers) and any(re.search(r"[.,]\d", name) for name in classes[:100])
    most = max(20 if has_fractions else table.rows // 2, 10)
    if len(classes) > min(most, limits.MAX_LABELS):
        raise InputError(
            f"{place}: {len(classes)} different values in {table.rows} rows are measurements or "
            "IDs, not classes. Name the class column with --target, or labels with --labels."
        )
    parts = Counter(part.strip() for name in classes for part in re.split("[;|,]", name))
    for name in classes:
        pieces = re.split("[;|,]", name)
        if len(pieces) > 1 and not read_number(name) and parts[pieces[0].strip()] > 1:
            table.warnings.append(
                f"Class {quoted(name)} looks like several tags. If it is, name "
                f"{table.title(column)} with --labels, not --target."
            )
            break


def _label(table: Table, column: int, *, is_alone: bool) -> np.ndarray:
    values = distinct_values(table, column)
    keys = [re.sub(r"(?<=\d),0+$", "", loosely(text)).replace("−", "-") for text in values.texts]
    wrong = np.array([key not in TRUTH for key in keys])
    if not wrong.any() and {"0", "-1"} <= set(keys):
        # Beside 0, some files write -1 for 'unknown' and others for 'true'.
        zero, minus = (np.array(keys) == key for key in ("0", "-1"))
        wrong = min(minus, zero, key=lambda chosen: values.counts[chosen].sum())
    if wrong.any():
        text = values.first(wrong)
        problem = f"{quoted(text)} is not one of a label's two values" if text else "it is empty"
        other = "use --target if it holds classes" if is_alone else "check --labels"
        raise values.error(
            wrong,
            f"{problem}. Every cell of a label column must be 0/1, true/false, yes/no or -1/1. "
            f"Correct the cell, or {other}.",
        )
    return np.array([TRUTH[key] for key in keys], dtype=np.uint8)[values.index]


def _tags(
    table: Table, column: int, options: ReadOptions, known: Names | None
) -> tuple[np.ndarray, Names]:
    values = words(table, column, options)
    written = distinct_values(table, column)
    unknown = [bool(raw) and not t for raw, t in zip(written.texts, values.texts, strict=True)]
    if any(unknown):
        raise values.error(
            unknown,
            f"{quoted(written.first(unknown))} stands for missing tags. Leave the cell empty if "
            f"the row has no tags, or remove the row; if it is a real tag, {LIST_TRUE_MISSING}",
        )
    tag_sets = split_tags(values, options, is_training=known is None)
    if vectors := _vectors(values, tag_sets, known):
        return vectors
    counts: Counter[str] = Counter()
    for tags, count in zip(tag_sets, values.counts.tolist(), strict=True):
        counts.update(dict.fromkeys(tags, count))
    names = known or vocabulary(values, options, counts)
    if not names:
        raise table.error(0, column, "no row has a tag. Check --labels.")
    _require_room(table, len(names))
    position = dict(zip(counts, positions_in(names, list(counts), options), strict=True))
    if unseen := sorted(tag for tag in counts if position[tag] < 0):
        table.warnings.append(
            f"Tag {listed(unseen)} occurs only in the test rows, and is left out of the scores."
        )
    y = np.zeros((len(tag_sets), len(names)), dtype=np.uint8)
    for index, tags in enumerate(tag_sets):
        y[index, [position[tag] for tag in tags if position[tag] >= 0]] = 1
    return y[values.index], names


def _vectors(
    values: Values, tag_sets: list[list[str]], known: Names | None
) -> tuple[np.ndarray, Names] | None:
    """Cells such as [1, 0, 0] hold one 0 or 1 for each label, and not the tags 0 and 1."""
    rows = indicator_rows(tag_sets)
    if known is None:
        has_repeats = any(len(set(row)) < len(row) for row in rows or ())
        if rows is None or not (has_repeats or min(map(len, rows)) > 1):
            return None
        width = int(np.bincount([len(row) for row in rows], values.counts).argmax())
        name = values.table.names[values.column] or "label"
        known = tuple(f"{name}.{index}" for index in range(width))
    elif rows is None or not all(name.endswith(f".{index}") for index, name in enumerate(known)):
        return None
    if any(wrong := [len(row) != len(known) for row in rows]):
        raise values.error(
            wrong,
            f"the cells hold a 0 or 1 for each label, but this one does not have {len(known)} "
            "of them. Correct it.",
        )
    _require_room(values.table, len(known))
    return np.array(rows, dtype=np.uint8)[values.index], known


def _require_room(table: Table, labels: int) -> None:
    if labels > limits.MAX_LABELS or labels * table.rows > limits.MAX_LABEL_CELLS:
        raise InputError(
            f"{table.source}: {labels:,} labels on {table.rows:,} rows are past the limit of "
            f"{limits.MAX_LABELS:,} labels and {limits.MAX_LABEL_CELLS:,} label cells. "
            "Check --labels, or keep only the commoner labels."
        )
