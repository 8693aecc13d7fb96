"""From a table's class, label, tag and group columns to arrays."""

import re
from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from chainforest.data import limits
from chainforest.data.columns.parsing.markers import LIST_TRUE_MISSING
from chainforest.data.columns.parsing.tag_lists import tag_counts, tag_indicators
from chainforest.data.columns.parsing.values import (
    KnownWords,
    Values,
    chosen_words,
    distinct_values,
    vocabulary,
    words,
)
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import TRUTH, listed, loosely, quoted, read_number
from chainforest.data.table import Table
from chainforest.data.tables.renaming import renamed, require_shared_names
from chainforest.data.tables.roles import Outcome, nominal_advice, one_target_flags
from chainforest.data.tables.tags import split_tags
from chainforest.errors import InputError

Names = tuple[str, ...]

_IN_FULL = {"t": "true", "f": "false", "y": "yes", "n": "no", "+1": "1"}
_BITS = {"0": 0, "0.": 0, "false": 0, "1": 1, "1.": 1, "true": 1}
_AS_TAGS = "If it holds tags, add --tag-separator ';'."


def read_outcome(
    table: Table,
    outcome: Outcome,
    options: ReadOptions,
    known: Names | None = None,
    mended: Mapping[str, str] | None = None,
) -> tuple[np.ndarray, Names]:
    """y and the names of its labels or classes. For a test table, `known` is the training's."""
    advice = partial(_unlabelled_advice, table, outcome, options)
    if outcome.form == "class":
        values = words(table, outcome.columns[0], options, known or ())
        _require_present(values, "class", advice)
        return _classes(values, options, known, mended or {})
    if outcome.form == "tags":
        return _tags(table, outcome.columns[0], options, known, advice)
    _require_room(table, len(outcome.columns))
    y = np.empty((len(outcome.columns), table.rows), dtype=np.uint8)
    for index, column in enumerate(outcome.columns):
        y[index] = _label(table, column, outcome, options)
    names = (table.names[c] or f"label_{index + 1}" for index, c in enumerate(outcome.columns))
    return np.ascontiguousarray(y.T), known or tuple(names)


def read_codes(
    columns: Sequence[tuple[Table, int]], options: ReadOptions, noun: str
) -> tuple[np.ndarray, Names]:
    """One code per row of the tables, in order of first appearance, and each code's name."""
    codes: dict[str, int] = {}
    names: dict[int, str] = {}
    parts = []
    for table, column in columns:
        values = words(table, column, options)
        _require_present(values, noun, lambda: "Fill it in, or remove the row.")
        key = str.casefold if table.is_free_text and options.letter_case != "keep" else str
        lookup = [codes.setdefault(key(text), len(codes)) for text in values.texts]
        for code, text in zip(lookup, values.texts, strict=True):
            names.setdefault(code, text)
        parts.append(np.array(lookup, dtype=np.int64)[values.index])
    return np.concatenate(parts), tuple(names.values())


def unlabelled_rows(
    table: Table, outcome: Outcome, options: ReadOptions, known: Container[str] = ()
) -> np.ndarray:
    """One missing label is enough. An empty cell of tags is not missing: it has no tags."""
    unlabelled = np.zeros(table.rows, dtype=bool)
    for column in outcome.columns:
        values = words(table, column, options, known)
        is_missing = ~values.is_present
        if outcome.form == "tags":
            is_missing &= distinct_values(table, column).is_present
        unlabelled |= is_missing[values.index]
    return unlabelled


def _unlabelled_advice(table: Table, outcome: Outcome, options: ReadOptions) -> str:
    count = unlabelled_rows(table, outcome, options).sum()
    verb, them = ("is", "it") if count == 1 else ("are", "them")
    return (
        f"{count:,} of {table.rows:,} rows {verb} unlabelled. Fill {them} in, or leave {them} out "
        "with --unlabelled drop."
    )


def _classes(
    values: Values, options: ReadOptions, known: Names | None, mended: Mapping[str, str]
) -> tuple[np.ndarray, Names]:
    values = replace(values, texts=renamed((mended.get(t, t) for t in values.texts), options))
    if known is None:
        classes = vocabulary(values, options)
        _require_classes(values.table, values.column, classes)
    else:
        met = KnownWords(known, options).positions(values.texts)
        classes = known + (unseen := chosen_words(values, met < 0, options))
        require_shared_names(values, "class", known, unseen, met[met >= 0])
        if unseen:
            values.table.warnings.append(
                f"Class {listed(unseen)} occurs only in the test rows, so no method can predict it."
            )
    return KnownWords(classes, options).positions(values.texts)[values.index], classes


def _require_present(values: Values, noun: str, advice: Callable[[], str]) -> None:
    if not (absent := ~values.is_present).any():
        return
    if written := distinct_values(values.table, values.column).first(absent):
        raise values.error(
            absent,
            f"{quoted(written)} stands for a missing {noun}. {advice()} If it is a real {noun}, "
            f"{LIST_TRUE_MISSING}",
        )
    raise values.error(absent, f"the {noun} is missing. {advice()}")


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
            + nominal_advice(table, column)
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


def _label(table: Table, column: int, outcome: Outcome, options: ReadOptions) -> np.ndarray:
    values = distinct_values(table, column)
    keys = [re.sub(r"(?<=\d),0+$", "", loosely(text)).replace("−", "-") for text in values.texts]
    wrong = np.array([key not in TRUTH for key in keys])
    if not wrong.any() and {"0", "-1"} <= set(keys):
        # Beside 0, some files write -1 for 'unknown' and others for 'true'.
        zero, minus = (np.array(keys) == key for key in ("0", "-1"))
        wrong = min(minus, zero, key=lambda chosen: values.counts[chosen].sum())
    if wrong.any():
        raise _label_error(values, wrong, outcome, options)
    if len({_IN_FULL.get(key, key) for key in keys}) > 2:
        tags = f" {_AS_TAGS}" if len(outcome.columns) == 1 else ""
        values.warn(f"{listed(sorted(set(values.texts)))} were all read as yes or no.{tags}")
    return np.array([TRUTH[key] for key in keys], dtype=np.uint8)[values.index]


def _label_error(
    values: Values, wrong: np.ndarray, outcome: Outcome, options: ReadOptions
) -> InputError:
    table, text = values.table, values.first(wrong)
    is_missing = ~words(table, values.column, options).is_present
    if len(outcome.columns) > 1 and _holds_classes(table, values.column, options):
        targets = [c for c in outcome.columns if _holds_classes(table, c, options)]
        names = listed([table.names[c] or str(c + 1) for c in targets])
        subject = f"the targets {names} have" if targets[1:] else f"the target {names} has"
        return values.error(
            wrong,
            f"{subject} more than two values, such as {listed(sorted(set(values.texts) - {''}))}, "
            "but a label is yes or no. Run one target at a time, as in "
            f"{one_target_flags(table, values.column, outcome.columns)}, or check --labels.",
        )
    problem = f"{quoted(text)} is not one of a label's two values" if text else "it is empty"
    if is_missing[values.texts.index(text)]:
        remedy = _unlabelled_advice(table, outcome, options)
    else:
        remedy = "Correct the cell, or check --labels."
    if len(outcome.columns) == 1:
        remedy += f" If the column holds classes, use --target. {_AS_TAGS}"
    return values.error(
        wrong,
        f"{problem}. Every cell of a label column must be 0/1, true/false, yes/no or -1/1. "
        + remedy,
    )


def _holds_classes(table: Table, column: int, options: ReadOptions) -> bool:
    """Whether a column has more than two values, and not through a slip."""
    values = words(table, column, options)
    if column in table.declared:
        return len(table.declared[column]) > 2
    counts: Counter[int | str] = Counter()
    for text, count in zip(values.texts, values.counts.tolist(), strict=True):
        counts[TRUTH.get(loosely(text), loosely(text))] += count
    del counts[""]
    return sum(sorted(counts.values())[:-2]) > max(1, table.rows / 50)


def _tags(
    table: Table, column: int, options: ReadOptions, known: Names | None, advice: Callable[[], str]
) -> tuple[np.ndarray, Names]:
    values = words(table, column, options, known or ())
    written = distinct_values(table, column)
    if (unknown := written.is_present & ~values.is_present).any():
        raise values.error(
            unknown,
            f"{quoted(written.first(unknown))} stands for missing tags. Leave the cell empty if "
            f"the row has no tags. {advice()} If it is a real tag, {LIST_TRUE_MISSING}",
        )
    tag_sets = split_tags(values, options, is_training=known is None)
    if vectors := _vectors(values, tag_sets, known):
        return vectors
    tag_sets = [renamed(tags, options) for tags in tag_sets]
    names = known or vocabulary(values, options, tag_counts(tag_sets, values.counts))
    if not names:
        raise table.error(0, column, "no row has a tag. Check --labels.")
    _require_room(table, len(names))
    y, unseen = tag_indicators(tag_sets, KnownWords(names, options))
    if unseen := sorted(unseen):
        require_shared_names(values, "tag", names, unseen, np.flatnonzero(y.any(axis=0)))
        table.warnings.append(
            f"Tag {listed(unseen)} occurs only in the test rows, and is left out of the scores."
        )
    return y[values.index], names


def _vectors(
    values: Values, tag_sets: list[list[str]], known: Names | None
) -> tuple[np.ndarray, Names] | None:
    """Cells such as [1, 0, 0] hold one 0 or 1 for each label, and not the tags 0 and 1."""
    if not all(loosely(tag) in _BITS for tags in tag_sets for tag in tags):
        return None
    rows = [[_BITS[loosely(tag)] for tag in tags] for tags in tag_sets]
    if known is None:
        has_repeats = any(len(set(row)) < len(row) for row in rows)
        if not (has_repeats or min(map(len, rows)) > 1):
            return None
        width = int(np.bincount([len(row) for row in rows], values.counts).argmax())
        name = values.table.names[values.column] or "label"
        known = tuple(f"{name}.{index}" for index in range(width))
    elif not all(name.endswith(f".{index}") for index, name in enumerate(known)):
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
