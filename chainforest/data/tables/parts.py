"""The training and the test rows, each with the columns that hold what is to be predicted."""

import shlex
from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from chainforest.data.columns.parsing.values import words
from chainforest.data.formats import read_table
from chainforest.data.formats.objects import read_vector
from chainforest.data.options import ReadOptions, as_list
from chainforest.data.spelling import listed
from chainforest.data.table import Request, Shape, StoredOutcome, Table
from chainforest.data.tables import headerless
from chainforest.data.tables.roles import Outcome, is_binary
from chainforest.data.tables.targets import read_codes, unlabelled_rows
from chainforest.errors import InputError, suggestion


class Part(NamedTuple):
    """The training or the test rows. `outcome_table` is `table` itself unless y came apart."""

    table: Table
    outcome_table: Table
    outcome: Outcome

    @property
    def outcome_columns_in_table(self) -> list[int]:
        return self.outcome.columns if self.outcome_table is self.table else []


def labelled(part: Part, options: ReadOptions, known: Container[str] = ()) -> Part:
    """Without the rows whose outcome is missing, if the options say so."""
    if options.unlabelled != "drop":
        return part
    kept = ~unlabelled_rows(part.outcome_table, part.outcome, options, known)
    if kept.all():
        return part
    source = part.outcome_table.source
    if not kept.any():
        raise InputError(f"{source}: every row is unlabelled, so --unlabelled drop leaves none.")
    part.table.warnings.append(
        f"Unlabelled rows were left out of {source}: {(~kept).sum():,} of {len(kept):,}."
    )
    table = part.table.only_rows(kept)
    is_apart = part.outcome_table is not part.table
    return Part(table, part.outcome_table.only_rows(kept) if is_apart else table, part.outcome)


def given_apart(data: Any, rows: int, called: str, features: Any) -> tuple[Table, Shape]:
    vector = read_vector(data, called, rows)
    # pandas would pair such rows by index and NumPy by position, and either may be meant.
    if all(isinstance(given, pd.DataFrame | pd.Series) for given in (features, data)):
        first, second = features.index, data.index
        if not first.equals(second) and first.isin(second).all() and second.isin(first).all():
            raise InputError(
                f"The features and {called} have the same index in different orders. Pair them by "
                "index with .loc[X.index], or by position with .reset_index(drop=True) on both."
            )
    return vector


def one_column(data: Any, rows: int, called: str, features: Any) -> Table:
    table, _ = given_apart(data, rows, called, features)
    if len(table.names) != 1:
        raise InputError(f"{called} has {len(table.names)} columns. Give one value for each row.")
    return table


def read_groups(
    tables: Sequence[Table], groups: Any, options: ReadOptions, source: Any
) -> tuple[np.ndarray | None, tuple[str, ...]]:
    """As `read_codes`. `groups` is a column's name, None, or a value for each row of the source."""
    if groups is None:
        return None, ()
    if isinstance(groups, str):
        columns = [(table, table.find([groups], "--groups")[0]) for table in tables]
        return read_codes(columns, options, "group")
    kept = np.concatenate([table.is_kept for table in tables])
    given = one_column(groups, len(kept), "groups", source)
    return read_codes([(given.only_rows(kept), 0)], options, "group")


def copies_of_y(table: Table, y: Table, set_aside: list[int]) -> list[int]:
    """The columns that have y's name and values, which would give the answer away."""
    copies, suspects = [], []
    for place, name in enumerate(y.names):
        if name:
            columns = [c for c in [table.position(name)] if c is not None]
        else:
            columns = list(range(len(table.columns))) if len(y.names) == 1 else []
        for column in (column for column in columns if column not in set_aside):
            is_equal = table.cells(column).equals(y.cells(place))
            if name and is_equal:
                copies.append(column)
            # Two frames made from arrays both have the names 0, 1, 2, …
            elif is_equal or (name and not name.isdigit()):
                suspects.append(table.names[column] or str(column + 1))
    if copies:
        table.warnings.append(
            f"Column {listed([table.names[column] for column in copies])} is also y, so it was "
            "left out of the features."
        )
    if suspects:
        table.warnings.append(
            f"Column {listed(suspects)} has the name or the values of y, and is used as a "
            "feature. If it gives the answer away, name it in drop."
        )
    return copies


def with_y(table: Table, given: Table, shape: Shape, options: ReadOptions) -> Part:
    columns = list(range(len(given.names)))
    if len(columns) == 1 and (shape == "lists" or options.tag_separator):
        return Part(table, given, Outcome("tags", columns))
    is_labels = len(columns) > 1 or (shape == "matrix" and is_binary(given, 0))
    return Part(table, given, Outcome("labels" if is_labels else "class", columns))


def with_stored_y(
    table: Table, stored: StoredOutcome, labels: Any, target: str | None, options: ReadOptions
) -> Part:
    """The flags can only say how the file's y is meant: as labels, or as one class per row."""
    named = [*as_list(labels), *as_list(target)]
    if named and [name.casefold() for name in named] != [stored.name.casefold()]:
        raise InputError(
            f"{table.source} keeps what is to be predicted apart from its features, as "
            f"'{stored.name}'. Leave out --labels and --target, or give one of them that name."
        )
    if target is not None and (stored.shape == "lists" or len(stored.table.names) > 1):
        raise InputError(f"{table.source} does not have one class per row. Leave out --target.")
    if target is not None:
        return Part(table, stored.table, Outcome("class", [0]))
    shape = "lists" if labels is not None and stored.shape == "values" else stored.shape
    return with_y(table, stored.table, shape, options)


def to_test(
    train: Part,
    test: Any,
    request: Request,
    options: ReadOptions,
    weighed: Callable[[Table], Table],
    *,
    is_pair: bool,
) -> Part:
    table, outcome_table = _test_tables(train, test, request, options, is_pair)
    trained = train.outcome_table
    names = [trained.names[column] for column in train.outcome.columns]
    if outcome_table is table and _lacks_outcome(table, train, names):
        if table.headerless_width:
            width = headerless.filled_width(table)
            problem = f"has {width} columns, so it seems to lack {listed(names)}"
            raise _unscorable(table, problem)
        guess = suggestion(names[0], [n for n in table.names if n not in train.table.names])
        guess = f" {guess}" if guess.endswith("?") else ""
        raise _unscorable(table, f"has no column {listed(names)}", guess)
    headerless.require_same_width(table, train.table)
    is_lone_vector = outcome_table is not table and len(trained.names) == 1
    if trained.is_anonymous or outcome_table.is_anonymous or is_lone_vector:
        columns = train.outcome.columns
        if len(outcome_table.names) != len(trained.names):
            raise InputError(
                f"{outcome_table.source} has {len(outcome_table.names)} columns, but "
                f"{trained.source} has {len(trained.names)}. Give the same columns in both."
            )
    else:
        # With the features, or the target 't' would stand in for an absent feature 'T'.
        features = [name for name in request.features if name] if outcome_table is table else []
        present = [name for name in features if table.position(name) is not None]
        columns = outcome_table.find([*names, *present], trained.source)[: len(names)]
    outcome = Outcome(train.outcome.form, columns)
    # One column is enough to clear nearly every file.
    first = outcome._replace(form="class", columns=columns[:1])
    known = set(words(trained, train.outcome.columns[0], options).texts)
    if unlabelled_rows(outcome_table, first, options, known).all():
        raise _unscorable(table, f"has no value in {outcome_table.title(columns[0])}")
    left = weighed(table)
    outcome_table = left if outcome_table is table else outcome_table.beside(left)
    return labelled(Part(left, outcome_table, outcome), options, known)


def _lacks_outcome(table: Table, train: Part, names: list[str]) -> bool:
    if table.is_anonymous or train.table.is_anonymous:
        return False
    if table.headerless_width and train.table.headerless_width:
        lacking = headerless.filled_width(train.table) - table.headerless_width
        return lacking == len(names)
    return all(table.position(name) is None for name in names)


def _unscorable(test: Table, problem: str, guess: str = "") -> InputError:
    rows = shlex.quote(str(test.path)) if test.path else "FILE"
    header = " --header-row 0" if test.headerless_width else ""
    return InputError(
        f"{test.source} {problem}, and a file without the target cannot be scored.{guess} To "
        "predict its rows, run with --out runs/first and without --test, and then:\n"
        "  chainforest export runs/first --out best.model\n"
        f"  chainforest predict best.model {rows}{header} --out predictions.csv"
    )


def _test_tables(
    train: Part, test: Any, request: Request, options: ReadOptions, is_pair: bool
) -> tuple[Table, Table]:
    """The table of the test rows' features, and the one that holds their outcome."""
    if is_pair:
        if not isinstance(test, tuple | list) or len(test) != 2:
            raise InputError("When y is given, test must be a pair: test=(X_test, y_test).")
        table = read_table(test[0], options, "the test's X", request)
        return table, given_apart(test[1], table.rows, "the test's y", test[0])[0]
    table = read_table(test, options, "test", request)
    if table.outcome is None and train.table.outcome is not None and table.is_anonymous:
        raise _unscorable(table, f"has no '{train.table.outcome.name}'")
    if (table.outcome is None) != (train.table.outcome is None):
        apart, other = (table, train.table) if table.outcome else (train.table, table)
        raise InputError(
            f"{apart.source} keeps what is to be predicted apart from its features, but "
            f"{other.source} does not. Save the training and the test rows in the same way."
        )
    if table.outcome is None:
        return table, table
    if table.outcome.shape == "lists" and train.outcome.form == "class":
        raise InputError(
            f"{table.source} is multi-label, but each row of {train.table.source} has one class. "
            f"To read both as multi-label, use --labels {table.outcome.name}."
        )
    return table, table.outcome.table
