"""Reading one column as words: its distinct values, and which of them each row holds."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chainforest.data.columns.markers import replaces_usual_spellings
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import (
    MISSING,
    TRUTH,
    listed,
    loosely,
    natural_order,
    tidy,
    without_zero_fraction,
)
from chainforest.data.table import Table
from chainforest.errors import InputError

# True or false for each distinct text.
Chosen = Sequence[bool] | np.ndarray


@dataclass(frozen=True)
class Values:
    """Row r of a column holds `texts[index[r]]`, so work is done once for each distinct text."""

    table: Table
    column: int
    texts: list[str]
    index: np.ndarray

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.index, minlength=len(self.texts))

    @property
    def is_free_text(self) -> bool:
        return self.table.is_free_text and self.column not in self.table.declared

    def first(self, chosen: Chosen) -> str:
        """The text of the first row that holds a chosen one."""
        return self.texts[self.index[self._first_row(chosen)]]

    def error(self, chosen: Chosen, problem: str) -> InputError:
        return self.table.error(self._first_row(chosen), self.column, problem)

    def warn(self, doubt: str) -> None:
        self.table.warnings.append(f"In {self.table.title(self.column)}, {doubt}")

    def _first_row(self, chosen: Chosen) -> int:
        return int(np.asarray(chosen)[self.index].argmax())


def is_string(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string())


def distinct_values(table: Table, column: int) -> Values:
    """The column's values as tidy text. A cell without a value is the empty text."""
    cells = table.cells(column)
    if pa.types.is_string(cells.type):
        cells = cells.cast(pa.large_string())
    encoded = pc.dictionary_encode(cells.combine_chunks(), null_encoding="encode")
    distinct = encoded.dictionary
    if (declared := table.declared.get(column)) is not None:
        texts = ["" if code is None else declared[int(code)] for code in distinct.to_pylist()]
    elif pa.types.is_floating(distinct.type):
        texts = [_number_text(value) for value in distinct.to_numpy(zero_copy_only=False)]
    else:
        texts = [tidy(text or "") for text in distinct.cast(pa.large_string()).to_pylist()]
    return Values(table, column, texts, encoded.indices.to_numpy())


def words(table: Table, column: int, options: ReadOptions) -> Values:
    """The column as classes, categories or groups. A missing value is the empty text."""
    values = distinct_values(table, column)
    texts = values.texts
    usual = MISSING if values.is_free_text and not replaces_usual_spellings(options) else ()
    if missing := {*usual, *map(loosely, options.missing or ())}:
        texts = ["" if without_zero_fraction(t).casefold() in missing else t for t in texts]
    if values.is_free_text:
        texts = [without_zero_fraction(text) for text in texts]
    return replace(values, texts=texts)


def vocabulary(
    values: Values, options: ReadOptions, counts: Mapping[str, int] | None = None
) -> tuple[str, ...]:
    """The distinct words in natural order; of those that differ only in case, the commonest.

    `counts` has the rows of each word, where the words are not simply the column's texts.
    """
    counts = _word_counts(values) if counts is None else counts
    present = list(filter(None, counts))
    if options.letter_case == "keep" or not (values.is_free_text or options.letter_case):
        return tuple(natural_order(present))
    if dotted := next((w for w in present if w[-1] == "." and w[:-1] and w[:-1] in counts), None):
        values.warn(
            f"{listed([dotted[:-1], dotted])} were read as different values. If they are one, "
            "correct the spelling."
        )
    spellings = defaultdict(list)
    for word in present:
        spellings[word.casefold()].append(word)
    clashes = [sorted(variants) for variants in spellings.values() if len(variants) > 1]
    # Codes of one letter, as in character recognition, use case to tell values apart.
    keep = not options.letter_case and all(len(variants[0]) == 1 for variants in clashes)
    if clashes and not options.letter_case:
        outcome, choice = ("different values", "merge") if keep else ("one value", "keep")
        values.warn(
            f"{listed(min(clashes))} differ only in letter case and were read as {outcome}. "
            f"If that is wrong, use --letter-case {choice}."
        )
    if not keep:
        present = [max(sorted(variants), key=counts.__getitem__) for variants in spellings.values()]
    return tuple(natural_order(present))


def _word_counts(values: Values) -> dict[str, int]:
    counts: dict[str, int] = defaultdict(int)
    for text, count in zip(values.texts, values.counts.tolist(), strict=True):
        counts[text] += count
    return counts


def positions_in(known: Sequence[str], texts: Sequence[str], options: ReadOptions) -> np.ndarray:
    """Each text's position among known words, however it is spelled; -1 if it is not there."""
    exact = {word: position for position, word in enumerate(known)}
    positions = np.array([exact.get(text, -1) for text in texts], dtype=np.int64)
    unmatched = [index for index in np.flatnonzero(positions < 0).tolist() if texts[index]]
    if not unmatched:
        return positions

    def key(text: str) -> str | Decimal:
        if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text):
            return Decimal(text)
        return tidy(text) if options.letter_case == "keep" else loosely(text)

    loose: dict[str | Decimal, int] = {}
    for position, word in enumerate(known):
        loose[key(word)] = -1 if key(word) in loose else position
    # A yes/no column comes back from a data frame or a spreadsheet as true/false or 1/0.
    truths = [TRUTH.get(loosely(word)) for word in known[:3]]
    if truths in ([0, 1], [1, 0]):
        spellings = ("0", "1", "false", "true", "no", "yes")
        is_signed = "-1" in known
        aliases = {key(word): truths.index(TRUTH[word]) for word in spellings[2 * is_signed :]}
        loose = aliases | loose
    positions[unmatched] = [loose.get(key(texts[index]), -1) for index in unmatched]
    return positions


def unseen_words(known: Sequence[str], values: Values, options: ReadOptions) -> tuple[str, ...]:
    counts = _word_counts(values)
    unseen = compress(counts.items(), positions_in(known, list(counts), options) < 0)
    return vocabulary(values, options, dict(unseen))


def _number_text(value: np.floating) -> str:
    if np.isnan(value):
        return ""
    return str(int(value)) if value.is_integer() and abs(value) < 1e18 else str(value)
