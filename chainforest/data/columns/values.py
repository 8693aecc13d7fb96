"""Reading one column as words: its distinct values, and which of them each row holds."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chainforest.data.columns.markers import missing_words
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import (
    TRUTH,
    listed,
    loosely,
    natural_order,
    tidy,
    without_zero_fraction,
)
from chainforest.data.table import Table


@dataclass(frozen=True)
class Values:
    """Row r holds `texts[index[r]]`, so work on words is done once for each distinct one."""

    texts: list[str]
    index: np.ndarray

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.index, minlength=len(self.texts))

    def first_row(self, chosen: Sequence[bool] | np.ndarray) -> int:
        return int(np.asarray(chosen)[self.index].argmax())

    def text_at(self, row: int) -> str:
        return self.texts[self.index[row]]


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
    return Values(texts, encoded.indices.to_numpy())


def words(table: Table, column: int, options: ReadOptions) -> Values:
    """The column as classes, categories or groups. A missing value is the empty text."""
    values = distinct_values(table, column)
    is_free_text = table.is_free_text and column not in table.declared
    missing = missing_words(options, is_free_text=is_free_text)
    texts = values.texts
    if missing:
        texts = ["" if without_zero_fraction(t).casefold() in missing else t for t in texts]
    if is_free_text:
        texts = [without_zero_fraction(text) for text in texts]
    return Values(texts, values.index)


def vocabulary(
    table: Table, column: int, counts: Mapping[str, int], options: ReadOptions
) -> tuple[str, ...]:
    """The distinct words in natural order; of those that differ only in case, the commonest."""
    is_free_text = table.is_free_text and column not in table.declared
    if options.letter_case == "keep" or not (is_free_text or options.letter_case):
        return tuple(natural_order([word for word in counts if word]))
    for word in counts:
        if word.endswith(".") and word[:-1] and word[:-1] in counts:
            table.warnings.append(
                f"In {table.title(column)}, {listed([word[:-1], word])} were read as different "
                "values. If they are one, correct the spelling."
            )
            break
    spellings = defaultdict(list)
    for word in filter(None, counts):
        spellings[word.casefold()].append(word)
    clashes = [sorted(variants) for variants in spellings.values() if len(variants) > 1]
    # Codes of one letter, as in character recognition, use case to tell values apart.
    keep = not options.letter_case and all(len(variants[0]) == 1 for variants in clashes)
    if clashes and not options.letter_case:
        outcome, choice = ("different values", "merge") if keep else ("one value", "keep")
        table.warnings.append(
            f"In {table.title(column)}, {listed(min(clashes))} differ only in letter case and "
            f"were read as {outcome}. If that is wrong, use --letter-case {choice}."
        )
    if keep:
        return tuple(natural_order([word for word in counts if word]))
    commonest = [max(sorted(variants), key=counts.__getitem__) for variants in spellings.values()]
    return tuple(natural_order(commonest))


def word_counts(values: Values) -> dict[str, int]:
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


def unseen_words(
    table: Table, column: int, known: Sequence[str], values: Values, options: ReadOptions
) -> tuple[str, ...]:
    positions = positions_in(known, values.texts, options)
    unseen = {text for text, position in zip(values.texts, positions, strict=True) if position < 0}
    counts = {word: count for word, count in word_counts(values).items() if word in unseen}
    return vocabulary(table, column, counts, options)


def _number_text(value: np.floating) -> str:
    if np.isnan(value):
        return ""
    return str(int(value)) if value.is_integer() and abs(value) < 1e18 else str(value)
