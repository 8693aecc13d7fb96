"""What every reader returns: named columns that have no role yet."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from chainforest.data.options import as_list
from chainforest.data.spelling import listed, loosely, quoted
from chainforest.data.tallies import Tally
from chainforest.errors import InputError, suggestion

# Whether each row of a y is one value, a list of tags, or a matrix's row.
Shape = Literal["values", "lists", "matrix"]


class StoredOutcome(NamedTuple):
    """The y of a file that keeps it apart from the features, and what the file calls it."""

    name: str
    table: "Table"
    shape: Shape


@dataclass(kw_only=True)
class Table:
    """Cells as Arrow `columns`, or as one numeric `matrix` for arrays and sparse files.

    A column in `declared` is categorical by the source's declaration, and its cells are codes.
    """

    source: str
    names: Sequence[str] = ()
    rows: int = 0
    columns: list[pa.ChunkedArray] = field(default_factory=list)
    matrix: Any = None
    declared: dict[int, tuple[str, ...]] = field(default_factory=dict)
    # Columns that the source calls text, even where they hold digits.
    textual: frozenset[int] = frozenset()
    # Columns whose cells were lists, and are written as Python prints those.
    lists: frozenset[int] = frozenset()
    # Columns that the source calls dates, with their order ('dmy', 'mdy', 'ymd') if it gives one.
    date_orders: dict[int, str | None] = field(default_factory=dict)
    # The time zone of a column of timestamps, as Arrow names it. Its cells are on that clock.
    zones: dict[int, str] = field(default_factory=dict)
    # The columns that a nested column was spread over, for which its name still stands.
    parts: dict[str, list[int]] = field(default_factory=dict)
    # How many of the first columns were a pandas index, which 'first:N' does not count.
    index_width: int = 0
    # Which of the source's rows these are, if some were left out.
    kept: np.ndarray | None = None
    # For a part of a file that is read in blocks, each row's place in the file, from 0.
    places: Sequence[int] | None = None
    line_of: Callable[[int], int] | None = None
    path: Path | None = None
    relation: str | None = None
    outcome: StoredOutcome | None = None
    # The test rows of a file that holds both parts of a split.
    test: "Table | None" = None
    # Whether people may have typed the cells, so that 'NA' is missing and 'Cat' is 'cat'.
    is_free_text: bool = False
    # The decimal mark that the table as a whole points to, and whether 1.234 may be 1234.
    decimal: str | None = None
    doubts_points: bool = False
    # The decimal marks and units that columns turned out to have when read as numbers. A reader
    # gives a column's mark beforehand where it wrote true numbers as text itself.
    marks: dict[int, str] = field(default_factory=dict)
    units: dict[int, str] = field(default_factory=dict)
    # The fields in a row of a file without a header, empty columns included.
    headerless_width: int | None = None
    # By name, the cells as the source had them, if the request `keeps_given`.
    given: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def is_anonymous(self) -> bool:
        return not any(self.names)

    @property
    def is_array(self) -> bool:
        return self.matrix is not None and self.is_anonymous

    def columns_except(self, others: Sequence[int]) -> Sequence[int]:
        everything = range(len(self.names))
        return sorted(set(everything).difference(others)) if others else everything

    def cells(self, column: int) -> pa.ChunkedArray:
        if self.matrix is None:
            return self.columns[column]
        if sparse.issparse(self.matrix):
            values = self._by_column[:, [column]].toarray().ravel()
        else:
            values = np.asarray(self.matrix[:, column], dtype=np.float64)
        return pa.chunked_array([pa.array(values, from_pandas=True)])

    def only_rows(self, kept: np.ndarray) -> "Table":
        """Errors still name a row's place in the source."""
        if kept.all():
            return self
        columns = [cells.filter(kept) for cells in self.columns]
        matrix = None if self.matrix is None else self.matrix[np.flatnonzero(kept)]
        y = self.outcome and self.outcome._replace(table=self.outcome.table.only_rows(kept))
        in_source = self.is_kept.copy()
        in_source[in_source.nonzero()] = kept
        rows = int(kept.sum())
        return replace(self, rows=rows, columns=columns, matrix=matrix, outcome=y, kept=in_source)

    @property
    def is_kept(self) -> np.ndarray:
        """For each of the source's rows, whether it is here."""
        return np.ones(self.rows, bool) if self.kept is None else self.kept

    def beside(self, other: "Table") -> "Table":
        """Of a table that has all the source's rows, those that `other` has kept."""
        return self.only_rows(other.is_kept)

    def has_match(self, column: int, pattern: str) -> bool:
        """Whether a column of strings has a cell in which Arrow finds this regular expression."""
        if column in self.declared or not is_string((cells := self.cells(column)).type):
            return False
        return bool(pc.any(pc.match_substring_regex(pc.unique(cells), pattern)).as_py())

    def title(self, column: int) -> str:
        name = self.names[column]
        return f"column {quoted(name)}" if name else f"column {column + 1}"

    def error(self, row: int, column: int | None, problem: str) -> InputError:
        row = row if self.kept is None else int(np.flatnonzero(self.kept)[row])
        row = row if self.places is None else self.places[row]
        place = f"line {self.line_of(int(row))}" if self.line_of else f"row {row + 1}"
        place += "" if column is None else f", {self.title(column)}"
        return InputError(f"{self.source}, {place}: {problem}")

    def position(self, name: str) -> int | None:
        """The column of this name; failing that, the only one that differs in case or spaces."""
        columns = self._named(name)
        self.require_distinct_names(columns)
        return columns[0] if columns else None

    def require_distinct_names(self, used: Iterable[int]) -> None:
        """Only columns that are not used may share a name."""
        for name in (self.names[column] for column in used):
            if len(self._exact.get(name, ())) > 1:
                first, second, *_ = (column + 1 for column in self._exact[name])
                raise InputError(
                    f"{self.source} has two columns named {quoted(name)}: columns {first} and "
                    f"{second}. Rename one, or leave both out of training with --drop. If another "
                    "line names the columns, use --header-row."
                )

    def twins(self) -> list[str]:
        """The names that differ from another column's only in case or spaces, as 't' and 'T'."""
        return [name for name in self._exact if name_key(name) not in self._loose]

    def find(self, names: Sequence[str], asked_by: str, exact: Collection[str] = ()) -> list[int]:
        """No other spelling stands in for the names in `exact`."""
        if self.is_anonymous and names:
            raise InputError(
                f"{asked_by} names a column, but {self.source} has no column names. "
                "Pass a data frame, or store feature_names in a .npz file."
            )
        positions = [self.position(name) for name in names]
        if exact or len(set(positions)) < len(set(names)):
            # Where both 't' and 'T' are asked for, neither stands in for the other.
            uses = Counter(dict(zip(names, positions, strict=True)).values())
            positions = [
                found if name in self._exact or (uses[found] == 1 and name not in exact) else None
                for name, found in zip(names, positions, strict=True)
            ]
        absent = [name for name, found in zip(names, positions, strict=True) if found is None]
        if absent:
            taken = set(positions)
            others = [name for index, name in enumerate(self.names) if index not in taken]
            advice = suggestion(absent[0], others) if others else "Add it."
            raise InputError(
                f"{self.source} has no column {listed(absent)}, which {asked_by} names. {advice}"
            )
        return [position for position in positions if position is not None]

    def select(self, wanted: str | Iterable[str] | None, flag: str) -> list[int]:
        """The columns that a flag's names and glob patterns stand for, in the order given."""
        if isinstance(wanted, str) and self._named(wanted):
            wanted = [wanted]
        chosen = []
        for name in filter(None, as_list(wanted)):
            matches = self.parts.get(name) or self._named(name)
            if not matches and any(sign in name for sign in "*?["):
                matches = self._matching(name, str) or self._matching(name, loosely)
            chosen += matches or self.find([name], flag)
        return list(dict.fromkeys(chosen))

    def _named(self, name: str) -> list[int]:
        return self._exact.get(name) or self._loose.get(name_key(name), [])

    def _matching(self, pattern: str, key: Callable[[str], str]) -> list[int]:
        pattern = key(pattern)
        return [index for index, name in enumerate(self.names) if fnmatchcase(key(name), pattern)]

    @cached_property
    def _by_column(self) -> Any:
        return self.matrix.tocsc().astype(np.float64)

    @cached_property
    def _exact(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            if name:
                columns.setdefault(name, []).append(index)
        return columns

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        uses = Counter(map(name_key, self._exact))
        return {key: c for name, c in self._exact.items() if uses[key := name_key(name)] == 1}


def is_string(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def name_key(name: str) -> str:
    """The key under which two names are equal. pandas calls our 'column 1' 'Unnamed: 0'."""
    unnamed = re.fullmatch(r"Unnamed: ([0-9]{1,9})", name)
    return f"column {int(unnamed[1]) + 1}" if unnamed else loosely(name)


class Request(NamedTuple):
    """What a reader should know of the use to which its table will be put."""

    # The features that a test file, or rows to predict, are expected to have.
    features: Sequence[str] = ()
    # Given the table without its rows, the columns whose spelling counts: 1.10 is not class 1.1.
    text_columns: Callable[[Table], Iterable[int]] | None = None
    # Predictions are matched to rows by position, so a row without values must keep its place.
    keeps_blank_rows: bool = False
    # Columns that are asked for by name, such as the target. Their lists are never spread.
    named: Sequence[str] = ()
    # Whether cells will be shown as they were given.
    keeps_given: bool = False


class Blocks(NamedTuple):
    """A file that `read` goes through as tables of some rows each, as often as it is called."""

    read: Callable[[], Iterator[Table]]
    rows: int | None


def line_error(path: Path, line: int, problem: str) -> InputError:
    return InputError(f"{path}, line {line}: {problem}")


def unnamed_column_error(path: Path, line: int, column: int) -> InputError:
    return InputError(
        f"{path}, line {line}, column {column + 1}: the column has a value here, but no name. "
        "Name it in the header, or empty the cell."
    )


def blank_rows_warning(path: Path, first_line: int, count: int) -> str:
    def say(count: int, *_: object) -> str:
        others = f", like {count - 1:,} more below it" if count > 1 else ""
        return (
            f"In {path.name}, line {first_line} has no values{others}. Such a row keeps its "
            "place, and is predicted with every feature missing."
        )

    return Tally.of(say, count, 0)


def in_blocks(pieces: Iterable[pa.Table], size: int) -> Iterator[tuple[range, pa.Table]]:
    """The same rows, `size` at a time, with their places."""
    held, start = None, 0
    for piece in pieces:
        held = piece if held is None else pa.concat_tables([held, piece])
        while len(held) >= size:
            yield range(start, start := start + size), held[:size]
            held = held[size:]
    if held is not None and len(held):
        yield range(start, start + len(held)), held


def repeated_name(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)
